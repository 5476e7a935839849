package jetstream_test

import (
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/jetstream"
	"github.com/weir/weir/supervisor"
)

// slowLink dials connections that receive about 400 kB a second.
type slowLink struct{}

func (slowLink) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	return slowConn{conn}, err
}

type slowConn struct{ net.Conn }

func (c slowConn) Read(into []byte) (int, error) {
	count, err := io.LimitReader(c.Conn, 16<<10).Read(into)
	time.Sleep(time.Duration(count) * time.Second / 400_000)
	return count, err
}

func TestAMessageThatTakesSecondsOnTheLinkIsRead(t *testing.T) {
	r := newRig(t)
	r.create("events", 1)
	r.publish("events", largeEvents(0, 1)...)
	var err error
	r.client, err = jetstream.Connect(r.server.URL(), nats.Timeout(patience), nats.SetCustomDialer(slowLink{}))
	r.ok(err)
	defer r.client.Close()
	r.same(contents[event](r, "events"), largeEvents(0, 1))
}

func TestNoLargeMessageIsLookedUpInACluster(t *testing.T) {
	long(t)
	t.Parallel()
	r := &rig{T: t, ctx: patient(t)}
	cluster, err := startCluster(r.ctx, t.TempDir(), 3)
	r.ok(err)
	t.Cleanup(cluster.Stop)
	conn, err := nats.Connect(cluster.URL(), nats.Timeout(patience))
	r.ok(err)
	t.Cleanup(conn.Close)
	r.plain, err = natsjs.New(conn)
	r.ok(err)
	r.client = jetstream.NewClient(r.plain)
	var fail sync.Once
	_, err = conn.Subscribe("_INBOX.>", func(answer *nats.Msg) {
		if len(answer.Data) > int(conn.MaxPayload()) {
			fail.Do(func() { t.Errorf("an answer had %d bytes: %.100s", len(answer.Data), answer.Data) })
		}
	})
	r.ok(err)

	want, reading, writing := largeEvents(0, 2), supervisor.Memory(), supervisor.Memory()
	for _, stream := range []string{"events", "results"} {
		r.ok(r.client.CreateStream(r.ctx, stream, 2, jetstream.Replicas(3)))
	}
	r.publish("events", want...)
	var got []event
	run := r.start(r.reading(reading, &got))
	r.awaitRead(run, len(want))
	// While only the other partition has traffic, that of the large messages keeps asking whether it has more.
	other := "a"
	for jetstream.PartitionOf(other, 2) == jetstream.PartitionOf(want[0].Key, 2) {
		other += "a"
	}
	for i := range 4 {
		more := slices.Concat([]event{{other, int64(i)}}, largeEvents(2+i, i%2))
		r.publish("events", more...)
		want = append(want, more...)
		r.awaitRead(run, len(want))
		time.Sleep(1200 * time.Millisecond)
	}
	r.suspend(run)
	r.ok(r.client.SealStream(r.ctx, "events"))
	_, err = r.reading(reading, &got).Run(r.ctx)
	r.ok(err)
	r.same(got, want)

	r.change("results", func(c *natsjs.StreamConfig) { c.Retention = natsjs.InterestPolicy })
	_, err = r.stream("results").CreateConsumer(r.ctx, natsjs.ConsumerConfig{Durable: "reader"})
	r.ok(err)
	for range 2 {
		_, err := r.write([]event{{strings.Repeat("x", 900_000), 1}}, weir.WithCheckpoints(writing, 0))
		r.ok(err)
	}
	if published, held := r.published("results"), r.count("results"); published != 1 || held != 1 {
		t.Errorf("%d messages were published, and %d are held", published, held)
	}
}

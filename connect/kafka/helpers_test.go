package kafka_test

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/kafka"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/supervisor"
)

// patience is far more than any test needs, so that a loaded machine fails none.
const patience = 8 * time.Minute

func TestMain(m *testing.M) {
	// The tests mostly wait for brokers, so many can share a core.
	check(flag.Set("test.parallel", "16"))
	goleak.VerifyTestMain(m)
}

type event struct {
	Key    string
	Second int64
}

func keyOf(e event) string { return e.Key }

// events returns one event a second, for the keys in turn.
func events(first, count int, keys ...string) (made []event) {
	if keys == nil {
		keys = []string{"a", "", "é\r\n", "d", "e"}
	}
	for i := first; i < first+count; i++ {
		made = append(made, event{keys[i%len(keys)], int64(i)})
	}
	return made
}

// rig is a topic of the test's own, on kfake or on the cluster that WEIR_KAFKA_BROKERS names.
type rig struct {
	*testing.T
	ctx            context.Context
	fake           *kfake.Cluster
	brokers, topic string
	store          supervisor.Store
	// client reaches the brokers through wire, and plain directly.
	client *kafka.Client
	wire   *wire
	plain  *kgo.Client
	admin  *kadm.Client
}

func newRig(t *testing.T, partitions int32) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, brokers: os.Getenv("WEIR_KAFKA_BROKERS"), topic: "weir-test-" + rand.Text(), store: supervisor.Memory()}
	if r.brokers == "" {
		r.fake = must(kfake.NewCluster(kfake.NumBrokers(3)))
		t.Cleanup(r.fake.Close)
		r.brokers = strings.Join(r.fake.ListenAddrs(), ",")
	}
	r.client, r.wire = r.newClient()
	r.plain = r.producer()
	r.admin = kadm.NewClient(r.plain)
	r.create(partitions, nil)
	t.Cleanup(func() { _, _ = r.admin.DeleteTopic(context.Background(), r.topic) })
	return r
}

func (r *rig) needsFake() {
	if r.fake == nil {
		r.Skip("this fault can only be made in kfake")
	}
}

func (r *rig) newClient() (*kafka.Client, *wire) {
	w := new(wire)
	return must(kafka.NewClient(r.brokers, kgo.Dialer(w.dial))), w
}

func (r *rig) producer(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(r.brokers, ",")...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond), kgo.DisableClientMetrics())...))
	r.Cleanup(client.Close)
	return client
}

func (r *rig) create(partitions int32, settings map[string]*string) {
	r.await("the topic's creation", func() bool {
		_, err := r.admin.CreateTopic(r.ctx, partitions, -1, settings, r.topic)
		return err == nil
	})
	r.awaitPartitions(partitions)
}

func (r *rig) awaitPartitions(count int32) {
	r.await("the partitions", func() bool {
		listed, err := r.admin.ListEndOffsets(r.ctx, r.topic)
		return err == nil && listed.Error() == nil && len(listed[r.topic]) == int(count)
	})
}

func (r *rig) recreate(partitions int32, settings map[string]*string) {
	must(r.admin.DeleteTopic(r.ctx, r.topic))
	r.plain = r.producer()
	r.admin = kadm.NewClient(r.plain)
	r.create(partitions, settings)
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) fails(err, want error, words string) {
	r.Helper()
	if err == nil || want != nil && !errors.Is(err, want) || !strings.Contains(err.Error(), words) {
		r.Fatalf("got error %v, want %v with %q", err, want, words)
	}
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for ; !holds(); time.Sleep(5 * time.Millisecond) {
		if r.ctx.Err() != nil {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *rig) produce(client *kgo.Client, partition int32, values ...event) {
	r.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: r.topic, Partition: partition, Value: must(payload.JSON[event]().Encode(value))})
	}
	r.ok(client.ProduceSync(r.ctx, records...).FirstErr())
}

func (r *rig) publish(partition int32, values ...event) { r.produce(r.plain, partition, values...) }

// pipeline has the rig's store, and takes checkpoints only when asked.
func (r *rig) pipeline() *weir.Pipeline { return weir.New("test", weir.WithCheckpoints(r.store, 0)) }

func (r *rig) source(p *weir.Pipeline, options ...kafka.SourceOption) weir.Stream[event] {
	return weir.From(p, kafka.NewSource(r.client, r.topic, payload.JSON[event](), options...)).Named("in")
}

// start also returns a way to end the run as a crash would.
func (r *rig) start(p *weir.Pipeline) (*weir.Run, context.CancelFunc) {
	r.Helper()
	ctx, crash := context.WithCancel(r.ctx)
	run, err := p.Start(ctx)
	r.ok(err)
	r.Cleanup(func() { <-run.Done() })
	return run, crash
}

func (r *rig) awaitReport(run *weir.Run, operator, what string, holds func(weir.OperatorReport) bool) {
	r.Helper()
	r.await(what, func() bool {
		select {
		case <-run.Done():
			_, err := run.Wait()
			r.Fatalf("the run ended before %s: %v", what, err)
		default:
		}
		return holds(run.Report().Operator(operator))
	})
}

func (r *rig) awaitRead(run *weir.Run, count int64) {
	r.Helper()
	r.awaitReport(run, "in", fmt.Sprint(count, " tuples"), func(in weir.OperatorReport) bool { return in.Out("out") >= count })
}

func (r *rig) awaitOutage(run *weir.Run, operator string, present bool) {
	r.Helper()
	r.awaitReport(run, operator, "a change of outage", func(op weir.OperatorReport) bool { return strings.HasPrefix(op.Outage, "Kafka: ") == present })
}

func (r *rig) suspend(run *weir.Run) {
	r.Helper()
	_, err := run.Suspend(r.ctx)
	r.ok(err)
}

// holds checks the topic's committed records, as franz-go's own consumer reads them.
func (r *rig) holds(want []event) {
	r.Helper()
	var ends kadm.ListedOffsets
	r.await("transactions to end", func() bool {
		ends = must(r.admin.ListEndOffsets(r.ctx, r.topic))
		return fmt.Sprint(must(r.admin.ListCommittedOffsets(r.ctx, r.topic)).KOffsets()) == fmt.Sprint(ends.KOffsets())
	})
	left := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			left[end.Partition] = end.Offset
		}
	})
	consumer := r.producer(kgo.ConsumeTopics(r.topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.DisableFetchSessions())
	var got []event
	for len(left) > 0 {
		fetches := consumer.PollFetches(r.ctx)
		r.ok(fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) {
			if record.Offset+1 >= left[record.Partition] {
				delete(left, record.Partition)
			}
			if !record.Attrs.IsControl() {
				got = append(got, must(payload.JSON[event]().Decode(record.Value)))
			}
		})
	}
	r.same(got, want)
}

// same checks that each key has the wanted events, in order.
func (r *rig) same(got, want []event) {
	r.Helper()
	byKey := func(all []event) string {
		seconds := map[string][]int64{}
		for _, e := range all {
			seconds[e.Key] = append(seconds[e.Key], e.Second)
		}
		return fmt.Sprint(seconds)
	}
	if byKey(got) != byKey(want) {
		r.Fatalf("got %d events, want %d:\n%.400q\n%.400q", len(got), len(want), byKey(got), byKey(want))
	}
}

// fate is what a wire does with a request.
type fate int

const (
	delivered fate = iota
	requestLost
	answerLost
	unanswered
)

// wire makes faults in a client's own connections, so they work against any cluster.
type wire struct {
	// received counts bytes. If bytesPerSecond is set, each connection brings no more than that.
	received, bytesPerSecond atomic.Int64
	rule                     atomic.Pointer[func(kmsg.Key) fate]
}

func (w *wire) set(rule func(kmsg.Key) fate) { w.rule.Store(&rule) }
func (w *wire) always(outcome fate)          { w.set(func(kmsg.Key) fate { return outcome }) }

func (w *wire) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &wireConn{Conn: conn, wire: w}, nil
}

type wireConn struct {
	net.Conn
	wire *wire
	deaf atomic.Bool
}

// Write is given one whole request: its length, then its key.
func (c *wireConn) Write(request []byte) (int, error) {
	if rule := c.wire.rule.Load(); rule != nil {
		switch (*rule)(kmsg.Key(binary.BigEndian.Uint16(request[4:]))) {
		case requestLost:
			return 0, net.ErrClosed
		case unanswered:
			return len(request), nil
		case answerLost:
			c.deaf.Store(true)
		case delivered:
		}
	}
	return c.Conn.Write(request)
}

func (c *wireConn) Read(buffer []byte) (int, error) {
	count, err := c.Conn.Read(buffer[:min(len(buffer), 16<<10)])
	if speed := c.wire.bytesPerSecond.Load(); speed > 0 {
		time.Sleep(time.Duration(count) * time.Second / time.Duration(speed))
	}
	c.wire.received.Add(int64(count))
	if c.deaf.Load() {
		return 0, net.ErrClosed
	}
	return count, err
}

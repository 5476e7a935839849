package jetstream_test

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/jetstream"
	"github.com/weir/weir/internal/natsd"
	"github.com/weir/weir/supervisor"
)

// cutLog is a server's logger that calls its function when a link is cut for a message's size.
type cutLog func(line string)

func (cut cutLog) Errorf(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); strings.Contains(strings.ToLower(line), "payload") {
		cut(line)
	}
}
func (cutLog) Noticef(string, ...any) {}
func (cutLog) Warnf(string, ...any)   {}
func (cutLog) Fatalf(string, ...any)  {}
func (cutLog) Debugf(string, ...any)  {}
func (cutLog) Tracef(string, ...any)  {}

// newLeafRig is a rig whose Weir client reaches the server through a leaf node. A cut of that link fails the test.
func newLeafRig(t *testing.T, maxPayload int32) *rig {
	r := newRig(t, func(o *server.Options) {
		o.JetStreamDomain, o.MaxPayload = "hub", maxPayload
		o.LeafNode = server.LeafNodeOpts{Host: "127.0.0.1", Port: server.RANDOM_PORT}
	})
	hub, err := r.server.Running.Varz(nil)
	r.ok(err)
	leaf, err := natsd.Start(t.TempDir(), func(o *server.Options) {
		o.JetStream, o.MaxPayload = false, maxPayload
		o.LeafNode.Remotes = []*server.RemoteLeafOpts{{URLs: []*url.URL{{Scheme: "nats", Host: fmt.Sprint("127.0.0.1:", hub.LeafNode.Port)}}}}
	})
	r.ok(err)
	t.Cleanup(leaf.Stop)
	r.await("the link", func() bool { return leaf.Running.NumLeafNodes() == 1 })
	ctx, cancel := context.WithCancel(r.ctx)
	t.Cleanup(cancel)
	r.ctx = ctx
	leaf.Running.SetLogger(cutLog(func(line string) {
		t.Errorf("the link was cut: %s", line)
		cancel()
	}), false, false)

	conn, err := nats.Connect(leaf.URL(), nats.Timeout(patience))
	r.ok(err)
	t.Cleanup(conn.Close)
	js, err := natsjs.NewWithDomain(conn, "hub")
	r.ok(err)
	r.client = jetstream.NewClient(js)
	return r
}

func largeEvents(first, count int) (made []event) {
	for i := range count {
		made = append(made, event{strings.Repeat("x", 900_000), int64(first + i)})
	}
	return made
}

func TestASourceReadsLargeMessagesThroughALeafNode(t *testing.T) {
	r, store := newLeafRig(t, 1<<20), supervisor.Memory()
	r.create("events", 2)
	r.publish("events", largeEvents(0, 2)...)
	var got []event
	run := r.start(r.reading(store, &got, jetstream.StopAtEnd()))
	r.publish("events", largeEvents(2, 1)...) // it lies beyond the end
	_, err := run.Wait()
	r.ok(err)
	r.same(got, largeEvents(0, 2))

	got, store = nil, supervisor.Memory()
	r.readUntil(store, 3, &got)
	r.publish("events", slices.Concat(largeEvents(3, 1), events(0, 20))...)
	r.ok(r.client.SealStream(r.ctx, "events"))
	_, err = r.reading(store, &got).Run(r.ctx)
	r.ok(err)
	r.same(got, slices.Concat(largeEvents(0, 4), events(0, 20)))
}

func TestASinkResumesAfterLargeMessagesThroughALeafNode(t *testing.T) {
	r, store := newLeafRig(t, 1<<20), supervisor.Memory()
	r.create("results", 1)
	for range 2 {
		_, err := r.write(largeEvents(0, 2), weir.WithCheckpoints(store, 0))
		r.ok(err)
	}
	// A new job finds the large message of another on its subject.
	_, err := r.write(events(0, 5))
	r.ok(err)
	r.same(contents[event](r, "results"), slices.Concat(largeEvents(0, 2), events(0, 5)))
}

func TestAStoreLoadsThroughALeafNodeWithASmallPayload(t *testing.T) {
	r := newLeafRig(t, 64<<10)
	store := jetstream.NewStore(r.client, strings.Repeat("j", 64)).(supervisor.SegmentStore)
	r.ok(store.Open(r.ctx))
	defer store.Close()
	data, name := []byte(strings.Repeat("state", 50_000)), strings.Repeat("s", 60)
	r.ok(store.SaveSegment(r.ctx, name, data))
	r.ok(store.Save(r.ctx, 1, data))
	segment, err := store.LoadSegment(r.ctx, name)
	r.ok(err)
	manifest, err := store.LoadManifest(r.ctx, 1)
	if r.ok(err); !slices.Equal(segment, data) || !slices.Equal(manifest, data) {
		t.Errorf("loaded %d and %d bytes of %d", len(segment), len(manifest), len(data))
	}
}

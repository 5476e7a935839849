package jetstream_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/jetstream"
	"github.com/weir/weir/internal/natsd"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

func secondOf(e event) int64 { return e.Second }

// reading returns a pipeline that reads the stream "events" into got.
func (r *rig) reading(store supervisor.Store, got *[]event, options ...jetstream.SourceOption) *weir.Pipeline {
	p := weir.New("reader", weir.WithCheckpoints(store, 0), weir.WithBatchSize(7))
	weir.ToSlice(r.source(p, "events", options...), got)
	return p
}

// readUntil reads until so many events have been read in all, and suspends.
func (r *rig) readUntil(store supervisor.Store, count int, got *[]event) {
	r.Helper()
	run := r.start(r.reading(store, got))
	r.awaitRead(run, count)
	r.suspend(run)
}

func TestSourceResumesAtTheExactMessage(t *testing.T) {
	r, store := newRig(t), supervisor.Memory()
	r.create("events", 3)
	r.publish("events", events(0, 3000)...)
	var got []event
	r.readUntil(store, 1, &got)
	r.publish("events", events(3000, 100)...)
	r.readUntil(store, 2000, &got)
	r.ok(r.client.SealStream(r.ctx, "events"))
	_, err := r.reading(store, &got).Run(r.ctx)
	r.ok(err)
	r.same(got, events(0, 3100))
}

func TestEachPartitionHasItsOwnWatermark(t *testing.T) {
	r := newRig(t)
	r.create("events", 4)
	// One key after another: in the order of the stream, time keeps jumping back.
	all := events(0, 6000)
	slices.SortStableFunc(all, func(a, b event) int { return jetstream.PartitionOf(a.Key, 4) - jetstream.PartitionOf(b.Key, 4) })
	for part := range slices.Chunk(all, 1000) {
		r.publish("events", part...)
	}
	p := weir.New("counts")
	timed := weir.EventTimeUnix(r.source(p, "events", jetstream.StopAtEnd()), secondOf, time.Second)
	counts, _ := ops.Aggregate(ops.Unkeyed(timed), window.Interval(time.Minute), agg.Count[event]())
	var got []ops.Result[ops.NoKey, int64]
	weir.ToSlice(counts, &got)
	_, err := p.Run(r.ctx)
	r.ok(err)
	if len(got) != 100 || slices.ContainsFunc(got, func(c ops.Result[ops.NoKey, int64]) bool { return c.Value != 60 }) {
		t.Errorf("want 100 windows of 60 events, got %v", got)
	}
}

func TestUndecodableMessageGoesToTheErrorOutput(t *testing.T) {
	r := newRig(t)
	_, err := r.plain.CreateStream(r.ctx, natsjs.StreamConfig{Name: "foreign", Subjects: []string{"shop.>"}})
	r.ok(err)
	for _, body := range []string{`{"Key":"a","Second":1}`, `{"Key":`, `{"Key":"a","Second":2}`} {
		_, err := r.plain.Publish(r.ctx, "shop.orders", []byte(body))
		r.ok(err)
	}
	p := weir.New("reader")
	in := r.source(p, "foreign", jetstream.StopAtEnd())
	var got []event
	var failures []weir.Failure[event]
	weir.ToSlice(in, &got)
	weir.ToSlice(weir.Errors[event](in.Operator()), &failures)
	_, err = p.Run(r.ctx)
	r.ok(err)
	r.same(got, []event{{"a", 1}, {"a", 2}})
	if len(failures) != 1 || failures[0].Input != "shop.orders" || failures[0].Position != 2 || failures[0].Text != `{"Key":` {
		t.Errorf("failures: %+v", failures)
	}
}

func TestAMessageThatLooksLikeAStatusIsRead(t *testing.T) {
	r := newRig(t)
	r.create("events", 1)
	// The consumers of nats.go pass over the first kind, and end a pull at the others.
	statuses := []string{"100", "shipped", "404"}
	for i, status := range statuses {
		r.publish("events", events(5*i, 5)...)
		_, err := r.plain.PublishMsg(r.ctx, &nats.Msg{Subject: "events.0.other", Header: nats.Header{"Status": {status}}})
		r.ok(err)
	}
	p := weir.New("reader")
	in := r.source(p, "events", jetstream.StopAtEnd())
	var got []event
	var failures []weir.Failure[event]
	weir.ToSlice(in, &got)
	weir.ToSlice(weir.Errors[event](in.Operator()), &failures)
	_, err := p.Run(r.ctx)
	r.ok(err)
	if r.same(got, events(0, 15)); len(failures) != 3 || failures[1].Input != "events.0.other" || failures[1].Position != 12 {
		t.Errorf("failures: %+v", failures)
	}
}

func TestPullsStayWithinTheServersLimit(t *testing.T) {
	r := newRig(t, func(o *server.Options) { o.JetStreamLimits.MaxRequestBatch = 10 })
	r.create("events", 2)
	r.publish("events", events(0, 100)...)
	r.same(contents[event](r, "events"), events(0, 100))
}

func TestAServerThatAnswersButDeliversNothingIsAnOutage(t *testing.T) {
	r := newRig(t, func(o *server.Options) {
		noPulls := &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{"$JS.API.CONSUMER.MSG.NEXT.>"}}}
		o.Users, o.NoAuthUser = []*server.User{{Username: "app", Password: "word", Permissions: noPulls}}, "app"
	})
	r.create("events", 1)
	r.publish("events", events(0, 1)...)
	run := r.start(r.reading(supervisor.Memory(), new([]event)))
	r.await("the outage to show", func() bool { return strings.Contains(run.Report().Operator("in").Outage, "does not deliver") })
	r.await("its cause to show", func() bool { return strings.Contains(run.Report().Operator("in").Outage, "Permissions Violation") })
	r.suspend(run)
}

func TestAnIdleSourceDoesNotPileUpRequests(t *testing.T) {
	long(t)
	r := newRig(t)
	r.create("events", 1)
	requests, err := r.plain.Conn().SubscribeSync("$JS.API.CONSUMER.MSG.NEXT.>")
	r.ok(err)
	run := r.start(r.reading(supervisor.Memory(), new([]event)))
	for range 7 {
		_, err := requests.NextMsgWithContext(r.ctx)
		r.ok(err)
	}
	consumers := r.stream("events").ListConsumers(r.ctx)
	for info := range consumers.Info() {
		if info.NumWaiting > 2 {
			t.Errorf("%d requests wait", info.NumWaiting)
		}
	}
	r.ok(consumers.Err())
	r.publish("events", events(0, 1)...)
	r.awaitRead(run, 1)
	r.suspend(run)
}

func TestLostPosition(t *testing.T) {
	for name, lose := range map[string]func(*rig){
		"retention": func(r *rig) {
			r.publish("events", events(24, 24)...)
			r.ok(r.stream("events").Purge(r.ctx))
		},
		"created anew": func(r *rig) {
			r.ok(r.plain.DeleteStream(r.ctx, "events"))
			r.create("events", 2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, store := newRig(t), supervisor.Memory()
			r.create("events", 2)
			r.publish("events", events(0, 24)...)
			r.readUntil(store, 24, new([]event))
			lose(r)
			r.publish("events", events(48, 48)...)
			r.ok(r.client.SealStream(r.ctx, "events"))

			var got []event
			if _, err := r.reading(store, &got).Run(r.ctx); !errors.Is(err, jetstream.ErrPositionLost) || len(got) > 0 {
				t.Fatalf("read %d events, with the error %v", len(got), err)
			}
			losses := 0
			_, err := r.reading(store, &got, jetstream.SkipLost(func(error) { losses++ })).Run(r.ctx)
			r.ok(err)
			if r.same(got, events(48, 48)); losses != 2 {
				t.Errorf("told of %d losses, want one for each partition", losses)
			}
		})
	}
}

func TestRetentionThatOvertakesARunningSourceIsAnError(t *testing.T) {
	r := newRig(t)
	r.create("events", 1)
	r.publish("events", events(0, 20_000)...)
	p := weir.New("slow", weir.WithBatchSize(16), weir.WithCredits(1))
	tuples := make(chan event)
	weir.ToChan(r.source(p, "events", jetstream.StopAtEnd()), tuples)
	run := r.start(p)
	<-tuples
	r.ok(r.stream("events").Purge(r.ctx, natsjs.WithPurgeKeep(10)))
	for range tuples {
	}
	if _, err := run.Wait(); !errors.Is(err, jetstream.ErrPositionLost) {
		t.Errorf("got %v", err)
	}
}

func TestServerThatLostMessagesIsAnError(t *testing.T) {
	t.Parallel()
	r, store, dir := &rig{T: t, ctx: patient(t)}, supervisor.Memory(), t.TempDir()
	var err error
	r.server, err = natsd.Start(filepath.Join(dir, "live"))
	r.ok(err)
	defer r.server.Stop()
	r.client, err = jetstream.Connect(r.server.URL(), nats.Timeout(patience))
	r.ok(err)
	defer r.client.Close()
	whileStopped := func(change func() error) {
		r.server.Stop()
		r.ok(errors.Join(change(), r.server.Restart()))
	}
	r.create("events", 1)
	whileStopped(func() error { return os.CopyFS(filepath.Join(dir, "old"), os.DirFS(filepath.Join(dir, "live"))) })
	r.publish("events", events(0, 10)...)
	r.readUntil(store, 10, new([]event))
	whileStopped(func() error {
		return errors.Join(os.RemoveAll(filepath.Join(dir, "live")), os.Rename(filepath.Join(dir, "old"), filepath.Join(dir, "live")))
	})
	r.publish("events", events(10, 20)...)
	_, err = r.reading(store, new([]event), jetstream.StopAtEnd()).Run(r.ctx)
	if !errors.Is(err, jetstream.ErrPositionLost) {
		t.Errorf("got %v", err)
	}
}

func TestOutageIsReportedAndWaitedOut(t *testing.T) {
	r := newRig(t)
	r.create("events", 2)
	r.create("copy", 2)
	r.publish("events", events(0, 50)...)
	p := weir.New("copier", weir.WithCheckpoints(jetstream.NewStore(r.client, "copier"), 50*time.Millisecond))
	r.sink(r.source(p, "events"), "copy")
	run := r.start(p)
	r.awaitRead(run, 50)

	r.server.Stop()
	r.await("the outage to show", func() bool { return run.Report().Operator("in").Outage != "" })
	r.ok(r.server.Restart())
	r.publish("events", events(50, 50)...)
	r.awaitRead(run, 100)
	r.await("the outage to end", func() bool { return run.Report().Operator("in").Outage == "" })
	r.suspend(run)
	r.same(contents[event](r, "copy"), events(0, 100))
}

func TestCredentialsReachNoError(t *testing.T) {
	t.Parallel()
	guarded, err := natsd.Start(t.TempDir(), func(o *server.Options) { o.Username, o.Password, o.AuthTimeout = "app", "s3cret", patience.Seconds() })
	if err != nil {
		t.Fatal(err)
	}
	defer guarded.Stop()
	client, err := jetstream.Connect(guarded.URL(), nats.UserInfo("app", "s3cret"), nats.Timeout(patience))
	if err != nil {
		t.Fatal(err)
	}
	client.Close()
	address := strings.TrimPrefix(guarded.URL(), "nats://")
	for _, url := range []string{"nats://app:hunter2@" + address, "hunter2@" + address, "nats://app:hunter2%zz@" + address, "nats://app:hunter2/x@" + address} {
		if _, err := jetstream.Connect(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestBadStreamsAreRefused(t *testing.T) {
	r := newRig(t)
	r.create("events", 2)
	r.create("events", 2)
	for name, c := range map[string]struct{ partitions, replicas int }{
		"events": {3, 1}, "a.b": {1, 1}, "a>": {1, 1}, "": {1, 1}, "weir~x": {1, 1}, "none": {0, 1}, "many": {5000, 1}, "alone": {1, 3},
	} {
		if err := r.client.CreateStream(r.ctx, name, c.partitions, jetstream.Replicas(c.replicas)); err == nil || strings.Contains(err.Error(), "out of reach") {
			t.Errorf("stream %q with %+v: got %v", name, c, err)
		}
	}
	_, err := r.plain.CreateStream(r.ctx, natsjs.StreamConfig{Name: "jobs", Retention: natsjs.WorkQueuePolicy})
	r.ok(err)
	open := func(stream string) error {
		p := weir.New("reader")
		weir.ToSlice(r.source(p, stream), new([]event))
		_, err := p.Run(r.ctx)
		return err
	}
	if err := open("absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent stream: %v", err)
	}
	if err := open("jobs"); err == nil || !strings.Contains(err.Error(), "cannot be replayed") {
		t.Errorf("a work queue: %v", err)
	}
}

func TestAQuietPartitionOfASlowStreamFallsSilent(t *testing.T) {
	r := newRig(t)
	for _, key := range []string{"g", "h", "i"} {
		r.create(key, 3)
		p := weir.New("test")
		timed := weir.EventTimeUnix(r.source(p, key), func(e event) int64 { return e.Second }, time.Second, weir.IdleTimeout(400*time.Millisecond))
		weir.ToSlice(timed.Named("time"), new([]event))
		run, sent := r.start(p), int64(0)
		r.await("a watermark", func() bool {
			if sent++; sent == 1024 {
				t.Fatal("the watermark waits for the end of a turn")
			}
			r.publish(key, event{key, sent})
			return run.Report().Operator("time").Watermark.Unix() > 0
		})
		_, err := run.Drain(r.ctx)
		r.ok(err)
	}
}

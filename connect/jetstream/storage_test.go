package jetstream_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/jetstream"
	"github.com/weir/weir/supervisor"
)

// fill publishes to a stream of its own until the server takes not even an empty message.
func (r *rig) fill() {
	_, err := r.plain.CreateStream(r.ctx, natsjs.StreamConfig{Name: "ballast"})
	r.ok(err)
	for _, size := range []int{64 << 10, 1 << 10, 0} {
		for err = nil; err == nil; {
			_, err = r.plain.Publish(r.ctx, "ballast", make([]byte, size))
		}
	}
}

func (r *rig) awaitOutageLine(logs *observer.ObservedLogs, who, cause string) {
	r.Helper()
	r.await("a line of the log about "+who, func() bool {
		return logs.FilterLoggerName("outage").FilterField(zap.String("operator", who)).Filter(func(line observer.LoggedEntry) bool {
			text, _ := line.ContextMap()["error"].(string)
			return strings.Contains(text, cause)
		}).Len() > 0
	})
}

func TestFullStorageIsReportedAndWaitedOut(t *testing.T) {
	const full = "storage is full"
	for limit, restrict := range map[string]func(*server.Options){
		"server":  func(o *server.Options) { o.JetStreamMaxStore = 1 << 20 },
		"account": withAccount(t, "max_file: 1MB"),
	} {
		for _, who := range []string{"checkpoint store", "out"} {
			t.Run(limit+" "+who, func(t *testing.T) {
				r, store := newRig(t, restrict), supervisor.Memory()
				r.create("results", 1)
				if who != "out" {
					store = jetstream.NewStore(r.client, "job", jetstream.Lease(100*time.Millisecond))
				}
				core, logs := observer.New(zapcore.InfoLevel)
				p := weir.New("writer", weir.WithCheckpoints(store, 0), weir.WithLogger(zap.New(core)))
				feed := weir.NewFeed[event](p)
				r.sink(feed.Stream().Named("in"), "results")
				run := r.start(p)
				r.fill()
				for _, e := range events(0, 50) {
					r.ok(feed.Send(r.ctx, e))
				}
				saved := make(chan error, 1)
				go func() { saved <- run.Checkpoint(r.ctx) }()
				r.awaitOutageLine(logs, who, full)
				r.await("the report to say so", func() bool {
					report := run.Report()
					return strings.Contains(report.Checkpoints.Outage+report.Operator("out").Outage, full)
				})
				r.ok(r.plain.DeleteStream(r.ctx, "ballast"))
				r.ok(<-saved)
				r.suspend(run)
				r.same(contents[event](r, "results"), events(0, 50))
			})
		}
	}
}

func TestAWorkerSaysWhatKeepsItFromWorking(t *testing.T) {
	for cause, c := range map[string]struct {
		restrict func(*server.Options)
		prepare  func(*rig)
	}{
		"storage is full": {func(o *server.Options) { o.JetStreamMaxStore = 1 << 20 }, (*rig).fill},
		"Permissions Violation": {func(o *server.Options) {
			noWatch := &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{"$JS.API.CONSUMER.CREATE.KV_weir-group.>"}}}
			o.Users, o.NoAuthUser = []*server.User{{Username: "app", Password: "word", Permissions: noWatch}}, "app"
		}, func(*rig) {}},
	} {
		t.Run(cause, func(t *testing.T) {
			r := newRig(t, c.restrict)
			r.create("events", 1)
			core, logs := observer.New(zapcore.InfoLevel)
			worker, err := r.client.Join(r.ctx, "group", "events", func(p *weir.Pipeline) error {
				r.source(p, "events")
				return nil
			}, jetstream.Logger(zap.New(core)), jetstream.Lease(400*time.Millisecond))
			r.ok(err)
			c.prepare(r)
			r.awaitOutageLine(logs, "worker", cause)
			if err := r.plain.DeleteStream(r.ctx, "ballast"); cause == "storage is full" {
				r.ok(err)
			}
			r.ok(worker.Leave(r.ctx))
		})
	}
}

func TestAnAccountThatRequiresMaxBytesHasStoresAndGroups(t *testing.T) {
	for name, restrict := range map[string][]func(*server.Options){
		"no other limit":   {withAccount(t, "max_bytes_required: true")},
		"a small account":  {withAccount(t, "max_bytes_required: true, max_file: 16MB")},
		"a limit for each": {withAccount(t, "max_bytes_required: true, disk_max_stream_bytes: 2MB")},
		"a small server":   {withAccount(t, "max_bytes_required: true"), func(o *server.Options) { o.JetStreamMaxStore = 67 << 20 }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, restrict...)
			for _, stream := range []string{"events", "results", "copy"} {
				r.ok(r.client.CreateStream(r.ctx, stream, 2, jetstream.MaxBytes(1<<20)))
			}
			for range 2 {
				_, err := r.write(events(0, 50), weir.WithCheckpoints(jetstream.NewStore(r.client, "job"), 0))
				r.ok(err)
			}
			r.same(contents[event](r, "results"), events(0, 50))

			r.publish("events", events(0, 50)...)
			r.ok(r.client.SealStream(r.ctx, "events"))
			worker, err := r.client.Join(r.ctx, "group", "events", func(p *weir.Pipeline) error {
				r.sink(jetstream.Rekey(r.source(p, "events"), "again", keyOf), "copy")
				return nil
			}, jetstream.CheckpointEvery(50*time.Millisecond))
			r.ok(err)
			r.ok(worker.Wait())
			r.same(contents[event](r, "copy"), events(0, 50))
			for _, own := range []string{"weir~job", "weir~group~again", "KV_weir-group", "results~receipts"} {
				if config := r.stream(own).CachedInfo().Config; config.Discard != natsjs.DiscardNew {
					t.Errorf("%s would drop what it holds once it has %d bytes", own, config.MaxBytes)
				}
			}
		})
	}
}

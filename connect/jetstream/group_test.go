package jetstream_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/jetstream"
	"github.com/weir/weir/connect/kafka"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// join starts a worker in this process.
func (r *rig) join(build func(*weir.Pipeline), options ...jetstream.GroupOption) *jetstream.Worker {
	r.Helper()
	worker, err := r.client.Join(r.ctx, "group", "events", func(p *weir.Pipeline) error {
		build(p)
		return nil
	}, append(options, jetstream.Lease(10*time.Second), jetstream.CheckpointEvery(50*time.Millisecond))...)
	r.ok(err)
	r.Cleanup(func() { <-worker.Done() })
	return worker
}

func toResults[T any](r *rig, results weir.Stream[T]) {
	weir.To(results, jetstream.NewSink(r.client, "results", payload.JSON[T]())).Named("out")
}

func TestIdlePartitionDoesNotStallTheSecondStage(t *testing.T) {
	r := newRig(t)
	r.create("events", 3)
	r.create("results", 1)
	worker := r.join(func(p *weir.Pipeline) {
		timed := weir.EventTimeUnix(r.source(p, "events"), secondOf, time.Second, weir.IdleTimeout(300*time.Millisecond))
		first, _ := ops.Aggregate(ops.KeyBy(timed.Named("time"), keyOf), window.Interval(time.Hour), agg.Count[event]())
		type count = ops.Result[string, int64]
		together := jetstream.Rekey(first.Named("first"), "together", func(count) string { return "" })
		second, _ := ops.Aggregate(ops.Unkeyed(together), window.Interval(2*time.Hour), agg.Sum(func(c count) int64 { return c.Value }))
		toResults(r, second.Named("second"))
	})
	// One key, so two partitions never get a message. The last window stays open: silence would need an hour to close it.
	var input []event
	for hour := range int64(7) {
		input = append(input, event{"only", hour * 3600}, event{"only", hour*3600 + 1})
	}
	r.publish("events", input...)
	r.await("three windows of the second stage", func() bool { return r.count("results") >= 3 })
	r.ok(worker.Leave(r.ctx))
	var sums []int64
	for _, result := range contents[ops.Result[ops.NoKey, int64]](r, "results") {
		sums = append(sums, result.Value)
	}
	if !slices.Equal(sums, []int64{4, 4, 4}) {
		t.Errorf("sums: %v", sums)
	}
}

func TestAKeyOfAnotherPartitionIsAnError(t *testing.T) {
	for name, build := range map[string]func(*rig, weir.Stream[event]){
		"other key": func(r *rig, timed weir.Stream[event]) {
			counts, _ := ops.Aggregate(ops.KeyBy(timed, secondOf), window.Interval(time.Hour), agg.Count[event]())
			toResults(r, counts.Named("counts"))
		},
		"no key": func(r *rig, timed weir.Stream[event]) {
			counts, _ := ops.Aggregate(ops.Unkeyed(timed), window.Interval(time.Hour), agg.Count[event]())
			toResults(r, counts.Named("counts"))
		},
		"wired by name": func(r *rig, timed weir.Stream[event]) {
			p := timed.Pipeline()
			counts, _ := ops.Aggregate(ops.KeyBy(weir.Pending[event](p), secondOf), window.Interval(time.Hour), agg.Count[event]())
			toResults(r, counts.Named("counts"))
			p.Wire("time.out", "counts.in", typesys.NoConversion)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.create("events", 2)
			r.create("results", 1)
			r.publish("events", events(0, 24)...)
			worker := r.join(func(p *weir.Pipeline) {
				build(r, weir.EventTimeUnix(r.source(p, "events"), secondOf, time.Second).Named("time"))
			})
			if err := worker.Wait(); err == nil || !strings.Contains(err.Error(), "belongs to stream partition") || r.count("results") > 0 {
				t.Errorf("got %v", err)
			}
		})
	}
}

// rekeyRows copies events as rows through an exchange, without event time.
func (r *rig) rekeyRows(p *weir.Pipeline) {
	rows := weir.From(p, jetstream.NewSource(r.client, "events", payload.JSON[typesys.Row]())).Named("in")
	toResults(r, jetstream.Rekey(rows, "rows", func(row typesys.Row) int { return len(row.Get("Key").String()) }))
}

func TestRowsCrossTheExchangeOnceAndItIsTrimmed(t *testing.T) {
	r := newRig(t)
	r.create("events", 2)
	r.create("results", 1)
	repeats, err := r.plain.Conn().SubscribeSync("weir~group~rows.>")
	r.ok(err)
	r.ok(r.plain.Conn().FlushWithContext(r.ctx))
	// The large ones do not fit in one batch.
	want := append(events(0, 2500), slices.Repeat([]event{{Key: strings.Repeat("x", 400<<10)}}, 4)...)
	r.publish("events", want...)
	first := r.join(r.rekeyRows)
	r.await("the results", func() bool { return r.count("results") >= len(want) })
	r.await("the exchange to be trimmed", func() bool { return r.count("weir~group~rows") == 0 })

	// What a worker that was paused would do on waking.
	old, err := repeats.NextMsgWithContext(r.ctx)
	r.ok(err)
	_, err = r.plain.PublishMsg(r.ctx, &nats.Msg{Subject: old.Subject, Header: old.Header, Data: old.Data})
	r.ok(err)

	second := r.join(r.rekeyRows)
	r.await("a handover", func() bool { return len(first.Reports()) == 1 && len(second.Reports()) == 1 })
	r.ok(first.Leave(r.ctx))
	r.publish("events", events(2500, 100)...)
	r.ok(r.client.SealStream(r.ctx, "events"))
	r.ok(second.Wait())
	r.same(contents[event](r, "results"), append(want, events(2500, 100)...))
	r.ok(r.join(r.rekeyRows).Wait())
}

func TestABatchLostFromTheExchangeIsAnError(t *testing.T) {
	r := newRig(t)
	r.create("events", 1)
	r.create("results", 1)
	sent, err := r.plain.Conn().SubscribeSync("weir~group~rows.>")
	r.ok(err)
	r.ok(r.plain.Conn().FlushWithContext(r.ctx))
	r.publish("events", events(0, 1)...)
	worker := r.join(r.rekeyRows)
	batch, err := sent.NextMsgWithContext(r.ctx)
	r.ok(err)
	lineage, _, _ := strings.Cut(batch.Header.Get("Weir-Number"), "-")
	_, err = r.plain.PublishMsg(r.ctx, &nats.Msg{Subject: batch.Subject, Header: nats.Header{"Weir-Number": {lineage + "-9"}}, Data: batch.Data}, natsjs.WithRetryAttempts(0))
	r.ok(err)
	if err := worker.Wait(); err == nil || !strings.Contains(err.Error(), "it is batch 9") {
		t.Errorf("got %v", err)
	}
}

func TestKafkaIsRefusedInAGroup(t *testing.T) {
	r := newRig(t)
	r.create("events", 2)
	r.create("results", 1)
	// It is refused before it would connect.
	client, err := kafka.NewClient(strings.TrimPrefix(r.server.URL(), "nats://"))
	r.ok(err)
	worker := r.join(func(p *weir.Pipeline) {
		toResults(r, weir.From(p, kafka.NewSource(client, "events", payload.JSON[event]())).Named("in"))
	})
	if err := worker.Wait(); err == nil || !strings.Contains(err.Error(), "cannot use Kafka") {
		t.Errorf("got %v", err)
	}
}

func TestAPanicInALaterBuildEndsTheWorker(t *testing.T) {
	r := newRig(t)
	r.create("events", 2)
	r.create("results", 1)
	checked := false
	worker := r.join(func(p *weir.Pipeline) {
		if checked {
			panic("torn")
		}
		checked = true
		r.rekeyRows(p)
	})
	if err := worker.Wait(); err == nil || !strings.Contains(err.Error(), "panic: torn") {
		t.Errorf("got %v", err)
	}
}

func TestBadGroupsAreRefused(t *testing.T) {
	r := newRig(t)
	r.create("events", 2)
	r.create("other", 3)
	r.create("results", 1)
	build := func(p *weir.Pipeline) error {
		r.rekeyRows(p)
		return nil
	}
	r.ok(r.join(r.rekeyRows).Leave(r.ctx))
	for want, c := range map[string]struct {
		group, input string
		option       jetstream.GroupOption
	}{
		"cannot name a group": {"a.>", "events", nil},
		"does not exist":      {"group", "absent", nil},
		"at least":            {"group", "events", jetstream.Lease(time.Millisecond)},
		"above zero":          {"group", "events", jetstream.CheckpointEvery(0)},
		"with 2 partitions":   {"group", "other", nil},
		"batch size":          {"group", "events", jetstream.PipelineOptions(weir.WithBatchSize(0))},
	} {
		if _, err := r.client.Join(r.ctx, c.group, c.input, build, c.option); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

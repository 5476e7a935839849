package jetstream_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/jetstream"
	"github.com/weir/weir/connect/pebble"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

func TestAWindowOnDiskMovesBetweenWorkers(t *testing.T) {
	const keys, rounds, partitions = 4000, 4, 2
	r := newRig(t)
	r.create("events", partitions)
	r.create("results", 1)
	// The instances share the folder, as those of one machine do.
	limit := jetstream.PipelineOptions(weir.WithStateMemory(64<<10, pebble.Dir(t.TempDir())))
	join := func() *jetstream.Worker {
		return r.join(func(p *weir.Pipeline) {
			timed := weir.EventTimeUnix(r.source(p, "events"), secondOf, time.Second).Named("time")
			sums, _ := ops.Aggregate(ops.KeyBy(timed, keyOf), window.Interval(24*time.Hour), agg.Sum(secondOf))
			toResults(r, sums.Named("sums"))
		}, limit)
	}

	// Each round finds its keys on disk, and the next worker gets them through a checkpoint.
	want, worker := map[string]int64{}, join()
	for round := range rounds {
		input := make([]event, keys)
		for i := range input {
			input[i] = event{fmt.Sprint("key-", i*7919%keys), int64(round*keys + i)}
			want[input[i].Key] += input[i].Second
		}
		r.publish("events", input...)
		r.await("the round, with state on disk", func() bool {
			var folded int64
			for _, report := range worker.Reports() {
				if sums := report.Operator("sums"); sums.OnDisk > 0 {
					folded += sums.In()
				}
			}
			return folded >= int64((round+1)*keys)
		})
		next := join()
		r.ok(worker.Leave(r.ctx))
		worker = next
	}
	r.ok(r.client.SealStream(r.ctx, "events"))
	r.ok(worker.Wait())

	results, got := contents[ops.Result[string, int64]](r, "results"), map[string]int64{}
	for _, result := range results {
		got[result.Key] = result.Value
	}
	if len(results) != keys || !maps.Equal(got, want) {
		t.Errorf("%d results for %d keys; key-0 has %d, want %d", len(results), keys, got["key-0"], want["key-0"])
	}
}

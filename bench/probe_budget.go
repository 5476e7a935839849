package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/bench/internal/splitmix"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// newcomer is an event whose key has not been seen before.
type newcomer = ops.Result[string, int64]

func measureBudget(ctx context.Context) ([]Figure, error) { return passBudget(ctx, 100*million) }

// passBudget gives each operator new keys until the run is refused, and compares the peak of memory with the budget.
func passBudget(ctx context.Context, budget int64) (figures []Figure, err error) {
	number := func(n newcomer) int64 { return n.Value }
	keyed := func(in weir.Stream[newcomer]) ops.Keyed[string, newcomer] {
		return ops.KeyBy(weir.EventTimeUnix(in, number, time.Millisecond, weir.Lag(0)), func(n newcomer) string { return n.Key })
	}
	sum := func(spec window.Spec) func(weir.Stream[newcomer]) {
		return func(in weir.Stream[newcomer]) { ops.Aggregate(keyed(in), spec, agg.Sum(number)) }
	}
	const day = 24 * time.Hour
	for _, c := range []struct {
		name  string
		build func(weir.Stream[newcomer])
	}{
		{"one window", sum(window.Interval(day))},
		{"hopping windows that fire", sum(window.Interval(day).Every(time.Minute))},
		{"sessions", sum(window.Session(day))},
		{"a sliding count window", sum(window.Sliding(window.Count(10), window.Count(1)))},
		{"sort", func(in weir.Stream[newcomer]) {
			ops.Sort(ops.Unkeyed(in), window.Tumbling(window.Count(1000*million)), func(a, b newcomer) int { return int(a.Value - b.Value) })
		}},
		{"top-n", func(in weir.Stream[newcomer]) {
			ops.TopN(ops.Punctor(in, ops.MarkAfter, func(newcomer) bool { return false }), 1000*million, func(v int64) int64 { return v })
		}},
	} {
		debug.FreeOSMemory()
		before, peak := memoryInUse(), int64(0)
		p := weir.New("budget", weir.WithStateBudget(budget))
		// So many events outweigh the budget by their keys alone.
		c.build(ops.Beacon(p, func(n int64) newcomer {
			if n%256 == 0 {
				peak = max(peak, memoryInUse())
			}
			return newcomer{Key: fmt.Sprintf("%036x", splitmix.Hash(uint64(n))), Value: n}
		}, ops.Iterations(budget/16)))
		if _, err := p.Run(ctx); !errors.Is(err, weir.ErrOverBudget) {
			return nil, errors.Join(fmt.Errorf("%s was not refused", c.name), err)
		}
		figures = append(figures, Figure{c.name, float64(max(peak, memoryInUse())-before) / float64(budget), "times the budget"})
	}
	return figures, nil
}

// memoryInUse is what the runtime has taken from the system and not given back.
func memoryInUse() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

package ops

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/keyedop"
	"github.com/weir/weir/internal/windowop"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// Running keeps an aggregate for each key, with no window. [Change] describes the step.
//
// Over plain tuples it holds one accumulator for each key. Over changes it holds the rows, so that
// every aggregate survives a removal, and a key's result is removed with its last row.
func Running[K comparable, T, R any](input Rows[K, T], step time.Duration, aggregate agg.Aggregate[T, R], options ...ChangeOption) weir.Stream[Change[K, R]] {
	source := sourceOf(input)
	c := newChanger(source.pipeline(), "running", step, options)
	if !source.removable {
		return runningOverTuples(c, source.Keyed, aggregate)
	}
	c.op.Require(source.key != nil, "the key function is nil")
	return runningOverChanges(c, source, agg.Present(func(m member[T]) (T, bool) { return m.Value, true }, aggregate))
}

// runningOverTuples reads early results. With a time to live, a key lives as long as a session.
func runningOverTuples[K comparable, T, R any](c *changer, input Keyed[K, T], aggregate agg.Aggregate[T, R]) weir.Stream[Change[K, R]] {
	spec, early := window.All(), &windowop.Early{Grid: c.grid, Stragglers: true}
	if c.lifetime > 0 {
		// A session would take a tuple behind the watermark to be late.
		spec, input.stream = window.Session(c.lifetime), caughtUp(input.stream, unchanged)
	}
	given, expired := keyedop.NewPart[K, struct{}](declared(c.op), "keys"), c.op.DropCounter(droppedExpired)
	return foldEarly(c.op, input, spec, early, weir.FoldConfig[K, T, R, Change[K, R]]{
		Aggregate: aggregate,
		Results: func(firing *weir.Firing[K], value R, results []Change[K, R]) []Change[K, R] {
			closes := early.AsOf == punctuation.EndOfTime
			if closes && c.op.Watermark() == punctuation.EndOfTime {
				return results
			}
			op := Replace
			switch _, had := given.Get(firing.Key); {
			case closes && !had:
				return results
			case closes:
				op = Remove
				given.Remove(firing.Key)
				expired.Add(1)
			case !had:
				op = Insert
				given.Put(firing.Key, struct{}{}, keyedop.NoDeadline)
			}
			return append(results, Change[K, R]{op, firing.Key, value})
		},
	})
}

func runningOverChanges[K comparable, T, R any](c *changer, input rowSource[K, T], aggregate agg.Aggregate[member[T], R]) weir.Stream[Change[K, R]] {
	r, results := regroup(c, input, aggregate), keyedop.NewPart[K, R](declared(c.op), "results")
	changes := gather[K, R](c, r.finish)
	r.give = func(group K, result *R) {
		last, had := results.Get(group)
		if result != nil {
			results.Put(group, *result, keyedop.NoDeadline)
			changes.set(group, result, had)
		} else if had {
			results.Remove(group)
			changes.remove(group, &last)
		}
	}
	return changes.out.Stream()
}

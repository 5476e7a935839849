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
	return runningOverChanges(c, source, agg.Present(func(m member[T]) (T, bool) { return m.Value.Row, true }, aggregate))
}

// runningOverTuples reads early results. With a time to live, a key lives as long as a session.
func runningOverTuples[K comparable, T, R any](c *changer, input Keyed[K, T], aggregate agg.Aggregate[T, R]) weir.Stream[Change[K, R]] {
	spec, early := window.All(), &windowop.Early{Grid: c.grid, Stragglers: true}
	if c.lifetime > 0 {
		// A session would take a tuple behind the watermark to be late.
		spec, input.stream = window.Session(c.lifetime), caughtUp(input.stream, func(tuple T, _ int64) T { return tuple })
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
	out, results := weir.NewOutput[Change[K, R]](c.op, "out", weir.Free), keyedop.NewPart[K, R](declared(c.op), "results")
	regroup(c, input, out, aggregate, func(group K, result *R, time int64) {
		last, had := results.Get(group)
		if result != nil {
			results.Put(group, *result, keyedop.NoDeadline)
			out.SubmitAt(Change[K, R]{setting(had), group, *result}, time)
		} else if had {
			results.Remove(group)
			out.SubmitAt(Change[K, R]{Remove, group, last}, time)
		}
	})
	return out.Stream()
}

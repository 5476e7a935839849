package ops

import (
	"cmp"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/keyedop"
	"github.com/weir/weir/window/agg"
)

// Latest keeps each key's tuple with the greatest event time; of equals, the last to arrive. [Change] describes the step.
func Latest[K comparable, T any](input Rows[K, T], step time.Duration, options ...ChangeOption) weir.Stream[Change[K, T]] {
	source := sourceOf(input)
	c := newChanger(source.pipeline(), "latest", step, options)
	c.op.Require(source.key != nil, "the key function is nil")
	if source.removable {
		return runningOverChanges(c, source, agg.Map(best(1, newerFirst[T]), func(top []member[T]) (T, error) {
			return top[0].Value.Row, nil
		}))
	}
	if c.lifetime > 0 {
		return latestOfTuples(c, source.Keyed, func(tuple T) T { return tuple }, func(kept T) T { return kept })
	}
	// Only a removal needs the tuple again, so without expiry its time is all that is kept.
	return latestOfTuples(c, source.Keyed, func(T) struct{} { return struct{}{} }, nil)
}

// latestOfTuples holds what keep makes of each key's tuple, which restore makes into the value of its removal.
func latestOfTuples[K comparable, T, V any](c *changer, input Keyed[K, T], keep func(T) V, restore func(V) T) weir.Stream[Change[K, T]] {
	out, older := weir.NewOutput[Change[K, T]](c.op, "out", weir.Free), c.op.DropCounter("older than the latest")
	latest := keyedop.NewPart[K, dated[V]](declared(c.op), "latest")
	var changed *stepNotes[K, rowChange[T]]
	shards := shardSteps(c, inCells(input.stream, c.grid), out, input.key, func(key K, tuple T) error {
		last, had := latest.Get(key)
		time := latest.Time(key)
		if had && time < last.Time {
			older.Add(1)
			return nil
		}
		latest.Put(key, dated[V]{keep(tuple), time}, renewed(c, latest, key))
		change, _ := changed.of(latest.ShardOf(key), key)
		change.Value = tuple
		change.set(had)
		return nil
	})
	expire(c, latest, func(key K, last dated[V]) { shards.Submit(key, Change[K, T]{Remove, key, restore(last.Tuple)}) })
	changed = newStepNotes(c, latest.Shards(), func(key K, _ *rowChange[T]) int { return latest.ShardOf(key) }, func(key K, change *rowChange[T], time int64) error {
		out.SubmitAt(Change[K, T]{change.Op, key, change.Value}, time)
		return nil
	})
	return out.Stream()
}

func newerFirst[T any](a, b *member[T]) int {
	return cmp.Or(cmp.Compare(b.Value.Time, a.Value.Time), cmp.Compare(b.Value.Version, a.Value.Version))
}

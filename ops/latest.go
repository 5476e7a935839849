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
			return top[0].Value, nil
		}))
	}
	changes, older := gather[K, T](c, nil), c.op.DropCounter("older than the latest")
	// Only a removal needs the tuple again, so without expiry its time is all that is kept.
	times := keyedop.NewPart[K, int64](declared(c.op), "times")
	var tuples *keyedop.Part[K, T]
	if c.lifetime > 0 {
		tuples = expiringPart(c, "tuples", func(key K, last T) {
			times.Remove(key)
			changes.remove(key, &last)
		})
	}
	onKeyed(stageInput(c.op, inCells(source.stream, c.grid)), func(t *T) K { return source.key(*t) }, times.Warm, func(key K, tuple *T, time int64) error {
		newest, had := times.Get(key)
		if had && time < newest {
			older.Add(1)
			return nil
		}
		now := c.now(time)
		times.Put(key, time, keyedop.NoDeadline)
		if tuples != nil {
			tuples.Put(key, *tuple, c.deadline(now))
		}
		err := c.enter(now)
		changes.set(key, tuple, had)
		return err
	})
	return changes.out.Stream()
}

func newerFirst[T any](a, b *member[T]) int {
	return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(b.Version, a.Version))
}

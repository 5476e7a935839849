package ops

import (
	"cmp"
	"fmt"
	"sort"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/keyedop"
	"github.com/weir/weir/window/agg"
)

// Place is the key of a row of [RunningTop].
type Place[K comparable] struct {
	Group K `json:"group"`
	// Rank starts at 1.
	Rank int `json:"rank"`
}

// RunningTop keeps the best n rows of each key. Compare is negative where a ranks before b,
// and ties go to the row that came first, even if it has been replaced since. [Change] describes the step.
//
// Over plain tuples it holds only the best. Over changes it holds all rows, so that another moves up when one is removed.
func RunningTop[K comparable, T any](input Rows[K, T], step time.Duration, n int, compare func(a, b T) int, options ...ChangeOption) weir.Stream[Change[Place[K], T]] {
	source := sourceOf(input)
	c := newChanger(source.pipeline(), "runningTop", step, options)
	c.op.Require(n > 0, "n must be above zero, but is %d", n)
	c.op.Require(source.key != nil && compare != nil, "the key or compare function is nil")
	c.op.Persist("size", pinned(fmt.Sprint("a top of ", n)))
	if source.removable {
		return topOfChanges(c, source, n, compare)
	}
	return topOfTuples(c, source.Keyed, n, compare)
}

// shifted says that a key's best tuples have changed from a place on, and how many it had before the step.
type shifted[T any] struct {
	Top       []T
	From, Had int
}

func topOfTuples[K comparable, T any](c *changer, input Keyed[K, T], n int, compare func(a, b T) int) weir.Stream[Change[Place[K], T]] {
	out, outranked := weir.NewOutput[Change[Place[K], T]](c.op, "out", weir.Free), c.op.DropCounter("outranked")
	leaders := keyedop.NewPart[K, []T](declared(c.op), "leaders")
	var changed *stepNotes[K, shifted[T]]
	shards := shardSteps(c, inCells(input.stream, c.grid), out, input.key, func(key K, tuple T) error {
		top, _ := leaders.Get(key)
		had := len(top)
		at := had
		if had > 0 && compare(tuple, top[had-1]) < 0 {
			at = sort.Search(had-1, func(i int) bool { return compare(tuple, top[i]) < 0 })
		}
		if at < n {
			compare(tuple, tuple) // a tie calls on all of compare, so a tuple that cannot be ranked fails as itself
		}
		if had == n {
			outranked.Add(1)
		}
		if at < n {
			if had < n {
				top = longer(top, n)
			}
			copy(top[at+1:], top[at:])
			top[at] = tuple
			note, first := changed.of(leaders.ShardOf(key), key)
			if first {
				note.From, note.Had = at, had
			}
			note.Top, note.From = top, min(note.From, at)
		}
		if at < n || c.lifetime > 0 {
			leaders.Put(key, top, renewed(c, leaders, key))
		}
		return nil
	})
	expire(c, leaders, func(key K, top []T) {
		for i := range top {
			shards.Submit(key, Change[Place[K], T]{Remove, Place[K]{key, i + 1}, top[i]})
		}
	})
	changed = newStepNotes(c, leaders.Shards(), func(key K, _ *shifted[T]) int { return leaders.ShardOf(key) }, func(key K, note *shifted[T], time int64) error {
		for i := note.From; i < len(note.Top); i++ {
			out.SubmitAt(Change[Place[K], T]{setting(i < note.Had), Place[K]{key, i + 1}, note.Top[i]}, time)
		}
		return nil
	})
	return out.Stream()
}

func topOfChanges[K comparable, T any](c *changer, input rowSource[K, T], n int, compare func(a, b T) int) weir.Stream[Change[Place[K], T]] {
	out, leaders := weir.NewOutput[Change[Place[K], T]](c.op, "out", weir.Free), keyedop.NewPart[K, []member[T]](declared(c.op), "leaders")
	ranking := best(n, func(a, b *member[T]) int {
		return cmp.Or(compare(a.Value.Row, b.Value.Row), cmp.Compare(a.Serial, b.Serial))
	})
	regroup(c, input, out, ranking, func(group K, result *[]member[T], time int64) {
		old, _ := leaders.Get(group)
		var top []member[T]
		if result == nil {
			leaders.Remove(group)
		} else {
			top = *result
			leaders.Put(group, top, keyedop.NoDeadline)
		}
		for i := range max(len(old), len(top)) {
			if place := (Place[K]{group, i + 1}); i >= len(top) {
				out.SubmitAt(Change[Place[K], T]{Remove, place, old[i].Value.Row}, time)
			} else if i >= len(old) || old[i].Value.Version != top[i].Value.Version {
				out.SubmitAt(Change[Place[K], T]{setting(i < len(old)), place, top[i].Value.Row}, time)
			}
		}
	})
	return out.Stream()
}

// best is the aggregate of the first n rows in an order without ties.
func best[T any](n int, order func(a, b *member[T]) int) agg.Aggregate[member[T], []member[T]] {
	merge := func(a, b []member[T]) []member[T] {
		if len(b) == 0 || len(a) == n && order(&b[0], &a[n-1]) > 0 {
			return a
		}
		top := make([]member[T], min(n, len(a)+len(b)))
		for i := range top {
			if len(b) == 0 || len(a) > 0 && order(&a[0], &b[0]) < 0 {
				top[i], a = a[0], a[1:]
			} else {
				top[i], b = b[0], b[1:]
			}
		}
		return top
	}
	return agg.Custom(func(top []member[T], row member[T]) []member[T] {
		if len(top) == 0 {
			order(&row, &row) // so that a row that cannot be ranked fails as itself
		}
		return merge(top, []member[T]{row})
	}, merge, func(top []member[T]) []member[T] { return top })
}

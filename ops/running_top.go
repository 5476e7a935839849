package ops

import (
	"cmp"
	"fmt"
	"slices"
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
// and ties go to the row that came first. [Change] describes the step.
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
	changes, outranked := gather[Place[K], T](c, nil), c.op.DropCounter("outranked")
	leaders := expiringPart(c, "leaders", func(key K, top []T) {
		for i := range top {
			changes.remove(Place[K]{key, i + 1}, &top[i])
		}
	})
	onKeyed(stageInput(c.op, inCells(source.stream, c.grid)), func(t *T) K { return source.key(*t) }, leaders.Warm, func(key K, tuple *T, time int64) error {
		top, _ := leaders.Get(key)
		had, now := len(top), c.now(time)
		if had == 0 {
			compare(*tuple, *tuple) // so that a tuple that cannot be ranked fails as itself
		}
		at := had
		if had > 0 && compare(*tuple, top[had-1]) < 0 {
			at = sort.Search(had-1, func(i int) bool { return compare(*tuple, top[i]) < 0 })
		}
		if had == n {
			outranked.Add(1)
		}
		if at == n && c.lifetime == 0 {
			return nil
		}
		if at < n {
			top = slices.Insert(top[:min(had, n-1)], at, *tuple)
		}
		due := c.deadline(now)
		if c.lifetime > 0 && had > 0 {
			due = max(due, leaders.Deadline(key))
		}
		leaders.Put(key, top, due)
		err := c.enter(now)
		for i := at; i < len(top); i++ {
			changes.set(Place[K]{key, i + 1}, &top[i], i < had)
		}
		return err
	})
	return changes.out.Stream()
}

func topOfChanges[K comparable, T any](c *changer, input rowSource[K, T], n int, compare func(a, b T) int) weir.Stream[Change[Place[K], T]] {
	r := regroup(c, input, best(n, func(a, b *member[T]) int { return cmp.Or(compare(a.Value, b.Value), cmp.Compare(a.Serial, b.Serial)) }))
	leaders, changes := keyedop.NewPart[K, []member[T]](declared(c.op), "leaders"), gather[Place[K], T](c, r.finish)
	r.give = func(group K, result *[]member[T]) {
		old, _ := leaders.Get(group)
		var top []member[T]
		if result == nil {
			leaders.Remove(group)
		} else {
			top = *result
			leaders.Put(group, top, keyedop.NoDeadline)
		}
		for i := range max(len(old), len(top)) {
			if i >= len(top) {
				changes.remove(Place[K]{group, i + 1}, &old[i].Value)
			} else if i >= len(old) || old[i].Version != top[i].Version {
				changes.set(Place[K]{group, i + 1}, &top[i].Value, i < len(old))
			}
		}
	}
	return changes.out.Stream()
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

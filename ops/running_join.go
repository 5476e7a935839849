package ops

import (
	"time"

	"github.com/weir/weir"
)

// PairKey is the key of a row of [RunningJoin]: the numbers that the join gave its two rows. Right is zero for a row without a partner.
type PairKey struct {
	Left  int64 `json:"left"`
	Right int64 `json:"right"`
}

// RunningJoin pairs the rows of two inputs that have the same key, however far apart
// in time they are. It holds all rows of both. [Change] describes the step.
func RunningJoin[K comparable, L, R any](left Rows[K, L], right Rows[K, R], step time.Duration, options ...ChangeOption) weir.Stream[Change[PairKey, Joined[L, R]]] {
	return runningJoin(sourceOf(left), sourceOf(right), false, step, options)
}

// RunningLeftJoin is [RunningJoin] that also has each left row for as long as it has no partner.
func RunningLeftJoin[K comparable, L, R any](left Rows[K, L], right Rows[K, R], step time.Duration, options ...ChangeOption) weir.Stream[Change[PairKey, Joined[L, R]]] {
	return runningJoin(sourceOf(left), sourceOf(right), true, step, options)
}

type runningJoiner[K comparable, L, R any] struct {
	left    *groups[K, L]
	right   *groups[K, R]
	outer   bool
	changes *stepChanges[PairKey, Joined[L, R]]
	pair    Joined[L, R] // scratch
}

func runningJoin[K comparable, L, R any](left rowSource[K, L], right rowSource[K, R], outer bool, step time.Duration, options []ChangeOption) weir.Stream[Change[PairKey, Joined[L, R]]] {
	kind := "runningJoin"
	if outer {
		kind = "runningLeftJoin"
	}
	c := newChanger(left.pipeline(), kind, step, options)
	c.op.Require(left.key != nil && right.key != nil, "a key function is nil")
	j := &runningJoiner[K, L, R]{left: newGroups[K, L](c, "left"), right: newGroups[K, R](c, "right"), outer: outer, changes: gather[PairKey, Joined[L, R]](c, nil)}
	if !outer && !left.removable && !right.removable && c.lifetime == 0 {
		j.changes.places = nil
	}
	j.left.added = func(key K, l *member[L], _ int) { j.leftChanged(key, l, true) }
	j.left.removed = func(key K, l *member[L], _ int) { j.leftChanged(key, l, false) }
	j.right.added = func(key K, r *member[R], others int) { j.rightChanged(key, r, others, true) }
	j.right.removed = func(key K, r *member[R], others int) { j.rightChanged(key, r, others, false) }

	type either = eitherOf[edit[L], edit[R]]
	keyOf := func(e *either) K {
		if e.IsSecond {
			return keyOfEdit(right.key, &e.Second)
		}
		return keyOfEdit(left.key, &e.First)
	}
	in := stageInput(c.op, bothInOrder(caughtUp(left.edits(), unchanged), caughtUp(right.edits(), unchanged), c.grid))
	onKeyed(in, keyOf, j.left.heads.Warm, func(key K, e *either, time int64) error {
		err := c.enter(c.now(time))
		if e.IsSecond {
			j.right.apply(key, &e.Second, time)
		} else {
			j.left.apply(key, &e.First, time)
		}
		return err
	})
	return j.changes.out.Stream()
}

func (j *runningJoiner[K, L, R]) leftChanged(key K, l *member[L], present bool) {
	if partners := j.right.each(key, func(r *member[R]) { j.note(l, r, present) }); partners == 0 && j.outer {
		j.note(l, nil, present)
	}
}

func (j *runningJoiner[K, L, R]) rightChanged(key K, r *member[R], others int, present bool) {
	j.left.each(key, func(l *member[L]) {
		if j.outer && others == 0 && present {
			j.note(l, nil, false)
		}
		j.note(l, r, present)
		if j.outer && others == 0 && !present {
			j.note(l, nil, true)
		}
	})
}

func (j *runningJoiner[K, L, R]) note(l *member[L], r *member[R], present bool) {
	key := PairKey{Left: l.Serial}
	if j.pair = (Joined[L, R]{Left: l.Value, HasLeft: true}); r != nil {
		key.Right, j.pair.Right, j.pair.HasRight = r.Serial, r.Value, true
	}
	if present {
		j.changes.set(key, &j.pair, false)
	} else {
		j.changes.remove(key, &j.pair)
	}
}

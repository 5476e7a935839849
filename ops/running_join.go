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
	changed *stepNotes[PairKey, pairChange[K, L, R]]
}

// pairChange has its group so that it can be given to that group's shard when it is restored.
type pairChange[K comparable, L, R any] struct {
	rowChange[Joined[L, R]]
	Group K
	// Was is, in a replacement, the pair from before the step. A removal that follows has that, as no other was ever sent.
	Was *Joined[L, R]
}

func runningJoin[K comparable, L, R any](left rowSource[K, L], right rowSource[K, R], outer bool, step time.Duration, options []ChangeOption) weir.Stream[Change[PairKey, Joined[L, R]]] {
	kind := "runningJoin"
	if outer {
		kind = "runningLeftJoin"
	}
	c := newChanger(left.pipeline(), kind, step, options)
	c.op.Require(left.key != nil && right.key != nil, "a key function is nil")
	out := weir.NewOutput[Change[PairKey, Joined[L, R]]](c.op, "out", weir.Free)

	type either = oneOfTwo[L, R]
	m := newMover(c, left.removable || right.removable, func(m move[K, either]) K {
		if m.Second {
			return right.key(m.Value.Second)
		}
		return left.key(m.Value.First)
	})
	// While pairs are only added, a step has the same changes however the inputs interleave within it.
	onlyAdds := !outer && !m.locates()
	m.orderer.byTime = !onlyAdds
	feedMover(m, "in0", left.edits(), func(row *L, into *move[K, either]) { into.Value.First = *row })
	feedMover(m, "in1", right.edits(), func(row *R, into *move[K, either]) { into.Value.Second, into.Second = *row, true })

	j := &runningJoiner[K, L, R]{outer: outer}
	shardSteps(c, m.moves(), out, m.groupOf, j.apply)
	j.left, j.right = newGroups[K, L](c.op, "left", left.removable || c.lifetime > 0), newGroups[K, R](c.op, "right", right.removable || c.lifetime > 0)
	shardOf := func(_ PairKey, change *pairChange[K, L, R]) int { return j.left.heads.ShardOf(change.Group) }
	j.changed = newStepNotes(c, j.left.heads.Shards(), shardOf, func(key PairKey, change *pairChange[K, L, R], time int64) error {
		if change.Op != 0 {
			out.SubmitAt(Change[PairKey, Joined[L, R]]{change.Op, key, change.Value}, time)
		}
		return nil
	})
	j.changed.unique = onlyAdds
	return out.Stream()
}

func (j *runningJoiner[K, L, R]) apply(group K, m move[K, oneOfTwo[L, R]]) error {
	if m.Second {
		if gone, found := j.right.remove(group, m.Serial); found {
			j.rightChanged(group, &gone.row, gone.others, false)
		}
		if row := (numbered[R]{m.Value.Second, m.Serial}); !m.Removes {
			_, others := j.right.add(group, &row)
			j.rightChanged(group, &row, others, true)
		}
		return nil
	}
	if gone, found := j.left.remove(group, m.Serial); found {
		j.leftChanged(group, &gone.row, false)
	}
	if row := (numbered[L]{m.Value.First, m.Serial}); !m.Removes {
		j.left.add(group, &row)
		j.leftChanged(group, &row, true)
	}
	return nil
}

func (j *runningJoiner[K, L, R]) leftChanged(group K, l *numbered[L], present bool) {
	if partners := j.right.each(group, func(r *numbered[R]) { j.note(group, l, r, present) }); partners == 0 && j.outer {
		j.note(group, l, nil, present)
	}
}

func (j *runningJoiner[K, L, R]) rightChanged(group K, r *numbered[R], others int, present bool) {
	j.left.each(group, func(l *numbered[L]) {
		j.note(group, l, r, present)
		if j.outer && others == 0 {
			j.note(group, l, nil, !present)
		}
	})
}

func (j *runningJoiner[K, L, R]) note(group K, l *numbered[L], r *numbered[R], present bool) {
	key, pair := PairKey{Left: l.Serial}, Joined[L, R]{Left: l.Value, HasLeft: true}
	if r != nil {
		key.Right, pair.Right, pair.HasRight = r.Serial, r.Value, true
	}
	change, _ := j.changed.of(j.left.heads.ShardOf(group), key)
	if present && change.Op == Remove {
		change.Was = new(change.Value)
	} else if !present && change.Was != nil {
		pair, change.Was = *change.Was, nil
	}
	change.Value, change.Group = pair, group
	if present {
		change.set(false)
	} else {
		change.remove()
	}
}

package ops

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window/agg"
)

// fanIn is how many accumulators of one level are merged into one of the next.
const fanIn = 16

// regrouper keeps an aggregate of groups whose rows come and go. It never takes a value out of an
// accumulator, so any aggregate will do: it folds the pieces that changed afresh, and merges upwards.
type regrouper[K comparable, T, R any] struct {
	rows  *groups[K, T]
	table *agg.Table[member[T], R]
	// trees has the accumulators of the groups with several pieces. They are not saved, as the rows give them again.
	trees map[K]*mergeLevels
	// changed lists the groups of the step in progress, and listed has the same.
	changed *weir.State[[]K]
	listed  *state.Table[K, struct{}]
	calls   attempts[K, K, R]
	// give is told of each group's result, or with nil that it has no more rows.
	give func(group K, result *R)
}

// mergeLevels has an accumulator for each piece, and above those one for each fanIn of the level below. One that is out of date is absent.
type mergeLevels [][]agg.Slot

func regroup[K comparable, T, R any](c *changer, input rowSource[K, T], aggregate agg.Aggregate[member[T], R]) *regrouper[K, T, R] {
	op := c.op
	r := &regrouper[K, T, R]{rows: newGroups[K, T](c, "rows"), changed: weir.NewState[[]K](op, "changed groups", nil)}
	r.rows.touched, r.calls = r.touch, newAttempts[K](op, r.result)
	op.Refuse("", aggregate.Validate())
	declared(op).OnReset(func() {
		r.table, r.trees, r.listed = aggregate.NewTable(), map[K]*mergeLevels{}, state.NewTable[K, struct{}]()
	})
	op.OnOpen(func() error {
		for _, group := range r.changed.Get() {
			r.listed.Insert(group)
		}
		return nil
	})
	in := stageInput(op, inCells(input.edits(), c.grid))
	onKeyed(in, func(e *edit[T]) K { return keyOfEdit(input.key, e) }, r.rows.heads.Warm, func(group K, e *edit[T], time int64) error {
		if err := r.try(e, time); err != nil {
			return err
		}
		err := c.enter(c.now(time))
		r.rows.apply(group, e, time)
		return err
	})
	return r
}

// try finds a row that the aggregate cannot take, which would otherwise fail its group at every step.
func (r *regrouper[K, T, R]) try(e *edit[T], time int64) (err error) {
	if e.Removes {
		return nil
	}
	slot := r.table.New()
	defer r.table.Free(slot)
	defer panics.Into(&err)
	return r.table.Add(slot, member[T]{Value: e.Value}, time)
}

func (r *regrouper[K, T, R]) touch(group K, at int) {
	if _, added := r.listed.Insert(group); added {
		r.changed.Set(append(r.changed.Get(), group))
	}
	if levels := r.trees[group]; levels != nil {
		index := at / pieceLen
		for _, level := range *levels {
			if index < len(level) && level[index] != state.Absent {
				r.table.Free(level[index])
				level[index] = state.Absent
			}
			index /= fanIn
		}
	}
}

// finish gives the results of the groups that have changed in the step.
func (r *regrouper[K, T, R]) finish() error {
	changed, op := r.changed.Get(), r.rows.op
	r.changed.Set(nil)
	r.listed.Clear()
	for _, group := range changed {
		head, found := r.rows.heads.Get(group)
		if head.Len <= pieceLen {
			r.forget(group)
		}
		if !found {
			r.give(group, nil)
		} else if result, failure := r.calls.run(group, group); failure == nil {
			r.give(group, &result)
		} else if err := weir.RejectFiring(op, group, time.Time{}, time.Time{}, failure); err != nil {
			return err
		}
		declared(op).Node.Commit()
	}
	return op.SetStateSize(0, 0, r.table.Bytes())
}

func (r *regrouper[K, T, R]) forget(group K) {
	if levels := r.trees[group]; levels != nil {
		for _, level := range *levels {
			for _, slot := range level {
				if slot != state.Absent {
					r.table.Free(slot)
				}
			}
		}
		delete(r.trees, group)
	}
}

func (r *regrouper[K, T, R]) result(group K) (result R, err error) {
	head, _ := r.rows.heads.Get(group)
	pieces := (head.Len + pieceLen - 1) / pieceLen
	if pieces == 1 {
		slot := r.table.New()
		defer r.table.Free(slot)
		if err := r.fold(slot, head.First); err != nil {
			return result, err
		}
		return r.table.Result(slot)
	}
	levels, height := r.trees[group], 0
	if levels == nil {
		levels = new(mergeLevels)
		r.trees[group] = levels
	}
	for span := 1; span < pieces; span *= fanIn {
		height++
	}
	root, err := r.node(group, &head, levels, height, 0, pieces)
	if err != nil {
		return result, err
	}
	return r.table.Result(root)
}

// node returns an accumulator that is up to date. It stands for the pieces from index × fanIn^height on.
func (r *regrouper[K, T, R]) node(group K, head *groupHead[T], levels *mergeLevels, height, index, pieces int) (_ agg.Slot, err error) {
	for len(*levels) <= height {
		*levels = append(*levels, nil)
	}
	for level := &(*levels)[height]; len(*level) <= index; {
		*level = append(*level, state.Absent)
	}
	if slot := (*levels)[height][index]; slot != state.Absent {
		return slot, nil
	}
	slot := r.table.New()
	defer func() {
		if err != nil {
			r.table.Free(slot)
		} else {
			(*levels)[height][index] = slot
		}
	}()
	defer panics.Into(&err)
	if height == 0 {
		return slot, r.fold(slot, r.rows.piece(group, head, index))
	}
	span := 1
	for range height - 1 {
		span *= fanIn
	}
	for child := index * fanIn; child < (index+1)*fanIn && child*span < pieces && err == nil; child++ {
		var below agg.Slot
		if below, err = r.node(group, head, levels, height-1, child, pieces); err == nil {
			err = r.table.Merge(slot, below)
		}
	}
	return slot, err
}

func (r *regrouper[K, T, R]) fold(slot agg.Slot, piece []member[T]) (err error) {
	for i := 0; i < len(piece) && err == nil; i++ {
		err = r.table.Add(slot, piece[i], piece[i].Time)
	}
	return err
}

package ops

import (
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window/agg"
)

// fanIn is how many accumulators of one level are merged into one of the next.
const fanIn = 16

// member is a row of a group that is aggregated.
type member[T any] = numbered[versioned[T]]

type versioned[T any] struct {
	Row           T
	Version, Time int64
}

// regrouper keeps an aggregate of the groups of one shard, whose rows come and go. It never takes a value out
// of an accumulator, so any aggregate will do: it folds the pieces that changed afresh, and merges upwards.
type regrouper[K comparable, T, R any] struct {
	rows  *groups[K, versioned[T]]
	table *agg.Table[member[T], R]
	// trees has the accumulators of the groups with several pieces. They are not saved, as the rows give them again.
	trees map[K]*mergeLevels
}

// mergeLevels has an accumulator for each piece, and above those one for each fanIn of the level below. One that is out of date is absent.
type mergeLevels [][]agg.Slot

// regroup tells give, at the end of each step, of the result of each group that has changed, or with nil that it has no more rows.
func regroup[K comparable, T, R, C any](
	c *changer, input rowSource[K, T], out *weir.Output[C], aggregate agg.Aggregate[member[T], R], give func(group K, result *R, time int64),
) {
	op, m := c.op, newMover(c, true, func(m move[K, T]) K { return input.key(m.Value) })
	op.Refuse("", aggregate.Validate())
	feedMover(m, "in", input.edits(), func(row *T, into *move[K, T]) { into.Value = *row })
	trials := &sync.Pool{New: func() any { return aggregate.NewTable() }}
	// A row that the aggregate cannot take would otherwise fail its group at every step.
	m.try = func(next move[K, T]) error {
		table := trials.Get().(*agg.Table[member[T], R]) // the pool has nothing else
		defer trials.Put(table)
		slot := table.New()
		defer table.Free(slot)
		return table.Add(slot, memberOf(&next), next.Time)
	}
	var (
		rows    *groups[K, versioned[T]]
		shards  []regrouper[K, T, R]
		changed *stepNotes[K, struct{}]
	)
	shardSteps(c, m.moves(), out, m.groupOf, func(group K, m move[K, T]) error {
		shard := rows.heads.ShardOf(group)
		shards[shard].apply(group, memberOf(&m), m.Removes)
		changed.of(shard, group)
		return nil
	})
	rows = newGroups[K, versioned[T]](op, "rows", true)
	shards = make([]regrouper[K, T, R], rows.heads.Shards())
	empty := func() {
		for i := range shards {
			shards[i] = regrouper[K, T, R]{rows, aggregate.NewTable(), map[K]*mergeLevels{}}
		}
	}
	empty()
	declared(op).OnReset(empty)
	for i := range shards {
		declared(op).Account.Add(func() state.Size { return state.Size{Bytes: shards[i].table.Bytes()} })
	}
	calls := newAttempts[K](op, func(group K) (R, error) { return shards[rows.heads.ShardOf(group)].result(group) })
	changed = newStepNotes(c, len(shards), func(group K, _ *struct{}) int { return rows.heads.ShardOf(group) }, func(group K, _ *struct{}, at int64) error {
		defer declared(op).Node.Commit()
		head, found := rows.heads.Get(group)
		if head.pieces() <= 1 {
			shards[rows.heads.ShardOf(group)].forget(group)
		}
		if !found {
			give(group, nil, at)
			return nil
		}
		result, failure := calls.run(group, group)
		if failure != nil {
			return weir.RejectFiring(op, group, time.Time{}, time.Time{}, failure)
		}
		give(group, &result, at)
		return nil
	})
}

func (r *regrouper[K, T, R]) apply(group K, row member[T], removes bool) {
	if gone, found := r.rows.remove(group, row.Serial); gone.packed {
		r.forget(group)
	} else if found {
		r.outdate(group, gone.piece)
	}
	if !removes {
		piece, _ := r.rows.add(group, &row)
		r.outdate(group, piece)
	}
}

func memberOf[K comparable, T any](m *move[K, T]) member[T] {
	return member[T]{versioned[T]{m.Value, m.Version, m.Time}, m.Serial}
}

// outdate frees the accumulators that cover a piece.
func (r *regrouper[K, T, R]) outdate(group K, index int) {
	if levels := r.trees[group]; levels != nil {
		for _, level := range *levels {
			if index < len(level) && level[index] != state.Absent {
				r.table.Free(level[index])
				level[index] = state.Absent
			}
			index /= fanIn
		}
	}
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
	pieces := head.pieces()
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
func (r *regrouper[K, T, R]) node(group K, head *groupHead[versioned[T]], levels *mergeLevels, height, index, pieces int) (_ agg.Slot, err error) {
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
		err = r.table.Add(slot, piece[i], piece[i].Value.Time)
	}
	return err
}

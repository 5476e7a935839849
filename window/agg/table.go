package agg

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
)

// Slot names one accumulator of a [Table]. Slots are small, from zero up, and
// are reused once freed.
type Slot = int32

// Table holds accumulators of one aggregate: a row for each slot, with a cell for each part.
// Its methods take only slots that New or Restore gave and Free has not taken back.
type Table[T, R any] struct {
	slotTable
	feeders feeders[T]
	out     R

	rowsHolder //nolint:unused // package state calls its promoted method
	_          prefetch.Apart
}

// NewTable returns a table with no slots.
func (a Aggregate[T, R]) NewTable() *Table[T, R] {
	t, parts := new(Table[T, R]), new(tableParts[T])
	t.traits, t.readers.scoped = inheritedFrom(&a), true
	if t.err == nil {
		a.columns(parts, &t.readers, &t.out)
	}
	t.feeders, *state.Held(t) = parts.feeders, layOut(&t.slotTable, parts.columns)
	return t
}

// Staging reports whether Stage and Commit can be used. If the table holds a
// [Custom] aggregate they cannot, and values go through Add.
func (t *slotTable) Staging() bool { return !t.custom }

var errCustomStaged = errors.New("agg: a Custom aggregate cannot be staged; use Add")

// Stage runs the user's functions on values and keeps what they return for
// Commit, changing no slot. The first n values are staged. If that is not all,
// err is the panic that values[n] caused. A few hundred values is a good batch.
func (t *Table[T, R]) Stage(values []T) (n int, err error) {
	if t.err != nil {
		return 0, t.err
	}
	if t.custom {
		return 0, errCustomStaged
	}
	return t.feeders.stage(values)
}

// Commit folds staged value i, with event time times[i], into slots[i], and
// skips it if that slot is negative. There may be fewer slots than staged
// values. With nil times, arrival decides the order. It runs no user code.
func (t *slotTable) Commit(slots []Slot, times []int64) {
	if len(slots) > 0 {
		t.found = t.rows.find(slots, t.found)
		t.columns.commit(t.found, times)
	}
}

// Add folds one value into a slot. A panic in a user's function reaches the
// caller and leaves the slot as it was. Staged values are not disturbed.
func (t *Table[T, R]) Add(slot Slot, value T, time int64) error {
	if t.err != nil {
		return t.err
	}
	t.feeders.extractOne(value)
	if t.custom {
		t.feeders.tryAdd(t.rows.at(slot), value)
	}
	t.columns.addOne(t.rows.at(slot), time)
	return nil
}

// Merge folds src, whose values count as later arrivals, into dst. The two
// share nothing afterwards. A panic in a user's function leaves both as they were.
func (t *slotTable) Merge(dst, src Slot) error {
	if t.err != nil {
		return t.err
	}
	if dst == src {
		return fmt.Errorf("agg: cannot merge slot %d into itself", dst)
	}
	if t.custom {
		t.columns.tryMerge(t.rows.at(dst), t.rows.at(src))
	}
	t.columns.mergeRows(t.rows.at(dst), t.rows.at(src))
	if t.gaps != nil {
		t.gaps.add(dst, t.gaps[src])
	}
	return nil
}

// Result returns the aggregate of the slots, merged in the order given. It
// changes no slot, and later changes to them do not reach the result.
func (t *Table[T, R]) Result(slots ...Slot) (R, error) {
	var none R
	if t.err != nil {
		return none, t.err
	}
	t.found, t.readers.partial = t.rows.find(slots, t.found), false
	readers := t.readers.list
	if t.gaps != nil {
		readers = t.readers.around(t.gaps.of(slots))
	}
	for _, r := range readers {
		if err := r.readRows(t.found); err != nil {
			return none, err
		}
	}
	return t.out, nil
}

// Partial reports whether the last Result holds a zero value for an aggregate
// that has missed values, because an upgrade added it. See [Fallback].
func (t *slotTable) Partial() bool { return t.readers.partial }

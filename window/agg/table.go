package agg

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
)

// Slot names one accumulator of a [Table]. Slots are small, from zero up, and
// are reused once freed.
type Slot = int32

// Table holds accumulators of one aggregate: a row for each slot, with a cell for each part.
// Its methods take only slots that New or Restore gave and Free has not taken back.
type Table[T, R any] struct {
	traits
	columns columns[T]
	leaves  []leaf
	readers rowReaders
	// gaps has the slots that an added aggregate came too late for.
	gaps  map[Slot]gaps
	rows  rows
	free  []Slot
	used  int   // slots ever handed out
	found []row // scratch
	out   R

	rowsHolder //nolint:unused // package state calls its promoted method
	_          prefetch.Apart
}

// NewTable returns a table with no slots.
func (a Aggregate[T, R]) NewTable() *Table[T, R] {
	t := &Table[T, R]{traits: a.inherited(), readers: rowReaders{scoped: true}}
	if t.err == nil {
		a.columns(&t.columns, &t.readers, &t.out)
	}
	t.rows, t.leaves = newRows(t.columns.claim(nil)), t.columns.leaves(nil)
	*state.Held(t) = newTableRows(t)
	return t
}

// New returns a slot with an empty accumulator.
func (t *Table[T, R]) New() Slot {
	if last := len(t.free) - 1; last >= 0 {
		slot := t.free[last]
		if t.free = t.free[:last]; t.rows.plain {
			t.rows.wipe(slot)
		}
		return slot
	}
	if t.used == t.rows.capacity {
		t.rows.grow()
	}
	t.used++
	return Slot(t.used - 1)
}

// Free releases a slot and what it holds.
func (t *Table[T, R]) Free(slot Slot) {
	if t.gaps != nil {
		t.closeGaps(slot)
	}
	// A plain row waits for New, which has to fetch it anyway.
	if !t.rows.plain {
		t.columns.reset(t.rows.at(slot))
	}
	if len(t.free) == cap(t.free) {
		// Slots tend to be freed all at once, and append would copy the list many times.
		t.free = append(make([]Slot, 0, min(t.rows.capacity, max(64, 8*len(t.free)))), t.free...)
	}
	t.free = append(t.free, slot)
}

// Len returns the number of slots in use.
func (t *Table[T, R]) Len() int { return t.used - len(t.free) }

// Bytes estimates the memory, with the values that the slots have collected. A freed slot keeps its room.
func (t *Table[T, R]) Bytes() int64 {
	room := int64(t.rows.capacity)*int64(t.rows.stride) + 8*int64(len(t.rows.slab))
	return footprint.Heap(room) + footprint.Slice(t.free) + t.columns.heldBytes(t.Len()) + int64(len(t.gaps))*gapBytes
}

// Staging reports whether Stage and Commit can be used. If the table holds a
// [Custom] aggregate they cannot, and values go through Add.
func (t *Table[T, R]) Staging() bool { return !t.custom }

// Stage runs the user's functions on values and keeps what they return for
// Commit, changing no slot. The first n values are staged. If that is not all,
// err is the panic that values[n] caused. A few hundred values is a good batch.
func (t *Table[T, R]) Stage(values []T) (n int, err error) {
	if t.err != nil {
		return 0, t.err
	}
	if t.custom {
		return 0, errors.New("agg: a Custom aggregate cannot be staged; use Add")
	}
	return t.columns.stage(values)
}

// Commit folds staged value i, with event time times[i], into slots[i], and
// skips it if that slot is negative. There may be fewer slots than staged
// values. With nil times, arrival decides the order. It runs no user code.
func (t *Table[T, R]) Commit(slots []Slot, times []int64) {
	if len(slots) > 0 {
		t.found = t.rows.find(slots, t.found)
		t.columns.commit(t.found, times)
	}
}

// cachedSlots is the size up to which a table is likely to stay in the cache.
const cachedSlots = 1 << 12

// Warm is a hint that slots are about to be used. It skips
// negative slots and changes no result.
func (t *Table[T, R]) Warm(slots []Slot) {
	if t.used > cachedSlots {
		t.rows.warm(slots)
	}
}

// Add folds one value into a slot. A panic in a user's function reaches the
// caller and leaves the slot as it was. Staged values are not disturbed.
func (t *Table[T, R]) Add(slot Slot, value T, time int64) error {
	if t.err != nil {
		return t.err
	}
	t.columns.extractOne(value)
	if t.custom {
		t.columns.tryAdd(t.rows.at(slot), value)
	}
	t.columns.addOne(t.rows.at(slot), time)
	return nil
}

// Merge folds src, whose values count as later arrivals, into dst. The two
// share nothing afterwards. A panic in a user's function leaves both as they were.
func (t *Table[T, R]) Merge(dst, src Slot) error {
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
		t.addGaps(dst, t.gaps[src])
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
		readers = t.readers.around(t.gapsOf(slots))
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
func (t *Table[T, R]) Partial() bool { return t.readers.partial }

// Snapshot encodes the accumulators of the slots.
func (t *Table[T, R]) Snapshot(slots []Slot) ([]byte, error) {
	if t.err != nil {
		return nil, t.err
	}
	w := newWriter(tableFormat, t.layout)
	w.number(len(slots))
	for _, c := range t.leaves {
		if err := c.save(w, &t.rows, slots); err != nil {
			return nil, err
		}
	}
	if t.gapsOf(slots) != "" {
		for _, slot := range slots {
			w.block([]byte(t.gaps[slot]))
		}
	}
	return w.finish(), nil
}

// Restore adds a slot for each one in a snapshot and returns them in the same
// order. Aggregates are matched by name. It refuses a snapshot of others, and after an error has added nothing.
func (t *Table[T, R]) Restore(data []byte) ([]Slot, error) {
	if t.err != nil {
		return nil, t.err
	}
	if len(t.columns) == 1 && len(data) > 0 && data[0] > slidingFormat {
		if loader, ok := t.columns[0].(summaryLoader); ok {
			return t.restoreSummary(loader, data)
		}
	}
	r, err := newReader(data, tableFormat, &t.traits)
	if err != nil {
		return nil, err
	}
	count, err := r.number()
	if err != nil {
		return nil, err
	}
	slots := make([]Slot, count)
	for i := range slots {
		slots[i] = t.New()
	}
	if err := t.load(r, slots); err != nil {
		for _, slot := range slots {
			t.Free(slot)
		}
		return nil, err
	}
	return slots, nil
}

func (t *Table[T, R]) load(r *reader, slots []Slot) (err error) {
	for _, p := range r.leaves {
		if p.now != nil {
			err = t.leaves[p.now.leaf].load(r, &t.rows, slots)
		} else {
			err = r.skip(p.blocks(len(slots)))
		}
		if err != nil {
			return err
		}
	}
	hadGaps := len(r.data) > 0
	for i := 0; i < len(slots) && (hadGaps || r.added != ""); i++ {
		var saved []byte
		if hadGaps {
			if saved, err = r.block(); err != nil {
				return err
			}
		}
		t.addGaps(slots[i], r.gapsNow(gaps(saved)))
	}
	return nil
}

package agg

import (
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
)

// slotTable is the part of a [Table] that does not depend on its tuples or results, and so is compiled once.
type slotTable struct {
	traits
	columns columns
	// summaries is the only column, if that can read them.
	summaries summaryLoader
	leaves    []leaf
	gaps      slotGaps
	rows      rows
	free      []Slot
	used      int // slots ever handed out

	readers rowReaders
	found   []row // scratch
}

// layOut gives each of a new table's columns its cell.
func layOut(t *slotTable, all columns) state.Rows {
	t.columns, t.rows, t.leaves = all, newRows(all.claim(nil)), all.leaves(nil)
	if len(all) == 1 {
		t.summaries, _ = all[0].(summaryLoader)
	}
	return newTableRows(t)
}

// New returns a slot with an empty accumulator.
func (t *slotTable) New() Slot {
	if last := len(t.free) - 1; last >= 0 {
		slot := t.free[last]
		t.free = t.free[:last]
		if t.rows.plain {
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
func (t *slotTable) Free(slot Slot) {
	if t.gaps != nil {
		t.gaps.close(slot)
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
func (t *slotTable) Len() int { return t.used - len(t.free) }

// Bytes estimates the memory, with the values that the slots have collected. A freed slot keeps its room.
func (t *slotTable) Bytes() int64 {
	room := int64(t.rows.capacity)*int64(t.rows.stride) + 8*int64(len(t.rows.slab))
	return footprint.Heap(room) + footprint.Slice(t.free) + t.columns.heldBytes(t.Len()) + int64(len(t.gaps))*gapBytes
}

// cachedSlots is the size up to which a table is likely to stay in the cache.
const cachedSlots = 1 << 12

// Warm is a hint that slots are about to be used. It skips
// negative slots and changes no result.
func (t *slotTable) Warm(slots []Slot) {
	if t.used > cachedSlots {
		prefetch.Rows(t.rows.chunks, chunkBits, t.rows.stride, slots)
	}
}

// Snapshot encodes the accumulators of the slots.
func (t *slotTable) Snapshot(slots []Slot) ([]byte, error) {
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
	if t.gaps.of(slots) != "" {
		for _, slot := range slots {
			w.block([]byte(t.gaps[slot]))
		}
	}
	return w.finish(), nil
}

// Restore adds a slot for each one in a snapshot and returns them in the same
// order. Aggregates are matched by name. It refuses a snapshot of others, and after an error has added nothing.
func (t *slotTable) Restore(data []byte) ([]Slot, error) {
	if t.err != nil {
		return nil, t.err
	}
	if t.summaries != nil && len(data) > 0 && data[0] > slidingFormat {
		return t.restoreSummary(data)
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

func (t *slotTable) load(r *reader, slots []Slot) (err error) {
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
		t.gaps.add(slots[i], r.gapsNow(gaps(saved)))
	}
	return nil
}

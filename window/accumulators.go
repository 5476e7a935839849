package window

import (
	"slices"

	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window/agg"
)

// keySlot stands for a key in the stores, so that they are the same code for every type of key.
type keySlot = state.Slot

const absent = state.Absent

// keyState is what an [Aggregator] has beside each key.
type keyState struct {
	// accumulators counts the key's. It leaves the table with the last.
	accumulators int32
	// owner is from [aggregatorShard.OwnKeys].
	owner int32
	// link is one more than the root of the key's sessions, or than its accumulator in the current slice. Zero means none.
	link int32
}

// accumulatorTable is the part of an [agg.Table] that the stores use.
type accumulatorTable interface {
	New() agg.Slot
	Free(agg.Slot)
	Warm([]agg.Slot)
	Merge(dst, src agg.Slot) error
	Bytes() int64
}

// accumulatorPool hands out accumulators to keys, and removes a key with its last.
type accumulatorPool struct {
	table    accumulatorTable
	reserved agg.Slot
	keys     *state.Values[keyState]
	// order is [state.Table.Order], and removeKeys takes keys that have no accumulator.
	order      func([]keySlot) []int32
	removeKeys func([]keySlot)
	// closed, if not nil, is told of each accumulator that is freed.
	closed func(agg.Slot)
	// Where there are checkpoints, one of these is not nil.
	accumulatorLog, keyLog *state.Log
	// ending says that all keys are about to be removed at once.
	ending bool
	unused []keySlot // scratch
	_      prefetch.Apart
}

// reserve returns the slot that take will give next. A single tuple is folded
// into it before any window refers to it, so a failure leaves no trace.
func (p *accumulatorPool) reserve() agg.Slot {
	if p.reserved == absent {
		p.reserved = p.table.New()
	}
	return p.reserved
}

func (p *accumulatorPool) take(key keySlot) agg.Slot {
	slot := p.reserve()
	p.reserved = absent
	p.keys.At(key).accumulators++
	return slot
}

// pin keeps a key in the table, as an accumulator would, until unpin.
func (p *accumulatorPool) pin(key keySlot) { p.keys.At(key).accumulators++ }

func (p *accumulatorPool) unpin(key keySlot) {
	if held := p.keys.At(key); held.accumulators > 1 {
		held.accumulators--
	} else {
		p.free([]keySlot{key}, nil)
	}
}

// keptUnused is the most scratch space that free keeps, in keys.
const keptUnused = 1 << 12

// free frees accumulators, each of the key beside it.
func (p *accumulatorPool) free(keys []keySlot, slots []agg.Slot) {
	p.accumulatorLog.ExpireAll(slots)
	for _, slot := range slots {
		p.table.Free(slot)
		if p.closed != nil {
			p.closed(slot)
		}
	}
	if p.ending {
		return
	}
	unused, count, rows := slices.Grow(p.unused[:0], len(keys))[:len(keys)], 0, *p.keys
	for chunk := range slices.Chunk(keys, foldChunk) {
		rows.Warm(chunk)
		for _, key := range chunk {
			held := rows.At(key)
			held.accumulators--
			unused[count] = key
			count += int(uint32(held.accumulators-1) >> 31) // as a branch, this would be mispredicted
		}
	}
	if cap(unused) <= keptUnused {
		p.unused = unused
	}
	p.removeKeys(unused[:count])
}

package window

import (
	"math/bits"

	"github.com/weir/weir/internal/hugepage"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window/agg"
)

// timeSlice holds one accumulator for each key in a span of time that no pane's
// border cuts. A pane is a run of slices. Keys join a slice, but never leave it.
type timeSlice struct {
	from, to    int64
	first, last int64 // the panes that contain it
	slotsByKey
	// listed is how many of the keys have it in their histories.
	listed int
	// cold, if not nil, has more of its keys.
	cold *state.Cold
}

func (s *timeSlice) contains(t int64) bool { return s.from <= t && t < s.to }

// slotsByKey maps keys to accumulators. The zero value is empty.
type slotsByKey struct {
	keys  []keySlot // in order of arrival, beside their slots
	slots []agg.Slot
	// index is open addressing. Its length is a power of two, and twice the capacity of the lists.
	index []indexEntry
	shift uint8
}

// indexEntry holds complements, so that an empty entry has an absent key and slot.
type indexEntry struct{ key, slot int32 }

// cachedKeys is up to how many keys a slice is likely to stay in the cache.
const cachedKeys = 1 << 12

// keySpread spreads keys, which are mostly consecutive, almost without collisions.
const keySpread = 0x9E3779B9

func (m *slotsByKey) home(key keySlot) int { return int(uint32(key) * keySpread >> (m.shift & 31)) }

func (m *slotsByKey) entry(key keySlot) *indexEntry {
	at := m.home(key)
	for m.index[at].key != ^key && m.index[at].key != 0 {
		at = (at + 1) & (len(m.index) - 1)
	}
	return &m.index[at]
}

// get returns a key's slot, or absent.
func (m *slotsByKey) get(key keySlot) agg.Slot {
	if len(m.index) == 0 {
		return absent
	}
	return ^m.entry(key).slot
}

// getAll does get for many keys.
func (m *slotsByKey) getAll(keys []keySlot, slots []agg.Slot) {
	index, shift := m.index, m.shift&31
	if len(index) == 0 {
		index, shift = noIndex, 31
	}
	// A pass without branches lets the cache misses overlap. Few keys are away from home.
	slots = slots[:len(keys)]
	var away int32
	for i, key := range keys {
		e := index[uint32(key)*keySpread>>shift]
		slots[i] = ^e.slot
		away |= (e.key ^ ^key) & (e.key >> 31)
	}
	if away == 0 {
		return
	}
	for i, key := range keys {
		if e := index[uint32(key)*keySpread>>shift]; e.key != ^key {
			slots[i] = m.get(key)
		}
	}
}

var noIndex = make([]indexEntry, 2)

// add takes a key that is not there.
func (m *slotsByKey) add(key keySlot, slot agg.Slot) {
	if len(m.keys) == cap(m.keys) {
		m.grow()
	}
	*m.entry(key) = indexEntry{^key, ^slot}
	m.keys, m.slots = append(m.keys, key), append(m.slots, slot)
}

func (m *slotsByKey) grow() {
	room, old := max(2*cap(m.keys), 1), m.index
	m.keys, m.slots = append(hugepage.Make[keySlot](room)[:0], m.keys...), append(hugepage.Make[agg.Slot](room)[:0], m.slots...)
	m.index, m.shift = hugepage.Make[indexEntry](2*room), uint8(32-bits.Len(uint(room)))
	for _, e := range old {
		if e.key != 0 {
			*m.entry(^e.key) = e
		}
	}
}

// room measures the memory in keys, and counts the slice itself as a few.
func (s *timeSlice) room() int { return cap(s.keys) + 8 }

// empty keeps the memory.
func (s *timeSlice) empty() {
	clear(s.index)
	s.keys, s.slots, s.listed = s.keys[:0], s.slots[:0], 0
}

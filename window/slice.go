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
	// cold, if not nil, has more of its keys, and what came before its deltas.
	cold *state.Cold
}

func (s *timeSlice) contains(t int64) bool { return s.from <= t && t < s.to }

// slotsByKey maps keys to accumulators. The zero value is empty.
type slotsByKey struct {
	keys  []keySlot // in order of arrival, beside their slots
	slots []agg.Slot
	// rows, if not nil, have each key's slot as their link. Finding a key has just fetched its row, so that saves a cache miss.
	rows *state.Values[keyState]
	// Otherwise index has them, by open addressing, at most half full. It is empty until a search needs it.
	index []indexEntry
	shift uint8
}

// indexEntry holds complements, so that an empty entry has an absent key and slot.
type indexEntry struct{ key, slot int32 }

// keySpread spreads keys, which are mostly consecutive, almost without collisions.
const keySpread = 0x9E3779B9

func (m *slotsByKey) entry(key keySlot) *indexEntry {
	at := int(uint32(key) * keySpread >> (m.shift & 31))
	for m.index[at].key != ^key && m.index[at].key != 0 {
		at = (at + 1) & (len(m.index) - 1)
	}
	return &m.index[at]
}

// needIndex comes before a search of the index.
func (m *slotsByKey) needIndex() {
	if len(m.index) > 0 {
		return
	}
	if size := 2 << bits.Len(uint(max(len(m.keys), 1)-1)); size > cap(m.index) {
		m.index = hugepage.Make[indexEntry](size)
	} else {
		m.index = m.index[:cap(m.index)]
		clear(m.index)
	}
	m.shift = uint8(32 - bits.TrailingZeros(uint(len(m.index))))
	for i, key := range m.keys {
		*m.entry(key) = indexEntry{^key, ^m.slots[i]}
	}
}

// get returns a key's slot, or absent.
func (m *slotsByKey) get(key keySlot) agg.Slot {
	if m.rows != nil {
		return m.rows.At(key).link - 1
	}
	m.needIndex()
	return ^m.entry(key).slot
}

// getAll does get for many keys.
func (m *slotsByKey) getAll(keys []keySlot, slots []agg.Slot) {
	slots = slots[:len(keys)]
	if m.rows != nil {
		rows := *m.rows
		for i, key := range keys {
			slots[i] = rows.At(key).link - 1
		}
		return
	}
	m.needIndex()
	// A pass without branches lets the cache misses overlap. Few keys are away from home.
	index, shift := m.index, m.shift&31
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
			slots[i] = ^m.entry(key).slot
		}
	}
}

// add takes a key that is not there.
func (m *slotsByKey) add(key keySlot, slot agg.Slot) {
	if len(m.keys) == cap(m.keys) {
		room := max(2*cap(m.keys), 1)
		m.keys, m.slots = append(hugepage.Make[keySlot](room)[:0], m.keys...), append(hugepage.Make[agg.Slot](room)[:0], m.slots...)
	}
	m.keys, m.slots = append(m.keys, key), append(m.slots, slot)
	switch {
	case m.rows != nil:
		m.rows.At(key).link = slot + 1
	case 2*len(m.keys) <= len(m.index):
		*m.entry(key) = indexEntry{^key, ^slot}
	default:
		m.index = m.index[:0]
	}
}

// takeRows puts the slots in the keys' rows, which must have no links.
func (m *slotsByKey) takeRows(rows *state.Values[keyState]) {
	for i, key := range m.keys {
		rows.At(key).link = m.slots[i] + 1
	}
	m.rows, m.index = rows, m.index[:0]
}

// leaveRows undoes takeRows.
func (m *slotsByKey) leaveRows() {
	for _, key := range m.keys {
		m.rows.At(key).link = 0
	}
	m.rows = nil
}

// room measures the memory in keys, and counts the slice itself as a few.
func (s *timeSlice) room() int { return cap(s.keys) + 8 }

// empty keeps the memory.
func (s *timeSlice) empty() {
	s.keys, s.slots, s.index, s.listed = s.keys[:0], s.slots[:0], s.index[:0], 0
}

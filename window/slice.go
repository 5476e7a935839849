package window

import (
	"unsafe"

	"github.com/weir/weir/internal/hugepage"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/window/agg"
)

// timeSlice holds one accumulator for each key in a span of time that no pane's
// border cuts. A pane is a run of slices. Keys join a slice, but never leave it.
type timeSlice[K comparable] struct {
	from, to    int64
	first, last int64 // the panes that contain it

	keys  []K // in order of arrival, beside their slots
	slots []agg.Slot
	// positions knows a key by its hash alone, so that it need not hold the key
	// again. If another key has taken that hash, the next one stands in.
	positions keyed.Index[struct{}]
	// histories has the id of each key's history, once the slice is listed in those.
	histories []int32
}

func nextHash(hash uint64) uint64 { return hash + 0x9E3779B97F4A7C15 }

func (s *timeSlice[K]) contains(t int64) bool { return s.from <= t && t < s.to }

// seek returns a key's slot. If that is absent, it also returns the hash to add the key under.
func (s *timeSlice[K]) seek(key K, hash uint64) (slot agg.Slot, vacant uint64) {
	for ; ; hash = nextHash(hash) {
		position := s.positions.Get(struct{}{}, hash)
		if position == keyed.Absent {
			return keyed.Absent, hash
		}
		if keyed.Equal(s.keys[position], key) {
			return s.slots[position], 0
		}
	}
}

func (s *timeSlice[K]) get(key K, hash uint64) agg.Slot {
	slot, _ := s.seek(key, hash)
	return slot
}

// guess finds the slots of many keys. It may miss a key that seek would find, but seldom does.
func (s *timeSlice[K]) guess(keys []K, hashes []uint64, slots []agg.Slot, texts keyed.Texts[K]) {
	slots = slots[:len(keys)]
	s.positions.Lookup(make([]struct{}, len(keys)), hashes, slots)
	held, heldSlots := s.keys, s.slots[:len(s.keys)]
	if len(held) > cachedKeys {
		for _, position := range slots {
			prefetch.Lines(unsafe.Pointer(&held[max(position, 0)]), unsafe.Pointer(&heldSlots[max(position, 0)]))
		}
		for i := 0; texts.Any() && i < len(slots); i++ {
			texts.Prefetch(&held[max(slots[i], 0)])
		}
	}
	for i, position := range slots {
		if slots[i] = keyed.Absent; uint(position) < uint(len(held)) && held[position] == keys[i] {
			slots[i] = heldSlots[position]
		}
	}
}

// add takes the hash that seek found vacant.
func (s *timeSlice[K]) add(key K, vacant uint64, slot agg.Slot) {
	n := len(s.keys)
	if n == cap(s.keys) { // doubling leaves less garbage than append
		s.reserve(max(2*n, 1))
	}
	s.positions.Put(struct{}{}, vacant, int32(n))
	s.keys, s.slots = append(s.keys, key), append(s.slots, slot)
}

// reserve makes room in the lists for so many keys in all.
func (s *timeSlice[K]) reserve(n int) {
	if n > cap(s.keys) {
		s.keys, s.slots = append(hugepage.Make[K](n)[:0], s.keys...), append(hugepage.Make[agg.Slot](n)[:0], s.slots...)
	}
}

// room measures the memory in keys, and counts the slice itself as a few.
func (s *timeSlice[K]) room() int { return cap(s.keys) + 8 }

// empty keeps the memory.
func (s *timeSlice[K]) empty() {
	s.positions.Clear()
	clear(s.keys)
	s.keys, s.slots, s.histories = s.keys[:0], s.slots[:0], s.histories[:0]
}

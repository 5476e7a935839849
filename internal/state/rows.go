package state

import (
	"unsafe"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/hugepage"
	"github.com/weir/weir/internal/prefetch"
)

const (
	// chunkBits makes a chunk of small values span several huge pages.
	chunkBits = 17
	chunkLen  = 1 << chunkBits
	// cachedSlots is up to how many values are likely to stay in the processor's cache.
	cachedSlots = 1 << 12
)

// rows is the memory of a column, a slab or a table, and is the same code for every type of value.
// What only this package uses of it are functions, as each of those types would get a copy of a method.
type rows struct {
	chunks   []unsafe.Pointer
	stride   uintptr
	capacity int
}

// rowAt does not check that the slot is in range. The stride is given so that it can be a constant.
func rowAt(chunks []unsafe.Pointer, stride uintptr, slot Slot) unsafe.Pointer {
	return unsafe.Add(chunks[uint32(slot)/chunkLen], uintptr(uint32(slot)%chunkLen)*stride)
}

// Has reports whether a slot is in range.
func (r *rows) Has(slot Slot) bool { return uint(slot) < uint(r.capacity) }

// Large reports whether the values are too many to stay in the cache.
func (r *rows) Large() bool { return r.capacity > cachedSlots }

// Prefetch is a hint that a slot is about to be used.
func (r *rows) Prefetch(slot Slot) {
	first := rowAt(r.chunks, r.stride, slot)
	prefetch.Lines(first, unsafe.Add(first, max(r.stride, 1)-1))
}

// Warm fetches many slots at once, so that their cache misses overlap. It skips absent ones.
func (r *rows) Warm(slots []Slot) {
	if r.Large() {
		prefetch.Rows(r.chunks, chunkBits, r.stride, slots)
	}
}

// Bytes estimates the memory, without what values point to.
func (r *rows) Bytes() int64 { return footprint.Heap(int64(r.capacity) * int64(r.stride)) }

// allocator makes an array of so many values that begins with a copy of some others, and also returns the size of one.
type allocator func(length int, from unsafe.Pointer, copied int) (first unsafe.Pointer, stride uintptr)

func allocate[V any](length int, from unsafe.Pointer, copied int) (unsafe.Pointer, uintptr) {
	values := hugepage.Make[V](length)
	copy(values, unsafe.Slice((*V)(from), copied))
	return unsafe.Pointer(unsafe.SliceData(values)), unsafe.Sizeof(values[0])
}

// cover grows the rows until they hold a slot. It leaves little garbage, as only the first chunk doubles.
func cover(r *rows, slot Slot, allocate allocator) {
	for int(slot) >= r.capacity {
		var chunk, from unsafe.Pointer
		length, copied := chunkLen, 0
		if r.capacity < chunkLen {
			length, copied = max(2*r.capacity, 2), r.capacity
		}
		if copied > 0 {
			from, r.chunks = r.chunks[0], r.chunks[:0]
		}
		chunk, r.stride = allocate(length, from, copied)
		r.chunks, r.capacity = append(r.chunks, chunk), r.capacity+length-copied
	}
}

// slotRows are rows that hand out their own slots.
type slotRows struct {
	rows
	made Slot
	free []Slot
}

// take returns a slot that is not in use.
func take(s *slotRows, allocate allocator) Slot {
	last := len(s.free) - 1
	if last < 0 {
		cover(&s.rows, s.made, allocate)
		s.made++
		return s.made - 1
	}
	slot := s.free[last]
	s.free = s.free[:last]
	if last >= prefetch.Stride && s.Large() {
		s.Prefetch(s.free[last-prefetch.Stride])
	}
	return slot
}

// Len returns the number of slots in use.
func (s *slotRows) Len() int { return int(s.made) - len(s.free) }

// Made returns a number above every slot that has been handed out.
func (s *slotRows) Made() Slot { return s.made }

// Bytes estimates the memory, without what values point to. Freed slots keep theirs.
func (s *slotRows) Bytes() int64 { return s.rows.Bytes() + footprint.Slice(s.free) }

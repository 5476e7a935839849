package state

import (
	"unsafe"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/hugepage"
	"github.com/weir/weir/internal/prefetch"
)

// Slot numbers a value. Slots are small, from zero up, and are reused once freed.
type Slot = int32

// Absent is the slot of something that is not there.
const Absent Slot = -1

// Places lists some of up to 256 slots by their places. A loop over those has no branch
// on each slot, which would be mispredicted where keys come and go.
type Places [lookupBlock]uint8

var everyPlace = func() (all Places) {
	for place := range all {
		all[place] = uint8(place)
	}
	return all
}()

// Absent returns the places of the slots that are absent.
func (p *Places) Absent(slots []Slot) []uint8 { return p.withSign(slots, 0) }

func (p *Places) present(slots []Slot) []uint8 { return p.withSign(slots, Absent) }

// withSign finds the slots whose sign is not that of other.
func (p *Places) withSign(slots []Slot, other Slot) []uint8 {
	count := uint32(0)
	for place, slot := range slots {
		p[uint8(count)] = uint8(place)
		count += uint32(slot^other) >> 31
	}
	return p[:count]
}

const (
	// chunkBits makes a chunk of small values span several huge pages.
	chunkBits = 17
	chunkLen  = 1 << chunkBits
	// cachedSlots is up to how many values are likely to stay in the processor's cache.
	cachedSlots = 1 << 12
)

// Values reads a [Column] or a [Table] by slot. It does not check that a slot is in range.
type Values[V any] struct {
	chunks   []unsafe.Pointer
	stride   uintptr
	capacity int
}

// At returns a slot's value. Growth may move it.
func (v *Values[V]) At(slot Slot) *V {
	return (*V)(unsafe.Add(v.chunks[uint32(slot)/chunkLen], uintptr(uint32(slot)%chunkLen)*v.stride))
}

// Large reports whether the values are too many to stay in the cache.
func (v *Values[V]) Large() bool { return v.capacity > cachedSlots }

// Prefetch is a hint that a slot is about to be used.
func (v *Values[V]) Prefetch(slot Slot) {
	first := unsafe.Pointer(v.At(slot))
	prefetch.Lines(first, unsafe.Add(first, max(v.stride, 1)-1))
}

// Warm fetches many slots at once, so that their cache misses overlap. It skips absent ones.
func (v *Values[V]) Warm(slots []Slot) {
	if v.Large() {
		prefetch.Rows(v.chunks, chunkBits, v.stride, slots)
	}
}

// Column is an array that leaves little garbage as it grows: only its first chunk
// doubles. The zero value is empty.
type Column[V any] struct{ Values[V] }

// At is [Values.At] with a stride that the compiler knows.
func (c *Column[V]) At(slot Slot) *V {
	var value *V
	return (*V)(unsafe.Add(c.chunks[uint32(slot)/chunkLen], uintptr(uint32(slot)%chunkLen)*unsafe.Sizeof(*value)))
}

// Has reports whether a slot is in range.
func (c *Column[V]) Has(slot Slot) bool { return uint(slot) < uint(c.capacity) }

// Cover returns a slot's value, after growing to hold it. New values are zero.
func (c *Column[V]) Cover(slot Slot) *V {
	for int(slot) >= c.capacity {
		c.grow()
	}
	return c.At(slot)
}

// Bytes estimates the memory, without what values point to.
func (c *Column[V]) Bytes() int64 { return footprint.Array[V](c.capacity) }

func (c *Column[V]) grow() {
	c.stride = unsafe.Sizeof(*new(V))
	if c.capacity >= chunkLen {
		c.chunks, c.capacity = append(c.chunks, unsafe.Pointer(&hugepage.Make[V](chunkLen)[0])), c.capacity+chunkLen
		return
	}
	doubled := hugepage.Make[V](max(2*c.capacity, 2))
	if c.capacity > 0 {
		copy(doubled, unsafe.Slice(c.At(0), c.capacity))
	}
	c.chunks, c.capacity = append(c.chunks[:0], unsafe.Pointer(&doubled[0])), len(doubled)
}

// Slab is a [Column] that hands out its own slots. The zero value is empty.
type Slab[V any] struct {
	Column[V]
	made Slot
	free []Slot
}

// New returns a slot whose value is zero.
func (s *Slab[V]) New() Slot {
	if last := len(s.free) - 1; last >= 0 {
		slot := s.free[last]
		s.free = s.free[:last]
		if last >= prefetch.Stride && s.Large() {
			s.Prefetch(s.free[last-prefetch.Stride])
		}
		return slot
	}
	s.Cover(s.made)
	s.made++
	return s.made - 1
}

// Free takes a slot back.
func (s *Slab[V]) Free(slot Slot) {
	*s.At(slot) = *new(V)
	s.free = append(s.free, slot)
}

// Len returns the number of slots in use.
func (s *Slab[V]) Len() int { return int(s.made) - len(s.free) }

// Made returns a number above every slot that has been handed out.
func (s *Slab[V]) Made() Slot { return s.made }

// Bytes estimates the memory, without what values point to. Freed slots keep theirs.
func (s *Slab[V]) Bytes() int64 { return s.Column.Bytes() + footprint.Slice(s.free) }

package state

import "unsafe"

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

// Values reads a [Table] by slot. It does not check that a slot is in range.
type Values[V any] struct{ rows }

// At returns a slot's value. Growth may move it.
func (v *Values[V]) At(slot Slot) *V { return (*V)(rowAt(v.chunks, v.stride, slot)) }

// Column is an array by slot that leaves little garbage as it grows. The zero value is empty.
type Column[V any] struct{ rows }

// At is [Values.At] with a stride that the compiler knows.
func (c *Column[V]) At(slot Slot) (value *V) {
	return (*V)(rowAt(c.chunks, unsafe.Sizeof(*value), slot))
}

// Cover returns a slot's value, after growing to hold it. New values are zero.
func (c *Column[V]) Cover(slot Slot) *V {
	if !c.Has(slot) {
		cover(&c.rows, slot, allocate[V])
	}
	return c.At(slot)
}

// Slab is a [Column] that hands out its own slots. The zero value is empty.
type Slab[V any] struct{ slotRows }

// At is [Column.At].
func (s *Slab[V]) At(slot Slot) (value *V) { return (*V)(rowAt(s.chunks, unsafe.Sizeof(*value), slot)) }

// New returns a slot whose value is zero.
func (s *Slab[V]) New() Slot { return take(&s.slotRows, allocate[V]) }

// Free takes a slot back.
func (s *Slab[V]) Free(slot Slot) {
	*s.At(slot) = *new(V)
	s.free = append(s.free, slot)
}

package agg

import (
	"reflect"
	"strconv"
	"unsafe"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/hugepage"
)

// row points to one slot's accumulators. They lie side by side, in a struct type
// made for the table, so a key costs one cache miss however many aggregates it has.
type row unsafe.Pointer

// cell is where in a row an accumulator of type A lies.
type cell[A any] struct{ offset uintptr }

func (c cell[A]) in(r row) *A { return (*A)(unsafe.Add(unsafe.Pointer(r), c.offset)) }

// cellClaim asks for a place in the row, whose offset is to be stored.
type cellClaim struct {
	of     reflect.Type
	offset *uintptr
}

const (
	chunkBits = 12
	chunkLen  = 1 << chunkBits
)

// rows is an array that grows without copying, so that a million slots leave
// no garbage. Only the first chunk doubles, which keeps small tables small.
type rows struct {
	chunkType reflect.Type
	stride    uintptr
	// plain says that a row holds no pointer.
	plain bool

	first    reflect.Value
	chunks   []unsafe.Pointer
	capacity int
	// slab is memory for further chunks.
	slab []uint64
}

func newRows(claims []cellClaim) rows {
	fields := make([]reflect.StructField, len(claims))
	for i, claim := range claims {
		fields[i] = reflect.StructField{Name: "Cell" + strconv.Itoa(i), Type: claim.of}
	}
	rowType := reflect.StructOf(fields)
	for i, claim := range claims {
		*claim.offset = rowType.Field(i).Offset
	}
	return rows{chunkType: reflect.SliceOf(rowType), stride: rowType.Size(), plain: !footprint.HoldsPointers(rowType)}
}

func (r *rows) at(slot Slot) row {
	return row(unsafe.Add(r.chunks[slot>>chunkBits], uintptr(slot&(chunkLen-1))*r.stride))
}

// find lists the rows of slots in scratch, with nil for a negative slot.
func (r *rows) find(slots []Slot, scratch []row) []row {
	found, chunks, stride := resized(scratch, len(slots)), r.chunks, r.stride
	for i, slot := range slots[:len(found)] {
		var at row
		if slot >= 0 {
			at = row(unsafe.Add(chunks[uintptr(slot)/chunkLen], uintptr(slot)%chunkLen*stride))
		}
		found[i] = at
	}
	return found
}

// grow moves the rows of a first chunk that is not yet full size.
func (r *rows) grow() {
	if r.capacity >= chunkLen {
		r.capacity += chunkLen
		r.chunks = append(r.chunks, r.newChunk())
		return
	}
	r.capacity += max(r.capacity, 4)
	first := reflect.MakeSlice(r.chunkType, r.capacity, r.capacity)
	if r.first.IsValid() {
		reflect.Copy(first, r.first)
	}
	r.first, r.chunks = first, append(r.chunks[:0], first.UnsafePointer())
}

// newChunk cuts the chunks of a large, plain table from slabs that huge pages can back.
func (r *rows) newChunk() unsafe.Pointer {
	const slabWords = 1 << 20
	words := chunkLen / 8 * int(r.stride)
	if !r.plain || words == 0 {
		return reflect.MakeSlice(r.chunkType, chunkLen, chunkLen).UnsafePointer()
	}
	if len(r.slab) < words {
		r.slab = hugepage.Make[uint64](words * max(min(len(r.chunks)/4, slabWords/words), 1))
	}
	chunk := unsafe.Pointer(&r.slab[0])
	r.slab = r.slab[words:]
	return chunk
}

// wipe zeroes a plain row.
func (r *rows) wipe(slot Slot) { clear(unsafe.Slice((*byte)(r.at(slot)), r.stride)) }

// resized returns a scratch slice of length n, whose contents are stale.
func resized[E any](scratch []E, n int) []E {
	if n > cap(scratch) {
		return make([]E, n, max(n, 2*cap(scratch)))
	}
	return scratch[:n]
}

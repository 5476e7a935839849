package state

import (
	"iter"
	"unsafe"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/prefetch"
)

// slotTable is the part of a [Table] that is the same for every type of key and value. Like [rows], it has no private methods.
type slotTable struct {
	rowType   *rowType
	directory directory
	rows      slotRows
	_         prefetch.Apart
}

// rowType describes the rows of a table and its siblings.
type rowType struct {
	// tag and key are offsets in a row, and texts those of the strings in a key.
	tag, key uintptr
	texts    []uintptr
	allocate allocator
	wipe     func(row unsafe.Pointer)
	// leaving has the slots of the last ForeseeRemoval.
	leaving []Slot
	_       prefetch.Apart
}

func (r *rowType) tagIn(row unsafe.Pointer) *tag { return (*tag)(unsafe.Add(row, r.tag)) }

func tagAt(t *slotTable, slot Slot) tag {
	return *t.rowType.tagIn(rowAt(t.rows.chunks, t.rows.stride, slot))
}

// Len returns the number of keys.
func (t *slotTable) Len() int { return t.directory.used }

// Made returns a number above every slot that has been handed out.
func (t *slotTable) Made() Slot { return t.rows.made }

// Room is the part of Bytes that changes only when the table grows.
func (t *slotTable) Room() int64 { return t.rows.Bytes() + footprint.Slice(t.directory.buckets) }

// Slots yields the slots in use, in rising order. The loop may remove them.
func (t *slotTable) Slots() iter.Seq[Slot] {
	return func(yield func(Slot) bool) {
		for slot := Slot(0); slot < t.rows.made; slot++ {
			if tagAt(t, slot) != 0 && !yield(slot) {
				return
			}
		}
	}
}

// WarmKeys is a hint that the keys in some slots are about to be read.
func (t *slotTable) WarmKeys(slots []Slot) {
	t.rows.Warm(slots)
	for i := 0; i < len(t.rowType.texts) && t.rows.Large(); i++ {
		var touch prefetch.Touch
		for _, slot := range slots {
			touch = touch.Text(textAt(t, max(slot, 0), t.rowType.texts[i]))
		}
		touch.Done()
	}
}

// textAt returns the string at an offset in a slot's key.
func textAt(t *slotTable, slot Slot, offset uintptr) string {
	return *(*string)(unsafe.Add(rowAt(t.rows.chunks, t.rows.stride, slot), t.rowType.key+offset))
}

// guessSlots finds the likely slots of some keys, which lie spacing bytes apart, and fetches
// what it takes to compare them. It returns the places of those that have one.
func guessSlots(t *slotTable, scratch *Places, hashes []uint64, slots []Slot, keys unsafe.Pointer, spacing uintptr) (present []uint8) {
	if t.Len() == 0 {
		for i := range slots {
			slots[i] = Absent
		}
		return nil
	}
	// A pass of their own pays for buckets and rows only where they come from main memory.
	far := len(t.directory.buckets) > largeDirectory
	if far {
		t.directory.fetch(hashes)
	}
	missed := t.directory.guess(hashes, slots)
	if far {
		t.rows.Warm(slots)
	}
	present = everyPlace[:len(slots)]
	if missed {
		present = scratch.present(slots)
	}
	for texts := t.rowType.texts; len(texts) > 0 && len(present) > 0 && t.rows.Large(); texts = texts[1:] {
		fetchUnshared(t, texts[0], slots, present, keys, spacing)
	}
	return present
}

// fetchUnshared fetches both texts of each comparison, unless they are the same memory, which a comparison does not read.
func fetchUnshared(t *slotTable, offset uintptr, slots []Slot, places []uint8, keys unsafe.Pointer, spacing uintptr) {
	var touch prefetch.Touch
	for _, i := range places {
		held, other := textAt(t, slots[i], offset), (*string)(unsafe.Add(keys, uintptr(i)*spacing+offset))
		if unsafe.StringData(held) != unsafe.StringData(*other) {
			touch = touch.Text(held).Text(*other)
		}
	}
	touch.Done()
}

// Remove removes a slot's key. It neither hashes nor compares the key.
func (t *slotTable) Remove(slot Slot) {
	row := rowAt(t.rows.chunks, t.rows.stride, slot)
	t.directory.remove(*t.rowType.tagIn(row), slot)
	t.rowType.wipe(row)
	t.rows.free = append(t.rows.free, slot)
}

// warmRemoval is a hint that some slots, which are in the cache, are about to be removed.
func warmRemoval(t *slotTable, slots []Slot) {
	if !t.rows.Large() {
		return
	}
	for _, slot := range slots {
		t.directory.hint(tagAt(t, slot))
	}
}

// RemoveAll does Remove for many slots, faster.
func (t *slotTable) RemoveAll(slots []Slot) {
	if len(slots) > max(t.Len()/2, int(t.Made())/4) {
		removeMost(t, slots)
		return
	}
	for i, slot := range slots {
		if i%prefetch.Stride == 0 {
			warmRemoval(t, prefetch.Ahead(slots, i, 1))
		}
		t.Remove(slot)
	}
}

// removeMost makes the directory anew. New keys then get the free slots in rising order, so later passes over them run through memory.
func removeMost(t *slotTable, slots []Slot) {
	for _, slot := range slots {
		t.rowType.wipe(rowAt(t.rows.chunks, t.rows.stride, slot))
	}
	t.directory.empty()
	free := t.rows.free[:0]
	for slot := t.Made() - 1; slot >= 0; slot-- {
		if tag := tagAt(t, slot); tag == 0 {
			free = append(free, slot)
		} else {
			t.directory.add(uint64(tag)<<32, slot, nil)
		}
	}
	t.rows.free = free
}

package state

import (
	"slices"
	"unsafe"

	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
)

// Table gives each key a slot, and holds one value beside the key. All NaNs are one
// key. Like a map, it panics on an interface that holds something that cannot be compared.
type Table[K comparable, V any] struct{ keyTable[K] }

type row[K comparable, V any] struct {
	value V   // first, for [Table.Values]
	tag   tag // zero if the slot is free
	key   K
}

// NewTable returns an empty table.
func NewTable[K comparable, V any]() *Table[K, V] {
	var r *row[K, V]
	t := &Table[K, V]{}
	t.keyTable = newKeyTable[K](&rowType{
		tag: unsafe.Offsetof(r.tag), key: unsafe.Offsetof(r.key),
		allocate: allocate[row[K, V]], wipe: func(r unsafe.Pointer) { *(*row[K, V])(r) = row[K, V]{} },
	})
	return t
}

// Sibling is a cheaper [NewTable], for a table that the same goroutine uses.
func (t *Table[K, V]) Sibling() *Table[K, V] {
	sibling := &Table[K, V]{}
	sibling.keyType, sibling.rowType = t.keyType, t.rowType
	return sibling
}

// At returns a slot's value. Adding a key may move it.
func (t *Table[K, V]) At(slot Slot) *V {
	return (*V)(rowAt(t.rows.chunks, unsafe.Sizeof(row[K, V]{}), slot))
}

// Values returns a lasting view of the values, for code that does not know the type of the keys.
func (t *Table[K, V]) Values() *Values[V] { return (*Values[V])(unsafe.Pointer(&t.rows.rows)) }

// Get returns a key's value, or nil.
func (t *Table[K, V]) Get(key K) *V {
	if slot := t.Find(key); slot != Absent {
		return t.At(slot)
	}
	return nil
}

// keyTable is the part of a [Table] that is the same for every type of value.
type keyTable[K comparable] struct {
	*keyType[K]
	slotTable
}

// keyType is what tables with the same type of key can share.
type keyType[K comparable] struct {
	hasher keyed.Hasher[K]
	sorter *keyed.Sorter[K]
	keys   Sampler[K]
	hashes [lookupBlock]uint64 // scratch
	places Places              // scratch
	ahead  *foresight[K]
	_      prefetch.Apart
}

func newKeyTable[K comparable](rows *rowType) keyTable[K] {
	rows.texts = prefetch.StringsOf[K]()
	return keyTable[K]{&keyType[K]{hasher: keyed.NewHasher[K](), sorter: keyed.NewSorter[K]()}, slotTable{rowType: rows}}
}

// Clear removes every key and lets go of the memory.
func (t *keyTable[K]) Clear() {
	t.slotTable = slotTable{rowType: t.rowType}
	t.sorter.Release()
}

// Bytes estimates the memory, with what keys point to but not what values do. Only Clear gives room back.
func (t *keyTable[K]) Bytes() int64 { return t.Room() + t.KeyBytes(t.Len()) }

// KeyBytes estimates what so many keys of the table and its siblings point to.
func (t *keyTable[K]) KeyBytes(count int) int64 { return t.keys.Pointed(count) }

// OrderBytes estimates the scratch space of Order, once it has had so many slots.
func (t *keyTable[K]) OrderBytes(count int) int64 { return t.sorter.Bytes(count) }

// Key returns a slot's key.
func (t *keyTable[K]) Key(slot Slot) K { return *t.KeyAt(slot) }

// KeyAt is Key without a copy. The key must not be changed.
func (t *keyTable[K]) KeyAt(slot Slot) *K {
	return (*K)(unsafe.Add(rowAt(t.rows.chunks, t.rows.stride, slot), t.rowType.key))
}

// Find returns a key's slot, or Absent.
func (t *keyTable[K]) Find(key K) Slot { return t.FindHashed(key, t.Hash(key)) }

// Hash returns what FindHashed and AddHashed take.
func (t *keyTable[K]) Hash(key K) uint64 { return t.hasher.Hash(key) }

// HashAll puts the Hash of each key in hashes.
func (t *keyTable[K]) HashAll(keys []K, hashes []uint64) { t.hasher.HashAll(keys, hashes) }

// FindHashed is Find for a key that has been hashed.
func (t *keyTable[K]) FindHashed(key K, hash uint64) Slot {
	slot, _ := t.search(key, hash)
	return slot
}

// search returns a key's slot, or else the bucket that would take it, if there are any.
func (t *keyTable[K]) search(key K, hash uint64) (Slot, *bucket) {
	if len(t.directory.buckets) == 0 {
		return Absent, nil
	}
	b, steps := t.directory.seek(hash, 0)
	for ; b.tag != 0; b, steps = t.directory.seek(hash, steps+1) {
		if held := t.KeyAt(^b.notSlot); keyed.Identical(held, &key) || *held == key || keyed.Equal(*held, key) {
			return ^b.notSlot, nil
		}
	}
	return Absent, b
}

// AddHashed adds a key that the table does not hold, with a zero value.
func (t *keyTable[K]) AddHashed(key K, hash uint64) Slot { return t.add(key, hash, nil) }

func (t *keyTable[K]) add(key K, hash uint64, free *bucket) Slot {
	slot := take(&t.rows, t.rowType.allocate)
	r := rowAt(t.rows.chunks, t.rows.stride, slot)
	*(*K)(unsafe.Add(r, t.rowType.key)), *t.rowType.tagIn(r) = key, t.directory.add(hash, slot, free)
	if t.keys.Due(1) { // Observe is not inlined
		t.keys.Sample(key)
	}
	return slot
}

// Insert returns a key's slot, and adds the key if it has none.
func (t *keyTable[K]) Insert(key K) (slot Slot, added bool) { return t.insert(key, t.Hash(key)) }

func (t *keyTable[K]) insert(key K, hash uint64) (slot Slot, added bool) {
	slot, free := t.search(key, hash)
	if slot != Absent {
		return slot, false
	}
	return t.add(key, hash, free), true
}

// InsertAll does Insert for many keys, much faster. It appends the slots that it adds to added.
func (t *keyTable[K]) InsertAll(keys []K, slots, added []Slot) []Slot {
	for len(keys) > 0 {
		n := min(len(keys), lookupBlock)
		t.HashAll(keys[:n], t.hashes[:])
		added = t.InsertHashed(keys[:n], t.hashes[:], slots, added)
		keys, slots = keys[n:], slots[n:]
	}
	return added
}

// InsertHashed is InsertAll for up to 256 keys that have been hashed.
func (t *keyTable[K]) InsertHashed(keys []K, hashes []uint64, slots, added []Slot) []Slot {
	hashes, slots = hashes[:len(keys)], slots[:len(keys)]
	if missed := t.guess(keys, hashes, slots); !missed {
		return added
	}
	for _, i := range t.places.Absent(slots) {
		slot, isNew := t.insert(keys[i], hashes[i])
		slots[i] = slot
		if isNew {
			added = append(added, slot)
		}
	}
	return added
}

// Warm is a hint that up to 256 keys are about to be looked up. It leaves in slots where they are likely to be.
func (t *keyTable[K]) Warm(keys []K, slots []Slot) {
	t.hasher.HashAll(keys, t.hashes[:])
	t.guess(keys, t.hashes[:len(keys)], slots[:len(keys)])
}

// guess finds the slots of many keys. It may miss a key that is there, but seldom does.
func (t *keyTable[K]) guess(keys []K, hashes []uint64, slots []Slot) (missed bool) {
	present := guessSlots(&t.slotTable, &t.places, hashes, slots, unsafe.Pointer(unsafe.SliceData(keys)), unsafe.Sizeof(keys[0]))
	missed, keys = len(present) < len(slots), keys[:len(slots)]
	for _, i := range present {
		if held := t.KeyAt(slots[i]); !keyed.Identical(held, &keys[i]) && *held != keys[i] {
			slots[i], missed = Absent, true
		}
	}
	return missed
}

// Order returns the positions of slots from the least key to the greatest. The result is valid until the next call.
func (t *keyTable[K]) Order(slots []Slot) []int32 {
	return t.sorter.OrderBy(len(slots), func(i int32) *K { return t.KeyAt(slots[i]) })
}

// Sorted returns the slots in use, in the order of their keys.
func (t *keyTable[K]) Sorted() []Slot {
	slots := slices.AppendSeq(make([]Slot, 0, t.Len()), t.Slots())
	// A sorter of its own, or the table would keep its scratch space.
	order := keyed.NewSorter[K]().OrderBy(len(slots), func(i int32) *K { return t.KeyAt(slots[i]) })
	for i, position := range order {
		order[i] = slots[position]
	}
	return order
}

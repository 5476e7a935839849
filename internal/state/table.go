package state

import (
	"iter"
	"slices"
	"unsafe"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
)

// Table gives each key a slot, and holds one value beside the key. All NaNs are one
// key. Like a map, it panics on an interface that holds something that cannot be compared.
type Table[K comparable, V any] struct {
	*keyType[K]
	directory directory
	rows      Slab[row[K, V]]
	_         prefetch.Apart
}

// keyType is what tables with the same type of key can share.
type keyType[K comparable] struct {
	hasher keyed.Hasher[K]
	texts  prefetch.Strings[K]
	sorter *keyed.Sorter[K]
	keys   Sampler[K]
	hashes [lookupBlock]uint64 // scratch
	places Places              // scratch
	ahead  *foresight[K]
	_      prefetch.Apart
}

type row[K comparable, V any] struct {
	value V   // first, for [Table.Values]
	tag   tag // zero if the slot is free
	key   K
}

// NewTable returns an empty table.
func NewTable[K comparable, V any]() *Table[K, V] {
	return &Table[K, V]{keyType: &keyType[K]{hasher: keyed.NewHasher[K](), texts: prefetch.StringsOf[K](), sorter: keyed.NewSorter[K]()}}
}

// Sibling is a cheaper [NewTable], for a table that the same goroutine uses.
func (t *Table[K, V]) Sibling() *Table[K, V] { return &Table[K, V]{keyType: t.keyType} }

// Clear removes every key and lets go of the memory.
func (t *Table[K, V]) Clear() {
	t.directory, t.rows = directory{}, Slab[row[K, V]]{}
	t.sorter.Release()
}

// Len returns the number of keys.
func (t *Table[K, V]) Len() int { return t.directory.used }

// Made returns a number above every slot that has been handed out.
func (t *Table[K, V]) Made() Slot { return t.rows.made }

// Bytes estimates the memory, with what keys point to but not what values do. Only [Table.Clear] gives room back.
func (t *Table[K, V]) Bytes() int64 { return t.Room() + t.KeyBytes(t.Len()) }

// Room is the part of [Table.Bytes] that changes only when the table grows.
func (t *Table[K, V]) Room() int64 { return t.rows.Bytes() + footprint.Slice(t.directory.buckets) }

// KeyBytes estimates what so many keys of the table and its siblings point to.
func (t *Table[K, V]) KeyBytes(count int) int64 { return t.keys.Pointed(count) }

// OrderBytes estimates the scratch space of [Table.Order], once it has had so many slots.
func (t *Table[K, V]) OrderBytes(count int) int64 { return t.sorter.Bytes(count) }

// Key returns a slot's key.
func (t *Table[K, V]) Key(slot Slot) K { return t.rows.At(slot).key }

// KeyAt is [Table.Key] without a copy. The key must not be changed.
func (t *Table[K, V]) KeyAt(slot Slot) *K { return &t.rows.At(slot).key }

// At returns a slot's value. Adding a key may move it.
func (t *Table[K, V]) At(slot Slot) *V { return &t.rows.At(slot).value }

// Values returns a lasting view of the values, for code that does not know the type of the keys.
func (t *Table[K, V]) Values() *Values[V] { return (*Values[V])(unsafe.Pointer(&t.rows.Values)) }

// Get returns a key's value, or nil.
func (t *Table[K, V]) Get(key K) *V {
	if slot := t.Find(key); slot != Absent {
		return t.At(slot)
	}
	return nil
}

// Find returns a key's slot, or Absent.
func (t *Table[K, V]) Find(key K) Slot { return t.FindHashed(key, t.Hash(key)) }

// Hash returns what FindHashed and AddHashed take.
func (t *Table[K, V]) Hash(key K) uint64 { return t.hasher.Hash(key) }

// HashAll puts the [Table.Hash] of each key in hashes.
func (t *Table[K, V]) HashAll(keys []K, hashes []uint64) { t.hasher.HashAll(keys, hashes) }

// FindHashed is Find for a key that has been hashed.
func (t *Table[K, V]) FindHashed(key K, hash uint64) Slot {
	slot, _ := t.search(key, hash)
	return slot
}

// search returns a key's slot, or else the bucket that would take it, if there are any.
func (t *Table[K, V]) search(key K, hash uint64) (Slot, *bucket) {
	if len(t.directory.buckets) == 0 {
		return Absent, nil
	}
	b, steps := t.directory.seek(hash, 0)
	for ; b.tag != 0; b, steps = t.directory.seek(hash, steps+1) {
		if held := &t.rows.At(b.slot).key; *held == key || keyed.Equal(*held, key) {
			return b.slot, nil
		}
	}
	return Absent, b
}

// AddHashed adds a key that the table does not hold, with a zero value.
func (t *Table[K, V]) AddHashed(key K, hash uint64) Slot { return t.add(key, hash, nil) }

func (t *Table[K, V]) add(key K, hash uint64, free *bucket) Slot {
	slot := t.rows.New()
	r := t.rows.At(slot)
	r.key, r.tag = key, t.directory.add(hash, slot, free)
	if t.keys.Due(1) { // Observe is not inlined
		t.keys.Sample(key)
	}
	return slot
}

// Insert returns a key's slot, and adds the key if it has none.
func (t *Table[K, V]) Insert(key K) (slot Slot, added bool) { return t.insert(key, t.Hash(key)) }

func (t *Table[K, V]) insert(key K, hash uint64) (slot Slot, added bool) {
	slot, free := t.search(key, hash)
	if slot != Absent {
		return slot, false
	}
	return t.add(key, hash, free), true
}

// InsertAll does [Table.Insert] for many keys, much faster. It appends the slots that it adds to added.
func (t *Table[K, V]) InsertAll(keys []K, slots, added []Slot) []Slot {
	for len(keys) > 0 {
		n := min(len(keys), lookupBlock)
		t.HashAll(keys[:n], t.hashes[:])
		added = t.InsertHashed(keys[:n], t.hashes[:], slots, added)
		keys, slots = keys[n:], slots[n:]
	}
	return added
}

// InsertHashed is [Table.InsertAll] for up to 256 keys that have been hashed.
func (t *Table[K, V]) InsertHashed(keys []K, hashes []uint64, slots, added []Slot) []Slot {
	hashes, slots = hashes[:len(keys)], slots[:len(keys)]
	if missed := t.guess(keys, hashes, slots); missed {
		added = t.insertMissed(keys, hashes, slots, added)
	}
	return added
}

// Warm is a hint that up to 256 keys are about to be looked up. It leaves in slots where they are likely to be.
func (t *Table[K, V]) Warm(keys []K, slots []Slot) {
	t.hasher.HashAll(keys, t.hashes[:])
	t.guess(keys, t.hashes[:len(keys)], slots[:len(keys)])
}

// WarmKeys is a hint that the keys in some slots are about to be read.
func (t *Table[K, V]) WarmKeys(slots []Slot) {
	t.rows.Warm(slots)
	for i := 0; i < len(t.texts) && t.rows.Large(); i++ {
		prefetch.RowTexts(t.rows.chunks, chunkBits, t.rows.stride, t.textOffset(i), slots)
	}
}

// textOffset returns where a row has one of its key's strings.
func (t *Table[K, V]) textOffset(i int) uintptr { return unsafe.Offsetof(row[K, V]{}.key) + t.texts[i] }

// guess finds the slots of many keys. It may miss a key that is there, but seldom does.
func (t *Table[K, V]) guess(keys []K, hashes []uint64, slots []Slot) (missed bool) {
	if t.Len() == 0 {
		for i := range slots {
			slots[i] = Absent
		}
		return true
	}
	// A pass of their own pays for buckets and rows only where they come from main memory.
	far := len(t.directory.buckets) > largeDirectory
	if far {
		t.directory.fetch(hashes)
	}
	missed = t.directory.guess(hashes, slots)
	if far {
		t.rows.Warm(slots)
	}
	rows := t.rows.Column
	present := everyPlace[:len(slots)]
	if missed {
		present = t.places.present(slots)
	}
	for i := 0; i < len(t.texts) && len(present) > 0 && rows.Large(); i++ {
		prefetch.UnsharedTexts(rows.chunks, chunkBits, rows.stride, t.textOffset(i), slots, present, unsafe.Add(unsafe.Pointer(&keys[0]), t.texts[i]), unsafe.Sizeof(keys[0]))
	}
	for _, i := range present {
		if rows.At(slots[i]).key != keys[i] {
			slots[i], missed = Absent, true
		}
	}
	return missed
}

func (t *Table[K, V]) insertMissed(keys []K, hashes []uint64, slots, added []Slot) []Slot {
	for _, i := range t.places.Absent(slots) {
		slot, isNew := t.insert(keys[i], hashes[i])
		slots[i] = slot
		if isNew {
			added = append(added, slot)
		}
	}
	return added
}

// Remove removes a slot's key. It neither hashes nor compares the key.
func (t *Table[K, V]) Remove(slot Slot) {
	t.directory.remove(t.rows.At(slot).tag, slot)
	t.rows.Free(slot)
}

// warmRemoval is a hint that some slots, which are in the cache, are about to be removed.
func (t *Table[K, V]) warmRemoval(slots []Slot) {
	if !t.rows.Large() {
		return
	}
	for _, slot := range slots {
		t.directory.hint(t.rows.At(slot).tag)
	}
}

// RemoveAll does [Table.Remove] for many slots, faster.
func (t *Table[K, V]) RemoveAll(slots []Slot) {
	if len(slots) > max(t.Len()/2, int(t.Made())/4) {
		t.removeMost(slots)
		return
	}
	for i, slot := range slots {
		if i%prefetch.Stride == 0 {
			t.warmRemoval(prefetch.Ahead(slots, i, 1))
		}
		t.Remove(slot)
	}
}

// removeMost makes the directory anew. New keys then get the free slots in rising order, so later passes over them run through memory.
func (t *Table[K, V]) removeMost(slots []Slot) {
	rows, free := t.rows.Column, t.rows.free[:0]
	for _, slot := range slots {
		*rows.At(slot) = row[K, V]{}
	}
	t.directory.empty()
	for slot := t.Made() - 1; slot >= 0; slot-- {
		if tag := rows.At(slot).tag; tag == 0 {
			free = append(free, slot)
		} else {
			t.directory.add(uint64(tag)<<32, slot, nil)
		}
	}
	t.rows.free = free
}

// Slots yields the slots in use, in rising order. The loop may remove them.
func (t *Table[K, V]) Slots() iter.Seq[Slot] {
	return func(yield func(Slot) bool) {
		for slot := Slot(0); slot < t.rows.made; slot++ {
			if t.rows.At(slot).tag != 0 && !yield(slot) {
				return
			}
		}
	}
}

// Order returns the positions of slots from the least key to the greatest. The result is valid until the next call.
func (t *Table[K, V]) Order(slots []Slot) []int32 {
	return t.sorter.OrderBy(len(slots), func(i int32) *K { return &t.rows.At(slots[i]).key })
}

// Sorted returns the slots in use, in the order of their keys.
func (t *Table[K, V]) Sorted() []Slot {
	slots := slices.AppendSeq(make([]Slot, 0, t.Len()), t.Slots())
	// A sorter of its own, or the table would keep its scratch space.
	order := keyed.NewSorter[K]().OrderBy(len(slots), func(i int32) *K { return &t.rows.At(slots[i]).key })
	for i, position := range order {
		order[i] = slots[position]
	}
	return order
}

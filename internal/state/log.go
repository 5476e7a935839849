package state

import (
	"cmp"
	"math"
	"slices"
	"sync"
)

// Log saves a table's changes as blocks of entries, while the table goes on changing.
//
// A cut takes next to no time. The entries that it covers are then encoded a few at a time,
// and one that is about to change is encoded first. Blocks are given up oldest first, and
// the entries still alive in them are saved again, so no block is ever read to be merged.
//
// The methods for an owner do nothing on a nil log, which is that of a pipeline without a store.
type Log struct {
	// Warm, if not nil, is told of slots that are about to be encoded.
	Warm func([]Slot)

	encode     Encode
	blockBytes int
	marks      Column[mark]
	// changed is the place of entries that have changed since the last cut. Each cut swaps it for the other.
	changed uint32
	// touched has some of the slots with that mark, and those in unmarked, which are about to get it.
	// Unlike the marks, it stays in the cache.
	touched  SlotSet
	unmarked []Slot
	// whole makes every cut cover all entries, and rewrite only the next.
	whole, rewrite bool

	// blocks has the use of those from first on. The last is open, and has its entries in open.
	first  uint32
	blocks []blockUse
	open   []byte
	closed []Block
	// spare has the memory of blocks that have been stored. The runtime holds on to a pool, so it must not be part of the log.
	spare *sync.Pool
	// The bytes of the saved entries that have not changed, of those that have, and of all that have changed or gone since the cut.
	unchanged, changing, outdated int64
	departed                      departures

	// Entries from cursor on may still be owed to the last cut.
	cursor      Slot
	owed, fresh []Slot // scratch
	err         error
}

// mark says where a slot's entry is.
type mark struct {
	// place is noEntry, one of the two marks of a change, or the number of a block.
	place uint32
	// size is that of the saved entry, or zero if none was ever saved.
	size uint32
}

const (
	noEntry = iota
	changedEven
	changedOdd
	firstBlock
)

type blockUse struct{ size, live int64 }

// A Block is whole entries. Several in a row may have one number.
type Block struct {
	Number uint32
	Data   []byte
}

const blockBytes = 64 << 10

// NewLog returns the log of an empty table, or nil if there are no checkpoints.
func (e Env) NewLog(encode Encode) *Log {
	if !e.Saves {
		return nil
	}
	return &Log{spare: new(sync.Pool),
		encode: encode, blockBytes: cmp.Or(e.BlockBytes, blockBytes), changed: changedEven, whole: e.Whole, rewrite: true,
		first: firstBlock, blocks: make([]blockUse, 1), cursor: math.MaxInt32,
	}
}

// Bytes estimates the memory in use.
func (l *Log) Bytes() int64 {
	if l == nil {
		return 0
	}
	return 8*int64(l.marks.capacity) + l.departed.held()
}

// Touch must come before a slot's entry changes, and before or after one is made.
func (l *Log) Touch(slot Slot) {
	if l != nil && !l.touched.Has(slot) {
		l.touchFirst(slot)
	}
}

// Hint says that a slot may soon be touched.
func (l *Log) Hint(slot Slot) {
	if l != nil && !l.touched.Has(slot) && l.marks.Has(slot) {
		l.marks.Prefetch(slot)
	}
}

// touchFirst puts off the marking of a slot that cannot be owed, until its mark has reached the cache.
func (l *Log) touchFirst(slot Slot) {
	const markedTogether = 32
	l.touched.Add(slot)
	l.marks.Cover(slot)
	if slot >= l.cursor {
		l.touch(slot)
		return
	}
	l.marks.Prefetch(slot)
	l.unmarked = append(l.unmarked, slot)
	if len(l.unmarked) == markedTogether {
		l.markTouched()
	}
}

// markTouched must come before the marks or their sums are used, but for those from the cursor on.
func (l *Log) markTouched() {
	for _, slot := range l.unmarked {
		l.touch(slot)
	}
	l.unmarked = l.unmarked[:0]
}

// TouchAll is Touch for many slots. It skips absent ones.
func (l *Log) TouchAll(slots []Slot) {
	if l == nil || len(slots) == 0 {
		return
	}
	fresh := l.touched.addAll(l.fresh, slots)
	if len(fresh) == 0 {
		return
	}
	l.marks.Cover(slices.Max(fresh))
	l.marks.Warm(fresh)
	l.fresh, l.owed = fresh, l.owed[:0]
	for _, slot := range fresh {
		if l.owes(l.marks.At(slot).place) {
			l.owed = append(l.owed, slot)
		}
	}
	l.saveOwed()
	for _, slot := range fresh {
		l.change(l.marks.At(slot))
	}
}

func (l *Log) touch(slot Slot) {
	m := l.marks.Cover(slot)
	if l.owes(m.place) {
		l.save([]Slot{slot})
	}
	l.change(m)
}

func (l *Log) change(m *mark) {
	if size := int64(m.size); m.place >= l.first {
		l.blocks[m.place-l.first].live -= size
		l.unchanged, l.changing, l.outdated = l.unchanged-size, l.changing+size, l.outdated+size
	}
	m.place = l.changed
}

// owes reports whether an entry must yet be saved for the last cut.
func (l *Log) owes(place uint32) bool {
	return place != noEntry && place != l.changed && place < l.first
}

// Expire must come before an entry goes, if whoever loads it can tell from the header that it has.
func (l *Log) Expire(slot Slot) {
	if l == nil {
		return
	}
	l.markTouched()
	if l.marks.Has(slot) && l.marks.At(slot).place != noEntry {
		l.touch(slot)
		m := l.marks.At(slot)
		l.changing, *m = l.changing-int64(m.size), mark{}
		l.touched.Remove(slot)
	}
}

// ExpireAll is Expire for many slots.
func (l *Log) ExpireAll(slots []Slot) {
	for i := 0; l != nil && i < len(slots); i++ {
		l.Expire(slots[i])
	}
}

// Delete must come before any other entry goes. Tombstone appends an entry that says so, if one is needed.
func (l *Log) Delete(slot Slot, tombstone Encode) {
	if l == nil {
		return
	}
	l.touch(slot)
	wasSaved := l.marks.At(slot).size > 0
	l.Expire(slot)
	if wasSaved && !l.rewrite {
		l.depart(l.append(tombstone, l.departed.open, slot))
	}
}

// DeleteAll stands for the tombstones of entries that are dropped from the disk.
func (l *Log) DeleteAll() {
	if l != nil {
		l.rewrite = true
		l.departed.discard()
	}
}

// evict comes before an entry moves to disk.
func (l *Log) evict(slot Slot, entry []byte) {
	if l == nil {
		return
	}
	l.markTouched()
	unsaved := l.marks.At(slot).place == l.changed
	l.Expire(slot)
	if unsaved && !l.rewrite {
		l.depart(append(l.departed.open, entry...))
	}
}

// Recalled must follow the loading of an entry from the disk.
func (l *Log) Recalled(slot Slot, entry []byte) {
	if l != nil {
		l.markTouched()
		*l.marks.Cover(slot), l.changing = mark{l.changed, uint32(len(entry))}, l.changing+int64(len(entry))
	}
}

// Move follows entries to the slots of a new table.
func (l *Log) Move(from, to []Slot) {
	if l == nil {
		return
	}
	l.markTouched()
	var marks Column[mark]
	for i, slot := range from {
		if l.marks.Has(slot) {
			*marks.Cover(to[i]) = *l.marks.At(slot)
		}
	}
	l.marks, l.cursor, l.touched = marks, 0, nil
}

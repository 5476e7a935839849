package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// Cold is a set of entries on disk, by key and, if its spill is timed, by due time. An entry is
// either here or in memory. Its keys are from [DiskKeys]. An error of the disk fails the run.
type Cold struct {
	spill       *Spill
	id          uint64
	count, size int64
	filter      filter
	// suffix is how many bytes at the end of a key the filter leaves out.
	suffix int
	// next is the first key by time that TakeDue has not passed, or nil if there is none. Its entry may have been taken by key.
	next []byte
	due  Cursor
}

// Due orders entries: by time, then by rank, then by key.
type Due struct{ Time, Rank int64 }

// Never is the due time of an entry that has none.
var Never = Due{math.MaxInt64, math.MaxInt64}

const dueLen = 16

func (d Due) append(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, wheelTime(d.Time)), wheelTime(d.Rank))
}

func dueIn(key []byte) Due {
	return Due{int64(binary.BigEndian.Uint64(key) ^ 1<<63), int64(binary.BigEndian.Uint64(key[8:]) ^ 1<<63)}
}

// NewCold returns an empty set.
func (s *Spill) NewCold() *Cold {
	s.sets++
	return &Cold{spill: s, id: s.sets, filter: filter{memory: s.memory}}
}

// Len returns the number of entries. The set may be nil.
func (c *Cold) Len() int {
	if c == nil {
		return 0
	}
	return int(c.count)
}

func (c *Cold) account(count, size int64) {
	s := c.spill
	c.count, c.size, s.count, s.size = c.count+count, c.size+size, s.count+count, s.size+size
	s.onDisk.Add(size)
}

func (c *Cold) bounds(kind byte) (from, to []byte) {
	return c.spill.prefix(nil, kind, c.id), c.spill.prefix(nil, kind, c.id+1)
}

// Leaving describes entries that are about to leave memory, in the order of their keys.
type Leaving struct {
	Count int
	// Each of these describes the entry at a place in that order. Due is for a timed spill.
	Slot  func(i int) Slot
	Key   func(i int) []byte
	Entry func(dst []byte, i int) ([]byte, error)
	Due   func(i int) Due
}

// Put writes entries and tells the log. The caller then frees their slots.
func (c *Cold) Put(entries Leaving) {
	s, disk := c.spill, c.spill.memory.disk
	c.refreshFilter(entries.Count)
	var timed []timedEntry
	var failure error
	Must(disk.Write(entries.Count, func(yield func(key, value []byte) bool) {
		for i := 0; i < entries.Count; i++ {
			s.value = s.value[:0]
			if s.timed {
				due := entries.Due(i)
				s.value = due.append(s.value)
				if due != Never {
					timed = append(timed, timedEntry{due, int32(i)})
				}
			}
			s.value, failure = entries.Entry(s.value, i)
			s.key = append(s.prefix(s.key[:0], byKey, c.id), entries.Key(i)...)
			if failure != nil || !yield(s.key, s.value) {
				return
			}
			c.filter.add(s.key[prefixLen : len(s.key)-c.suffix])
			entry := s.entryIn(s.value)
			c.account(1, int64(len(entry)))
			s.log.evict(entries.Slot(i), entry)
		}
	}))
	Must(failure)
	if len(timed) > 0 {
		c.index(entries, timed)
	}
}

// refreshFilter makes room for more keys. Where keys come and go, it starts again from those that are left.
func (c *Cold) refreshFilter(more int) {
	const few = 1 << 12
	if c.filter.added > 4*c.count+few {
		c.filter.clear()
		c.filter.reserve(int(c.count) + more) // those that are borrowed are on disk too
		Must(c.spill.memory.disk.Scan(c.bounds(byKey))(func(key, _ []byte) bool {
			c.filter.add(key[prefixLen : len(key)-c.suffix])
			return true
		}))
	}
	c.filter.reserve(more)
}

type timedEntry struct {
	due   Due
	place int32
}

// index writes entries again by time, so that they are read in one pass as they fall due.
func (c *Cold) index(entries Leaving, timed []timedEntry) {
	s, disk := c.spill, c.spill.memory.disk
	slices.SortFunc(timed, func(a, b timedEntry) int {
		return cmp.Or(cmp.Compare(a.due.Time, b.due.Time), cmp.Compare(a.due.Rank, b.due.Rank), cmp.Compare(a.place, b.place))
	})
	from, to := c.bounds(byTime)
	if c.next != nil {
		to = c.next
	}
	Must(disk.DeleteRange(from, to)) // what TakeDue has passed
	keyOf := func(dst []byte, e timedEntry) []byte {
		return append(e.due.append(s.prefix(dst, byTime, c.id)), entries.Key(int(e.place))...)
	}
	var failure error
	Must(disk.Write(len(timed), func(yield func(key, value []byte) bool) {
		for _, e := range timed {
			s.value, failure = entries.Entry(s.value[:0], int(e.place))
			s.key = keyOf(s.key[:0], e)
			if failure != nil || !yield(s.key, s.value) {
				return
			}
		}
	}))
	Must(failure)
	if first := keyOf(nil, timed[0]); c.next == nil || bytes.Compare(first, c.next) < 0 {
		c.next = first
	}
}

// MayHold is a quick test that is nearly always false for a key that the set does not hold. The set may be nil.
func (c *Cold) MayHold(key []byte) bool { return c.Len() > 0 && c.filter.mayHold(key) }

// Borrow returns a key's entry, or nil. It is valid until the spill is next used. A copy stays on
// disk, so the owner must hold the entry, and not ask for it again, until it puts it back or drops the set.
func (c *Cold) Borrow(key []byte) []byte {
	s := c.spill
	s.key = append(s.prefix(s.key[:0], byKey, c.id), key...)
	value, found, err := s.memory.disk.Get(s.value[:0], s.key)
	Must(err)
	if !found {
		return nil
	}
	s.value = value
	entry := s.entryIn(value)
	c.account(-1, -int64(len(entry)))
	return entry
}

// Take is Borrow, but leaves no copy.
func (c *Cold) Take(key []byte) []byte {
	s, entry := c.spill, c.Borrow(key)
	if entry == nil {
		return nil
	}
	Must(s.memory.disk.Delete(s.key))
	if s.timed && dueIn(s.value) != Never {
		s.key = append(append(s.prefix(s.key[:0], byTime, c.id), s.value[:dueLen]...), key...)
		Must(s.memory.disk.Delete(s.key))
	}
	return entry
}

// FirstDue returns a time before which no entry is due, and reports false if none ever is. The set may be nil.
func (c *Cold) FirstDue() (time int64, found bool) {
	if c.Len() == 0 || c.next == nil {
		return 0, false
	}
	return dueIn(c.next[prefixLen:]).Time, true
}

// MayPrecede reports whether an entry may be due before one with this time and key. [Cold.FirstDue] must have found one.
func (c *Cold) MayPrecede(due Due, key []byte) bool {
	return bytes.Compare(c.next[prefixLen:], append(due.append(c.spill.key[:0]), key...)) < 0
}

// TakeDue takes the next few entries that fall due. Load must not use the set.
func (c *Cold) TakeDue(load func(entry []byte)) {
	s := c.spill
	_, to := c.bounds(byTime)
	c.due.start(s, c.next, to, s.chunkBytes(1))
	c.due.fill()
	for c.due.buffered() && c.due.Next() {
		s.key = append(s.prefix(s.key[:0], byKey, c.id), c.due.Key[dueLen:]...)
		Must(s.memory.disk.Delete(s.key))
		c.account(-1, -int64(len(c.due.Entry)))
		load(c.due.Entry)
	}
	c.next = c.due.from
}

// LastDue returns the time of the last entry to fall due, or the least time. It reads them all.
func (c *Cold) LastDue() int64 {
	last := int64(math.MinInt64)
	if _, found := c.FirstDue(); found {
		_, to := c.bounds(byTime)
		Must(c.spill.memory.disk.Scan(c.next, to)(func(key, _ []byte) bool {
			last = dueIn(key[prefixLen:]).Time
			return true
		}))
	}
	return last
}

// Drop removes every entry. The set may be nil.
func (c *Cold) Drop() {
	if c == nil {
		return
	}
	c.account(-c.count, -c.size)
	c.filter.clear()
	c.next = nil
	Must(c.spill.memory.disk.DeleteRange(c.bounds(byKey)))
	if c.spill.timed {
		Must(c.spill.memory.disk.DeleteRange(c.bounds(byTime)))
	}
}

package state

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/weir/weir/internal/keyed"
)

// Due orders entries: by time, then by rank, then by key.
type Due struct{ Time, Rank int64 }

// Never is the due time of an entry that has none.
var Never = Due{math.MaxInt64, math.MaxInt64}

const dueLen = 16

// After appends the due time to a key, so that it sorts as due times do.
func (d Due) After(key []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(key, wheelTime(d.Time)), wheelTime(d.Rank))
}

func dueTimeIn(key []byte) int64 { return int64(binary.BigEndian.Uint64(key) ^ 1<<63) }

// byDueTime returns in order the places of those that are ever due.
func byDueTime(dues [][2]int64) []int32 {
	if len(dues) == 0 {
		return nil
	}
	order := keyed.NewSorter[[2]int64]().Order(dues)
	for len(order) > 0 && dues[order[len(order)-1]] == [2]int64{Never.Time, Never.Rank} {
		order = order[:len(order)-1]
	}
	return order
}

// NewQueue returns an empty set in which the due times differ, and stand for the keys. [Cold.Take] takes one from [Due.After].
func (s *Spill) NewQueue() *Cold { return &Cold{spill: s, queue: true} }

// FirstDue returns a time before which no entry is due, and reports false if none ever is. The set may be nil.
func (c *Cold) FirstDue() (time int64, found bool) {
	if c == nil || len(c.due.heap) == 0 {
		return 0, false
	}
	return dueTimeIn(c.due.heap[0].key), true
}

// MayPrecede reports whether an entry may be due before one with this time and key. [Cold.FirstDue] must have found one.
func (c *Cold) MayPrecede(due Due, key []byte) bool {
	first := c.due.heap[0].key
	if order := bytes.Compare(first[:dueLen], due.After(make([]byte, 0, dueLen))); order != 0 {
		return order < 0
	}
	return bytes.Compare(first[dueLen:], key) < 0
}

// TakeDue takes the next few entries that fall due. Load must not use the set.
func (c *Cold) TakeDue(load func(entry []byte)) {
	for left := c.spill.memory.chunkBytes(4); left >= 0 && len(c.due.heap) > 0; {
		left -= len(c.due.heap[0].key) + len(c.due.heap[0].entry)
		c.TakeFirstDue(load)
	}
}

// TakeFirstDue is [Cold.TakeDue] for the one entry that [Cold.FirstDue] has found. It does not load one that has been taken by its key.
func (c *Cold) TakeFirstDue(load func(entry []byte)) {
	first := c.due.heap[0]
	if first.current() {
		c.take(first.run, first.record)
		load(first.entry)
	}
	if first.run.live > 0 {
		c.due.advance()
	}
}

// LastDue returns the time of the last entry to fall due, or the least time. It reads them all. The set may be nil.
func (c *Cold) LastDue() int64 {
	last := int64(math.MinInt64)
	if c.Len() > 0 {
		for cursor := c.spill.memory.scan(c.runs, 1, notPassed); cursor.Next(); {
			last = dueTimeIn(cursor.Key)
		}
	}
	return last
}

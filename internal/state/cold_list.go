package state

import "slices"

// NewLists returns an empty set that has a list of entries for each key, in the order of their due times, which
// must differ. [Cold.Put] takes the key of each entry, from [Due.After]. [Cold.Mark] gives an entry the mark.
func (s *Spill) NewLists(mark byte) *Cold { return &Cold{spill: s, suffix: dueLen, mark: mark} }

// List points a cursor at the entries of one list.
func (c *Cold) List(key []byte, cursor *Cursor) {
	cursor.empty()
	cursor.owned = slices.Grow(cursor.owned[:0], len(c.runs))[:len(c.runs)]
	cursor.list = append(cursor.list[:0], key...)
	hash, used := hashOf(key), 0
	for _, r := range c.runs {
		if !r.filter.mayHold(&hash) {
			continue
		}
		at := &cursor.owned[used]
		at.start(r, r.byKey, key, c.spill.memory.chunkBytes(len(c.runs)))
		c.spill.ahead.supply(at, hash)
		at.prefix, used = cursor.list, used+1
		Must(at.next())
		cursor.add(at)
	}
}

// Mark replaces the first byte of the entry at a cursor with the set's mark, and tells the log.
func (c *Cold) Mark(cursor *Cursor) {
	at := cursor.heap[0]
	at.run.marked.Add(at.id)
	at.entry[0] = c.mark
	if l := c.spill.log; l != nil && !l.rewrite {
		l.depart(append(l.departed.open, at.entry...))
	}
}

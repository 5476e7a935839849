package state

import "slices"

// NewLists returns an empty set that has a list of entries for each key, in the order
// of their due times, which must differ. The spill must be timed. [Cold.MayHold] takes
// a list's key, and [Cold.Put] the key of each entry, from [Due.After].
func (s *Spill) NewLists() *Cold {
	c := s.NewCold()
	c.suffix = dueLen
	return c
}

// After appends the due time to a list's key, which makes the key of an entry.
func (d Due) After(key []byte) []byte { return d.append(key) }

// List points a cursor at the entries of one list.
func (c *Cold) List(key []byte, cursor *Cursor) {
	from := append(c.spill.prefix(make([]byte, 0, prefixLen+len(key)+dueLen), byKey, c.id), key...)
	cursor.start(c.spill, slices.Clip(from), Never.append(from), c.spill.chunkBytes(1))
}

// Update replaces the entry at a cursor of [Cold.List] with one of the same length, and tells the log.
func (c *Cold) Update(cursor *Cursor, entry []byte) {
	s, due := c.spill, cursor.Key[len(cursor.Key)-dueLen:]
	Must(s.memory.disk.Write(2, func(yield func(key, value []byte) bool) {
		s.key, s.value = append(s.prefix(s.key[:0], byKey, c.id), cursor.Key...), append(append(s.value[:0], due...), entry...)
		if yield(s.key, s.value) {
			s.key = append(append(s.prefix(s.key[:0], byTime, c.id), due...), cursor.Key...)
			yield(s.key, entry)
		}
	}))
	if l := s.log; l != nil && !l.rewrite {
		l.depart(append(l.departed.open, entry...))
	}
}

package state

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
)

// find moves a cursor to a key's entry in the runs before a place, and reports whether there is one. It changes nothing else.
func (c *Cold) find(key []byte, before int, at *runCursor) (found bool, _ error) {
	hash := c.hash(key)
	for i := c.holder(hash, before); i >= 0; i = c.holder(hash, i) {
		at.start(c.runs[i], c.runs[i].byKey, key, 0)
		if err := at.step(); err != nil {
			return false, err
		}
		if at.valid && bytes.Equal(at.key, key) && at.current() {
			return true, nil
		}
	}
	return false, nil
}

// holder returns the place of the last run before a place that may hold a key, or -1.
func (c *Cold) holder(hash keyHash, before int) int {
	for before--; before >= 0 && !c.runs[before].filter.mayHold(hash); before-- {
	}
	return before
}

// Take removes a key's entry and returns it, or nil. It is valid until the spill is next used.
// It seldom reads the disk for a key that the set does not hold.
func (c *Cold) Take(key []byte) []byte {
	at := &c.spill.found
	found, err := c.find(key, len(c.runs), at)
	Must(err)
	if !found {
		return nil
	}
	c.take(at.run, at.record)
	return at.entry
}

// A Search takes many keys, faster than [Cold.Take]: a second goroutine shares the reading. The zero value is empty.
type Search struct {
	wanted []wantedKey
	// claimed counts the keys that a reader has begun on.
	claimed     atomic.Int32
	own, helper runCursor
}

type wantedKey struct {
	cold *Cold
	tag  int
	// No run from this place on has the key.
	before int
	// found is nil unless it has the key. The record then is complete.
	found *run
	record
	err error
}

// Add adds a key of a set, with a number that is the caller's. The set must not change before [Search.Take].
func (s *Search) Add(c *Cold, key []byte, tag int) {
	last := c.holder(c.hash(key), len(c.runs))
	if last < 0 {
		return
	}
	s.wanted = slices.Grow(s.wanted, 1)[:len(s.wanted)+1]
	w := &s.wanted[len(s.wanted)-1]
	*w = wantedKey{cold: c, tag: tag, before: last + 1, record: record{key: append(w.key[:0], key...), entry: w.entry}}
}

// Take takes the entries that there are, each once and in the order of adding, and empties the search. Load must not use the sets.
func (s *Search) Take(load func(tag int, entry []byte)) {
	const worthSharing, keptBytes = 48, 1 << 10
	var helping sync.WaitGroup
	s.claimed.Store(0)
	if len(s.wanted) >= worthSharing {
		helping.Go(func() { s.read(&s.helper) })
	}
	s.read(&s.own)
	helping.Wait()
	wanted := s.wanted
	s.wanted = wanted[:0]
	for i := range wanted {
		w := &wanted[i]
		Must(w.err)
		if w.found != nil && !w.found.gone.has(w.id) {
			w.cold.take(w.found, w.record)
			load(w.tag, w.entry)
		}
		w.cold, w.found = nil, nil
		if cap(w.entry) > keptBytes {
			w.entry = nil
		}
	}
}

func (s *Search) read(at *runCursor) {
	for next := int(s.claimed.Add(1)); next <= len(s.wanted); next = int(s.claimed.Add(1)) {
		w, found := &s.wanted[next-1], false
		found, w.err = w.cold.find(w.key, w.before, at)
		if found {
			w.found, w.id, w.entry = at.run, at.id, append(w.entry[:0], at.entry...)
		}
	}
}

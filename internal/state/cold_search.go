package state

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
)

// find moves a cursor to a key's entry, and reports whether there is one. It changes nothing else.
func (c *Cold) find(key []byte, hash *keyHash, at *runCursor) (found bool, err error) {
	for i := c.holder(hash, len(c.runs)); i >= 0 && !found && err == nil; {
		if found, err = c.findIn(c.runs[i], key, hash, at); !found {
			i = c.holder(hash, i)
		}
	}
	return found, err
}

func (c *Cold) findIn(r *run, key []byte, hash *keyHash, at *runCursor) (found bool, err error) {
	c.seek(at, r, key, hash, 0)
	err = at.step()
	return err == nil && at.valid && bytes.Equal(at.key, key) && at.current(), err
}

// findCached is find in the cached run alone.
func (c *Cold) findCached(key []byte, hash *keyHash, at *runCursor) (found bool) {
	if r := c.spill.cache.run; r != nil && r.set == c && r.filter.mayHold(hash) {
		found, _ = c.findIn(r, key, hash, at) // it reads nothing
	}
	return found
}

// holder returns the place of the last run before a place that may hold a key, or -1.
func (c *Cold) holder(hash *keyHash, before int) int {
	for before--; before >= 0 && !c.runs[before].filter.mayHold(hash); before-- {
	}
	return before
}

// Take removes a key's entry and returns it, or nil. It is valid until the spill is next used.
// It seldom reads the disk for a key that the set does not hold.
func (c *Cold) Take(key []byte) []byte {
	at, hash := &c.spill.found, hashOf(key)
	defer at.letGo()
	if !c.findCached(key, hash, at) {
		found, err := c.find(key, hash, at)
		if Must(err); !found {
			return nil
		}
	}
	c.noteRead(at.run)
	c.take(at.run, at.record)
	return at.entry
}

// A Search takes many keys, faster than [Cold.Take]: a second goroutine shares the reading. The zero value is empty.
type Search struct {
	wanted []wantedKey
	// unread counts those that were not in a cache.
	unread int
	// claimed counts the keys that a reader has begun on.
	claimed     atomic.Int32
	own, helper runCursor
}

type wantedKey struct {
	cold *Cold
	hash keyHash
	tag  int
	// found is nil unless it has the key. The record then is complete.
	found *run
	record
	err error
}

// Add adds a key of a set, with a number that is the caller's.
func (s *Search) Add(c *Cold, key []byte, tag int) {
	hash := hashOf(key)
	cached := c.findCached(key, hash, &s.own)
	if !cached && c.holder(hash, len(c.runs)) < 0 {
		return
	}
	s.wanted = slices.Grow(s.wanted, 1)[:len(s.wanted)+1]
	w := &s.wanted[len(s.wanted)-1]
	*w = wantedKey{cold: c, hash: *hash, tag: tag, record: record{key: w.key[:0], entry: w.entry}}
	if cached {
		w.keep(&s.own)
	} else {
		w.key, s.unread = append(w.key, key...), s.unread+1
	}
}

func (w *wantedKey) keep(at *runCursor) {
	w.found, w.id, w.entry = at.run, at.id, append(w.entry[:0], at.entry...)
}

// Take takes the entries that there are, each once and in the order of adding, and empties the search. Load must not use the sets.
func (s *Search) Take(load func(tag int, entry []byte)) {
	const worthSharing, keptBytes = 48, 1 << 10
	var helping sync.WaitGroup
	if s.claimed.Store(0); s.unread >= worthSharing {
		helping.Go(func() { s.read(&s.helper) })
	}
	s.read(&s.own)
	helping.Wait()
	s.own.letGo()
	s.helper.letGo()
	wanted := s.wanted
	s.wanted, s.unread = wanted[:0], 0
	for i := range wanted {
		w := &wanted[i]
		if Must(w.err); w.found != nil && !w.found.gone.has(w.id) {
			w.cold.noteRead(w.found)
			w.cold.take(w.found, w.record)
			load(w.tag, w.entry)
		}
		if w.cold, w.found = nil, nil; cap(w.entry) > keptBytes {
			w.entry = nil
		}
	}
}

func (s *Search) read(at *runCursor) {
	for next := int(s.claimed.Add(1)); next <= len(s.wanted); next = int(s.claimed.Add(1)) {
		w, found := &s.wanted[next-1], false
		if w.found == nil {
			found, w.err = w.cold.find(w.key, &w.hash, at)
		}
		if found {
			w.keep(at)
		}
	}
}

package state

import "bytes"

// holder returns the place of the last run before a place that may hold a key, or -1.
func (c *Cold) holder(hash keyHash, before int) int {
	for before--; before >= 0 && !c.runs[before].filter.mayHold(&hash); before-- {
	}
	return before
}

// search returns the place of the last run before a place that holds a key, or -1. The spill's cursor is then at the entry.
// It seldom reads the disk for a key that the set does not hold.
func (c *Cold) search(key []byte, hash keyHash, before int) int {
	at, i := &c.spill.found, c.holder(hash, before)
	for ; i >= 0; i = c.holder(hash, i) {
		at.start(c.runs[i], c.runs[i].byKey, key, 0)
		c.spill.ahead.supply(at, hash)
		Must(at.step())
		if at.valid && bytes.Equal(at.key, key) && at.current() {
			break
		}
	}
	return i
}

// Take removes a key's entry and returns it, or nil. It is valid until the spill is next used.
func (c *Cold) Take(key []byte) []byte {
	if c.search(key, c.hash(key), len(c.runs)) < 0 {
		return nil
	}
	at := &c.spill.found
	c.take(at.run, at.record)
	return at.entry
}

// Expect is a hint that a key will be taken or listed, within [MostExpected] such hints.
// It reports false if the set, which may be nil, cannot hold the key.
func (c *Cold) Expect(key []byte) (mayHold bool) {
	if c.Len() == 0 {
		return false
	}
	hash, lists := hashOf(key), c.suffix > 0
	// Older runs have more of a list. Of an entry they have what has gone, or layers that may not be needed.
	for i := c.holder(hash, len(c.runs)); i >= 0; i = c.holder(hash, i) {
		if c.spill.ahead == nil {
			c.spill.ahead = newReadAhead(c.spill.memory)
		}
		c.spill.ahead.want(c.runs[i], key, hash, lists)
		mayHold = true
		if !lists {
			break
		}
	}
	return mayHold
}

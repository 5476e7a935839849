package state

import (
	"bytes"
	"iter"
	"slices"
)

// layers is what a set needs to take keys that it may already hold. Each entry of such a key is a layer.
// The runs stay in the order of their age, and a merge puts a key's layers end to end in one record.
type layers struct {
	combine func(dst, entries []byte) []byte
	// These estimate the keys, and the layers beyond each key's first. Unsampled counts down to the next key that is looked up for that.
	keys, repeats, unsampled int
}

// NewLayers returns an empty set in which a key may have several entries, none of which is ever due. [Cold.Scan] gives
// them oldest first, one or more at a time. Combine appends one entry that stands for all of a key's, and must not use the set.
func (s *Spill) NewLayers(combine func(dst, entries []byte) []byte) *Cold {
	return &Cold{spill: s, layers: &layers{combine: combine}}
}

// Keys estimates the number of different keys in a set of layers. It is exact while no key has two.
func (c *Cold) Keys() int {
	keys := min(c.layers.keys, c.Len())
	for _, r := range c.runs {
		keys = max(keys, r.live)
	}
	return keys
}

// countRepeats comes before entries are put. It looks up a share of them that falls as the set grows.
func (c *Cold) countRepeats(entries Leaving) {
	const rarest = 256
	l := c.layers
	if l == nil {
		return
	}
	sampleEvery := min(1+c.Len()/rarest, rarest)
	l.keys += entries.Count
	for ; l.unsampled < entries.Count; l.unsampled += sampleEvery {
		if key := entries.Key(l.unsampled); c.search(key, hashOf(key), len(c.runs)) >= 0 {
			l.keys, l.repeats = l.keys-sampleEvery, l.repeats+sampleEvery
		}
	}
	l.unsampled -= entries.Count
}

// TakeLayers removes a key's entries and yields them, one or more at a time. What it yields
// is oldest first, but older than what it yielded before. It is valid until the spill is next used.
func (c *Cold) TakeLayers(key []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		at, hash, counter := &c.spill.found, hashOf(key), &c.layers.keys
		for i := c.search(key, hash, len(c.runs)); i >= 0; i = c.search(key, hash, i) {
			c.take(at.run, at.record)
			*counter, counter = max(*counter-1, 0), &c.layers.repeats
			if !yield(at.entry) {
				return
			}
		}
	}
}

// mergeLayers is [Cold.merge] for all the runs from the first of some on, or for all once half the layers are repeats.
// Only a merge of all has each key's oldest layer, and so can combine them.
func (c *Cold) mergeLayers(some []*run) bool {
	var runs []*run
	switch {
	case c.layers.repeats > max(c.layers.keys, 0) && c.Len() <= mostMerged:
		runs = slices.Clone(c.runs)
	case len(some) > 0:
		runs = slices.Clone(c.runs[slices.Index(c.runs, some[0]):])
	}
	count := 0
	for _, r := range runs {
		count += r.live
	}
	if count == 0 || count > mostMerged {
		return false
	}
	merged := c.newRun(min(count, c.Keys()))
	merged.count, merged.joined = 0, len(runs) < len(c.runs)
	cursor := c.spill.memory.scan(runs, 1, byKey)
	c.writeByKey(merged, func(yield func(record) bool) { c.joinLayers(cursor, merged, yield) })
	merged.live = merged.count
	c.account(int64(merged.count-count), 0)
	c.replaceRuns(runs, merged)
	if !merged.joined {
		c.layers.keys, c.layers.repeats = merged.count, 0
	}
	return true
}

// joinLayers yields the records of a merged run, one for each key.
func (c *Cold) joinLayers(cursor *Cursor, merged *run, yield func(record) bool) {
	var key, entries, combined []byte
	for more := cursor.Next(); more; merged.count++ {
		key, entries = append(key[:0], cursor.Key...), append(entries[:0], cursor.Entry...)
		several := cursor.heap[0].run.joined
		for more = cursor.Next(); more && bytes.Equal(cursor.Key, key); more = cursor.Next() {
			entries, several = append(entries, cursor.Entry...), true
		}
		if several && !merged.joined {
			combined = c.layers.combine(combined[:0], entries)
			c.account(0, int64(len(combined)-len(entries)))
			entries, combined = combined, entries
		}
		if !yield(record{Slot(merged.count), key, entries}) {
			return
		}
	}
}

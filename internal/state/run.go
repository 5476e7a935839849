package state

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
	"sync/atomic"
)

// run is entries that went to disk together. What is written never changes: an entry
// that leaves is only flagged, and its room is freed when the run is merged or empty.
type run struct {
	number uint64
	// byTime has again those that are ever due, with the due time before the key. It may be nil, or byKey.
	byKey, byTime Pages
	// users counts the set and the checkpoints that read the pages.
	users *atomic.Int32
	// These go by the entries' numbers, which are below count. A marked entry is read with mark as its first byte.
	gone, marked SlotSet
	mark         byte
	count, live  int
	// paged is the size of byKey.
	paged int64
	// filter was made for so many keys.
	filter   filter
	filtered int
	// joined says that a record may hold several layers.
	joined bool
	// due is at the first entry by time that has not been taken in its turn.
	due runCursor
}

// record is an entry as a page has it: its number, the two lengths, the key and the entry.
type record struct {
	id         Slot
	key, entry []byte
}

func (r record) append(page []byte) []byte {
	for _, n := range [...]int{int(r.id), len(r.key), len(r.entry)} {
		page = binary.AppendUvarint(page, uint64(n))
	}
	return append(append(page, r.key...), r.entry...)
}

// cut reads the first record of some pages, which the disk has checked.
func (r *record) cut(pages []byte) (rest []byte) {
	var numbers [3]uint64
	for i := range numbers {
		n, size := binary.Uvarint(pages)
		numbers[i], pages = n, pages[size:]
	}
	keyEnd, end := numbers[1], numbers[1]+numbers[2]
	r.id, r.key, r.entry = Slot(numbers[0]), pages[:keyEnd], pages[keyEnd:end:end]
	return pages[end:]
}

// writeByKey stores a run's records and fills its filter, many keys at a time so that the cache misses overlap.
func (c *Cold) writeByKey(r *run, records iter.Seq[record]) {
	m, hashes := c.spill.memory, make([]keyHash, 0, min(r.filtered, 64))
	r.byKey, r.paged = m.writePages(func(yield func(record) bool) {
		for next := range records {
			if len(hashes) == cap(hashes) {
				r.filter.addAll(hashes)
				hashes = hashes[:0]
			}
			hashes = append(hashes, c.hash(next.key))
			if !yield(next) {
				return
			}
		}
	}, m.pageBytes())
	r.filter.addAll(hashes)
}

// writeByTime stores records that are only read in order. Large pages make that quicker, and their index small.
func (m *Memory) writeByTime(records iter.Seq[record]) Pages {
	pages, _ := m.writePages(records, max(m.pageBytes(), m.chunkBytes(mostRuns)/4))
	return pages
}

// writePages stores records, whose keys rise, in pages of at least some size. Each lies under its last key.
func (m *Memory) writePages(records iter.Seq[record], least int) (_ Pages, size int64) {
	pages, err := m.disk.Write(func(yield func(key, page []byte) bool) {
		var page, lastKey []byte
		for r := range records {
			page = r.append(page)
			end := len(page) - len(r.entry)
			// Several keys to a page keep the disk's index small, however long they are.
			lastKey = page[end-len(r.key) : end]
			if len(page) < max(least, 8*len(r.key)) {
				continue
			}
			size += int64(len(page))
			if !yield(lastKey, page) {
				return
			}
			page = page[:0]
		}
		size += int64(len(page))
		if len(page) > 0 {
			yield(lastKey, page)
		}
	})
	Must(err)
	return pages, size
}

// frozen returns the run as it is now, for another goroutine to read and release.
func (r *run) frozen() *run {
	r.users.Add(1)
	return &run{byKey: r.byKey, byTime: r.byTime, users: r.users, gone: slices.Clone(r.gone), marked: slices.Clone(r.marked), mark: r.mark, live: r.live}
}

func (m *Memory) release(r *run) error {
	m.removing.Lock()
	users := r.users.Add(-1)
	m.removing.Unlock()
	if users > 0 {
		return nil
	}
	err := r.byKey.Remove()
	if err == nil && r.byTime != nil && r.byTime != r.byKey {
		err = r.byTime.Remove()
	}
	return err
}

// runCursor reads a run in one of its orders, without the entries that have gone.
type runCursor struct {
	record
	valid bool

	// run may be nil if only step is called.
	run   *run
	pages Pages
	// It ends at the first key without the prefix, and reads at most about limit bytes at a time.
	from, prefix []byte
	limit        int
	chunk, rest  []byte
}

// start points the cursor before a key. It keeps its memory.
func (c *runCursor) start(r *run, pages Pages, from []byte, limit int) {
	c.run, c.pages, c.limit, c.valid = r, pages, limit, false
	c.from, c.prefix, c.chunk, c.rest = append(c.from[:0], from...), nil, c.chunk[:0], nil
}

// step moves to the next record, which may have gone.
func (c *runCursor) step() (err error) {
	if len(c.rest) > 0 {
		c.rest = c.cut(c.rest)
		return nil
	}
	if c.valid {
		c.from, c.valid = append(append(c.from[:0], c.key...), 0), false
	}
	if c.run != nil && c.run.live == 0 {
		return nil // its pages may have been removed
	}
	// Most searches need one page, so the chunks start small.
	if c.chunk, err = c.pages.Read(c.chunk[:0], c.from, min(4*len(c.chunk), c.limit)); err != nil {
		return err
	}
	for c.rest = c.chunk; len(c.rest) > 0 && !c.valid; c.valid = bytes.Compare(c.key, c.from) >= 0 {
		c.rest = c.cut(c.rest)
	}
	return nil
}

// next moves to the next entry. The cursor is then valid unless there is none.
func (c *runCursor) next() error {
	for {
		if err := c.step(); err != nil || !c.valid {
			return err
		}
		c.valid = bytes.HasPrefix(c.key, c.prefix)
		if !c.valid || c.current() {
			return nil
		}
	}
}

// current reports whether the cursor's entry is still there, and brings it up to date.
func (c *runCursor) current() bool {
	if c.run.marked.Has(c.id) {
		c.entry[0] = c.run.mark
	}
	return !c.run.gone.Has(c.id)
}

package state

import (
	"slices"
	"sync/atomic"
)

// Cold is a set of entries on disk, by key and by due time. An entry is either here or
// in memory. Its keys are from [DiskKeys]. An error of the disk fails the run.
type Cold struct {
	spill *Spill
	// runs has the newest last. Each has a filter, so a search seldom reads more than one.
	runs        []*run
	count, size int64
	// suffix is how many bytes at the end of a key the filters leave out, and mark is that of [Spill.NewLists].
	suffix int
	mark   byte
	// queue says that the keys are the due times.
	queue bool
	// due merges the runs' own cursors by time.
	due Cursor
}

// NewCold returns an empty set.
func (s *Spill) NewCold() *Cold { return &Cold{spill: s} }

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

func (c *Cold) newRun(count int) *run {
	s := c.spill
	if m := s.memory; m.cached.Load()+m.filterBytes.Load()+2*int64(count) > m.limit/8*3 {
		s.unload() // filters come first
	}
	s.numbered++
	r := &run{set: c, number: s.numbered, users: new(atomic.Int32), mark: c.mark, count: count, live: count, filter: s.memory.newFilter(count)}
	r.users.Add(1)
	return r
}

// addRun takes the run's first record by time, if that is known, as the pages may not have been written yet.
func (c *Cold) addRun(r *run, first record) {
	s := c.spill
	if c.queue {
		r.byTime = r.byKey
	}
	c.runs, s.runs[r.number] = append(c.runs, r), r
	s.memory.paged.Add(r.paged)
	if r.byTime == nil {
		return
	}
	r.due.start(r, r.byTime, nil, s.memory.chunkBytes(mostRuns))
	if r.due.record, r.due.valid = first, first.key != nil; !r.due.valid {
		Must(r.due.next())
	}
	c.due.add(&r.due)
}

func (c *Cold) removeRun(r *run) {
	s := c.spill
	c.runs, r.live = slices.DeleteFunc(c.runs, func(other *run) bool { return other == r }), 0
	delete(s.runs, r.number)
	if s.cache.run == r {
		s.unload()
	}
	s.memory.paged.Add(-r.paged)
	s.memory.freeFilter(r.filter, r.count)
	c.due.empty()
	for _, other := range c.runs {
		c.due.add(&other.due)
	}
	Must(r.release())
}

// take flags an entry as gone, and removes its run with the last.
func (c *Cold) take(r *run, entry record) {
	r.gone.add(entry.id)
	c.account(-1, -int64(len(entry.entry)))
	if r.live--; r.live == 0 {
		c.removeRun(r)
	}
}

// Drop removes every entry. The set may be nil.
func (c *Cold) Drop() {
	if c == nil {
		return
	}
	c.account(-c.count, -c.size)
	for len(c.runs) > 0 {
		c.removeRun(c.runs[0])
	}
}

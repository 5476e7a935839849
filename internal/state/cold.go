package state

import (
	"slices"
	"sync/atomic"
)

// Cold is a set of entries on disk, by key and by due time. An entry is either here or
// in memory, though a key with layers may have some in both.
// Its keys are from [DiskKeys]. An error of the disk fails the run.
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
	// layers is nil unless the set is from [Spill.NewLayers].
	layers *layers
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

// Leaving describes entries that are about to leave memory, in the order of their keys.
type Leaving struct {
	Count int
	// Each of these describes the entry at a place in that order. Due is nil if none is ever due, and Key in a queue.
	Slot  func(i int) Slot
	Key   func(i int) []byte
	Entry func(dst []byte, i int) ([]byte, error)
	Due   func(i int) Due
	// Warm, if not nil, is told of places that are about to be asked for.
	Warm func(places []int32)
}

// WarmedTogether is the most places that [Leaving.Warm] is told of at once.
const WarmedTogether = 64

// Pick appends the slots at some places.
func Pick(dst, slots []Slot, places []int32) []Slot {
	for _, place := range places {
		dst = append(dst, slots[place])
	}
	return dst
}

// Put writes entries and tells the log. The caller then frees their slots.
func (c *Cold) Put(entries Leaving) {
	if entries.Count == 0 {
		return
	}
	c.countRepeats(entries)
	s, r := c.spill, c.newRun(entries.Count)
	var dues [][2]int64
	if entries.Due != nil && !c.queue {
		dues = make([][2]int64, entries.Count)
	}
	places := make([]int32, entries.Count)
	for i := range places {
		places[i] = int32(i)
	}
	c.writeByKey(r, func(yield func(record) bool) {
		for next := range c.records(entries, places, nil) {
			if !yield(next) {
				return
			}
			if dues != nil {
				due := entries.Due(int(next.id))
				dues[next.id] = [2]int64{due.Time, due.Rank}
			}
			c.account(1, int64(len(next.entry)))
			s.log.evict(entries.Slot(int(next.id)), next.entry)
		}
	})
	places = byDueTime(dues)
	if len(places) > 0 {
		r.byTime = s.memory.writeByTime(c.records(entries, places, dues))
	}
	c.addRun(r)
	c.compact()
}

// records yields the entries at some places. With dues, a key starts with its due time, or is only that where those differ.
func (c *Cold) records(entries Leaving, places []int32, dues [][2]int64) func(yield func(record) bool) {
	return func(yield func(record) bool) {
		var next record
		for n, place := range places {
			if entries.Warm != nil && n%WarmedTogether == 0 {
				entries.Warm(places[n:min(n+WarmedTogether, len(places))])
			}
			var err error
			next.entry, err = entries.Entry(next.entry[:0], int(place))
			Must(err)
			switch next.id = place; {
			case c.queue:
				next.key = entries.Due(int(place)).After(next.key[:0])
			case dues != nil:
				next.key = Due{dues[place][0], dues[place][1]}.After(next.key[:0])
				if c.suffix == 0 {
					next.key = append(next.key, entries.Key(int(place))...)
				}
			default:
				next.key = entries.Key(int(place))
			}
			if !yield(next) {
				return
			}
		}
	}
}

func (c *Cold) newRun(count int) *run {
	s := c.spill
	s.numbered++
	r := &run{number: s.numbered, users: new(atomic.Int32), mark: c.mark, count: count, live: count, filtered: count, filter: s.memory.newFilter(count)}
	r.users.Add(1)
	return r
}

func (c *Cold) addRun(r *run) {
	s := c.spill
	if c.queue {
		r.byTime = r.byKey
	}
	c.runs, s.runs[r.number] = append(c.runs, r), r
	s.memory.paged.Add(r.paged)
	if r.byTime != nil {
		r.due.start(r, r.byTime, nil, s.memory.chunkBytes(mostRuns))
		Must(r.due.next())
		c.due.add(&r.due)
	}
}

func (c *Cold) removeRun(r *run) {
	s := c.spill
	c.runs, r.live = slices.DeleteFunc(c.runs, func(other *run) bool { return other == r }), 0
	delete(s.runs, r.number)
	s.memory.paged.Add(-r.paged)
	s.memory.freeFilter(r.filter, r.filtered)
	c.due.empty()
	for _, other := range c.runs {
		c.due.add(&other.due)
	}
	Must(s.memory.release(r))
}

// take flags an entry as gone, and removes its run with the last.
func (c *Cold) take(r *run, entry record) {
	r.gone.Add(entry.id)
	c.account(-1, -int64(len(entry.entry)))
	r.live--
	if r.live == 0 {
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

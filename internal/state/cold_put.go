package state

import (
	"bytes"
	"iter"
	"slices"
	"sync"
	"unsafe"

	"github.com/weir/weir/internal/hugepage"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
)

// Leaving describes entries that are about to leave memory. Their order changes only the speed: that of their arrival is best.
type Leaving struct {
	Slots []Slot
	// Each of these describes the entry at a place in Slots. Due is nil if none is ever due, and Key in a queue.
	Key   func(i int) []byte
	Entry func(dst []byte, i int) ([]byte, error)
	Due   func(i int) Due
	// Warm, if not nil, is told of places that are about to be asked for.
	Warm func(from, to int)
}

// draft is the records of a run in the order of their numbers, until they have been sorted and written.
type draft struct {
	records []byte
	// starts also has the end of the last.
	starts []int
	// dues is empty unless the run is also written by time.
	dues [][2]int64
	// distinct says that no two of those are equal.
	distinct bool

	// Scratch.
	keys   []string
	sorter *keyed.Sorter[string]
}

const warmedTogether = 64

var drafts = sync.Pool{New: func() any { return &draft{sorter: keyed.NewSorter[string]()} }}

// Put encodes entries and tells the log. The caller then frees their slots, while another goroutine sorts and writes them.
func (c *Cold) Put(entries Leaving) {
	for from := 0; from < len(entries.Slots); {
		d := drafts.Get().(*draft) // the pool has nothing else
		first := c.encode(d, entries, from)
		r := c.newRun(len(d.starts) - 1)
		from, r.paged = from+r.count, int64(len(d.records))
		for id := range int32(r.count) {
			c.addTo(r.filter, d.at(id).key)
		}
		r.byKey, r.byTime = c.spill.writeLater(d, first.key != nil && !c.queue)
		c.addRun(r, first)
		c.compact()
	}
}

// encode fills a draft with as many entries as a run may have. It returns the first by time, which has no key if none is ever due.
func (c *Cold) encode(d *draft, entries Leaving, from int) (first record) {
	d.records, d.starts, d.dues = d.records[:0], append(d.starts[:0], 0), d.dues[:0]
	d.distinct = c.suffix > 0
	var next record
	var timed []byte
	for i, most := from, c.spill.memory.runBytes(); i < len(entries.Slots) && len(d.records) < most; i++ {
		if entries.Warm != nil && next.id%warmedTogether == 0 {
			entries.Warm(i, min(i+warmedTogether, len(entries.Slots)))
		}
		var err error
		next.entry, err = entries.Entry(next.entry[:0], i)
		Must(err)
		due := Never
		if entries.Due != nil {
			due = entries.Due(i)
			timed = due.After(timed[:0])
		}
		if next.key = timed; !c.queue {
			next.key = entries.Key(i)
		}
		if entries.Due != nil && !c.queue {
			d.dues, timed = append(d.dues, [2]int64{due.Time, due.Rank}), append(timed, d.tie(next.key)...)
		}
		if (due != Never || c.queue) && (first.key == nil || bytes.Compare(timed, first.key) < 0) {
			first = record{next.id, append(first.key[:0], timed...), append(first.entry[:0], next.entry...)}
		}
		d.records = next.append(d.records)
		d.starts = append(d.starts, len(d.records))
		if i-from == warmedTogether { // growing step by step would leave several times the size as garbage
			d.reserve(min(len(d.records)/warmedTogether*(len(entries.Slots)-from), most))
		}
		c.account(1, int64(len(next.entry)))
		c.spill.log.evict(entries.Slots[i], next.entry)
		next.id++
	}
	return first
}

func (d *draft) reserve(size int) {
	if size += size / 16; cap(d.records) < size {
		d.records = append(hugepage.Make[byte](size)[:0], d.records...)
	}
}

// tie returns what follows a due time, to order those that are equal.
func (d *draft) tie(key []byte) []byte {
	if d.distinct {
		return nil
	}
	return key
}

func (d *draft) at(id int32) (r record) {
	r.cut(d.records[d.starts[id]:])
	return r
}

// laterPages are being written, and make their user wait for that.
type laterPages struct {
	written chan struct{}
	pages   Pages
	err     error
}

func (p *laterPages) wait() error {
	<-p.written
	return p.err
}

func (p *laterPages) Read(dst, from []byte, atLeast int) ([]byte, error) {
	if err := p.wait(); err != nil {
		return dst, err
	}
	return p.pages.Read(dst, from, atLeast)
}

func (p *laterPages) Remove() error {
	if err := p.wait(); err != nil {
		return err
	}
	return p.pages.Remove()
}

// writeLater waits for the write before the last, and for its own if all shards have too many, so that drafts do not pile up.
func (s *Spill) writeLater(d *draft, timed bool) (byKey, byTime Pages) {
	if s.writing[0] != nil {
		Must(s.writing[0].wait())
	}
	m, keyed, last := s.memory, &laterPages{written: make(chan struct{})}, (*laterPages)(nil)
	if last = keyed; timed {
		last = &laterPages{written: make(chan struct{})}
		byTime = last
	}
	s.writing = [2]*laterPages{s.writing[1], last}
	size := d.bytes()
	crowded := m.drafted.Add(size) > m.limit/2
	m.writers.RLock()
	go func() {
		defer m.writers.RUnlock()
		defer m.drafted.Add(-size)
		defer drafts.Put(d)
		order := d.keyOrder()
		keyed.pages, _, keyed.err = m.write(d.inOrder(order), m.pageBytes())
		if close(keyed.written); !timed {
			return
		}
		if last.err = keyed.err; last.err == nil {
			last.pages, _, last.err = m.write(d.byTime(order), m.chunkBytes(mostRuns))
		}
		close(last.written)
	}()
	if crowded {
		Must(last.wait())
	}
	return keyed, byTime
}

// bytes includes what sorting takes.
func (d *draft) bytes() int64 {
	const perRecord = 90
	return int64(len(d.records) + perRecord*len(d.starts))
}

func (d *draft) keyOrder() []int32 {
	d.keys = slices.Grow(d.keys[:0], len(d.starts))
	for i := range d.starts[1:] {
		key := d.at(int32(i)).key
		d.keys = append(d.keys, unsafe.String(unsafe.SliceData(key), len(key)))
	}
	defer clear(d.keys)
	return d.sorter.Order(d.keys)
}

func (d *draft) inOrder(ids []int32) iter.Seq[record] {
	return func(yield func(record) bool) {
		for some := range slices.Chunk(ids, warmedTogether) {
			var touch prefetch.Touch
			for _, id := range some {
				record := d.records[d.starts[id]:d.starts[id+1]]
				touch = touch.Span(unsafe.Pointer(&record[0]), uintptr(len(record)))
			}
			touch.Done()
			for _, id := range some {
				if !yield(d.at(id)) {
					return
				}
			}
		}
	}
}

// byTime yields those that are ever due, with the due time before the key. Equal times keep the order of the keys.
func (d *draft) byTime(byKey []int32) iter.Seq[record] {
	return func(yield func(record) bool) {
		ids := keyed.NewSorter[[2]int64]().OrderBy(len(byKey), func(i int32) *[2]int64 { return &d.dues[byKey[i]] })
		for i, place := range ids {
			ids[i] = byKey[place]
		}
		var key []byte
		for r := range d.inOrder(ids) {
			due := Due{d.dues[r.id][0], d.dues[r.id][1]}
			key = append(due.After(key[:0]), d.tie(r.key)...)
			if r.key = key; due == Never || !yield(r) {
				return
			}
		}
	}
}

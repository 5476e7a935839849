package window

import (
	"maps"
	"math"
	"slices"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/state"
)

// paneState is what a pane's partitions share.
type paneState struct {
	Number, Start, End int64
	Firings            int
	Complete           bool
	// Owned counts the tuples for which this is the last pane.
	Owned int
}

type bufferPane[K comparable, T, S any] struct {
	paneState
	partitions partitionTable[K, T, S]
	// unfired has the partitions that are so marked. After a handler's error it may also have others, or one twice.
	unfired []state.Slot
	pending bool // listed in paneSet.pending
}

// paneSet holds the panes of an event-time Buffer.
type paneSet[K comparable, T, S any] struct {
	geometry  paneGeometry
	overlap   bool
	model     partitionTable[K, T, S] // whose siblings the panes get
	watermark int64
	byNumber  map[int64]*bufferPane[K, T, S]
	// open holds every pane's number as a time, and pending those of the panes with something to fire.
	open, pending state.Queue
	partitions    int
	// tables is the room in the panes' tables.
	tables int64
}

func newPaneSet[K comparable, T, S any](spec Spec, model partitionTable[K, T, S]) *paneSet[K, T, S] {
	geometry := newPaneGeometry(spec)
	return &paneSet[K, T, S]{
		geometry: geometry, overlap: geometry.size > geometry.step, model: model,
		watermark: math.MinInt64, byNumber: map[int64]*bufferPane[K, T, S]{},
	}
}

// Advance fires and closes the panes that a rising watermark has reached.
// Tumbling and sliding windows ignore it.
func (b *Buffer[K, T, S]) Advance(watermark int64) error {
	set := b.panes
	if set == nil || watermark <= set.watermark {
		return nil
	}
	set.watermark = watermark
	for set.open.Len() > 0 {
		var err error
		if oldest := set.first(&set.open); !oldest.pending && b.closed(oldest.End) {
			err = b.closePane(oldest)
		} else if next := set.first(&set.pending); next != nil && next.End <= watermark {
			err = b.firePane(next)
		} else {
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ResultWatermark returns a time such that every pane that fires at a later
// watermark ends after it. It trails the watermark by the discard age. A window
// without panes holds nothing back, and returns the end of time.
func (b *Buffer[K, T, S]) ResultWatermark() int64 {
	if b.panes == nil || b.panes.watermark == math.MaxInt64 {
		return math.MaxInt64
	}
	return addClamped(b.panes.watermark, -int64(b.spec.discardAge))
}

func (b *Buffer[K, T, S]) closed(end int64) bool {
	return addClamped(end, int64(b.spec.discardAge)) <= b.panes.watermark
}

func (b *Buffer[K, T, S]) insertIntoPanes(key K, tuple T, at int64) (late bool, err error) {
	set := b.panes
	if b.spec.dropBehind && addClamped(at, int64(b.spec.discardAge)) < set.watermark {
		b.losses.Late++
		return true, nil
	}
	first, last := set.geometry.panes(at)
	if first > last {
		b.losses.Gap++
	}
	var shared *T
	if set.overlap && !b.summarized {
		shared = new(tuple)
	}
	for number := last; number >= first; number-- {
		pane := set.byNumber[number]
		if pane == nil {
			fresh := paneState{Number: number, Start: set.geometry.start(number), End: set.geometry.end(number)}
			if b.closed(fresh.End) {
				b.losses.Late++
				return true, nil
			}
			pane = set.addPane(fresh)
		}
		if err := b.insertIntoPane(pane, key, tuple, shared, number == last); err != nil {
			return false, err
		}
	}
	return false, nil
}

func (b *Buffer[K, T, S]) insertIntoPane(pane *bufferPane[K, T, S], key K, tuple T, shared *T, owner bool) error {
	p := pane.partitions.get(key)
	if p == nil {
		p = &Partition[K, T, S]{Contents: Contents[K, T]{key: key, pane: &pane.paneState}}
	}
	if err := b.announceInsert(p, tuple); err != nil {
		if !p.active {
			b.release(p)
		}
		return err
	}
	if !p.active {
		b.panes.addPartition(pane, p)
	}
	if !b.summarized {
		b.keep(p, tuple, shared)
	}
	p.size++
	if owner {
		pane.Owned++
		b.held++
	}
	b.panes.markUnfired(pane, p)
	if b.on.AfterInsert != nil {
		return b.on.AfterInsert(p, tuple)
	}
	return nil
}

func (b *Buffer[K, T, S]) firePane(pane *bufferPane[K, T, S]) error {
	unfired := pane.byKey(pane.unfired)
	for i := 0; !pane.Complete && i < len(unfired); i++ {
		if err := b.becomeFull(unfired[i]); err != nil {
			return err
		}
	}
	pane.Complete = true
	for _, p := range unfired {
		if !p.unfired {
			continue
		}
		if err := raise(b.on.Trigger, p); err != nil {
			return err
		}
		p.unfired = false
	}
	pane.Firings++
	pane.pending, pane.unfired = false, nil
	b.panes.pending.Pop()
	return nil
}

func (b *Buffer[K, T, S]) closePane(pane *bufferPane[K, T, S]) error {
	set := b.panes
	for _, p := range pane.all() {
		if err := raise(b.on.ClosePane, p); err != nil {
			return err
		}
		b.release(p)
		set.tables -= pane.partitions.table.Room()
		pane.partitions.remove(p)
		set.tables, set.partitions = set.tables+pane.partitions.table.Room(), set.partitions-1
		b.queues.Resize(p.bytes, 0)
	}
	set.tables -= pane.partitions.table.Room()
	b.held -= pane.Owned
	delete(set.byNumber, pane.Number)
	set.open.Pop()
	if len(set.byNumber) == 0 {
		set.model.table.Clear() // for the room in which its siblings sorted their keys
	}
	return nil
}

// first returns the earliest pane in a queue, or nil.
func (s *paneSet[K, T, S]) first(queue *state.Queue) *bufferPane[K, T, S] {
	if first, found := queue.First(math.MaxInt64); found {
		return s.byNumber[first.Time]
	}
	return nil
}

func (s *paneSet[K, T, S]) addPane(shared paneState) *bufferPane[K, T, S] {
	pane := &bufferPane[K, T, S]{paneState: shared, partitions: partitionTable[K, T, S]{s.model.table.Sibling()}}
	s.byNumber[pane.Number] = pane
	s.open.Add(pane.Number, 0)
	return pane
}

func (s *paneSet[K, T, S]) addPartition(pane *bufferPane[K, T, S], p *Partition[K, T, S]) {
	p.active, p.pane = true, &pane.paneState
	s.tables -= pane.partitions.table.Room()
	pane.partitions.add(p)
	s.tables, s.partitions = s.tables+pane.partitions.table.Room(), s.partitions+1
}

// bytes leaves out the partitions themselves, but not the lists that firing makes of them.
func (s *paneSet[K, T, S]) bytes() int64 {
	const listed = 3 * 8
	panes := len(s.byNumber)
	return s.tables + listed*int64(s.partitions) + s.model.table.OrderBytes(0) + s.open.Bytes() + s.pending.Bytes() + footprint.Map(panes, 16) +
		footprint.Each[bufferPane[K, T, S]](panes) + footprint.Each[state.Table[K, *Partition[K, T, S]]](panes)
}

func (s *paneSet[K, T, S]) markUnfired(pane *bufferPane[K, T, S], p *Partition[K, T, S]) {
	if !p.unfired {
		p.unfired = true
		pane.unfired = append(pane.unfired, p.slot)
	}
	if !pane.pending {
		pane.pending = true
		s.pending.Add(pane.Number, 0)
	}
}

// byKey returns the partitions in some slots, in the order of their keys.
func (pane *bufferPane[K, T, S]) byKey(slots []state.Slot) []*Partition[K, T, S] {
	table, sorted := pane.partitions.table, make([]*Partition[K, T, S], len(slots))
	for i, position := range table.Order(slots) {
		sorted[i] = *table.At(slots[position])
	}
	return sorted
}

func (pane *bufferPane[K, T, S]) all() []*Partition[K, T, S] {
	return pane.byKey(slices.Collect(pane.partitions.table.Slots()))
}

func (s *paneSet[K, T, S]) numbers() []int64 { return slices.Sorted(maps.Keys(s.byNumber)) }

func (s *paneSet[K, T, S]) all(yield func(*Partition[K, T, S]) bool) {
	for _, number := range s.numbers() {
		for _, p := range s.byNumber[number].all() {
			if !yield(p) {
				return
			}
		}
	}
}

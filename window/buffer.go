package window

import (
	"errors"
	"iter"
	"math"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/ring"
	"github.com/weir/weir/internal/state"
)

// Buffer is the state machine of a tumbling, sliding, interval or calendar
// window that tells its [Handlers] of every event. K is the key, T the tuple,
// and S what the caller keeps with each partition.
//
// The caller passes the wall clock in, as nanoseconds from any fixed instant.
// When one cause touches several partitions, they take turns in the order in
// which they began; in panes, by the pane's end and then by key.
type Buffer[K comparable, T, S any] struct {
	rulesHolder                //nolint:unused // package upgrade calls its promoted method
	foresightHolder[K, T, S]   //nolint:unused // package state calls its promoted method
	spec                       Spec
	key                        func(T) K
	summarized                 bool
	lastN                      int
	on                         Handlers[K, T, S]
	evictMeasure, fireMeasure  measure[T]
	partitions                 partitionTable[K, T, S]
	created, recent, forgotten partitionList[K, T, S]
	held                       int // tuples, each counted once
	losses                     Losses
	// queues measures the partitions' tuples and marks, and sample what tuples point to.
	queues state.Arrays
	sample state.Sampler[T]

	now, nextTick, period int64
	expiries              ring.Ring[expiry[K, T, S]] // in arrival order

	panes *paneSet[K, T, S] // nil unless the window follows event time
}

// BufferConfig sets up a [Buffer].
type BufferConfig[K comparable, T, S any] struct {
	// Key partitions the window. If it is nil, every tuple has the zero key. All NaNs are one key.
	Key func(T) K
	// Summarized keeps no tuples, only their number. The handlers keep what they
	// need in [Partition.State]. Evict handlers then get a zero tuple.
	Summarized bool
	Handlers[K, T, S]
}

// Handlers receive a window's events. Any may be nil. They must not change the
// [Buffer] that calls them. An error ends the step at that event and is
// returned; the buffer stays usable. After an error in a Before handler, the
// change it announced has not been made.
type Handlers[K comparable, T, S any] struct {
	// Arrive sees each tuple before any event that it causes.
	Arrive func(key K, tuple T) error
	// BeforeInsert and AfterInsert surround the appending of a tuple.
	BeforeInsert, AfterInsert func(p *Partition[K, T, S], tuple T) error
	// BeforeEvict and AfterEvict surround the removal of a tuple from a sliding
	// window. Its index is 0 unless a delta attribute came out of order.
	BeforeEvict, AfterEvict func(p *Partition[K, T, S], index int, tuple T) error
	// BeforeFlush sees a completed tumbling window, and AfterFlush sees it empty.
	// A tick that finds no partition flushes an empty one with the zero key.
	BeforeFlush, AfterFlush func(p *Partition[K, T, S]) error
	// Trigger fires a sliding window or a pane. A tick that finds no partition
	// triggers an empty one with the zero key.
	Trigger func(p *Partition[K, T, S]) error
	// InitialFull says that a sliding window is full for the first time, or that
	// a pane is complete.
	InitialFull func(p *Partition[K, T, S]) error
	// EmptyMarker says that a marker found a [Punct] window empty.
	EmptyMarker func() error
	// SelectVictims chooses keys to evict when a partition or tuple count is
	// passed. Candidates come least recently written first. If the count is
	// still passed afterwards, the least recent are evicted too.
	SelectVictims func(candidates iter.Seq[*Contents[K, T]]) ([]K, error)
	// EvictPartition sees a partition just before partition eviction drops it.
	EvictPartition func(p *Partition[K, T, S]) error
	// ClosePane sees a partition just before its pane is dropped.
	ClosePane func(p *Partition[K, T, S]) error
	// OpenSummary comes before the first tuple of a summarized partition, and
	// CloseSummary before its flush.
	OpenSummary, CloseSummary func(p *Partition[K, T, S]) error
	// Release is the last call with a partition's State, however it ends.
	Release func(p *Partition[K, T, S])
}

// Losses counts the tuples that a [Buffer] has dropped, by reason.
type Losses struct {
	// EvictedPartition counts tuples that went with an evicted partition.
	EvictedPartition int64
	// ZeroCount counts tuples that a Count(0) window did not store.
	ZeroCount int64
	// Gap counts tuples that fell between panes.
	Gap int64
	// Late counts tuples that missed at least one of their panes.
	Late int64
}

// BufferSize is the size of a [Buffer]'s state.
type BufferSize struct {
	// Partitions counts a key once for each pane that it is in.
	Partitions, Panes int
	// Tuples counts each tuple once, also if only its summary is kept.
	Tuples int
	// Bytes estimates the memory, with what keys and tuples point to but not what states do.
	Bytes int64
}

// NewBuffer checks a window against the tuple type and returns it empty.
func NewBuffer[K comparable, T, S any](spec Spec, config BufferConfig[K, T, S]) (*Buffer[K, T, S], error) {
	evictMeasure, evictErr := measureOf[T](spec.evict)
	fireMeasure, fireErr := measureOf[T](spec.trigger)
	faults := []error{spec.Validate(), evictErr, fireErr}
	if spec.kind == KindSession {
		faults = append(faults, errors.New("session windows can only be aggregated: they raise no window events"))
	}
	if spec.partitioned && config.Key == nil {
		faults = append(faults, errors.New("the window is partitioned, but has no key"))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	b := &Buffer[K, T, S]{
		spec: spec, key: config.Key, summarized: config.Summarized, lastN: spec.LastN(), on: config.Handlers,
		evictMeasure: evictMeasure, fireMeasure: fireMeasure, period: int64(spec.trigger.period),
	}
	if spec.kind == KindTumbling {
		b.period = int64(spec.evict.period)
	}
	*state.Held(b) = bufferForesight[K, T, S]{buffer: b}
	b.reset()
	return b, nil
}

func (b *Buffer[K, T, S]) reset() {
	b.partitions = partitionTable[K, T, S]{state.NewTable[K, *Partition[K, T, S]]()}
	b.created = partitionList[K, T, S]{order: byCreation}
	b.recent = partitionList[K, T, S]{order: byRecency}
	b.forgotten = partitionList[K, T, S]{order: byRecency}
	b.held, b.losses, b.queues = 0, Losses{}, state.Arrays{}
	b.now, b.nextTick, b.expiries = math.MinInt64, never, ring.Ring[expiry[K, T, S]]{}
	if b.spec.EventTime() {
		b.panes = newPaneSet(b.spec, b.partitions)
	}
}

// Insert hands in a tuple. The time is the tuple's event time in an interval or
// calendar window, and the wall clock in the others; it fires no timers. The
// key and delta functions run before anything changes.
//
// A late tuple has missed at least one of its panes.
func (b *Buffer[K, T, S]) Insert(tuple T, time int64) (late bool, err error) {
	var key K
	if b.key != nil {
		key = b.key(tuple)
	}
	var evictMark, fireMark mark
	if b.evictMeasure != nil {
		if evictMark, err = b.evictMeasure(tuple); err != nil {
			return false, err
		}
	}
	if b.fireMeasure != nil {
		if fireMark, err = b.fireMeasure(tuple); err != nil {
			return false, err
		}
	}
	if b.on.Arrive != nil {
		if err := b.on.Arrive(key, tuple); err != nil {
			return false, err
		}
	}
	if b.panes != nil {
		return b.insertIntoPanes(key, tuple, time)
	}
	b.now = max(b.now, time)
	if b.spec.kind == KindTumbling {
		return false, b.tumble(key, tuple, evictMark)
	}
	return false, b.slide(key, tuple, evictMark, fireMark)
}

// Partitions yields the partitions that exist, in their order.
func (b *Buffer[K, T, S]) Partitions() iter.Seq[*Partition[K, T, S]] {
	if b.panes != nil {
		return b.panes.all
	}
	return b.created.all
}

// PartitionsOf yields a key's partition, or its partition in each pane in time order.
func (b *Buffer[K, T, S]) PartitionsOf(key K) iter.Seq[*Partition[K, T, S]] {
	return func(yield func(*Partition[K, T, S]) bool) {
		if b.panes == nil {
			if p := b.partitions.get(key); p != nil && p.active {
				yield(p)
			}
			return
		}
		for _, number := range b.panes.numbers() {
			if p := b.panes.byNumber[number].partitions.get(key); p != nil && !yield(p) {
				return
			}
		}
	}
}

// Losses returns how many tuples have been dropped so far.
func (b *Buffer[K, T, S]) Losses() Losses { return b.losses }

// Size returns the size of the state, in constant time.
func (b *Buffer[K, T, S]) Size() BufferSize {
	size := BufferSize{Partitions: b.partitions.table.Len(), Tuples: b.held, Bytes: b.partitions.table.Room() + b.expiries.Bytes()}
	if b.panes != nil {
		size.Partitions, size.Panes = b.panes.partitions, len(b.panes.byNumber)
		size.Bytes += b.panes.bytes()
		if b.panes.overlap && !b.summarized {
			size.Bytes += footprint.Each[T](b.held)
		}
	}
	if b.evictMeasure != nil && b.spec.kind == KindSliding {
		size.Bytes += footprint.Each[deltaQueue](size.Partitions)
	}
	size.Bytes += footprint.Each[Partition[K, T, S]](size.Partitions) + b.partitions.table.KeyBytes(size.Partitions) + b.queues.Bytes() + b.sample.Pointed(b.held)
	return size
}

// keep adds a tuple to a partition, or the copy of it that panes share, if there is one.
func (b *Buffer[K, T, S]) keep(p *Partition[K, T, S], tuple T, shared *T) {
	b.sample.Observe(tuple)
	if shared != nil {
		p.shared = append(p.shared, shared)
	} else {
		p.tuples.PushBack(tuple)
	}
	b.measure(p)
}

// measure follows a change to a partition's queues.
func (b *Buffer[K, T, S]) measure(p *Partition[K, T, S]) {
	bytes := p.tuples.Bytes() + footprint.Slice(p.shared)
	if p.deltas != nil {
		bytes += p.deltas.marks.Bytes() + p.deltas.lows.Bytes()
	}
	if bytes != p.bytes {
		b.queues.Resize(p.bytes, bytes)
		p.bytes = bytes
	}
}

// raise calls a handler that may be nil.
func raise[P any](handler func(P) error, p P) error {
	if handler == nil {
		return nil
	}
	return handler(p)
}

// announceInsert raises the events that come before a tuple is stored.
func (b *Buffer[K, T, S]) announceInsert(p *Partition[K, T, S], tuple T) error {
	if b.on.BeforeInsert != nil {
		if err := b.on.BeforeInsert(p, tuple); err != nil {
			return err
		}
	}
	if b.summarized && !p.active {
		return raise(b.on.OpenSummary, p)
	}
	return nil
}

func (b *Buffer[K, T, S]) release(p *Partition[K, T, S]) {
	if b.on.Release != nil {
		b.on.Release(p)
	}
	var zero S
	p.State = zero
}

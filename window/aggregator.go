package window

import (
	"errors"

	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

// Placement says what became of a tuple given to an [Aggregator].
type Placement uint8

// The placements.
const (
	// Placed tuples joined every window that contains their time.
	Placed Placement = iota
	// PartlyLate tuples joined some windows, and missed one that had closed.
	PartlyLate
	// TooLate tuples joined no window.
	TooLate
	// InGap tuples lie between two windows.
	InGap
)

func (p Placement) joins() bool { return p <= PartlyLate }

// Firing names one key's result for one window, [Start, End).
type Firing[K comparable] struct {
	Key        K
	Start, End int64
	// Index counts the window's earlier firings, for any key. It is above zero
	// for a late firing, which needs a discard age.
	Index int

	pane int64
}

// Aggregator folds keyed tuples into event-time windows and keeps no tuples.
// Add tuples, [Aggregator.Advance] the watermark, and then call
// [Aggregator.Next] until it reports false.
type Aggregator[K comparable, T, R any] struct {
	aggregate agg.Aggregate[T, R]
	table     *agg.Table[T, R]
	*openWindows[K]
	shardHolder[K, T, R] //nolint:unused // package state calls its promoted method
}

// openWindows is the part of an [Aggregator] that does not depend on its tuples or results.
type openWindows[K comparable] struct {
	spec    Spec
	keys    *state.Table[K, keyState]
	pool    *accumulatorPool
	windows windowStore
	ownership[K]
	tags state.Column[accumulatorTag[K]]
	// spelled says that K has a float or an interface. Equal keys can then differ, so each accumulator has its own.
	spelled bool

	// These are zero unless an operator saves the windows or limits their memory.
	env         state.Env
	quota       *state.Quota
	entries     *entries[K]
	makesDeltas bool

	watermark, target int64
	firing            bool // windows may have more firings for watermark
	block             firingBlock

	// Scratch.
	hashes   [foldChunk]uint64
	keySlots [foldChunk]keySlot
	slots    [foldChunk]agg.Slot
	added    []keySlot
	leaving  [foldChunk]int32
	oneKey   [1]K
}

// foldChunk is how many tuples pass each step of a fold together: enough to
// overlap cache misses, and few enough to stay in the nearest cache. A byte numbers them.
const foldChunk = 256

// windowStore knows which accumulators make up each open window.
type windowStore interface {
	// peek says what place would do with one tuple, and changes no window. The slot is
	// absent if place would take a new one. Placed says that it would do nothing else.
	peek(key keySlot, t int64) (slot agg.Slot, placement Placement, placed bool, err error)
	// place finds or makes each tuple's slot, absent if it joins no window. It
	// stops before a tuple that needs peek first, and returns how many it placed.
	place(keys []keySlot, times []int64, slots []agg.Slot, placements []Placement) int
	// placeOne places the tuple that peek just saw.
	placeOne(key keySlot, t int64) agg.Slot
	// advance raises the watermark; next must then be called until it reports false.
	advance(watermark int64)
	// next adds firings to an empty block, or reports false. Their keys and slots are
	// valid until the next call.
	next(block *firingBlock) bool
	// open yields a key's open windows in order.
	open(key keySlot, yield func(storedWindow, []agg.Slot) bool)
	// size is told how many keys are in memory.
	size(keys int) AggregatorSize
	// save describes the windows and returns their slots in the matching order.
	save(saved *savedWindows[keySlot], withEntries bool) []agg.Slot
	// load adds the windows whose keys are not absent.
	load(saved *savedWindows[keySlot], slots []agg.Slot) error
}

var errFiringsWait = errors.New("window: the watermark has advanced; call Next until it reports false")

// NewAggregator returns empty windows of an event-time spec.
func NewAggregator[K comparable, T, R any](spec Spec, aggregate agg.Aggregate[T, R]) (*Aggregator[K, T, R], error) {
	if !spec.EventTime() {
		return nil, errors.New("an aggregator needs an interval, calendar or session window")
	}
	if err := errors.Join(spec.Validate(), aggregate.Validate()); err != nil {
		return nil, err
	}
	a := newAggregator[K](spec, aggregate, punctuation.BeginningOfTime)
	*state.Held(a) = aggregatorShard[K, T, R]{a}
	return a, nil
}

func newAggregator[K comparable, T, R any](spec Spec, aggregate agg.Aggregate[T, R], watermark int64) *Aggregator[K, T, R] {
	table := aggregate.NewTable()
	w := &openWindows[K]{spec: spec, keys: state.NewTable[K, keyState](), watermark: watermark, target: watermark}
	w.pool = &accumulatorPool{table: table, reserved: absent, keys: w.keys.Values(), order: w.keys.Order, removeKeys: w.removeKeys}
	w.spelled = keyed.HasSpellings[K]()
	if w.spelled {
		w.pool.closed = w.untag
	}
	if spec.kind == KindSession {
		w.windows = newSessionStore(spec, w.pool, watermark)
	} else {
		w.windows = newSliceStore(spec, w.pool, watermark, (*state.Held(table)).KeepsValues())
	}
	return &Aggregator[K, T, R]{aggregate: aggregate, table: table, openWindows: w}
}

func (w *openWindows[K]) firingsWait() bool { return w.firing || w.target > w.watermark }

func reservedTime(t int64) bool {
	return t == punctuation.BeginningOfTime || t == punctuation.EndOfTime
}

// Advance raises the watermark; a lower one is ignored. Use
// [punctuation.EndOfTime] to close every window.
func (a *Aggregator[K, T, R]) Advance(watermark int64) { a.target = max(a.target, watermark) }

// ResultWatermark returns a time such that every window that fires at a later
// watermark ends after it. It trails the watermark by the discard age.
func (a *Aggregator[K, T, R]) ResultWatermark() int64 {
	if a.watermark == punctuation.EndOfTime {
		return a.watermark
	}
	return addClamped(a.watermark, -int64(a.spec.discardAge))
}

// Echo keeps [Firing.Index] in step among aggregators that split the keys of
// one window. When all have called Next at a watermark, and before the next
// watermark, give each a firing of every window that any of them fired.
func (a *Aggregator[K, T, R]) Echo(firing Firing[K]) {
	if store, ok := a.windows.(*sliceStore); ok {
		store.countFiring(firing.pane)
	}
}

// Live calls visit with the value so far of each open window of a key, in order.
func (a *Aggregator[K, T, R]) Live(key K, visit func(Firing[K], R)) error {
	shard := aggregatorShard[K, T, R]{a}
	_, slot := shard.Locate(key)
	return shard.LiveAt(key, slot, visit)
}

// LiveAt is [Aggregator.Live] for a key whose slot is known; see [aggregatorShard.Locate].
func (a aggregatorShard[K, T, R]) LiveAt(key K, slot int32, visit func(Firing[K], R)) (err error) {
	if a.aggregator.firingsWait() {
		return errFiringsWait
	}
	if slot == absent {
		return nil
	}
	a.aggregator.windows.open(slot, func(f storedWindow, parts []agg.Slot) bool {
		var result R
		if result, err = a.aggregator.table.Result(parts...); err == nil {
			visit(Firing[K]{Key: key, Start: f.start, End: f.end, Index: f.index, pane: f.pane}, result)
		}
		return err == nil
	})
	return err
}

// AggregatorSize measures what an [Aggregator] holds.
type AggregatorSize struct {
	// Keys counts keys with an open session, or the keys of the fullest slice of time.
	Keys int
	// Panes counts accumulators: one for each session, or for each key and slice.
	Panes int
	// Bytes estimates the memory, with what keys point to and what firing takes. Tables keep their room when windows close.
	Bytes int64
}

// Size measures the open windows.
func (a *Aggregator[K, T, R]) Size() AggregatorSize { return a.size() }

func (w *openWindows[K]) size() AggregatorSize {
	size, sorted := w.windows.size(w.keys.Len()), w.keys.Len()
	if w.spec.kind == KindSession {
		size.Keys, sorted = size.Keys+w.keys.Len(), 0
	}
	size.Bytes += w.keys.Bytes() + w.keys.OrderBytes(sorted) + w.tags.Bytes() + w.pool.table.Bytes()
	if w.entries != nil {
		size.Bytes, size.Panes = size.Bytes+w.entries.log.Bytes(), size.Panes+w.entries.spill.Len()
	}
	return size
}

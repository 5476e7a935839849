package window

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/panics"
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
	spec      Spec
	aggregate agg.Aggregate[T, R]
	table     *agg.Table[T, R]
	pool      *slotPool[K]
	windows   windowStore[K]
	hasher    keyed.Hasher[K]

	watermark, target int64
	firing            bool // windows may have more firings for watermark
	block             firingBlock[K]
	parts             []agg.Slot // of the current firing, in time order

	slots [foldChunk]agg.Slot
}

// foldChunk is how many tuples pass each step of a fold together: enough to
// overlap cache misses, and few enough to stay in the nearest cache.
const foldChunk = 256

// cachedKeys is up to how many keys the accumulators being filled stay in the
// cache, however many older slices there are.
const cachedKeys = 1 << 15

// firingBlock is a run of firings that are prepared together, for the same reason.
type firingBlock[K comparable] struct {
	firings []Firing[K]
	parts   []agg.Slot
	ends    []int // where each firing's parts end
	// long is empty, or has for each firing the history that its parts only stand for, if any.
	long  []int32
	taken int
}

// add adds the firing whose parts were just appended.
func (b *firingBlock[K]) add(firing Firing[K]) {
	b.firings, b.ends = append(b.firings, firing), append(b.ends, len(b.parts))
}

// windowStore knows which accumulators make up each open window.
type windowStore[K comparable] interface {
	// peek says what place would do with one tuple, and changes no window. The
	// slot is absent if place would take a new one.
	peek(key K, hash uint64, t int64) (agg.Slot, Placement, error)
	// place finds or makes each tuple's slot, absent if it joins no window. It
	// stops before a tuple that needs peek first, and returns how many it placed.
	place(keys []K, times []int64, slots []agg.Slot, placements []Placement) int
	// placeOne places the tuple that peek just saw.
	placeOne(key K, hash uint64, t int64)
	// advance raises the watermark; next must then be called until it reports false.
	advance(watermark int64)
	// next adds firings to an empty block, or reports false. Their slots are
	// valid until the next call.
	next(block *firingBlock[K]) bool
	// open yields a key's open windows in order.
	open(key K, yield func(Firing[K], []agg.Slot) bool)
	size() AggregatorSize
	// save describes the windows and returns their slots in the matching order.
	save(state *savedWindows[K]) []agg.Slot
	// load adds the windows whose keys are kept, and frees the other slots.
	load(state *savedWindows[K], slots []agg.Slot, keep func(K) bool) error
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
	return newAggregator[K](spec, aggregate, punctuation.BeginningOfTime), nil
}

func newAggregator[K comparable, T, R any](spec Spec, aggregate agg.Aggregate[T, R], watermark int64) *Aggregator[K, T, R] {
	a := &Aggregator[K, T, R]{
		spec: spec, aggregate: aggregate, table: aggregate.NewTable(),
		hasher: keyed.NewHasher[K](), watermark: watermark, target: watermark,
	}
	a.pool = &slotPool[K]{table: a.table, reserved: keyed.Absent}
	if spec.kind == KindSession {
		a.windows = newSessionStore(spec, a.pool, a.hasher, watermark)
	} else {
		a.windows = newSliceStore(spec, a.pool, a.hasher, watermark, a.table.KeepsValues())
	}
	return a
}

func (a *Aggregator[K, T, R]) firingsWait() bool { return a.firing || a.target > a.watermark }

func reservedTime(t int64) bool {
	return t == punctuation.BeginningOfTime || t == punctuation.EndOfTime
}

// Add folds one tuple with event time t. If the aggregate fails or panics, no
// window has changed.
func (a *Aggregator[K, T, R]) Add(key K, value T, t int64) (Placement, error) {
	if a.firingsWait() {
		return Placed, errFiringsWait
	}
	if reservedTime(t) {
		return Placed, fmt.Errorf("event time %d stands for infinity, so no tuple can have it", t)
	}
	hash := a.hasher.Hash(key)
	slot, placement, err := a.windows.peek(key, hash, t)
	if err != nil || !placement.joins() {
		return placement, err
	}
	if slot == keyed.Absent {
		slot = a.pool.reserve()
	}
	if err := a.table.Add(slot, value, t); err != nil {
		return placement, err
	}
	a.windows.placeOne(key, hash, t)
	return placement, nil
}

// AddAll does [Aggregator.Add] for a run of tuples, much faster, and fills in
// their placements. The four slices must have one length. It stops at the first
// tuple that fails, and returns how many came before it. A panic in the
// aggregate comes back as an error.
func (a *Aggregator[K, T, R]) AddAll(keys []K, values []T, times []int64, placements []Placement) (n int, err error) {
	if a.firingsWait() {
		return 0, errFiringsWait
	}
	defer panics.Into(&err)
	staging := a.table.Staging()
	for n < len(keys) {
		if staging {
			end := min(n+foldChunk, len(keys))
			folded, failure := a.fold(keys[n:end], values[n:end], times[n:end], placements[n:end])
			if n += folded; n == end {
				continue
			}
			// A tuple that joins no window is not folded, so it cannot fail.
			if failure != nil {
				if _, placement, _ := a.windows.peek(keys[n], a.hasher.Hash(keys[n]), times[n]); placement.joins() {
					return n, failure
				}
			}
		}
		if placements[n], err = a.Add(keys[n], values[n], times[n]); err != nil {
			return n, err
		}
		n++
	}
	return n, nil
}

// fold takes a chunk through the staged path, up to a tuple that fails or needs Add.
func (a *Aggregator[K, T, R]) fold(keys []K, values []T, times []int64, placements []Placement) (int, error) {
	staged, err := a.table.Stage(values)
	slots := a.slots[:staged]
	placed := a.windows.place(keys[:staged], times[:staged], slots, placements[:staged])
	// The session store warms slots as it goes.
	if a.spec.kind != KindSession && a.windows.size().Keys > cachedKeys {
		a.table.Warm(slots[:placed])
	}
	a.table.Commit(slots[:placed], times[:placed])
	if placed < staged {
		return placed, nil
	}
	return placed, err
}

// Advance raises the watermark; a lower one is ignored. Use
// [punctuation.EndOfTime] to close every window.
func (a *Aggregator[K, T, R]) Advance(watermark int64) { a.target = max(a.target, watermark) }

// Next returns the next firing that the watermark has made due. Firings come by
// window end, then start, then key. It reports false when none is left.
func (a *Aggregator[K, T, R]) Next() (firing Firing[K], ok bool) {
	b := &a.block
	if b.taken == len(b.firings) && !a.nextBlock() {
		return firing, false
	}
	from := 0
	if b.taken > 0 {
		from = b.ends[b.taken-1]
	}
	firing, a.parts = b.firings[b.taken], b.parts[from:b.ends[b.taken]]
	b.taken++
	return firing, true
}

func (a *Aggregator[K, T, R]) nextBlock() bool {
	b := &a.block
	b.firings, b.parts, b.ends, b.long, b.taken = b.firings[:0], b.parts[:0], b.ends[:0], b.long[:0], 0
	for a.firingsWait() {
		if !a.firing {
			a.watermark = a.target
			a.windows.advance(a.watermark)
		}
		if a.firing = a.windows.next(b); a.firing {
			a.table.Warm(b.parts)
			return true
		}
	}
	return false
}

// Result computes the value of the firing that [Aggregator.Next] just returned.
// It changes no window, so after a failure it may be called again or left out.
func (a *Aggregator[K, T, R]) Result() (result R, err error) {
	if !a.firing {
		return result, errors.New("window: Result needs a firing from Next")
	}
	b := &a.block
	if i := b.taken - 1; i >= 0 && i < len(b.long) && b.long[i] != keyed.Absent {
		store := a.windows.(*sliceStore[K]) // no other fills long
		return a.table.Result(store.longParts(b.long[i], b.firings[i].pane)...)
	}
	return a.table.Result(a.parts...)
}

// Owners makes the aggregator call acquire for each accumulator that it opens
// for a key, and release, with any result but zero, when that closes. So a
// caller can tie something to a key's life without an index of its own. Call it
// before adding or restoring anything.
func (a *Aggregator[K, T, R]) Owners(acquire func(K) int32, release func(int32)) {
	a.pool.acquire, a.pool.release = acquire, release
}

// NextOwners appends what [Aggregator.Owners] acquired, or zero, for each of the
// next few firings that [Aggregator.Next] will return. It appends nothing if none is left.
func (a *Aggregator[K, T, R]) NextOwners(owners []int32) []int32 {
	b := &a.block
	if b.taken == len(b.firings) && !a.nextBlock() {
		return owners
	}
	for _, end := range b.ends[b.taken:] {
		owners = append(owners, a.pool.owner(b.parts[end-1]))
	}
	return owners
}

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
	if store, ok := a.windows.(*sliceStore[K]); ok {
		store.countFiring(firing.pane)
	}
}

// Live calls visit with the value so far of each open window of a key, in order.
func (a *Aggregator[K, T, R]) Live(key K, visit func(Firing[K], R)) (err error) {
	if a.firingsWait() {
		return errFiringsWait
	}
	a.windows.open(key, func(firing Firing[K], parts []agg.Slot) bool {
		var result R
		if result, err = a.table.Result(parts...); err == nil {
			visit(firing, result)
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
	// Bytes estimates the memory in use, without what keys point to.
	Bytes int64
}

// Size measures the open windows.
func (a *Aggregator[K, T, R]) Size() AggregatorSize {
	size := a.windows.size()
	size.Bytes += a.table.Bytes()
	return size
}

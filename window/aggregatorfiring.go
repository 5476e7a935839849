package window

import (
	"errors"
	"slices"

	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

// storedWindow is a [Firing] without its key.
type storedWindow struct {
	start, end, pane int64
	index            int
}

// storedFiring is one key's share of a window of a block.
type storedFiring struct {
	window, partsEnd int32
	// first is the earliest of its accumulators, and long says that its parts only stand for them.
	first agg.Slot
	long  bool
}

// firingBlock is a run of firings that are prepared together, so that their cache misses overlap.
type firingBlock struct {
	windows []storedWindow
	firings []storedFiring
	keys    []keySlot
	parts   []agg.Slot // of each firing, in time order
	// taken counts firings, and warmed the parts that have been asked for.
	taken, warmed int
}

// begin sets the window of the firings that are added next.
func (b *firingBlock) begin(window storedWindow) { b.windows = append(b.windows, window) }

// add adds the firing whose parts were just appended.
func (b *firingBlock) add(key keySlot, first agg.Slot, long bool) {
	b.firings, b.keys = append(b.firings, storedFiring{int32(len(b.windows) - 1), int32(len(b.parts)), first, long}), append(b.keys, key)
}

// addEach adds firings that have one part each.
func (b *firingBlock) addEach(keys []keySlot, parts []agg.Slot) {
	firings, window, before := b.firings, int32(len(b.windows)-1), len(b.parts)
	for i, part := range parts {
		firings = append(firings, storedFiring{window: window, partsEnd: int32(before + i + 1), first: part})
	}
	b.firings, b.keys, b.parts = firings, append(b.keys, keys...), append(b.parts, parts...)
}

// waiting returns how many firings of the block have not been taken, after making a new block if none was left.
func (w *openWindows[K]) waiting() int {
	b := &w.block
	if b.taken < len(b.firings) {
		return len(b.firings) - b.taken
	}
	b.windows, b.firings, b.keys, b.parts = b.windows[:0], b.firings[:0], b.keys[:0], b.parts[:0]
	b.taken, b.warmed = 0, 0
	for w.firingsWait() {
		if !w.firing {
			w.watermark, w.pool.ending = w.target, w.target == punctuation.EndOfTime && !w.onDisk()
			w.windows.advance(w.watermark)
		}
		w.firing = w.windows.next(b)
		if w.firing {
			break
		}
		if w.pool.ending {
			w.releaseAll()
		}
	}
	return len(b.firings)
}

// describe fills in the next firings of the block.
func (w *openWindows[K]) describe(firings []Firing[K]) {
	b := &w.block
	stored, keys, windows := b.firings[b.taken:][:len(firings)], b.keys[b.taken:][:len(firings)], b.windows
	for i := range firings {
		f, window := &firings[i], &windows[stored[i].window]
		f.Key, f.Start, f.End, f.Index, f.pane = *w.spelling(keys[i], stored[i].first), window.start, window.end, window.index, window.pane
	}
}

// parts returns the accumulators of a firing of the block.
func (w *openWindows[K]) parts(firing int) []agg.Slot {
	b := &w.block
	f, from := &b.firings[firing], int32(0)
	for ; b.warmed < min(int(f.partsEnd)+state.Step, len(b.parts)); b.warmed += state.Step {
		w.pool.table.Warm(b.parts[b.warmed:min(b.warmed+state.Step, len(b.parts))])
	}
	if f.long {
		return w.windows.(*sliceStore).longParts(b.keys[firing], b.windows[f.window].pane) // no other store has long firings
	}
	if firing > 0 {
		from = b.firings[firing-1].partsEnd
	}
	return b.parts[from:f.partsEnd]
}

// Next returns the next firing that the watermark has made due. Firings come by
// window end, then start, then key. It reports false when none is left.
func (a *Aggregator[K, T, R]) Next() (firing Firing[K], ok bool) {
	if a.waiting() == 0 {
		return firing, false
	}
	var next [1]Firing[K]
	a.describe(next[:])
	a.block.taken++
	return next[0], true
}

// Result computes the value of the firing that [Aggregator.Next] just returned.
// It changes no window, so after a failure it may be called again or left out.
func (a *Aggregator[K, T, R]) Result() (result R, err error) {
	if a.block.taken == 0 {
		return result, errors.New("window: Result needs a firing from Next")
	}
	return a.table.Result(a.parts(a.block.taken - 1)...)
}

// Partial is [agg.Table.Partial] for the last Result.
func (a *Aggregator[K, T, R]) Partial() bool { return a.table.Partial() }

// NextOwners appends what [Aggregator.Owners] acquired, or zero, for
// each of the next few firings that [Aggregator.Next] will return. It appends nothing if none is left.
func (a *Aggregator[K, T, R]) NextOwners(owners []int32) []int32 {
	count, b := a.waiting(), &a.block
	owners = slices.Grow(owners, count)[:len(owners)+count]
	added := owners[len(owners)-count:]
	if a.acquire != nil {
		for i, f := range b.firings[b.taken:] {
			added[i] = a.tags.At(b.parts[f.partsEnd-1]).owner
		}
		return owners
	}
	rows := *a.keys.Values()
	for i, key := range b.keys[b.taken:] {
		added[i] = rows.At(key).owner // that of OwnKeys
	}
	return owners
}

// Describe fills in the firings that [Aggregator.NextOwners] has listed.
func (a aggregatorShard[K, T, R]) Describe(firings []Firing[K]) { a.aggregator.describe(firings) }

// ResultOf is [Aggregator.Result] and [Aggregator.Partial] for one of those, by its place in the list.
func (a aggregatorShard[K, T, R]) ResultOf(listed int, result *R) (partial bool, err error) {
	table := a.aggregator.table
	*result, err = table.Result(a.aggregator.parts(a.aggregator.block.taken + listed)...)
	return table.Partial(), err
}

// Take passes over so many of them.
func (a aggregatorShard[K, T, R]) Take(count int) { a.aggregator.block.taken += count }

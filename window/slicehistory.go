package window

import (
	"slices"
	"unsafe"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window/agg"
)

// sliceEntry is one key's accumulator in one slice.
type sliceEntry struct {
	slice *timeSlice
	slot  agg.Slot
}

// entryRun is entries of one key, in time order.
type entryRun []sliceEntry

// in returns the entries of a pane.
func (run entryRun) in(pane int64) entryRun {
	if len(run) > 0 && run[0].slice.last < pane {
		run = run[gallop(len(run), func(i int) bool { return run[i].slice.last >= pane }):]
	}
	if last := len(run) - 1; last >= 0 && run[last].slice.first > pane {
		run = run[:len(run)-gallop(len(run), func(i int) bool { return run[last-i].slice.first <= pane })]
	}
	return run
}

// gallop is [sort.Search] in time that grows with the logarithm of the answer, and not of n.
func gallop(n int, reached func(int) bool) int {
	low, high := 0, 1
	for high <= n && !reached(high-1) {
		low, high = high, 2*high
	}
	for high = min(high-1, n); low < high; {
		if middle := (low + high) / 2; reached(middle) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

func (run entryRun) appendSlots(slots []agg.Slot) []agg.Slot {
	for _, entry := range run {
		slots = append(slots, entry.slot)
	}
	return slots
}

// keyHistory lists a key's entries.
type keyHistory struct {
	entries entryRun
	dropped int32 // the first few entries, whose room is reused
	active  bool
	merges  *mergeTree // nil until a pane has many of the entries
}

func (h *keyHistory) run() entryRun { return h.entries[h.dropped:] }

func (h *keyHistory) insert(entry sliceEntry) {
	if n := len(h.entries); n == cap(h.entries) && int(h.dropped) > n/4 {
		h.entries, h.dropped = slices.Delete(h.entries, 0, int(h.dropped)), 0
	}
	h.entries = append(h.entries, entry)
	run := h.run()
	for i := len(run) - 1; i > 0 && run[i-1].slice.from > entry.slice.from; i-- {
		run[i], run[i-1] = run[i-1], entry
	}
}

// dropOldest returns how much room it gave up.
func (h *keyHistory) dropOldest() (room int) {
	h.merges.forget(h.entries[h.dropped].slice)
	h.entries[h.dropped] = sliceEntry{}
	h.dropped++
	if int(h.dropped) < len(h.entries) {
		return 0
	}
	if cap(h.entries) > fewSlices {
		h.entries, room = nil, cap(h.entries)
	}
	*h = keyHistory{entries: h.entries[:0]}
	return room
}

// keyHistories arranges the slices of overlapping panes by key. A slice is listed
// once, when its first pane fires, so a pane costs no time for the slices that it
// shares with the pane before. None of this is saved.
type keyHistories struct {
	// unlisted is the least first pane of a slice that is not listed.
	unlisted int64
	byKey    state.Column[keyHistory]
	// How many slices and entries are listed, and for how many entries there is room.
	slices, entries, room int

	// active has the keys with a listed entry in a pane that has yet to fire.
	active, spare []keySlot
	inOrder       bool
}

// warm is for a loop over the histories of some keys, which has reached one.
func (hs *keyHistories) warm(keys []keySlot, reached int) {
	if reached%prefetch.Stride == 0 {
		hs.hint(keys, reached)
	}
}

func (hs *keyHistories) hint(keys []keySlot, reached int) {
	if !hs.byKey.Large() {
		return
	}
	hs.byKey.Warm(prefetch.Ahead(keys, reached, 2))
	for _, key := range prefetch.Ahead(keys, reached, 1) {
		if run := hs.byKey.At(key).run(); len(run) > 0 {
			prefetch.Lines(unsafe.Pointer(&run[0]), unsafe.Pointer(&run[len(run)-1]))
		}
	}
}

func (hs *keyHistories) lists(slice *timeSlice) bool { return slice.first < hs.unlisted }

// list adds the entries of a slice that are not listed yet. Panes from upcoming on have yet to fire.
func (hs *keyHistories) list(slice *timeSlice, upcoming int64) {
	if slice.listed == 0 {
		hs.slices++
	}
	keys := slice.keys[slice.listed:]
	if len(keys) > 0 {
		hs.byKey.Cover(slices.Max(keys))
	}
	for i, key := range keys {
		hs.warm(keys, i)
		h := hs.byKey.At(key)
		room := cap(h.entries)
		h.insert(sliceEntry{slice, slice.slots[slice.listed+i]})
		hs.room += cap(h.entries) - room
		if !h.active && slice.last >= upcoming {
			h.active, hs.inOrder, hs.active = true, false, append(hs.active, key)
		}
	}
	slice.listed, hs.entries = len(slice.keys), hs.entries+len(keys)
}

// takeActive returns the active keys in order. The caller gives each to retain, in that order.
func (hs *keyHistories) takeActive(order func([]keySlot) []int32) []keySlot {
	if !hs.inOrder {
		sorted := hs.spare[:0]
		for _, position := range order(hs.active) {
			sorted = append(sorted, hs.active[position])
		}
		hs.active, hs.spare, hs.inOrder = sorted, hs.active, true
	}
	taken := hs.active
	hs.active = taken[:0]
	return taken
}

// retain keeps a key active if it has an entry in a pane after the one that is firing.
func (hs *keyHistories) retain(key keySlot, firing int64) {
	h := hs.byKey.At(key)
	h.active = h.entries[len(h.entries)-1].slice.last > firing
	if h.active {
		hs.active = append(hs.active, key)
	}
}

// drop removes the oldest slice.
func (hs *keyHistories) drop(slice *timeSlice) {
	hs.slices, hs.entries = hs.slices-min(slice.listed, 1), hs.entries-slice.listed
	keys := slice.keys[:slice.listed]
	for i, key := range keys {
		hs.warm(keys, i)
		hs.room -= hs.byKey.At(key).dropOldest()
	}
}

// bytes is at least what listing so many keys and entries takes. It leaves out the
// accumulators of the merge trees, which their table counts.
func (hs *keyHistories) bytes(keys, entries int) int64 {
	return max(hs.byKey.Bytes(), footprint.Array[keyHistory](keys)) +
		max(footprint.Slice(hs.active)+footprint.Slice(hs.spare), 2*footprint.Array[keySlot](keys)) +
		footprint.Array[sliceEntry](max(hs.room, entries+(entries-keys)/2)) + footprint.Array[mergedGroup](hs.entries/(groupFanOut-1))
}

package window

import (
	"math"
	"reflect"
	"slices"
	"unsafe"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/window/agg"
)

// sliceEntry is one key's accumulator in one slice.
type sliceEntry[K comparable] struct {
	slice    *timeSlice[K]
	position int32 // in the slice's lists
	slot     agg.Slot
}

func (e sliceEntry[K]) key() K { return e.slice.keys[e.position] }

// entryRun is entries of one key, in time order.
type entryRun[K comparable] []sliceEntry[K]

// in returns the entries of a pane.
func (run entryRun[K]) in(pane int64) entryRun[K] {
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

func (run entryRun[K]) appendSlots(slots []agg.Slot) []agg.Slot {
	for _, entry := range run {
		slots = append(slots, entry.slot)
	}
	return slots
}

// keyHistory lists a key's entries.
type keyHistory[K comparable] struct {
	entries entryRun[K]
	dropped int32 // the first few entries, whose room is reused
	active  bool
	merges  *mergeTree[K] // nil until a pane has many of the entries
}

func (h *keyHistory[K]) run() entryRun[K] { return h.entries[h.dropped:] }

func (h *keyHistory[K]) insert(entry sliceEntry[K]) {
	if n := len(h.entries); n == cap(h.entries) && int(h.dropped) > n/4 {
		h.entries, h.dropped = slices.Delete(h.entries, 0, int(h.dropped)), 0
	}
	h.entries = append(h.entries, entry)
	run := h.run()
	for i := len(run) - 1; i > 0 && run[i-1].slice.from > entry.slice.from; i-- {
		run[i], run[i-1] = run[i-1], entry
	}
}

func (h *keyHistory[K]) dropOldest() (wasLast bool) {
	h.merges.forget(h.entries[h.dropped].slice)
	h.entries[h.dropped] = sliceEntry[K]{}
	if h.dropped++; int(h.dropped) < len(h.entries) {
		return false
	}
	if cap(h.entries) > fewSlices {
		h.entries = nil
	}
	*h = keyHistory[K]{entries: h.entries[:0]}
	return true
}

// keyHistories arranges the slices of overlapping panes by key. A slice is listed
// once, when its first pane fires, so a pane costs no time for the slices that it
// shares with the pane before. None of this is saved.
type keyHistories[K comparable] struct {
	// unlisted is the least first pane of a slice that is not listed.
	unlisted int64
	ids      keyed.Index[K]
	all      []keyHistory[K] // by id
	vacant   []int32
	slices   int // how many are listed
	entries  int

	// active has the keys with a listed entry in a pane that has yet to fire.
	active, spare keyList[K]
	inOrder       bool
	// spelt says that equal keys can differ, as 0 and -0 do.
	spelt bool

	hashes [foldChunk]uint64 // scratch
}

// keyList has keys beside a number for each.
type keyList[K comparable] struct {
	keys   []K
	values []int32
}

func (l *keyList[K]) add(key K, value int32) {
	l.keys, l.values = append(l.keys, key), append(l.values, value)
}

func (l keyList[K]) emptied() keyList[K] { return keyList[K]{l.keys[:0], l.values[:0]} }

func newKeyHistories[K comparable]() keyHistories[K] {
	return keyHistories[K]{unlisted: math.MinInt64, spelt: footprint.HoldsKind(reflect.TypeFor[K](),
		reflect.Float32, reflect.Float64, reflect.Complex64, reflect.Complex128, reflect.Interface)}
}

// warm is a hint that some histories are about to be used. It skips absent ids.
func (hs *keyHistories[K]) warm(ids []int32) {
	const cachedHistories = 1 << 12
	if len(hs.all) <= cachedHistories {
		return
	}
	for _, id := range ids {
		prefetch.Line(unsafe.Pointer(&hs.all[max(id, 0)]))
	}
	for _, id := range ids {
		if run := hs.all[max(id, 0)].run(); len(run) > 0 {
			prefetch.Lines(unsafe.Pointer(&run[0]), unsafe.Pointer(&run[len(run)-1]))
		}
	}
}

func (hs *keyHistories[K]) lists(slice *timeSlice[K]) bool { return slice.first < hs.unlisted }

// list adds the entries of a slice that are not listed yet. Panes from upcoming on have yet to fire.
func (hs *keyHistories[K]) list(slice *timeSlice[K], upcoming int64, hasher *keyed.Hasher[K]) {
	from := len(slice.histories)
	if from == 0 {
		hs.slices++
	}
	hs.entries += len(slice.keys) - from
	slice.histories = slices.Grow(slice.histories, len(slice.keys)-from)[:len(slice.keys)]
	for ; from < len(slice.keys); from += foldChunk {
		keys, ids := slice.keys[from:min(from+foldChunk, len(slice.keys))], slice.histories[from:]
		hashes := hs.hashes[:len(keys)]
		hasher.HashAll(keys, hashes)
		hs.ids.Lookup(keys, hashes, ids)
		hs.warm(ids[:len(keys)])
		for i, key := range keys {
			if ids[i] == keyed.Absent {
				ids[i] = hs.newID()
				hs.ids.Put(key, hashes[i], ids[i])
			}
			h := &hs.all[ids[i]]
			h.insert(sliceEntry[K]{slice, int32(from + i), slice.slots[from+i]})
			if !h.active && slice.last >= upcoming {
				h.active, hs.inOrder = true, false
				hs.active.add(key, ids[i])
			}
		}
	}
}

func (hs *keyHistories[K]) newID() int32 {
	if last := len(hs.vacant) - 1; last >= 0 {
		id := hs.vacant[last]
		hs.vacant = hs.vacant[:last]
		return id
	}
	hs.all = append(hs.all, keyHistory[K]{})
	return int32(len(hs.all) - 1)
}

// takeActive returns the active keys in order, with their ids. The caller gives each to retain, in that order.
func (hs *keyHistories[K]) takeActive(sorter *keyed.Sorter[K]) keyList[K] {
	if !hs.inOrder {
		sorted := hs.spare.emptied()
		for _, position := range sorter.Order(hs.active.keys) {
			sorted.add(hs.active.keys[position], hs.active.values[position])
		}
		clear(hs.active.keys)
		hs.active, hs.spare, hs.inOrder = sorted, hs.active, true
	}
	taken := hs.active
	hs.active = taken.emptied()
	return taken
}

// retain keeps a key active if it has an entry in a pane after the one that is firing.
func (hs *keyHistories[K]) retain(key K, id int32, firing int64) {
	h := &hs.all[id]
	if h.active = h.entries[len(h.entries)-1].slice.last > firing; h.active {
		hs.active.add(key, id)
	}
}

// drop removes the oldest slice.
func (hs *keyHistories[K]) drop(slice *timeSlice[K], hasher *keyed.Hasher[K]) {
	hs.slices, hs.entries = hs.slices-min(len(slice.histories), 1), hs.entries-len(slice.histories)
	for from := 0; from < len(slice.histories); from += foldChunk {
		ids, gone := slice.histories[from:min(from+foldChunk, len(slice.histories))], hs.spare.keys[:0]
		hs.warm(ids)
		for i, id := range ids {
			if hs.all[id].dropOldest() {
				gone, hs.vacant = append(gone, slice.keys[from+i]), append(hs.vacant, id)
			}
		}
		hashes := hs.hashes[:len(gone)]
		hasher.HashAll(gone, hashes)
		for i, key := range gone {
			hs.ids.Prefetch(key, hashes[i])
		}
		for i, key := range gone {
			hs.ids.Delete(key, hashes[i])
		}
		clear(gone)
		hs.spare.keys = gone
	}
}

// bytes leaves out the accumulators of the merge trees, which their table counts.
func (hs *keyHistories[K]) bytes() int64 {
	var key K
	perKey := unsafe.Sizeof(keyHistory[K]{}) + 4*unsafe.Sizeof(key) + 24 // two buckets and the lists
	perEntry := unsafe.Sizeof(sliceEntry[K]{}) + 4 + unsafe.Sizeof(mergedGroup{})/(groupFanOut-1)
	return int64(hs.ids.Len())*int64(perKey) + int64(hs.entries)*int64(perEntry)
}

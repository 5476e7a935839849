package window

import (
	"bytes"
	"container/heap"
	"slices"

	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window/agg"
)

// sliceDisk fires the panes of a sliceStore that has slices on disk.
type sliceDisk interface {
	// startScan begins on a pane: on all its keys, or only on the late ones.
	startScan(pane int64, late *slotsByKey)
	// scanSome adds some of the pane's firings, and reports whether there are more.
	scanSome(block *firingBlock) bool
	// endBlock frees what was read for the last firings.
	endBlock()
	// longParts is that of the sliceStore.
	longParts(key keySlot, pane int64) []agg.Slot
}

// paneScan merges a pane's slices by key, from memory and from disk.
type paneScan struct {
	sources scanSources
	current []byte
	run     entryRun
	// What the block's firings have read from disk, and the runs of its long ones.
	keys     []keySlot
	slots    []agg.Slot
	longRuns map[keySlot]entryRun
	merges   mergeTree
}

// scanSource is one slice's keys in order: those on disk, or else those in memory.
type scanSource struct {
	slice  *timeSlice
	key    []byte
	cursor *state.Cursor
	// held has the keys in memory, from the current one on.
	held []heldKey
}

type heldKey struct {
	key  keySlot
	slot agg.Slot
}

// scanSources is a heap.
type scanSources []*scanSource

func (h scanSources) Len() int      { return len(h) }
func (h scanSources) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *scanSources) Push(any)     {}
func (h *scanSources) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

func (h scanSources) Less(i, j int) bool {
	a, b := h[i], h[j]
	if order := bytes.Compare(a.key, b.key); order != 0 {
		return order < 0
	}
	if a.slice != b.slice {
		return a.slice.from < b.slice.from
	}
	return a.cursor != nil // a delta in memory is the newest
}

// scans reports whether a pane that starts with a slice must be fired by a scan.
func (s *sliceStore) scans(first *timeSlice) bool {
	return s.coldSlices > 0 && (s.geometry.overlaps() || first.cold != nil)
}

func (e *entries[K]) startScan(pane int64, late *slotsByKey) {
	all := e.slices.slicesFrom(pane)
	all = all[:gallop(len(all), func(i int) bool { return all[i].first > pane })]
	var sources scanSources
	for _, slice := range all {
		if slice.cold != nil && late == nil {
			if cursor := slice.cold.Scan(len(all)); cursor.Next() {
				sources = append(sources, &scanSource{slice: slice, key: cursor.Key, cursor: cursor})
			}
		}
		if held := e.heldInOrder(slice, late); len(held) > 0 {
			source := &scanSource{slice: slice, held: held}
			e.readKey(source)
			sources = append(sources, source)
		}
	}
	e.scan.sources = sources
	heap.Init(&e.scan.sources)
}

func (e *entries[K]) heldInOrder(slice *timeSlice, late *slotsByKey) []heldKey {
	keys, slots := slice.keys, slice.slots
	if late != nil {
		keys, slots = nil, nil
		for _, key := range late.keys {
			e.recallInto(slice, e.keys.Key(key))
			if slot := slice.get(key); slot != absent {
				keys, slots = append(keys, key), append(slots, slot)
			}
		}
	}
	held := make([]heldKey, len(keys))
	for i, position := range e.keys.Order(keys) {
		held[i] = heldKey{keys[position], slots[position]}
	}
	return held
}

func (e *entries[K]) readKey(source *scanSource) {
	source.key = append(source.key[:0], e.diskKey(e.keys.Key(source.held[0].key))...)
}

// advanceScan moves the first source to its next key.
func (e *entries[K]) advanceScan() {
	switch source := e.scan.sources[0]; {
	case source.cursor != nil && source.cursor.Next():
		source.key = source.cursor.Key
	case len(source.held) > 1:
		source.held = source.held[1:]
		e.readKey(source)
	default:
		heap.Pop(&e.scan.sources)
		return
	}
	heap.Fix(&e.scan.sources, 0)
}

func (e *entries[K]) scanSome(block *firingBlock) bool {
	s, scan := e.slices, &e.scan
	for len(scan.sources) > 0 && len(block.parts) < foldChunk {
		key := e.scanKey()
		run, long := scan.run, len(scan.run) > s.mergedInTurn
		if long {
			if scan.longRuns == nil {
				scan.longRuns = map[keySlot]entryRun{}
			}
			scan.longRuns[key] = slices.Clone(run)
		}
		block.parts = run.appendSlots(s.appendHead(block.parts, key, s.round.firing.pane))
		block.add(key, run[0].slot, long)
	}
	return len(scan.sources) > 0
}

// scanKey gathers the run of the least key.
func (e *entries[K]) scanKey() keySlot {
	scan, key := &e.scan, absent
	scan.current, scan.run = append(scan.current[:0], scan.sources[0].key...), scan.run[:0]
	for ; len(scan.sources) > 0 && bytes.Equal(scan.sources[0].key, scan.current); e.advanceScan() {
		source := scan.sources[0]
		earlier := absent // what the key has in this slice so far, which is from the disk
		if last := len(scan.run) - 1; last >= 0 && scan.run[last].slice == source.slice {
			earlier = scan.run[last].slot
		}
		switch {
		case earlier != absent && source.cursor != nil:
			e.in.Reset(source.cursor.Entry)
			e.mergeRest(earlier)
		case earlier != absent:
			state.Must(e.pool.table.Merge(earlier, source.held[0].slot))
		case source.cursor != nil:
			key = e.scanEntries(source, key)
		default:
			key = source.held[0].key
			scan.run = append(scan.run, sliceEntry{source.slice, source.held[0].slot})
		}
	}
	return key
}

// scanEntries adds what a source has read to the run. The key may be absent so far.
func (e *entries[K]) scanEntries(source *scanSource, key keySlot) keySlot {
	scan, spelling := &e.scan, e.begin(source.cursor.Entry)
	readSliceTime(&e.in)
	if key == absent {
		key, _ = e.keys.Insert(spelling) // it is here too briefly to get an owner
	}
	slot := e.pool.take(key)
	scan.keys, scan.slots, scan.run = append(scan.keys, key), append(scan.slots, slot), append(scan.run, sliceEntry{source.slice, slot})
	e.tag(slot, spelling)
	e.reader.row(&e.in, slot)
	e.mergeRest(slot)
	return key
}

func (e *entries[K]) endBlock() {
	scan := &e.scan
	scan.merges.release()
	e.pool.free(scan.keys, scan.slots)
	scan.keys, scan.slots = scan.keys[:0], scan.slots[:0]
	clear(scan.longRuns)
}

func (e *entries[K]) longParts(key keySlot, pane int64) []agg.Slot {
	e.scan.merges.release()
	e.scan.merges.table = e.pool.table
	return e.scan.merges.appendParts(e.slices.appendHead(nil, key, pane), e.scan.longRuns[key], 0)
}

package window

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

// firedPane counts a pane's firings.
type firedPane struct {
	count     int
	watermark int64 // of the latest
}

// sliceRound walks through the firings of one watermark.
type sliceRound struct {
	latePanes   []int64 // complete panes that fire again
	cursor      int64   // the first pane that may be newly complete
	wasUnclosed int64

	// The pane that is firing. One that overlaps no other, or a late one, has in keys its
	// keys, in slots their accumulators unless panes overlap, and in order the positions
	// of those that have not fired. Any other has those keys, in order, in active.
	firing       storedWindow
	keys, active []keySlot
	slots        []agg.Slot
	order        []int32
	// scanning says that the disk's scan has the pane instead.
	scanning bool

	parts []agg.Slot // scratch
}

func (s *sliceStore) advance(watermark int64) {
	r := &s.round
	r.cursor, r.wasUnclosed = s.incomplete, s.unclosed
	s.setWatermark(watermark)
	if s.current != nil && s.current.to <= watermark {
		s.passRows()
	}
	if len(s.lateKeys) > 0 {
		r.latePanes = slices.Sorted(maps.Keys(s.lateKeys))
	}
}

func (s *sliceStore) next(block *firingBlock) bool {
	r := &s.round
	if s.disk != nil {
		s.disk.endBlock()
	}
	for len(block.parts) < foldChunk && (len(r.order) > 0 || len(r.active) > 0 || r.scanning || s.nextPane()) {
		block.begin(r.firing)
		switch {
		case r.scanning:
			// A block ends with its pane, so that it has a key only once.
			r.scanning = s.disk.scanSome(block)
			if len(block.firings) > 0 {
				return true
			}
		case len(r.active) > 0:
			s.fireActive(block)
		default:
			s.fireOrdered(block)
		}
	}
	if len(block.firings) == 0 {
		s.closePanes()
	}
	return len(block.firings) > 0
}

func (s *sliceStore) fireOrdered(block *firingBlock) {
	r := &s.round
	n := min(len(r.order), foldChunk-len(block.parts))
	// A loop of its own lets the cache misses overlap.
	keys, slots := s.chunk.keys[:n], s.chunk.slots[:n]
	for i, position := range r.order[:n] {
		keys[i], slots[i] = r.keys[position], r.slots[position]
	}
	r.order = r.order[n:]
	if s.geometry.overlaps() {
		for _, key := range keys {
			s.fireHistory(block, key)
		}
	} else {
		block.addEach(keys, slots)
	}
}

func (s *sliceStore) fireActive(block *firingBlock) {
	r, hs := &s.round, &s.histories
	const keysInBlock = foldChunk / 4 // as each has several parts
	keys := r.active[:min(len(r.active), keysInBlock)]
	for i, key := range keys {
		hs.warm(keys, i)
		s.fireHistory(block, key)
		hs.retain(key, r.firing.pane)
	}
	r.active = r.active[len(keys):]
}

// fireHistory adds a key's firing. Of a long run it adds only the last part, and leaves the rest to longParts.
func (s *sliceStore) fireHistory(block *firingBlock, key keySlot) {
	run := s.histories.byKey.At(key).run().in(s.round.firing.pane)
	first, long := run[0].slot, len(run) > s.mergedInTurn
	if long {
		run = run[len(run)-1:]
	}
	block.parts = run.appendSlots(s.appendHead(block.parts, key, s.round.firing.pane))
	block.add(key, first, long)
}

// longParts returns a few accumulators that make up a key's part of a pane. It runs the aggregate's merge.
func (s *sliceStore) longParts(key keySlot, pane int64) []agg.Slot {
	if s.coldSlices > 0 {
		return s.disk.longParts(key, pane)
	}
	h := s.histories.byKey.At(key)
	if h.merges == nil {
		h.merges = &mergeTree{table: s.pool.table}
	}
	s.round.parts = h.merges.appendParts(s.appendHead(s.round.parts[:0], key, pane), h.run().in(pane), 0)
	return s.round.parts
}

// nextPane moves the round to the next pane that is due. It jumps from slice to
// slice, so empty panes cost nothing.
func (s *sliceStore) nextPane() bool {
	r := &s.round
	var pane int64
	if len(r.latePanes) > 0 {
		pane, r.latePanes = r.latePanes[0], r.latePanes[1:]
		s.gatherLate(pane)
	} else {
		if r.cursor >= s.incomplete {
			return false
		}
		rest := s.slicesFrom(r.cursor)
		if len(rest) == 0 || rest[0].first >= s.incomplete {
			return false
		}
		pane = max(r.cursor, rest[0].first)
		s.gather(pane, rest[0])
		r.cursor = pane + 1
	}
	r.firing = s.describe(pane)
	if s.fired[pane].watermark == s.watermark && r.firing.index > 0 { // echoed already
		r.firing.index--
	}
	s.countFiring(pane)
	return true
}

func (s *sliceStore) describe(pane int64) storedWindow {
	return storedWindow{start: s.geometry.start(pane), end: s.geometry.end(pane), index: s.fired[pane].count, pane: pane}
}

func (s *sliceStore) countFiring(pane int64) {
	if fired := s.fired[pane]; pane >= s.unclosed && (fired.count == 0 || fired.watermark != s.watermark) {
		s.fired[pane] = firedPane{fired.count + 1, s.watermark}
	}
}

func (s *sliceStore) gather(pane int64, first *timeSlice) {
	r := &s.round
	if s.scans(first) {
		r.scanning = true
		s.disk.startScan(pane, nil)
		return
	}
	if s.geometry.overlaps() {
		s.listThrough(pane)
		r.active = s.histories.takeActive(s.pool.order)
		return
	}
	// No tuple or slice follows the end of time, and sorting can use the memory.
	if s.watermark == punctuation.EndOfTime {
		first.index = nil
	}
	r.keys, r.slots, r.order = first.keys, first.slots, s.pool.order(first.keys)
}

// listThrough brings the histories up to a complete pane.
func (s *sliceStore) listThrough(pane int64) {
	hs := &s.histories
	for all := s.inOrder(); hs.slices < len(all) && all[hs.slices].first <= pane; {
		hs.list(all[hs.slices], max(s.round.cursor, pane))
	}
	hs.unlisted = max(hs.unlisted, pane+1)
}

func (s *sliceStore) gatherLate(pane int64) {
	r := &s.round
	late := s.lateKeys[pane]
	delete(s.lateKeys, pane)
	if rest := s.slicesFrom(pane); len(rest) > 0 && s.scans(rest[0]) {
		r.scanning = true
		s.disk.startScan(pane, late)
	}
	s.pool.free(late.keys, nil) // unpins them
	if r.scanning {
		return
	}
	if s.geometry.overlaps() {
		s.listThrough(pane)
	}
	r.keys, r.slots = late.keys[:0], late.slots[:0]
	for _, key := range late.keys {
		// Only a damaged checkpoint has a late key that is not in its pane.
		if slot := s.inPane(pane, key); slot != absent {
			r.keys, r.slots = append(r.keys, key), append(r.slots, slot)
		}
	}
	r.order = s.pool.order(r.keys)
}

// inPane returns a key's first accumulator in a complete pane, or absent.
func (s *sliceStore) inPane(pane int64, key keySlot) agg.Slot {
	if s.geometry.overlaps() {
		if run := s.histories.byKey.Cover(key).run().in(pane); len(run) > 0 {
			return run[0].slot
		}
	} else if slice := s.byID[sliceID(pane, pane)]; slice != nil {
		return slice.get(key)
	}
	return absent
}

// inOrder returns every slice by time.
func (s *sliceStore) inOrder() []*timeSlice {
	if len(s.unsorted) == 0 {
		return s.sorted
	}
	slices.SortFunc(s.unsorted, func(a, b *timeSlice) int { return cmp.Compare(a.from, b.from) })
	old := len(s.sorted)
	s.sorted = append(s.sorted, s.unsorted...)
	for added := len(s.unsorted); added > 0; {
		if at := old + added - 1; old > 0 && s.sorted[old-1].from > s.unsorted[added-1].from {
			s.sorted[at], old = s.sorted[old-1], old-1
		} else {
			s.sorted[at], added = s.unsorted[added-1], added-1
		}
	}
	clear(s.unsorted)
	s.unsorted = s.unsorted[:0]
	return s.sorted
}

// slicesFrom returns the slices of a pane and of all later ones.
func (s *sliceStore) slicesFrom(pane int64) []*timeSlice {
	all := s.inOrder()
	return all[gallop(len(all), func(i int) bool { return all[i].last >= pane }):]
}

// closePanes drops the slices and counts that only closed panes needed.
func (s *sliceStore) closePanes() {
	r := &s.round
	r.keys, r.slots = nil, nil
	if r.wasUnclosed == s.unclosed {
		return
	}
	if uint64(s.unclosed-r.wasUnclosed) < uint64(len(s.fired)) {
		for pane := r.wasUnclosed; pane < s.unclosed; pane++ {
			delete(s.fired, pane)
		}
	} else {
		maps.DeleteFunc(s.fired, func(pane int64, _ firedPane) bool { return pane < s.unclosed })
	}
	for pane, heads := range s.heads {
		if pane < s.unclosed {
			s.pool.free(heads.keys, heads.slots)
			delete(s.heads, pane)
		}
	}
	for s.inOrder(); len(s.sorted) > 0 && s.sorted[0].last < s.unclosed; s.sorted = s.sorted[1:] {
		s.drop(s.sorted[0])
		s.sorted[0] = nil
	}
}

// open merges as a firing would, but keeps nothing: tuples that are on time do not look for what they spoil.
func (s *sliceStore) open(key keySlot, yield func(storedWindow, []agg.Slot) bool) {
	rest := make(entryRun, 0, 4) // on the stack
	for _, slice := range s.inOrder() {
		if slot := slice.get(key); slot != absent {
			rest = append(rest, sliceEntry{slice: slice, slot: slot})
		}
	}
	merges := mergeTree{table: s.pool.table}
	defer merges.release()
	for pane := s.unclosed; len(rest) > 0; {
		if rest[0].slice.last < pane {
			rest = rest[1:]
			continue
		}
		pane = max(pane, rest[0].slice.first)
		parts := s.appendHead(s.openParts[:0], key, pane)
		if run := rest[:gallop(len(rest), func(i int) bool { return rest[i].slice.first > pane })]; len(run) <= s.mergedInTurn {
			parts = run.appendSlots(parts)
		} else {
			parts = merges.appendParts(parts, run, 0)
		}
		s.openParts = parts
		if !yield(s.describe(pane), parts) {
			return
		}
		pane++
	}
}

package window

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

// firedPane counts a pane's firings.
type firedPane struct {
	count     int
	watermark int64 // of the latest
}

// sliceRound walks through the firings of one watermark.
type sliceRound[K comparable] struct {
	latePanes   []int64 // complete panes that fire again
	cursor      int64   // the first pane that may be newly complete
	wasUnclosed int64

	// The pane that is firing. One that overlaps no other, or a late one, has in listed
	// its keys beside their slots or the ids of their histories, and in order the positions
	// of those that have not fired. Any other has those keys and ids, in order, in active.
	firing Firing[K]
	listed keyList[K]
	order  []int32
	active keyList[K]

	sorter *keyed.Sorter[K]
	// Scratch.
	late  keyList[K]
	parts []agg.Slot
}

func (s *sliceStore[K]) advance(watermark int64) {
	r := &s.round
	r.cursor, r.wasUnclosed = s.incomplete, s.unclosed
	s.setWatermark(watermark)
	if len(s.lateKeys) > 0 {
		r.latePanes = slices.Sorted(maps.Keys(s.lateKeys))
	}
}

func (s *sliceStore[K]) next(block *firingBlock[K]) bool {
	r := &s.round
	for len(block.parts) < foldChunk && (len(r.order) > 0 || len(r.active.keys) > 0 || s.nextPane()) {
		if len(r.active.keys) > 0 {
			s.fireActive(block)
		} else {
			s.fireOrdered(block)
		}
	}
	if len(block.firings) == 0 {
		s.closePanes()
	}
	return len(block.firings) > 0
}

func (s *sliceStore[K]) fireOrdered(block *firingBlock[K]) {
	r := &s.round
	n := min(len(r.order), foldChunk-len(block.parts))
	// A loop of its own lets the cache misses overlap.
	keys, values := s.chunk.keys[:n], s.chunk.slots[:n]
	for i, position := range r.order[:n] {
		keys[i], values[i] = r.listed.keys[position], r.listed.values[position]
	}
	r.order = r.order[n:]
	firing := r.firing
	for i, value := range values {
		if s.geometry.overlaps() {
			s.appendRun(block, value, s.histories.all[value].run().in(firing.pane))
		} else {
			block.parts = append(block.parts, value)
		}
		firing.Key = keys[i]
		block.add(firing)
	}
}

func (s *sliceStore[K]) fireActive(block *firingBlock[K]) {
	r, hs := &s.round, &s.histories
	firing, n := r.firing, min(len(r.active.keys), foldChunk/4)
	hs.warm(r.active.values[:n])
	for i, id := range r.active.values[:n] {
		run := hs.all[id].run().in(firing.pane)
		s.appendRun(block, id, run)
		// A pane spells a key as its own first tuple did, whatever panes came before.
		if firing.Key = r.active.keys[i]; hs.spelt {
			firing.Key = run[0].key()
		}
		block.add(firing)
		r.active.keys[i] = *new(K)
		hs.retain(firing.Key, id, firing.pane)
	}
	r.active = keyList[K]{r.active.keys[n:], r.active.values[n:]}
}

// appendRun adds the parts of a firing. Of a long run it adds only the last, and leaves the rest to longParts.
func (s *sliceStore[K]) appendRun(block *firingBlock[K], id int32, run entryRun[K]) {
	if len(run) <= s.mergedInTurn {
		id = keyed.Absent
	} else {
		run = run[len(run)-1:]
	}
	block.parts, block.long = run.appendSlots(block.parts), append(block.long, id)
}

// longParts returns a few accumulators that make up a history's part of a pane. It runs the aggregate's merge.
func (s *sliceStore[K]) longParts(id int32, pane int64) []agg.Slot {
	h := &s.histories.all[id]
	if h.merges == nil {
		h.merges = &mergeTree[K]{table: s.pool.table}
	}
	s.round.parts = h.merges.appendParts(s.round.parts[:0], h.run().in(pane), 0)
	return s.round.parts
}

// nextPane moves the round to the next pane that is due. It jumps from slice to
// slice, so empty panes cost nothing.
func (s *sliceStore[K]) nextPane() bool {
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
	r.firing = s.describe(pane, s.fired[pane].count)
	if s.fired[pane].watermark == s.watermark && r.firing.Index > 0 { // echoed already
		r.firing.Index--
	}
	s.countFiring(pane)
	return true
}

func (s *sliceStore[K]) describe(pane int64, index int) Firing[K] {
	return Firing[K]{Start: s.geometry.start(pane), End: s.geometry.end(pane), Index: index, pane: pane}
}

func (s *sliceStore[K]) countFiring(pane int64) {
	if fired := s.fired[pane]; pane >= s.unclosed && (fired.count == 0 || fired.watermark != s.watermark) {
		s.fired[pane] = firedPane{fired.count + 1, s.watermark}
	}
}

func (s *sliceStore[K]) gather(pane int64, first *timeSlice[K]) {
	r := &s.round
	if s.geometry.overlaps() {
		s.listThrough(pane)
		r.active = s.histories.takeActive(r.sorter)
		return
	}
	// No tuple or slice follows the end of time, and sorting can use the memory.
	if s.watermark == punctuation.EndOfTime {
		first.positions = keyed.Index[struct{}]{}
	}
	r.listed, r.order = keyList[K]{first.keys, first.slots}, r.sorter.Order(first.keys)
}

// listThrough brings the histories up to a complete pane.
func (s *sliceStore[K]) listThrough(pane int64) {
	hs := &s.histories
	for all := s.inOrder(); hs.slices < len(all) && all[hs.slices].first <= pane; {
		hs.list(all[hs.slices], max(s.round.cursor, pane), &s.hasher)
	}
	hs.unlisted = max(hs.unlisted, pane+1)
}

func (s *sliceStore[K]) gatherLate(pane int64) {
	r := &s.round
	if s.geometry.overlaps() {
		s.listThrough(pane)
	}
	r.late = r.late.emptied()
	for key := range s.lateKeys[pane].All() {
		// Only a damaged checkpoint has a late key that is not in its pane.
		if value := s.inPane(pane, key); value != keyed.Absent {
			r.late.add(key, value)
		}
	}
	delete(s.lateKeys, pane)
	r.listed, r.order = r.late, r.sorter.Order(r.late.keys)
}

// inPane returns a key's slot, or where panes overlap the id of its history. It is absent if the pane lacks the key.
func (s *sliceStore[K]) inPane(pane int64, key K) int32 {
	hash := s.hasher.Hash(key)
	if s.geometry.overlaps() {
		if id := s.histories.ids.Get(key, hash); id != keyed.Absent && len(s.histories.all[id].run().in(pane)) > 0 {
			return id
		}
	} else if slice := s.byID[sliceID(pane, pane)]; slice != nil {
		return slice.get(key, hash)
	}
	return keyed.Absent
}

// inOrder returns every slice by time.
func (s *sliceStore[K]) inOrder() []*timeSlice[K] {
	if len(s.unsorted) == 0 {
		return s.sorted
	}
	slices.SortFunc(s.unsorted, func(a, b *timeSlice[K]) int { return cmp.Compare(a.from, b.from) })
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
func (s *sliceStore[K]) slicesFrom(pane int64) []*timeSlice[K] {
	all := s.inOrder()
	return all[gallop(len(all), func(i int) bool { return all[i].last >= pane }):]
}

// closePanes drops the slices and counts that only closed panes needed.
func (s *sliceStore[K]) closePanes() {
	r := &s.round
	if r.listed = (keyList[K]{}); r.wasUnclosed == s.unclosed {
		return
	}
	if uint64(s.unclosed-r.wasUnclosed) < uint64(len(s.fired)) {
		for pane := r.wasUnclosed; pane < s.unclosed; pane++ {
			delete(s.fired, pane)
		}
	} else {
		maps.DeleteFunc(s.fired, func(pane int64, _ firedPane) bool { return pane < s.unclosed })
	}
	for s.inOrder(); len(s.sorted) > 0 && s.sorted[0].last < s.unclosed; s.sorted = s.sorted[1:] {
		s.drop(s.sorted[0])
		s.sorted[0] = nil
	}
}

// open merges as a firing would, but keeps nothing: tuples that are on time do not look for what they spoil.
func (s *sliceStore[K]) open(key K, yield func(Firing[K], []agg.Slot) bool) {
	var rest entryRun[K]
	hash := s.hasher.Hash(key)
	for _, slice := range s.inOrder() {
		if slot := slice.get(key, hash); slot != keyed.Absent {
			rest = append(rest, sliceEntry[K]{slice: slice, slot: slot})
		}
	}
	merges := mergeTree[K]{table: s.pool.table}
	defer merges.release()
	var parts []agg.Slot
	for pane := s.unclosed; len(rest) > 0; {
		if rest[0].slice.last < pane {
			rest = rest[1:]
			continue
		}
		pane = max(pane, rest[0].slice.first)
		if run := rest[:gallop(len(rest), func(i int) bool { return rest[i].slice.first > pane })]; len(run) <= s.mergedInTurn {
			parts = run.appendSlots(parts[:0])
		} else {
			parts = merges.appendParts(parts[:0], run, 0)
		}
		firing := s.describe(pane, s.fired[pane].count)
		firing.Key = key
		if !yield(firing, parts) {
			return
		}
		pane++
	}
}

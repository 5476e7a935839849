package window

import (
	"math"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

// sliceID names a slice by its panes: from one slice to the next, one of the two rises.
func sliceID(first, last int64) [2]int64 { return [2]int64{first, last} }

// sliceStore holds interval and calendar windows.
type sliceStore struct {
	geometry   paneGeometry
	discardAge int64
	dropBehind bool
	// mergedInTurn is up to how many of a key's slices are merged without a mergeTree.
	mergedInTurn int
	pool         *accumulatorPool

	watermark  int64
	incomplete int64 // the first pane that ends after the watermark
	unclosed   int64 // the first pane that still takes tuples
	nextChange int64 // the least watermark that moves either of them
	earliest   int64 // a tuple before this is too late, whatever its panes

	byID      map[[2]int64]*timeSlice
	sorted    []*timeSlice
	unsorted  []*timeSlice  // made since the last sort, as input may run backwards
	recent    [2]*timeSlice // the last to be found or made, or noSlice
	noSlice   *timeSlice    // contains no time
	current   *timeSlice    // has the keys' rows, or is nil
	spares    []*timeSlice
	spareRoom int // the keys that they have room for
	entries   int // keys, summed over the slices
	room      int // for keys, summed over the slices and spares
	fullest   int

	openParts []agg.Slot   // scratch
	histories keyHistories // empty unless panes overlap

	// heads has, by pane, what its keys had folded when [aggregatorShard.ConvertBuffer] took it over.
	// That cannot be cut into slices, so it comes before them in this pane alone.
	heads map[int64]*slotsByKey

	lateKeys map[int64]*slotsByKey // by complete pane, the keys that must fire again
	fired    map[int64]firedPane   // by complete pane that is not closed
	round    sliceRound

	// places has what a log needs to know of each accumulator.
	places state.Column[slicePlace]
	// disk is nil unless slices may move there. coldSlices counts those that have, and coldest is the most keys that one had there.
	disk                sliceDisk
	coldSlices, coldest int
	// deltas has the accumulators that are such; see [deltaMark].
	deltas      state.SlotSet
	makesDeltas bool
	repeated    []repeatedDelta

	chunk chunkScratch
}

type slicePlace struct {
	time int64
	key  keySlot
}

func newSliceStore(spec Spec, pool *accumulatorPool, watermark int64, keepsValues bool) *sliceStore {
	s := &sliceStore{
		geometry: newPaneGeometry(spec), discardAge: int64(spec.discardAge), dropBehind: spec.dropBehind,
		pool: pool, nextChange: punctuation.BeginningOfTime,
		byID: map[[2]int64]*timeSlice{}, lateKeys: map[int64]*slotsByKey{}, fired: map[int64]firedPane{},
		heads: map[int64]*slotsByKey{},
	}
	s.noSlice = &timeSlice{}
	s.recent = [2]*timeSlice{s.noSlice, s.noSlice}
	s.histories.unlisted, s.mergedInTurn = math.MinInt64, fewSlices
	// Merged lists would only be copies of the slices' own.
	if keepsValues {
		s.mergedInTurn = math.MaxInt
	}
	s.setWatermark(watermark)
	return s
}

func (s *sliceStore) setWatermark(watermark int64) {
	s.watermark = watermark
	discarded := addClamped(watermark, -s.discardAge)
	s.earliest = punctuation.BeginningOfTime + 1
	if s.dropBehind {
		s.earliest = max(s.earliest, discarded)
	}
	switch {
	case watermark == punctuation.EndOfTime:
		s.incomplete, s.unclosed = math.MaxInt64, math.MaxInt64
	case watermark >= s.nextChange:
		s.incomplete, _ = s.geometry.panes(watermark)
		s.unclosed, _ = s.geometry.panes(discarded)
		s.nextChange = min(s.geometry.end(s.incomplete), addClamped(s.geometry.end(s.unclosed), s.discardAge))
	}
}

// sliceSpan is a span of time whose tuples all have the same placement and slice.
type sliceSpan struct {
	from, to    int64
	first, last int64
	placement   Placement
}

// locate returns the span around a time, with its slice if that takes tuples and has been made.
func (s *sliceStore) locate(t int64) (span sliceSpan, slice *timeSlice) {
	if t < s.earliest {
		return sliceSpan{from: punctuation.BeginningOfTime, to: s.earliest, placement: TooLate}, nil
	}
	slice = s.recent[0]
	if !slice.contains(t) {
		slice = s.recent[1]
	}
	if !slice.contains(t) {
		span.first, span.last = s.geometry.panes(t)
		slice = s.byID[sliceID(span.first, span.last)]
		if slice != nil {
			s.remember(slice)
		}
	}
	if slice == nil {
		span.from, span.to = s.geometry.between(span.first, span.last)
	} else {
		span = sliceSpan{from: slice.from, to: slice.to, first: slice.first, last: slice.last}
	}
	switch span.from = max(span.from, s.earliest); {
	case span.first > span.last:
		span.placement = InGap
	case span.last < s.unclosed:
		span.placement, slice = TooLate, nil
	case span.first < s.unclosed:
		span.placement = PartlyLate
	}
	return span, slice
}

func (s *sliceStore) remember(slice *timeSlice) {
	s.recent = [2]*timeSlice{slice, s.recent[0]}
}

func (s *sliceStore) newSlice(first, last int64) (slice *timeSlice) {
	if top := len(s.spares) - 1; top >= 0 {
		slice, s.spares[top], s.spares = s.spares[top], nil, s.spares[:top]
		s.spareRoom -= slice.room()
	} else {
		slice = &timeSlice{}
	}
	slice.first, slice.last = first, last
	slice.from, slice.to = s.geometry.between(first, last)
	slice.from = max(slice.from, punctuation.BeginningOfTime+1)
	s.byID[sliceID(first, last)] = slice
	s.unsorted = append(s.unsorted, slice)
	s.remember(slice)
	s.offerRows(slice)
	return slice
}

// offerRows gives the keys' rows to a slice that is still to get tuples, unless another has them.
func (s *sliceStore) offerRows(slice *timeSlice) {
	if s.current == nil && slice.to > s.watermark {
		s.current = slice
		slice.takeRows(s.pool.keys)
	}
}

// passRows takes the keys' rows from the current slice, and offers them to the next that the watermark has not passed.
func (s *sliceStore) passRows() {
	s.current.leaveRows()
	s.current = nil
	all := s.inOrder()
	if next := gallop(len(all), func(i int) bool { return all[i].to > s.watermark }); next < len(all) {
		s.offerRows(all[next])
	}
}

// spareLimit is for how many keys dropped slices may keep room, if there are several.
const spareLimit = 1 << 15

// drop removes the oldest slice.
func (s *sliceStore) drop(slice *timeSlice) {
	s.histories.drop(slice)
	s.pool.free(slice.keys, slice.slots)
	if slice.cold != nil {
		for _, slot := range slice.slots {
			s.deltas.Remove(slot)
		}
		slice.cold.Drop()
		slice.cold, s.coldSlices = nil, s.coldSlices-1
		s.coldest *= min(s.coldSlices, 1)
	}
	delete(s.byID, sliceID(slice.first, slice.last))
	s.entries -= len(slice.keys)
	if len(slice.keys) == s.fullest {
		s.fullest = 0
	}
	for _, newest := range s.sorted[max(len(s.sorted)-2, 1):] {
		s.fullest = max(s.fullest, len(newest.keys))
	}
	for i, recent := range s.recent {
		if recent == slice {
			s.recent[i] = s.noSlice
		}
	}
	if len(slice.keys) > 0 && len(slice.keys) >= cap(slice.keys)/8 && (len(s.spares) == 0 || s.spareRoom+slice.room() <= spareLimit) {
		slice.empty()
		s.spares, s.spareRoom = append(s.spares, slice), s.spareRoom+slice.room()
	} else {
		s.room -= cap(slice.keys)
	}
}

// accumulator returns a key's accumulator in a slice, and opens one if there is none.
func (s *sliceStore) accumulator(slice *timeSlice, key keySlot) (slot agg.Slot, opened bool) {
	slot = slice.get(key)
	if slot != absent {
		return slot, false
	}
	slot = s.pool.take(key)
	s.enter(slice, key, slot)
	return slot, true
}

func (s *sliceStore) enter(slice *timeSlice, key keySlot, slot agg.Slot) {
	room := cap(slice.keys)
	slice.add(key, slot)
	s.entries, s.room = s.entries+1, s.room+cap(slice.keys)-room
	s.fullest = max(s.fullest, len(slice.keys))
	s.logEntry(slice, key, slot)
}

func (s *sliceStore) logEntry(slice *timeSlice, key keySlot, slot agg.Slot) {
	if log := s.pool.accumulatorLog; log != nil {
		*s.places.Cover(slot) = slicePlace{slice.from, key}
		log.Touch(slot)
	}
}

// size includes what firing will take, or a window that fits the budget would pass it as it fires.
func (s *sliceStore) size(keys int) AggregatorSize {
	const perRoom, perSlice = 24, 128 // the index, which may be needed at any time, and the lists; a slice's places in the maps and lists
	slices := len(s.byID) + len(s.spares)
	bytes := footprint.Heap(perRoom*int64(s.room)) + footprint.Each[timeSlice](slices) + perSlice*int64(slices) + s.places.Bytes()
	if g := &s.geometry; g.overlaps() {
		bytes += s.histories.bytes(keys, int(min(int64(s.entries), int64(keys)*2*(g.size/g.step+1))))
	}
	return AggregatorSize{Keys: min(s.fullest, s.entries) + s.coldest, Panes: s.entries, Bytes: bytes}
}

package window

import (
	"math"
	"slices"
	"unsafe"

	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

// timeSlice holds one accumulator for each key in a span of time that no pane's
// border cuts. A pane is a run of slices.
type timeSlice[K comparable] struct {
	from, to    int64
	first, last int64 // the panes that contain it

	index keyed.Index[K]
	keys  []K // in order of arrival, beside their slots
	slots []agg.Slot
}

func (s *timeSlice[K]) contains(t int64) bool { return s.from <= t && t < s.to }

// sliceID names a slice by its panes: from one slice to the next, one of the two rises.
func sliceID(first, last int64) [2]int64 { return [2]int64{first, last} }

// sliceStore holds interval and calendar windows.
type sliceStore[K comparable] struct {
	geometry   paneGeometry
	discardAge int64
	dropBehind bool
	pool       *slotPool[K]
	hasher     keyed.Hasher[K]

	watermark  int64
	incomplete int64 // the first pane that ends after the watermark
	unclosed   int64 // the first pane that still takes tuples
	nextChange int64 // the least watermark that moves either of them
	earliest   int64 // a tuple before this is too late, whatever its panes

	byID     map[[2]int64]*timeSlice[K]
	sorted   []*timeSlice[K]
	unsorted []*timeSlice[K] // made since the last sort, as input may run backwards
	recent   [2]*timeSlice[K]
	spare    *timeSlice[K]
	entries  int // keys, summed over the slices
	fullest  int

	lateKeys map[int64]*keyed.Index[K] // by complete pane, the keys that must fire again
	fired    map[int64]firedPane       // by complete pane that is not closed
	round    sliceRound[K]

	group struct { // the tuples of a chunk that lie in one slice
		positions [2][foldChunk]uint8
		keys      [foldChunk]K
		hashes    [foldChunk]uint64
		slots     [foldChunk]agg.Slot
	}
}

func newSliceStore[K comparable](spec Spec, pool *slotPool[K], hasher keyed.Hasher[K], watermark int64) *sliceStore[K] {
	s := &sliceStore[K]{
		geometry: newPaneGeometry(spec), discardAge: int64(spec.discardAge), dropBehind: spec.dropBehind,
		pool: pool, hasher: hasher, nextChange: punctuation.BeginningOfTime,
		byID: map[[2]int64]*timeSlice[K]{}, lateKeys: map[int64]*keyed.Index[K]{}, fired: map[int64]firedPane{},
	}
	s.recent = [2]*timeSlice[K]{{}, {}}
	s.round.sorter, s.round.panes = keyed.NewSorter[K](), newPaneSorter[K]()
	s.setWatermark(watermark)
	return s
}

func (s *sliceStore[K]) setWatermark(watermark int64) {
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

// locate returns the slice of a tuple that joins a window, or nil if it has none yet.
func (s *sliceStore[K]) locate(t int64) (slice *timeSlice[K], placement Placement) {
	var first, last int64
	if slice = s.recent[1]; !slice.contains(t) {
		slice = s.recent[0]
	}
	if slice.contains(t) {
		first, last = slice.first, slice.last
	} else {
		first, last = s.geometry.panes(t)
		slice = s.byID[sliceID(first, last)]
	}
	switch {
	case t < s.earliest:
		return nil, TooLate
	case first > last:
		return nil, InGap
	case last < s.unclosed:
		return nil, TooLate
	case first < s.unclosed:
		return slice, PartlyLate
	default:
		return slice, Placed
	}
}

func (s *sliceStore[K]) newSlice(t int64) *timeSlice[K] {
	slice := s.spare
	if s.spare = nil; slice == nil {
		slice = &timeSlice[K]{}
	}
	slice.first, slice.last = s.geometry.panes(t)
	slice.from, slice.to = s.geometry.slice(t)
	slice.from = max(slice.from, punctuation.BeginningOfTime+1)
	s.byID[sliceID(slice.first, slice.last)] = slice
	s.unsorted = append(s.unsorted, slice)
	return slice
}

func (s *sliceStore[K]) peek(key K, hash uint64, t int64) (agg.Slot, Placement, error) {
	slice, placement := s.locate(t)
	if slice == nil {
		return keyed.Absent, placement, nil
	}
	return slice.index.Get(key, hash), placement, nil
}

func (s *sliceStore[K]) placeOne(key K, hash uint64, t int64) { s.placeAnywhere(key, hash, t) }

func (s *sliceStore[K]) placeAnywhere(key K, hash uint64, t int64) (agg.Slot, Placement) {
	slice, placement := s.locate(t)
	if !placement.joins() {
		return keyed.Absent, placement
	}
	if slice == nil {
		slice = s.newSlice(t)
	}
	s.remember(slice)
	for pane := max(slice.first, s.unclosed); pane <= slice.last && pane < s.incomplete; pane++ {
		s.markLate(pane, key, hash)
	}
	return s.slotOf(slice, key, hash), placement
}

// remember makes a slice recent, if it can beside the one that it follows.
func (s *sliceStore[K]) remember(slice *timeSlice[K]) {
	switch older, newer := s.recent[0], s.recent[1]; {
	case slice == older || slice == newer:
	case slice.from == older.to:
		s.recent[1] = slice
	case slice.from > newer.from:
		s.recent = [2]*timeSlice[K]{newer, slice}
	default:
		s.recent[0] = slice
	}
}

func (s *sliceStore[K]) markLate(pane int64, key K, hash uint64) {
	if s.lateKeys[pane] == nil {
		s.lateKeys[pane] = &keyed.Index[K]{}
	}
	s.lateKeys[pane].Put(key, hash, 0)
}

func (s *sliceStore[K]) slotOf(slice *timeSlice[K], key K, hash uint64) agg.Slot {
	slot := slice.index.Get(key, hash)
	if slot == keyed.Absent {
		slot = s.pool.take(key)
		s.enter(slice, key, hash, slot)
	}
	return slot
}

func (s *sliceStore[K]) enter(slice *timeSlice[K], key K, hash uint64, slot agg.Slot) {
	if n := len(slice.keys); n == cap(slice.keys) { // doubling leaves less garbage than append
		slice.keys, slice.slots = slices.Grow(slice.keys, n+1), slices.Grow(slice.slots, n+1)
	}
	slice.index.Put(key, hash, slot)
	slice.keys, slice.slots = append(slice.keys, key), append(slice.slots, slot)
	s.entries++
	s.fullest = max(s.fullest, len(slice.keys))
}

// place is fast for tuples that are on time and lie in the two recent slices.
func (s *sliceStore[K]) place(keys []K, times []int64, slots []agg.Slot, placements []Placement) int {
	least, greatest := punctuation.EndOfTime, punctuation.BeginningOfTime
	for _, t := range times {
		least, greatest = min(least, t), max(greatest, t)
	}
	older, newer := s.recent[0], s.recent[1]
	switch {
	case s.onTime(newer, least) && greatest < newer.to:
		s.placeInSlice(newer, keys, slots)
	case s.onTime(older, least) && greatest < older.to:
		s.placeInSlice(older, keys, slots)
	case s.onTime(older, least) && older.to == newer.from && greatest < newer.to:
		s.placeInRecent(keys, times, slots)
	default:
		for i, t := range times {
			if reservedTime(t) {
				return i
			}
			slots[i], placements[i] = s.placeAnywhere(keys[i], s.hasher.Hash(keys[i]), t)
		}
		return len(times)
	}
	clear(placements)
	return len(times)
}

func (s *sliceStore[K]) onTime(slice *timeSlice[K], t int64) bool {
	return slice.contains(t) && t >= s.earliest && slice.first >= s.incomplete
}

func (s *sliceStore[K]) placeInSlice(slice *timeSlice[K], keys []K, slots []agg.Slot) {
	s.hasher.HashAll(keys, s.group.hashes[:])
	slice.index.Lookup(keys, s.group.hashes[:], slots)
	for i := nextAbsent(slots, 0); i < len(slots); i = nextAbsent(slots, i+1) {
		slots[i] = s.slotOf(slice, keys[i], s.hasher.Hash(keys[i]))
	}
}

// nextAbsent is a loop of its own, as one with calls in it keeps its variables in memory.
func nextAbsent(slots []agg.Slot, from int) int {
	for from < len(slots) && slots[from] != keyed.Absent {
		from++
	}
	return from
}

// placeInRecent splits a chunk at the border between the recent slices. It does
// so without a branch, which disorder would make unpredictable.
func (s *sliceStore[K]) placeInRecent(keys []K, times []int64, slots []agg.Slot) {
	g, border, newer := &s.group, s.recent[1].from, 0
	for i, t := range times {
		g.positions[0][uint8(i-newer)], g.positions[1][uint8(newer)] = uint8(i), uint8(i)
		var step int
		if t >= border {
			step = 1
		}
		newer += step
	}
	for side, n := range [2]int{len(times) - newer, newer} {
		positions := g.positions[side][:n]
		for i, position := range positions {
			g.keys[i] = keys[position]
		}
		s.placeInSlice(s.recent[side], g.keys[:n], g.slots[:n])
		for i, position := range positions {
			slots[position] = g.slots[i]
		}
	}
}

// size counts what is in use rather than allocated, so that it takes constant time.
func (s *sliceStore[K]) size() AggregatorSize {
	var key K
	perEntry := 3*unsafe.Sizeof(key) + 20 // two buckets and the lists
	bytes := int64(s.entries)*int64(perEntry) + int64(len(s.byID))*int64(unsafe.Sizeof(timeSlice[K]{})+64)
	return AggregatorSize{Keys: min(s.fullest, s.entries), Panes: s.entries, Bytes: bytes}
}

package window

import (
	"slices"

	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

// chunkScratch is for the tuples of a chunk that lie in one span. A byte numbers a tuple.
type chunkScratch[K comparable] struct {
	inside, outside [foldChunk]uint8
	keys            [foldChunk]K
	hashes          [foldChunk]uint64
	slots           [foldChunk]agg.Slot

	allHashes [foldChunk]uint64 // of the whole chunk
}

func (s *sliceStore[K]) peek(key K, hash uint64, t int64) (agg.Slot, Placement, error) {
	span, slice := s.locate(t)
	if slice == nil {
		return keyed.Absent, span.placement, nil
	}
	return slice.get(key, hash), span.placement, nil
}

func (s *sliceStore[K]) placeOne(key K, hash uint64, t int64) {
	span, slice := s.locate(t)
	if slice == nil {
		slice = s.newSlice(span.first, span.last)
	}
	if s.slotOf(slice, key, hash); slice.first < s.incomplete {
		s.noteLate(slice, key, hash)
	}
}

func (s *sliceStore[K]) place(keys []K, times []int64, slots []agg.Slot, placements []Placement) int {
	if len(times) == 0 {
		return 0
	}
	least, greatest := punctuation.EndOfTime, punctuation.BeginningOfTime
	for _, t := range times {
		least, greatest = min(least, t), max(greatest, t)
	}
	if reservedTime(least) || reservedTime(greatest) {
		n := slices.IndexFunc(times, reservedTime)
		return s.place(keys[:n], times[:n], slots[:n], placements[:n])
	}
	clear(placements)
	hashes := s.chunk.allHashes[:len(keys)]
	s.hasher.HashAll(keys, hashes)
	if span, slice := s.locate(least); greatest < span.to && span.placement == Placed {
		s.placeInSpan(span, slice, keys, hashes, slots)
	} else {
		s.placeBySpan(keys, hashes, times, slots, placements)
	}
	return len(times)
}

// placeBySpan places the first tuple with those that share its span, and so on
// with the rest. It looks about as far ahead as the last span reached, so that
// neither short slices nor wide disorder make it pass over the chunk many times.
func (s *sliceStore[K]) placeBySpan(keys []K, hashes []uint64, times []int64, slots []agg.Slot, placements []Placement) {
	c := &s.chunk
	waiting := c.outside[:len(times)]
	for i := range waiting {
		waiting[i] = uint8(i)
	}
	for reach := len(waiting); len(waiting) > 0; {
		t := times[waiting[0]]
		span, slice := s.locate(t)
		span.from, span.to = min(span.from, t), max(span.to, t+1) // so that no time zone's oddity can stall the loop
		inside := c.pick(waiting[:min(reach, len(waiting))], times, span)
		waiting, reach = waiting[len(inside):], 8*len(inside)
		for i, position := range inside {
			c.keys[i], c.hashes[i] = keys[position], hashes[position]
		}
		s.placeInSpan(span, slice, c.keys[:len(inside)], c.hashes[:len(inside)], c.slots[:len(inside)])
		for i, position := range inside {
			slots[position], placements[position] = c.slots[i], span.placement
		}
	}
}

// pick returns the positions whose times lie in a span, and moves the others to
// the back. Both keep their order. It has no branch, which disorder would make unpredictable.
func (c *chunkScratch[K]) pick(positions []uint8, times []int64, span sliceSpan) (inside []uint8) {
	picked, length := 0, uint64(span.to-span.from)
	for i := len(positions) - 1; i >= 0; i-- {
		position := positions[i]
		c.inside[uint8(foldChunk-1-picked)], positions[i+picked] = position, position
		var step int
		if uint64(times[position]-span.from) < length {
			step = 1
		}
		picked += step
	}
	return c.inside[foldChunk-picked:]
}

// placeInSpan takes the span's slice, or nil if it has none.
func (s *sliceStore[K]) placeInSpan(span sliceSpan, slice *timeSlice[K], keys []K, hashes []uint64, slots []agg.Slot) {
	joins := span.placement.joins()
	if joins && slice == nil {
		slice = s.newSlice(span.first, span.last)
	}
	const worthGuessing = 8
	if joins && len(keys) >= worthGuessing {
		slice.guess(keys, hashes, slots, s.texts)
	} else {
		for i := range slots {
			slots[i] = keyed.Absent
		}
	}
	if !joins {
		return
	}
	for i := nextAbsent(slots, 0); i < len(slots); i = nextAbsent(slots, i+1) {
		slots[i] = s.slotOf(slice, keys[i], hashes[i])
	}
	if slice.first < s.incomplete {
		for i, key := range keys {
			s.noteLate(slice, key, hashes[i])
		}
	}
}

// nextAbsent is a loop of its own, as one with calls in it keeps its variables in memory.
func nextAbsent(slots []agg.Slot, from int) int {
	for from < len(slots) && slots[from] != keyed.Absent {
		from++
	}
	return from
}

func (s *sliceStore[K]) slotOf(slice *timeSlice[K], key K, hash uint64) agg.Slot {
	slot, vacant := slice.seek(key, hash)
	if slot == keyed.Absent {
		slot = s.pool.take(key)
		s.enter(slice, key, vacant, slot)
	}
	return slot
}

// noteLate follows a tuple into a slice that has a complete pane.
func (s *sliceStore[K]) noteLate(slice *timeSlice[K], key K, hash uint64) {
	for pane := max(slice.first, s.unclosed); pane <= slice.last && pane < s.incomplete; pane++ {
		s.markLate(pane, key, hash)
	}
	if hs := &s.histories; hs.lists(slice) {
		hs.list(slice, s.incomplete, &s.hasher)
		hs.all[hs.ids.Get(key, hash)].merges.forget(slice)
	}
}

func (s *sliceStore[K]) markLate(pane int64, key K, hash uint64) {
	if s.lateKeys[pane] == nil {
		s.lateKeys[pane] = &keyed.Index[K]{}
	}
	s.lateKeys[pane].Put(key, hash, 0)
}

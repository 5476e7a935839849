package window

import (
	"slices"

	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

// chunkScratch is for the tuples of a chunk that lie in one span. A byte numbers a tuple.
type chunkScratch struct {
	inside, outside [foldChunk]uint8
	absent          state.Places
	keys            [foldChunk]keySlot
	slots           [foldChunk]agg.Slot
}

func (s *sliceStore) peek(key keySlot, t int64) (slot agg.Slot, _ Placement, placed bool, _ error) {
	// Most tuples are on time in a recent slice, where placeInSpan would only look their key up.
	for _, slice := range &s.recent {
		if slice.contains(t) && t >= s.earliest && slice.first >= s.incomplete && slice.cold == nil {
			slot = slice.get(key)
			return slot, Placed, slot != absent, nil
		}
	}
	span, slice := s.locate(t)
	if slice == nil {
		return absent, span.placement, false, nil
	}
	return slice.get(key), span.placement, false, nil
}

func (s *sliceStore) placeOne(key keySlot, t int64) agg.Slot {
	span, slice := s.locate(t)
	s.chunk.keys[0] = key
	s.placeInSpan(span, slice, s.chunk.keys[:1], s.chunk.slots[:1])
	return s.chunk.slots[0]
}

func (s *sliceStore) place(keys []keySlot, times []int64, slots []agg.Slot, placements []Placement) int {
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
	if span, slice := s.locate(least); greatest < span.to && span.placement == Placed {
		s.placeInSpan(span, slice, keys, slots)
	} else {
		s.placeBySpan(keys, times, slots, placements)
	}
	return len(times)
}

// placeBySpan places the first tuple with those that share its span, and so on
// with the rest. It looks about as far ahead as the last span reached, so that
// neither short slices nor wide disorder make it pass over the chunk many times.
func (s *sliceStore) placeBySpan(keys []keySlot, times []int64, slots []agg.Slot, placements []Placement) {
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
		spread := int(inside[len(inside)-1]-inside[0]) + 1
		waiting, reach = waiting[len(inside):], min(2*spread+2, 8*len(inside))
		for i, position := range inside {
			c.keys[i] = keys[position]
		}
		s.placeInSpan(span, slice, c.keys[:len(inside)], c.slots[:len(inside)])
		for i, position := range inside {
			slots[position], placements[position] = c.slots[i], span.placement
		}
	}
}

// pick returns the positions whose times lie in a span, and moves the others to
// the back. Both keep their order. It has no branch, which disorder would make unpredictable.
func (c *chunkScratch) pick(positions []uint8, times []int64, span sliceSpan) (inside []uint8) {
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
func (s *sliceStore) placeInSpan(span sliceSpan, slice *timeSlice, keys []keySlot, slots []agg.Slot) {
	if !span.placement.joins() {
		for i := range slots {
			slots[i] = absent
		}
		return
	}
	if slice == nil {
		slice = s.newSlice(span.first, span.last)
	}
	if slice.cold != nil && s.makesDeltas {
		s.openDeltas(slice, keys, slots)
	} else {
		slice.getAll(keys, slots)
		for _, i := range s.chunk.absent.Absent(slots) {
			slots[i], _ = s.accumulator(slice, keys[i]) // an earlier tuple of the chunk may have brought the key
		}
	}
	if slice.first < s.incomplete {
		for _, key := range keys {
			s.noteLate(slice, key)
		}
	}
}

// noteLate follows a tuple into a slice that has a complete pane.
func (s *sliceStore) noteLate(slice *timeSlice, key keySlot) {
	for pane := max(slice.first, s.unclosed); pane <= slice.last && pane < s.incomplete; pane++ {
		s.markLate(pane, key)
	}
	if hs := &s.histories; hs.lists(slice) {
		hs.list(slice, s.incomplete)
		hs.byKey.At(key).merges.forget(slice)
	}
}

func (s *sliceStore) markLate(pane int64, key keySlot) {
	if s.lateKeys[pane] == nil {
		s.lateKeys[pane] = &slotsByKey{}
	}
	if late := s.lateKeys[pane]; late.get(key) == absent {
		late.add(key, 0)
		s.pool.pin(key) // its accumulators may move to disk
	}
}

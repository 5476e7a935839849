package window

import (
	"slices"

	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/punctuation"
)

func (s *sessionStore) advance(watermark int64) {
	s.watermark = watermark
	if watermark != punctuation.EndOfTime {
		return
	}
	// One pass in memory order sets each timer right, where early ones would each miss the cache.
	s.timers.Empty()
	for id := range s.forest.Made() {
		if open := s.forest.At(id); !open.free() {
			s.timers.Add(open.end, id)
		}
	}
}

// free reports whether no session has this place in the forest: a session is never empty.
func (s *session) free() bool { return s.start == s.end }

// closeSome takes the timers a step towards the watermark, so that closing a
// million sessions at once needs no list of them all.
func (s *sessionStore) closeSome() {
	expired, upTo := s.expire()
	s.due, s.bounds = s.due[:0], s.bounds[:0]
	ids := s.ids[:0]
	for i, id := range expired {
		if i%prefetch.Stride == 0 {
			s.forest.Warm(prefetch.Ahead(expired, i, 1))
		}
		switch open := s.forest.At(id); {
		case open.slot == absent:
			s.forest.Free(id)
		case open.end > upTo:
			s.timers.Add(open.end, id)
		default:
			s.pool.keys.Prefetch(open.key)
			ids = append(ids, id)
		}
	}
	s.ids, s.due, s.bounds = ids, slices.Grow(s.due, len(ids))[:len(ids)], slices.Grow(s.bounds, len(ids))[:len(ids)]
	for i, id := range ids {
		open, bounds := s.forest.At(id), &s.bounds[i]
		s.due[i] = *open
		bounds[0], bounds[1] = open.end, open.start
	}
	for i, id := range ids {
		key := s.due[i].key
		s.pool.keyLog.Touch(key)
		s.setRoot(key, s.forest.remove(s.root(key), id))
		s.forest.Free(id)
	}
	s.sortDue()
}

// expire returns some sessions whose timers are due, and the time up to which sessions now close.
func (s *sessionStore) expire() (expired []int32, upTo int64) {
	if s.disk != nil {
		return s.expireWithDisk()
	}
	expired, s.reached = s.timers.PopSome(s.watermark)
	return expired, s.reached
}

// sortDue orders the closed sessions by end, start and key.
func (s *sessionStore) sortDue() {
	order := s.sorter.Order(s.bounds)
	for from, to := 0, 1; from < len(order); from, to = to, to+1 {
		for to < len(order) && s.bounds[order[to]] == s.bounds[order[from]] {
			to++
		}
		if to-from == 1 {
			continue
		}
		tied, keys := order[from:to], s.ids[:0]
		for _, position := range tied {
			keys = append(keys, s.due[position].key)
		}
		for i, position := range s.pool.order(keys) {
			keys[i] = tied[position]
		}
		copy(tied, keys)
		s.ids = keys
	}
	s.order = order
}

// next hands out closed sessions. Their slots are freed by the following call.
func (s *sessionStore) next(block *firingBlock) bool {
	s.pool.free(s.firedKeys, s.firedSlots)
	s.firedKeys, s.firedSlots = s.firedKeys[:0], s.firedSlots[:0]
	for len(s.order) == 0 && s.reached < s.watermark {
		s.closeSome()
	}
	positions := s.order[:min(len(s.order), foldChunk)]
	s.order = s.order[len(positions):]
	for _, position := range positions {
		closed, from := &s.due[position], len(block.parts)
		block.parts = closed.appendParts(block.parts)
		block.begin(storedWindow{start: closed.start, end: closed.end})
		block.add(closed.key, block.parts[from], false)
		for range len(block.parts) - from {
			s.firedKeys = append(s.firedKeys, closed.key)
		}
	}
	s.firedSlots = append(s.firedSlots, block.parts...)
	return len(positions) > 0
}

package window

import (
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/punctuation"
)

// sessionOrder is what sessions fire in the order of.
type sessionOrder[K comparable] struct {
	end, start int64
	key        K
}

func (s *sessionStore[K]) advance(watermark int64) {
	if s.watermark = watermark; watermark == punctuation.EndOfTime {
		s.closeAll()
	}
}

// closeAll prepares for every session to fire. No key will be looked up again, and
// one pass in memory order sets each timer right, where early ones would each miss the cache.
func (s *sessionStore[K]) closeAll() {
	s.roots = keyed.Directory{}
	s.roots.Reserve(0)
	s.timers.clear()
	s.forest.sweep(func(id int32, open *session[K]) { s.timers.add(open.end, id) })
}

// closeSome takes the timers a step towards the watermark, so that closing a
// million sessions at once needs no list of them all. It forgets each session
// that is due while that is in the cache.
func (s *sessionStore[K]) closeSome() {
	clear(s.due)
	s.expired = s.timers.step(s.watermark, s.expired[:0])
	expired, now, indexed := s.expired, s.timers.now(), s.roots.Len() > 0
	due, dueParts := s.due[:0], s.dueParts[:0]
	for i := -2 * prefetchStride; i < len(expired); i++ {
		if next := i + 2*prefetchStride; next < len(expired) {
			s.forest.at(expired[next]).prefetch()
		}
		if next := i + prefetchStride; indexed && uint(next) < uint(len(expired)) {
			s.roots.Prefetch(s.forest.at(expired[next]).tag)
		}
		if i < 0 {
			continue
		}
		id := expired[i]
		switch open := s.forest.at(id); {
		case open.slot == keyed.Absent:
			s.forest.release(id)
		case open.end > now:
			s.timers.add(open.end, id)
		default:
			due, dueParts = append(due, sessionOrder[K]{open.end, open.start, open.key}), append(dueParts, open.sessionParts)
			if indexed {
				s.unlink(id, open)
			}
			s.forest.release(id)
		}
	}
	s.due, s.dueParts, s.order = due, dueParts, s.sorter.Order(due)
}

// next hands out closed sessions. Their slots are freed by the following call.
func (s *sessionStore[K]) next(block *firingBlock[K]) bool {
	s.pool.freeAll(s.parts)
	s.parts = s.parts[:0]
	for len(s.order) == 0 && s.timers.now() < s.watermark {
		s.closeSome()
	}
	positions := s.order[:min(len(s.order), foldChunk)]
	if len(positions) == 0 {
		clear(s.due)
		s.due = s.due[:0]
		return false
	}
	s.order = s.order[len(positions):]
	for _, position := range positions {
		block.parts = s.dueParts[position].appendParts(block.parts)
		// Filled in place: copying a firing from the stack would wait for every earlier store.
		block.add(Firing[K]{})
		firing, closed := &block.firings[len(block.firings)-1], &s.due[position]
		firing.Key, firing.Start, firing.End = closed.key, closed.start, closed.end
	}
	s.parts = append(s.parts, block.parts...)
	return true
}

func (s *sessionStore[K]) unlink(id int32, closed *session[K]) {
	place, root := s.roots.Seek(closed.tag, closed.tag.Home())
	if root != id {
		at := s.find(closed.key, closed.tag, place)
		place, root = at.place, at.root
	}
	if root == id && closed.left == keyed.Absent && closed.right == keyed.Absent {
		s.roots.Remove(place)
	} else {
		s.roots.Set(place, s.forest.remove(root, id))
	}
}

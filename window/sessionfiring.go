package window

import (
	"slices"

	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/punctuation"
)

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
// million sessions at once needs no list of them all.
func (s *sessionStore[K]) closeSome() {
	clear(s.dueKeys)
	expired := s.timers.step(s.watermark, s.due[:0])
	now := s.timers.now()
	s.due, s.dueKeys = expired[:0], slices.Grow(s.dueKeys[:0], len(expired))
	const ahead = 2 * prefetchStride
	for _, id := range expired[:min(ahead, len(expired))] {
		s.forest.at(id).prefetch()
	}
	for i, id := range expired {
		if i+ahead < len(expired) {
			s.forest.at(expired[i+ahead]).prefetch()
		}
		switch open := s.forest.at(id); {
		case open.slot == keyed.Absent:
			s.forest.release(id)
		case open.end > now:
			s.timers.add(open.end, id)
		default:
			s.due, s.dueKeys = append(s.due, id), append(s.dueKeys, sessionOrder[K]{open.end, open.start, open.key})
			s.roots.Prefetch(open.tag)
		}
	}
	s.order = s.sorter.Order(s.dueKeys)
}

// next forgets sessions as it hands them out, while they are in the cache. Their
// slots are freed by the following call.
func (s *sessionStore[K]) next(block *firingBlock[K]) bool {
	s.pool.freeAll(s.parts)
	s.parts = s.parts[:0]
	for len(s.order) == 0 && s.timers.now() < s.watermark {
		s.closeSome()
	}
	positions := s.order[:min(len(s.order), foldChunk)]
	if len(positions) == 0 {
		clear(s.dueKeys)
		s.dueKeys = s.dueKeys[:0]
		return false
	}
	s.order = s.order[len(positions):]
	indexed := s.roots.Len() > 0
	for _, position := range positions {
		id := s.due[position]
		closed := s.forest.at(id)
		block.parts = closed.appendParts(block.parts)
		// Filled in place: a firing built on the stack is copied only once every earlier store is done.
		block.add(Firing[K]{})
		firing := &block.firings[len(block.firings)-1]
		firing.Key, firing.Start, firing.End = closed.key, closed.start, closed.end
		if indexed {
			s.unlink(id, closed)
		}
		s.forest.release(id)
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

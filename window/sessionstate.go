package window

import (
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/window/agg"
)

func (s *sessionStore[K]) save(state *savedWindows[K]) []agg.Slot {
	n := s.forest.len()
	slots := make([]agg.Slot, 0, n)
	state.SessionKeys, state.TwoParts = make([]K, 0, n), make([]bool, 0, n)
	state.Starts, state.Ends = make([]int64, 0, n), make([]int64, 0, n)
	for id := range s.forest.made {
		if open := s.forest.at(id); open.slot != keyed.Absent {
			state.SessionKeys, state.TwoParts = append(state.SessionKeys, open.key), append(state.TwoParts, open.earlier != keyed.Absent)
			state.Starts, state.Ends = append(state.Starts, open.start), append(state.Ends, open.end)
			slots = open.appendParts(slots)
		}
	}
	return slots
}

func (s *sessionStore[K]) load(state *savedWindows[K], slots []agg.Slot, keep func(K) bool) error {
	n := len(state.SessionKeys)
	if len(state.Starts) != n || len(state.Ends) != n || len(state.TwoParts) != n {
		return errInconsistentWindows
	}
	for i, key := range state.SessionKeys {
		if at := i + prefetchStride; at < n {
			s.roots.Prefetch(keyed.TagOf(s.hasher.Hash(state.SessionKeys[at])))
		}
		parts := 1
		if state.TwoParts[i] {
			parts = 2
		}
		if len(slots) < parts {
			return errInconsistentWindows
		}
		open := session[K]{key: key, start: state.Starts[i], end: state.Ends[i], sessionParts: sessionParts{slot: slots[parts-1], earlier: keyed.Absent}}
		if parts == 2 {
			open.earlier = slots[0]
		}
		if !keep(key) {
			for _, slot := range slots[:parts] {
				s.pool.table.Free(slot)
			}
		} else if !s.reopen(open) {
			return errInconsistentWindows
		}
		slots = slots[parts:]
	}
	if len(slots) > 0 {
		return errInconsistentWindows
	}
	return nil
}

// reopen adds a saved session, unless it could not have been open.
func (s *sessionStore[K]) reopen(open session[K]) bool {
	at := s.treeOf(open.key, s.hasher.Hash(open.key))
	before := s.forest.lastBefore(at.root, open.end)
	if reservedTime(open.start) || open.end <= s.watermark || open.end < addClamped(open.start, s.gap) ||
		before != keyed.Absent && s.forest.at(before).end > open.start {
		return false
	}
	s.begin(open.key, at, open.start, open.end, open.slot).earlier = open.earlier
	s.pool.own(open.slot, open.key)
	if open.earlier != keyed.Absent {
		s.pool.own(open.earlier, open.key)
	}
	return true
}

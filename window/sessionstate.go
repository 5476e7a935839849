package window

import "github.com/weir/weir/window/agg"

func (s *sessionStore) save(saved *savedWindows[keySlot], withEntries bool) []agg.Slot {
	if !withEntries {
		return nil
	}
	n := s.forest.Len()
	slots := make([]agg.Slot, 0, n)
	saved.SessionKeys, saved.TwoParts = make([]keySlot, 0, n), make([]bool, 0, n)
	saved.Starts, saved.Ends = make([]int64, 0, n), make([]int64, 0, n)
	for id := range s.forest.Made() {
		if open := s.forest.At(id); !open.free() && open.slot != absent {
			saved.SessionKeys, saved.TwoParts = append(saved.SessionKeys, open.key), append(saved.TwoParts, open.earlier != absent)
			saved.Starts, saved.Ends = append(saved.Starts, open.start), append(saved.Ends, open.end)
			slots = open.appendParts(slots)
		}
	}
	return slots
}

func (s *sessionStore) load(saved *savedWindows[keySlot], slots []agg.Slot) error {
	for i, key := range saved.SessionKeys {
		parts := sessionParts{slot: slots[0], earlier: absent}
		if saved.TwoParts[i] {
			parts, slots = sessionParts{slot: slots[1], earlier: slots[0]}, slots[1:]
		}
		slots = slots[1:]
		if key == absent {
			continue
		}
		start, end := saved.Starts[i], saved.Ends[i]
		if end <= s.watermark || !s.admits(key, start, end) {
			return errInconsistentWindows
		}
		s.begin(key, start, end, parts.slot).earlier = parts.earlier
	}
	return nil
}

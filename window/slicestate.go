package window

import (
	"maps"
	"slices"

	"github.com/weir/weir/window/agg"
)

func (s *sliceStore) save(saved *savedWindows[keySlot], withEntries bool) (slots []agg.Slot) {
	if withEntries {
		for _, slice := range s.inOrder() {
			saved.Slices = append(saved.Slices, savedKeys[keySlot]{slice.from, slice.keys})
			slots = append(slots, slice.slots...)
		}
	}
	for _, pane := range slices.Sorted(maps.Keys(s.heads)) {
		saved.Heads = append(saved.Heads, savedKeys[keySlot]{pane, s.heads[pane].keys})
		slots = append(slots, s.heads[pane].slots...)
	}
	for _, pane := range slices.Sorted(maps.Keys(s.lateKeys)) {
		saved.LateKeys = append(saved.LateKeys, savedKeys[keySlot]{pane, s.lateKeys[pane].keys})
	}
	saved.Firings = make(map[int64]int, len(s.fired))
	for pane, fired := range s.fired {
		saved.Firings[pane] = fired.count
	}
	return slots
}

func (s *sliceStore) load(saved *savedWindows[keySlot], slots []agg.Slot) error {
	for _, entries := range saved.Slices {
		first, last := s.geometry.panes(entries.At)
		if reservedTime(entries.At) || first > last || last < s.unclosed {
			return errInconsistentWindows
		}
		slice := s.byID[sliceID(first, last)]
		for i, key := range entries.Keys {
			if key == absent {
				continue
			}
			if slice == nil {
				slice = s.newSlice(first, last)
			}
			if slice.get(key) != absent {
				return errInconsistentWindows
			}
			s.enter(slice, key, slots[i])
		}
		slots = slots[len(entries.Keys):]
	}
	for _, entries := range saved.Heads {
		if s.heads[entries.At] == nil {
			s.heads[entries.At] = &slotsByKey{}
		}
		for i, key := range entries.Keys {
			if key == absent {
				continue
			}
			if entries.At < s.unclosed || s.heads[entries.At].get(key) != absent {
				return errInconsistentWindows
			}
			s.heads[entries.At].add(key, slots[i])
		}
		slots = slots[len(entries.Keys):]
	}
	for _, late := range saved.LateKeys {
		if late.At < s.unclosed || late.At >= s.incomplete {
			return errInconsistentWindows
		}
		for _, key := range late.Keys {
			if key != absent {
				s.markLate(late.At, key)
			}
		}
	}
	for pane, count := range saved.Firings {
		s.fired[pane] = firedPane{max(count, s.fired[pane].count), s.watermark}
	}
	return nil
}

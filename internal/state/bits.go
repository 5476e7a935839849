package state

import "slices"

// SlotSet has a bit for each slot.
type SlotSet []uint64

// Add puts a slot in the set.
func (s *SlotSet) Add(slot Slot) {
	word, bit := int(slot>>6), uint64(1)<<(slot&63)
	for word >= len(*s) {
		*s = append(*s, 0)
	}
	(*s)[word] |= bit
}

// addAll returns those that are new, in the memory of fresh. It skips absent ones, and has no branch that is hard to predict.
func (s *SlotSet) addAll(fresh, slots []Slot) []Slot {
	fresh = slices.Grow(fresh[:0], len(slots))[:len(slots)]
	words, count := *s, 0
	for _, slot := range slots {
		if word := uint(slot >> 6); word < uint(len(words)) {
			old := words[word]
			words[word], fresh[count] = old|1<<(slot&63), slot
			count += int(^old >> (slot & 63) & 1)
		} else if slot != Absent {
			s.Add(slot)
			words, fresh[count], count = *s, slot, count+1
		}
	}
	return fresh[:count]
}

// Has reports whether a slot, which may be absent, is in the set.
func (s SlotSet) Has(slot Slot) bool {
	word := uint(slot >> 6)
	return word < uint(len(s)) && s[word]&(1<<(slot&63)) != 0
}

// Remove takes a slot out of the set.
func (s SlotSet) Remove(slot Slot) {
	if word := int(slot >> 6); word < len(s) {
		s[word] &^= 1 << (slot & 63)
	}
}

package state

import "slices"

// slotSet has a bit for each slot.
type slotSet []uint64

func (s *slotSet) add(slot Slot) {
	word, bit := int(slot>>6), uint64(1)<<(slot&63)
	for word >= len(*s) {
		*s = append(*s, 0)
	}
	(*s)[word] |= bit
}

// addAll returns those that are new, in the memory of fresh. It skips absent ones, and has no branch that is hard to predict.
func (s *slotSet) addAll(fresh, slots []Slot) []Slot {
	fresh = slices.Grow(fresh[:0], len(slots))[:len(slots)]
	words, count := *s, 0
	for _, slot := range slots {
		if word := uint(slot >> 6); word < uint(len(words)) {
			old := words[word]
			words[word], fresh[count] = old|1<<(slot&63), slot
			count += int(^old >> (slot & 63) & 1)
		} else if slot != Absent {
			s.add(slot)
			words, fresh[count], count = *s, slot, count+1
		}
	}
	return fresh[:count]
}

func (s slotSet) has(slot Slot) bool {
	word := uint(slot >> 6)
	return word < uint(len(s)) && s[word]&(1<<(slot&63)) != 0
}

func (s slotSet) remove(slot Slot) {
	if word := int(slot >> 6); word < len(s) {
		s[word] &^= 1 << (slot & 63)
	}
}

package state

// slotSet has a bit for each slot.
type slotSet []uint64

// add reports whether the slot is new to the set.
func (s *slotSet) add(slot Slot) bool {
	word, bit := int(slot>>6), uint64(1)<<(slot&63)
	for word >= len(*s) {
		*s = append(*s, 0)
	}
	old := (*s)[word]
	(*s)[word] = old | bit
	return old&bit == 0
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

package prefetch

// Depth counts the pointers that lead to some memory.
type Depth int

// Chain is a value whose memory lies behind several pointers, so that each part can be asked for only once the last has come.
type Chain interface {
	// Hint asks for the part at a depth, and reports whether there is a deeper one.
	Hint(Depth) (deeper bool)
}

// Follow fetches some chains side by side, and sets them to nil. It skips those that are.
func Follow(chains []Chain) {
	for depth, deeper := Depth(0), true; deeper; depth++ {
		deeper = false
		for i, chain := range chains {
			if chain != nil && chain.Hint(depth) {
				deeper = true
			} else {
				chains[i] = nil
			}
		}
	}
}

package punctuation

import "slices"

// leastTree keeps the least of a growing list of values, in time logarithmic in
// their number. Node i is the lesser of nodes 2i and 2i+1, the root is node 1,
// and the values are the second half. An unused place holds EndOfTime.
type leastTree []int64

func newLeastTree() leastTree { return leastTree{EndOfTime, EndOfTime} }

// withRoom returns a tree with the same values and at least so many places.
func (t leastTree) withRoom(places int) leastTree {
	if places <= len(t)/2 {
		return t
	}
	wider := leastTree(slices.Repeat([]int64{EndOfTime}, 2*len(t)))
	for place, value := range t[len(t)/2:] {
		wider.set(place, value)
	}
	return wider.withRoom(places)
}

func (t leastTree) set(place int, value int64) {
	node := len(t)/2 + place
	for t[node] = value; node > 1; node >>= 1 {
		value = min(value, t[node^1])
		t[node>>1] = value
	}
}

func (t leastTree) least() int64 { return t[1] }

// leastWithout returns the least of the values in all other places.
func (t leastTree) leastWithout(place int) int64 {
	least := EndOfTime
	for node := len(t)/2 + place; node > 1; node >>= 1 {
		least = min(least, t[node^1])
	}
	return least
}

// placeOfLeast returns the first place that holds the least value.
func (t leastTree) placeOfLeast() int {
	node := 1
	for node < len(t)/2 {
		node *= 2
		if t[node] != t[1] {
			node++
		}
	}
	return node - len(t)/2
}

package source

import (
	"cmp"
	"slices"
)

// splitRanking keeps a source's splits in order of their newest event time, and
// then of their index. A turn moves few of them, so only those are placed anew.
type splitRanking struct {
	// order is what Read is offered. Only update and rotate change it.
	order []int
	// exhausted has the splits whose end is announced when their turn comes.
	exhausted []int
	// moved lists the splits that are out of place; unless valid, all are.
	moved []int
	valid bool
	// rotated says that order has left the ranking for the rest of this turn.
	rotated bool
}

func (r *splitRanking) changed(split int) { r.moved = append(r.moved, split) }

func (r *splitRanking) beginTurn() { r.valid = r.valid && !r.rotated }

// update brings the order up to date, and ends the exhausted splits whose turn has come.
func (r *splitRanking) update(splits []split, end func(split int)) {
	compare := func(a, b int) int { return cmp.Or(cmp.Compare(splits[a].Newest, splits[b].Newest), cmp.Compare(a, b)) }
	if r.valid {
		for _, split := range r.moved {
			r.order, r.exhausted = without(r.order, split), without(r.exhausted, split)
		}
	} else {
		*r = splitRanking{valid: true, moved: make([]int, len(splits))}
		for i := range r.moved {
			r.moved[i] = i
		}
	}
	slices.SortFunc(r.moved, compare)
	for _, split := range slices.Compact(r.moved) {
		list := &r.order
		if splits[split].Exhausted {
			list = &r.exhausted
		}
		if !splits[split].Ended {
			place, _ := slices.BinarySearchFunc(*list, split, compare)
			*list = slices.Insert(*list, place, split)
		}
	}
	r.moved = r.moved[:0]
	for len(r.exhausted) > 0 && (r.rotated || len(r.order) == 0 || compare(r.exhausted[0], r.order[0]) < 0) {
		end(r.exhausted[0])
		r.exhausted = r.exhausted[1:]
	}
}

// rotate puts the split that was read last.
func (r *splitRanking) rotate(read reading) {
	r.rotated = true
	if read.heard && slices.Contains(r.order, read.split) {
		r.order = append(without(r.order, read.split), read.split)
	}
}

// without takes a split out of a list, in time that grows only with how far from the front it is.
func without(list []int, split int) []int {
	place := slices.Index(list, split)
	if place < 0 {
		return list
	}
	copy(list[1:], list[:place])
	return list[1:]
}

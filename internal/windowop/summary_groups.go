package windowop

import (
	"slices"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/state"
)

// keyGroups sorts the places of a span by key. It numbers each key once and
// for good, so it suits windows that never forget a key.
type keyGroups[K comparable] struct {
	table *state.Table[K, struct{}]
	// cursors has an entry for each key's number, which is 0 between spans.
	cursors []int32

	// These describe the span: each tuple's number, and the outcome.
	added   []state.Slot
	numbers []int32
	places  []int32
	// groups is in order of first appearance.
	groups []keyGroup
}

// keyGroup is the tuples of one key: the first is at first, and all are at places[from:to].
type keyGroup struct{ first, from, to int32 }

func withLength[E any](scratch []E, n int) []E { return slices.Grow(scratch[:0], n)[:n] }

// sort numbers the keys of a span, and does a counting sort of those numbers.
func (g *keyGroups[K]) sort(keys []K) {
	g.numbers = withLength(g.numbers, len(keys))
	g.added = g.table.InsertAll(keys, g.numbers, g.added[:0])
	g.cursors = append(g.cursors, make([]int32, g.table.Len()-len(g.cursors))...)
	numbers, cursors := g.numbers, g.cursors
	places, groups, found := withLength(g.places, len(numbers)), withLength(g.groups, len(numbers)), 0
	for i, number := range numbers {
		// Always storing, and only counting on a condition, avoids a branch that cannot be predicted.
		count := cursors[number]
		cursors[number], places[found] = count+1, int32(i)
		if count == 0 {
			found++
		}
	}
	groups = groups[:found]
	var end int32
	for i, first := range places[:found] {
		cursor := &cursors[numbers[first]]
		groups[i] = keyGroup{first, end, end + *cursor}
		*cursor, end = end, groups[i].to
	}
	for i, number := range numbers {
		places[cursors[number]] = int32(i)
		cursors[number]++
	}
	for _, group := range groups {
		cursors[numbers[group.first]] = 0
	}
	g.places, g.groups = places, groups
}

// bytes leaves out what the keys point to, which the window's own keys share.
func (g *keyGroups[K]) bytes() int64 {
	return g.table.Room() + footprint.Slice(g.cursors) + footprint.Slice(g.groups) + 3*footprint.Slice(g.places)
}

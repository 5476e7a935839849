package weir

import (
	"slices"

	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/panics"
)

// keyGroups sorts the places of a span by key. It numbers each key once and
// for good, so it suits windows that never forget a key.
type keyGroups[K comparable] struct {
	hasher keyed.Hasher[K]
	index  keyed.Index[K]
	// cursors has an entry for each key's number, which is 0 between spans.
	cursors []int32

	// These describe the span: each tuple's key, its hash and number, and the outcome.
	keys    []K
	hashes  []uint64
	numbers []int32
	places  []int32
	// groups is in order of first appearance.
	groups []keyGroup
}

// keyGroup is the tuples of one key: the first is at first, and all are at places[from:to].
type keyGroup struct{ first, from, to int32 }

func withLength[E any](scratch []E, n int) []E { return slices.Grow(scratch[:0], n)[:n] }

// number finds each key's number. It fails if a key cannot be hashed.
func (g *keyGroups[K]) number() (err error) {
	defer panics.Into(&err)
	g.hashes, g.numbers = withLength(g.hashes, len(g.keys)), withLength(g.numbers, len(g.keys))
	g.hasher.HashAll(g.keys, g.hashes)
	g.index.Lookup(g.keys, g.hashes, g.numbers)
	for i, number := range g.numbers {
		if number == keyed.Absent {
			g.numbers[i] = g.add(g.keys[i])
		}
	}
	return nil
}

func (g *keyGroups[K]) add(key K) int32 {
	hash := g.hasher.Hash(key)
	number := g.index.Get(key, hash)
	if number == keyed.Absent {
		number, g.cursors = int32(len(g.cursors)), append(g.cursors, 0)
		g.index.Put(key, hash, number)
	}
	return number
}

// sort is a counting sort of the numbered keys.
func (g *keyGroups[K]) sort() {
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

func (g *keyGroups[K]) bytes() int64 { return g.index.Bytes() + 4*int64(cap(g.cursors)) }

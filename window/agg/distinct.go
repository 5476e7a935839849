package agg

import (
	"cmp"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/weir/weir/internal/footprint"
)

// CountDistinct counts distinct values exactly, by keeping each. All NaNs count as one value.
func CountDistinct[T any, V comparable](value func(T) V) Aggregate[T, int64] {
	return distinct("CountDistinct", value, func(s *tally[V]) int64 { return int64(len(s.entries)) })
}

// CollectDistinct lists the distinct values in order of first appearance.
func CollectDistinct[T any, V comparable](value func(T) V) Aggregate[T, []V] {
	return distinct("CollectDistinct", value, func(s *tally[V]) []V {
		return project(s.oldestFirst(), func(e *tallyEntry[V]) V { return e.value })
	})
}

// CountByDistinct lists how often each distinct value occurs, in the order of [CollectDistinct].
func CountByDistinct[T any, V comparable](value func(T) V) Aggregate[T, []int64] {
	return distinct("CountByDistinct", value, func(s *tally[V]) []int64 {
		return project(s.oldestFirst(), func(e *tallyEntry[V]) int64 { return e.count })
	})
}

func distinct[T any, V comparable, R any](name string, value func(T) V, result func(*tally[V]) R) Aggregate[T, R] {
	if value == nil {
		return invalid[T, R](name, nilFunction)
	}
	weigh := footprint.Weigher[V]()
	return kernel[T, candidate[V], tally[V], R]{
		name: name,
		// An interface that holds something incomparable panics here, and so never in add.
		extract: func(t T) candidate[V] { return newCandidate(value(t)) },
		add: func(s *tally[V], c candidate[V], time int64) {
			s.include(tallyEntry[V]{c, 1, time, s.arrivals}, weigh)
			s.arrivals++
		},
		merge: func(dst, src *tally[V]) {
			for _, e := range src.entries {
				e.arrival += dst.arrivals
				dst.include(e, weigh)
			}
			dst.arrivals += src.arrivals
		},
		result: func(s *tally[V]) (R, error) { return result(s), nil },
		size:   (*tally[V]).size,
	}.aggregate()
}

type candidate[V comparable] struct {
	value V
	nan   bool
}

// newCandidate compares v with itself. If that finds no NaN it has visited all
// of v, and if it does, v is never compared or hashed again.
func newCandidate[V comparable](v V) candidate[V] { return candidate[V]{v, unequalToItself(v)} }

// tallyEntry is a distinct value, with the time and arrival of its oldest tuple.
type tallyEntry[V comparable] struct {
	candidate[V]
	count, time, arrival int64
}

// tally is a set of values.
type tally[V comparable] struct {
	entries  []tallyEntry[V]
	arrivals int64
	indirect int64 // the bytes that the values point to
	index    tallyIndex[V]
}

// tallyIndex finds the first few entries of a tally. It is saved as nothing, and catches up on use.
type tallyIndex[V comparable] struct {
	// places is a hash table, at most half full, of positions that count from one.
	// Above each are further bits of its hash, so that a miss seldom reads an entry.
	places  []uint32
	covered int32
	// last is the position that was last found or added, as values often come in runs.
	last int32
}

func (tallyIndex[V]) MarshalBinary() ([]byte, error) { return nil, nil }
func (*tallyIndex[V]) UnmarshalBinary([]byte) error  { return nil }

// scanLimit is the size up to which a scan is cheaper than the index.
const scanLimit = 8

// tallySeed changes no result, as entries keep their order.
var tallySeed = maphash.MakeSeed()

func (s *tally[V]) size() int64 {
	bytes := footprint.Slice(s.entries) + s.indirect
	if len(s.entries) > scanLimit {
		bytes += footprint.Array[uint32](placesFor(len(s.entries)))
	}
	return bytes
}

func placesFor(entries int) int { return 2 << bits.Len(uint(entries)) }

func (c *candidate[V]) equals(other *candidate[V]) bool {
	return c.nan == other.nan && (c.nan || c.value == other.value)
}

func (c *candidate[V]) hash() uint32 {
	if c.nan {
		return 0
	}
	return uint32(maphash.Comparable(tallySeed, c.value))
}

// find returns a value's position, or -1. The value must then be added.
func (s *tally[V]) find(c candidate[V]) int {
	index := &s.index
	if last := int(index.last); last < len(s.entries) && s.entries[last].equals(&c) {
		return last
	}
	if len(s.entries) <= scanLimit {
		return slices.IndexFunc(s.entries, func(e tallyEntry[V]) bool { return e.equals(&c) })
	}
	if 2*len(s.entries) >= len(index.places) {
		index.places, index.covered = make([]uint32, placesFor(len(s.entries))), 0
	}
	mask := uint32(len(index.places) - 1)
	for ; int(index.covered) < len(s.entries); index.covered++ {
		hash := s.entries[index.covered].hash()
		at := hash & mask
		for index.places[at] != 0 {
			at = (at + 1) & mask
		}
		index.places[at] = hash&^mask | uint32(index.covered+1)
	}
	hash := c.hash()
	at := hash & mask
	for ; index.places[at] != 0; at = (at + 1) & mask {
		if position := int(index.places[at]&mask) - 1; (index.places[at]^hash)&^mask == 0 && s.entries[position].equals(&c) {
			index.last = int32(position)
			return position
		}
	}
	index.last, index.covered = index.covered, index.covered+1
	index.places[at] = hash&^mask | uint32(index.covered)
	return -1
}

func (s *tally[V]) include(later tallyEntry[V], weigh func(*V) int64) {
	i := s.find(later.candidate)
	if i < 0 {
		s.entries = append(s.entries, later)
		s.indirect += weigh(&s.entries[len(s.entries)-1].value)
		return
	}
	e := &s.entries[i]
	e.count += later.count
	if later.time < e.time {
		e.time, e.arrival = later.time, later.arrival
	}
}

func (s *tally[V]) oldestFirst() []tallyEntry[V] {
	entries := slices.Clone(s.entries)
	slices.SortFunc(entries, func(a, b tallyEntry[V]) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.arrival, b.arrival))
	})
	return entries
}

package agg

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/keyed"
)

// CountDistinct counts distinct values exactly, by keeping each. All NaNs count as one value.
func CountDistinct[T any, V comparable](value func(T) V) Aggregate[T, int64] {
	return distinct("CountDistinct", value, tallier[V, codec.Dropped]{}, func(s *tally[V, codec.Dropped]) int64 { return int64(len(s.entries)) })
}

// CollectDistinct lists the distinct values in order of first appearance.
func CollectDistinct[T any, V comparable](value func(T) V) Aggregate[T, []V] {
	return distinct("CollectDistinct", value, counting[V](), func(s *tally[V, int64]) []V {
		return project(oldestFirst(s), func(e *tallyEntry[V, int64]) V { return e.value })
	})
}

// CountByDistinct lists how often each distinct value occurs, in the order of [CollectDistinct].
func CountByDistinct[T any, V comparable](value func(T) V) Aggregate[T, []int64] {
	return distinct("CountByDistinct", value, counting[V](), func(s *tally[V, int64]) []int64 {
		return project(oldestFirst(s), func(e *tallyEntry[V, int64]) int64 { return e.count })
	})
}

func distinct[T any, V comparable, N, R any](name string, value func(T) V, t tallier[V, N], result func(*tally[V, N]) R) Aggregate[T, R] {
	if value == nil {
		return invalid[T, R](name, nilFunction)
	}
	t.hasher = keyed.NewHasher[V]()
	if footprint.Points[V]() {
		t.weigh = footprint.Weigher[V]()
	}
	extract := func(tuple T) candidate[V] {
		v := value(tuple)
		// An interface that holds something incomparable panics here, and so never in add.
		keyed.MustCompare(v)
		return candidate[V]{value: v}
	}
	return aggregateOf(extract, &kernel[candidate[V], tally[V, N], R]{
		name:      name,
		add:       func(s *tally[V, N], c candidate[V], time int64) { t.add(s, c.value, t.hash(c.value), time) },
		foldSized: t.fold,
		merge:     t.merge,
		result:    func(s *tally[V, N]) (R, error) { return result(s), nil },
		size:      (*tally[V, N]).size,
	})
}

// counting keeps each value's count, and the time and arrival of its oldest tuple.
func counting[V comparable]() tallier[V, int64] {
	include := func(e *tallyEntry[V, int64], count, time, arrival int64) {
		if e.count == 0 || time < e.time {
			e.time, e.arrival = time, arrival
		}
		e.count += count
	}
	return tallier[V, int64]{
		added: func(e *tallyEntry[V, int64], time, arrival int64) { include(e, 1, time, arrival) },
		merged: func(e, later *tallyEntry[V, int64], earlierArrivals int64) {
			include(e, later.count, later.time, earlierArrivals+later.arrival)
		},
	}
}

func oldestFirst[V comparable](s *tally[V, int64]) []tallyEntry[V, int64] {
	entries := slices.Clone(s.entries)
	slices.SortFunc(entries, func(a, b tallyEntry[V, int64]) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.arrival, b.arrival))
	})
	return entries
}

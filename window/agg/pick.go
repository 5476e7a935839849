package agg

import "cmp"

// picked is one value chosen among many.
type picked[V any] struct {
	value V
	time  int64
	seen  bool
}

// pick keeps one value. replaces decides between the one kept and a later arrival.
func pick[T, V, R any](name string, value func(T) V, replaces func(kept, later picked[V]) bool, result func(V) R) Aggregate[T, R] {
	return aggregateOf(value, &kernel[V, picked[V], R]{
		name: name,
		add: func(kept *picked[V], v V, time int64) {
			if later := (picked[V]{v, time, true}); !kept.seen || replaces(*kept, later) {
				*kept = later
			}
		},
		merge: func(kept, later *picked[V]) {
			if later.seen && (!kept.seen || replaces(*kept, *later)) {
				*kept = *later
			}
		},
		result: func(kept *picked[V]) (R, error) { return result(kept.value), nil },
	})
}

func identity[V any](v V) V { return v }

// First gives the value of the oldest tuple.
func First[T, V any](value func(T) V) Aggregate[T, V] {
	return pick("First", value, func(kept, later picked[V]) bool { return later.time < kept.time }, identity[V])
}

// Last gives the value of the newest tuple.
func Last[T, V any](value func(T) V) Aggregate[T, V] {
	return pick("Last", value, func(kept, later picked[V]) bool { return later.time >= kept.time }, identity[V])
}

// Any gives the value of some tuple, the same one in every run. It is [Last].
func Any[T, V any](value func(T) V) Aggregate[T, V] { return Last(value) }

// ranked is a value and what it is ranked by.
type ranked[K cmp.Ordered, V any] struct {
	rank  K
	value V
}

// rankWith returns nil if either function is nil.
func rankWith[T any, K cmp.Ordered, V any](rank func(T) K, value func(T) V) func(T) ranked[K, V] {
	if rank == nil || value == nil {
		return nil
	}
	return func(t T) ranked[K, V] { return ranked[K, V]{rank(t), value(t)} }
}

// compareToward is positive if a is more extreme than b. NaN is the most
// extreme in both directions, as it is for Min and Max.
func compareToward[K cmp.Ordered](want direction, a, b K) int {
	if want == greatest && !unequalToItself(a) && !unequalToItself(b) {
		return cmp.Compare(a, b)
	}
	return cmp.Compare(b, a)
}

// unequalToItself reports whether v is, or holds, a NaN.
func unequalToItself[V comparable](v V) bool {
	same := v
	return v != same
}

// ArgMin gives the value of the tuple with the least rank. The oldest wins a tie.
func ArgMin[T any, K cmp.Ordered, V any](rank func(T) K, value func(T) V) Aggregate[T, V] {
	return argExtreme("ArgMin", rankWith(rank, value), least)
}

// ArgMax gives the value of the tuple with the greatest rank. The oldest wins a tie.
func ArgMax[T any, K cmp.Ordered, V any](rank func(T) K, value func(T) V) Aggregate[T, V] {
	return argExtreme("ArgMax", rankWith(rank, value), greatest)
}

func argExtreme[T any, K cmp.Ordered, V any](name string, extract func(T) ranked[K, V], want direction) Aggregate[T, V] {
	replaces := func(kept, later picked[ranked[K, V]]) bool {
		order := compareToward(want, later.value.rank, kept.value.rank)
		return order > 0 || order == 0 && later.time < kept.time
	}
	return pick(name, extract, replaces, func(r ranked[K, V]) V { return r.value })
}

// MinCount counts the tuples that have the least value.
func MinCount[T any, V cmp.Ordered](value func(T) V) Aggregate[T, int64] {
	return extremeCount("MinCount", value, least)
}

// MaxCount counts the tuples that have the greatest value.
func MaxCount[T any, V cmp.Ordered](value func(T) V) Aggregate[T, int64] {
	return extremeCount("MaxCount", value, greatest)
}

type ties[V cmp.Ordered] struct {
	value V
	count int64
}

func (t *ties[V]) merge(other ties[V], want direction) {
	if other.count == 0 {
		return
	}
	switch order := compareToward(want, other.value, t.value); {
	case t.count == 0 || order > 0:
		*t = other
	case order == 0:
		t.count += other.count
	}
}

func extremeCount[T any, V cmp.Ordered](name string, value func(T) V, want direction) Aggregate[T, int64] {
	return aggregateOf(value, &kernel[V, ties[V], int64]{
		name:   name,
		add:    func(t *ties[V], v V, _ int64) { t.merge(ties[V]{v, 1}, want) },
		merge:  func(dst, src *ties[V]) { dst.merge(*src, want) },
		result: func(t *ties[V]) (int64, error) { return t.count, nil },
	})
}

package keyed

import (
	"slices"

	"github.com/weir/weir/internal/panics"
)

// Extract returns, in scratch, the keys of the tuples up to the first whose function panics or whose key
// cannot be compared. With a nil function all have the zero key, and scratch must hold no other.
func Extract[T any, K comparable](scratch []K, tuples []T, keyOf func(T) K) (keys []K, err error) {
	all, done := slices.Grow(scratch[:0], len(tuples))[:len(tuples)], 0
	if keyOf == nil {
		return all, nil
	}
	defer func() { keys = all[:done] }()
	defer panics.Into(&err)
	for i := range tuples {
		key := keyOf(tuples[i])
		all[i] = key
		MustCompare(key)
		done = i + 1
	}
	return all, nil
}

package agg

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/footprint"
)

// SumEach is [Sum] for each position of a list. If the lists differ in length,
// its result is [ErrLength], as is that of the other element-wise aggregates.
func SumEach[T any, N Number](list func(T) []N) Aggregate[T, []N] {
	if isFloat[N]() {
		return each(list, floatSumKernel[N]())
	}
	return each(list, intSumKernel[N]())
}

// MeanEach is [Mean] for each position of a list.
func MeanEach[T any, N Number](list func(T) []N) Aggregate[T, []float64] {
	if isFloat[N]() {
		return each(list, floatMeanKernel[N]())
	}
	return each(list, intMeanKernel[N]())
}

// MinEach is [Min] for each position of a list.
func MinEach[T any, N Number](list func(T) []N) Aggregate[T, []N] {
	return each(list, extremeKernel[N]("Min", least))
}

// MaxEach is [Max] for each position of a list.
func MaxEach[T any, N Number](list func(T) []N) Aggregate[T, []N] {
	return each(list, extremeKernel[N]("Max", greatest))
}

// elements is an accumulator for each position of a list.
type elements[A any] struct {
	accs []A
	seen bool
	// shortest and longest differ once the lists have, and accs then means nothing.
	shortest, longest int
}

// admits records a range of lengths and reports whether all are still equal.
func (e *elements[A]) admits(shortest, longest int) bool {
	if !e.seen {
		*e = elements[A]{make([]A, shortest), true, shortest, longest}
	}
	e.shortest, e.longest = min(e.shortest, shortest), max(e.longest, longest)
	return e.shortest == e.longest
}

func each[T any, N Number, A, R any](list func(T) []N, scalar *kernel[N, A, R]) Aggregate[T, []R] {
	name := scalar.name + "Each"
	return aggregateOf(list, &kernel[[]N, elements[A], []R]{
		name: name,
		add: func(e *elements[A], values []N, time int64) {
			if e.admits(len(values), len(values)) {
				for i, v := range values {
					scalar.add(&e.accs[i], v, time)
				}
			}
		},
		merge: func(dst, src *elements[A]) {
			if src.seen && dst.admits(src.shortest, src.longest) {
				for i := range src.accs {
					scalar.merge(&dst.accs[i], &src.accs[i])
				}
			}
		},
		result: func(e *elements[A]) (results []R, err error) {
			if e.shortest != e.longest {
				return nil, fmt.Errorf("agg.%s: %w: %d and %d", name, ErrLength, e.shortest, e.longest)
			}
			results = slices.Grow(results, len(e.accs))[:len(e.accs)]
			for i := range e.accs {
				if results[i], err = scalar.result(&e.accs[i]); err != nil {
					return nil, fmt.Errorf("agg.%s: element %d: %w", name, i, err)
				}
			}
			return results, nil
		},
		size:    func(e *elements[A]) int64 { return footprint.Slice(e.accs) },
		bounded: true,
	})
}

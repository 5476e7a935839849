package agg

import (
	"strings"

	"github.com/weir/weir/internal/supplement"
)

// supplements reports whether saved state may lack the part without having missed a value.
func (p *part) supplements() bool { return strings.HasSuffix(p.given, supplement.Suffix) }

// trusted is [Custom] for a [supplement.Trusted] accumulator.
func trusted[T, A, R any](add func(A, T) A, merge func(A, A) A, result func(A) R) Aggregate[T, R] {
	var empty A
	extract := func(t T) A { return add(empty, t) }
	a := aggregateOf(extract, &kernel[A, A, R]{
		name:   "Trusted",
		add:    func(acc *A, v A, _ int64) { *acc = merge(*acc, v) },
		merge:  func(dst, src *A) { *dst = merge(*dst, *src) },
		result: func(acc *A) (R, error) { return result(*acc), nil },
	})
	a.layout = []string{"Trusted()"} // A's name would tie checkpoints to the path of its package
	return a
}

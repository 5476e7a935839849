// Package supplement lets Weir's own aggregates gain accumulators that released checkpoints lack.
package supplement

// Suffix ends the name of an accumulator for values that its neighbours took in earlier releases.
// Where saved state lacks it, it has missed nothing: it starts empty, with no upgrade and no report.
const Suffix = " (weir supplement)"

// Trusted is an accumulator for agg.Custom whose functions never panic and which holds no pointer.
// It is folded in batches, as the built-in ones are.
type Trusted[V any] struct{ Value V }

func (Trusted[V]) trusted() {}

// IsTrusted reports whether A is a [Trusted].
func IsTrusted[A any]() bool {
	_, ok := any(new(A)).(interface{ trusted() })
	return ok
}

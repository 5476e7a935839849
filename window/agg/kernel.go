package agg

import (
	"fmt"
	"reflect"

	"github.com/weir/weir/internal/codec"
)

// kernel defines one aggregate: a tuple T gives a value V, values fold into an
// accumulator A whose zero value is empty, and A gives the result R.
// Except in Custom, only extract runs user code.
type kernel[T, V, A, R any] struct {
	name    string
	extract func(T) V
	add     func(acc *A, value V, time int64)
	// merge folds in src, which is later. It neither changes nor aliases src.
	merge func(dst, src *A)
	// result neither changes nor aliases acc.
	result func(acc *A) (R, error)

	// size gives, in O(1), the bytes that acc points to. It is set for exactly
	// the accumulators that own memory.
	size func(acc *A) int64
	// bounded marks one of those that stays about as small as one value.
	bounded bool
	// keepsValues marks one that holds every value.
	keepsValues bool
	// blind marks an extract that does nothing and need not be called.
	blind bool
	// fold is add over a batch, without a call per value.
	fold func(acc cell[A], rows []row, values []V)
	// fastLane wraps a lane in a reader without a call per value.
	fastLane func(*lane[T, V, A, R]) laneReader
}

func (k kernel[T, V, A, R]) aggregate() Aggregate[T, R] {
	if k.extract == nil {
		return invalid[T, R](k.name, nilFunction)
	}
	return Aggregate[T, R]{
		traits: traits{
			layout:      []string{fmt.Sprintf("%s(%v)", k.name, reflect.TypeFor[V]())},
			saveChecks:  []func() error{k.checkPersistent},
			keepsValues: k.keepsValues,
		},
		columns: func(to *columns[T], readers *[]rowReader, out *R) {
			c := &kernelColumn[T, V, A, R]{kernel: &k, out: out}
			c.shareExtraction(*to)
			*to = append(*to, c)
			*readers = append(*readers, c)
		},
		lanes: func(to *queue[T], readers *[]laneReader, out *R) {
			l := &lane[T, V, A, R]{kernel: &k, span: &to.span, out: out}
			if !k.blind {
				to.lanes = append(to.lanes, l)
			}
			if k.fastLane != nil {
				*readers = append(*readers, k.fastLane(l))
			} else {
				*readers = append(*readers, l)
			}
		},
	}
}

func (k *kernel[T, V, A, R]) checkPersistent() error {
	err := codec.Check[V]()
	if err == nil {
		err = codec.Check[A]()
	}
	if err != nil {
		return fmt.Errorf("agg.%s cannot be saved: %w", k.name, err)
	}
	return nil
}

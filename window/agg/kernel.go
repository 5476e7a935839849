package agg

import (
	"fmt"
	"reflect"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/state"
)

// kernel defines one aggregate, whatever its tuples: values V fold into an
// accumulator A whose zero value is empty, and A gives the result R.
// Except in Custom, it runs no user code.
type kernel[V, A, R any] struct {
	name string
	add  func(acc *A, value V, time int64)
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
	// ignoresTuple marks one that needs no value from a tuple.
	ignoresTuple bool
	// weigh estimates what a value points to. It is nil if a V cannot.
	weigh func(*V) int64
	// fold is add over a batch, without a call per value.
	fold func(acc cell[A], rows []row, values []V)
	// merged is merge over some rows, from an empty accumulator, without a call for each.
	merged func(acc cell[A], rows []row) A
	// foldSized is fold for accumulators that own memory, which it counts in held.
	foldSized func(acc cell[A], rows []row, values []V, times []int64, held *state.Arrays)
	// fastReader wraps a column in a reader without a call per value.
	fastReader func(*stackColumn[V, A, R]) queueReader
}

// aggregateOf folds what extract makes of each tuple.
func aggregateOf[T, V, A, R any](extract func(T) V, k *kernel[V, A, R]) Aggregate[T, R] {
	if extract == nil {
		return invalid[T, R](k.name, nilFunction)
	}
	if footprint.Points[V]() {
		k.weigh = footprint.Weigher[V]()
	}
	return Aggregate[T, R]{
		traits: kernelTraits(k.name, reflect.TypeFor[V](), k.keepsValues, codec.Check[V], codec.Check[A]),
		columns: func(to *tableParts[T], readers *rowReaders, out *R) {
			c := &kernelColumn[V, A, R]{kernel: k, out: out}
			to.feeders = append(to.feeders, &extractor[T, V]{extract, k.ignoresTuple, &c.in, twinOf(extract, to.feeders)})
			to.columns = append(to.columns, c)
			addLeaf[rowReader](readers, c, out)
		},
		queueColumns: func(to *queueInput[T], readers *queueReaders, out *R) {
			w := &stackWriter[T, V, A, R]{extract: extract, twin: twinOf(extract, to.writers)}
			c := &w.column
			c.kernel, c.span, c.out = k, &to.queue.span, out
			to.queue.fixed += footprint.Each[stackWriter[T, V, A, R]](1) + readerBytes
			if !k.ignoresTuple {
				to.writers, to.queue.columns = append(to.writers, w), append(to.queue.columns, c)
			}
			var reader queueReader = c
			if k.fastReader != nil {
				reader = k.fastReader(c)
			}
			addLeaf(readers, reader, out)
		},
	}
}

func kernelTraits(name string, value reflect.Type, keepsValues bool, checkValue, checkAccumulator func() error) traits {
	check := func() error {
		err := checkValue()
		if err == nil {
			err = checkAccumulator()
		}
		if err != nil {
			return fmt.Errorf("agg.%s cannot be saved: %w", name, err)
		}
		return nil
	}
	return traits{layout: []string{fmt.Sprintf("%s(%v)", name, value)}, saveChecks: []func() error{check}, keepsValues: keepsValues}
}

// named adds the name of an aggregate to an error, which may be nil.
func named(name string, err error) error {
	if err != nil {
		return fmt.Errorf("agg.%s: %w", name, err)
	}
	return nil
}

package agg

import (
	"fmt"
	"reflect"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/state"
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
	// ignoresTuple marks an extract that need not be called.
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
	fastReader func(*stackColumn[T, V, A, R]) queueReader
}

func (k kernel[T, V, A, R]) aggregate() Aggregate[T, R] {
	if k.extract == nil {
		return invalid[T, R](k.name, nilFunction)
	}
	if footprint.Points[V]() {
		k.weigh = footprint.Weigher[V]()
	}
	return Aggregate[T, R]{
		traits: traits{
			layout:      []string{fmt.Sprintf("%s(%v)", k.name, reflect.TypeFor[V]())},
			saveChecks:  []func() error{k.checkPersistent},
			keepsValues: k.keepsValues,
		},
		columns: func(to *columns[T], readers *rowReaders, out *R) {
			c := &kernelColumn[T, V, A, R]{kernel: &k, out: out, twin: twinOf(k.extract, *to)}
			*to = append(*to, c)
			addLeaf[rowReader](readers, c, out)
		},
		queueColumns: func(to *queue[T], readers *queueReaders, out *R) {
			c := &stackColumn[T, V, A, R]{kernel: &k, span: &to.span, out: out, twin: twinOf(k.extract, to.columns)}
			to.fixed += footprint.Each[stackColumn[T, V, A, R]](1) + readerBytes
			if !k.ignoresTuple {
				to.columns = append(to.columns, c)
			}
			if k.fastReader != nil {
				addLeaf(readers, k.fastReader(c), out)
			} else {
				addLeaf[queueReader](readers, c, out)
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

package agg

import (
	"fmt"
	"reflect"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/supplement"
)

// Custom is an aggregate of your own. Its accumulator starts as the zero A,
// which must be neutral for merge. What add and merge return replaces the
// accumulator, and only once every aggregate beside it has succeeded too.
// With no tuples, result is not called and the result is the zero R.
//
// If A holds a map, slice or pointer:
//   - add and merge may change and return their first argument, which may be the zero A;
//   - merge must neither change its second argument nor keep its memory: copy from it;
//   - result gets a copy made by merge, which it may change or return;
//   - what add changed in place stays changed if it, or a later Custom add, panics.
//
// merge must be associative; its second argument holds the later tuples.
func Custom[T, A, R any](add func(A, T) A, merge func(A, A) A, result func(A) R) Aggregate[T, R] {
	if add == nil || merge == nil || result == nil {
		return invalid[T, R]("Custom", nilFunction)
	}
	if supplement.IsTrusted[A]() {
		return trusted(add, merge, result)
	}
	accType := reflect.TypeFor[A]()
	f := &customFuncs[T, A]{
		add: add, merge: merge, weigh: footprint.Weigher[A](),
		shares: footprint.HoldsKind(accType, reflect.Slice, reflect.Map, reflect.Pointer, reflect.Interface),
	}
	k := &kernel[customAcc[A], customAcc[A], R]{
		name:  "Custom",
		add:   func(acc *customAcc[A], v customAcc[A], _ int64) { *acc = f.merged(*acc, v) },
		merge: func(dst, src *customAcc[A]) { *dst = f.merged(*dst, *src) },
		result: func(acc *customAcc[A]) (r R, _ error) {
			if acc.seen {
				r = result(f.copied(*acc).value)
			}
			return r, nil
		},
	}
	if f.shares {
		k.size = func(acc *customAcc[A]) int64 { return acc.bytes }
	}
	a := aggregateOf(func(t T) customAcc[A] { return f.added(customAcc[A]{}, t) }, k)
	a.custom = true
	a.layout = []string{fmt.Sprintf("Custom(%v)", accType)}
	a.columns = func(to *tableParts[T], readers *rowReaders, out *R) {
		c := &customColumn[T, A, R]{funcs: f}
		c.kernel, c.out = k, out
		to.feeders, to.columns = append(to.feeders, c), append(to.columns, c)
		addLeaf[rowReader](readers, c, out)
	}
	return a
}

type customAcc[A any] struct {
	value A
	seen  bool
	bytes int64 // remembered, since a map changes in place
}

type customFuncs[T, A any] struct {
	add    func(A, T) A
	merge  func(A, A) A
	weigh  func(*A) int64
	shares bool // whether copies of an A share memory
}

func (f *customFuncs[T, A]) added(acc customAcc[A], tuple T) customAcc[A] {
	return customAcc[A]{value: f.add(acc.value, tuple), seen: true}
}

func (f *customFuncs[T, A]) merged(dst, src customAcc[A]) customAcc[A] {
	switch {
	case !src.seen:
		return dst
	case !dst.seen && !f.shares:
		return src
	}
	return customAcc[A]{value: f.merge(dst.value, src.value), seen: true}
}

func (f *customFuncs[T, A]) copied(acc customAcc[A]) customAcc[A] {
	return f.merged(customAcc[A]{}, acc)
}

// customColumn computes the next accumulator aside, and stores it in the second phase.
type customColumn[T, A, R any] struct {
	kernelColumn[customAcc[A], customAcc[A], R]
	funcs *customFuncs[T, A]
}

func (*customColumn[T, A, R]) stage([]T) (int, error) { return 0, errCustomStaged }
func (*customColumn[T, A, R]) extractOne(T)           {}

func (c *customColumn[T, A, R]) tryAdd(r row, value T) {
	c.in.pending = c.funcs.added(*c.cell.in(r), value)
}

// tryMerge works on a copy, so that a failed merge can be repeated.
func (c *customColumn[T, A, R]) tryMerge(dst, src row) {
	c.in.pending = c.funcs.merged(c.funcs.copied(*c.cell.in(dst)), *c.cell.in(src))
}

func (c *customColumn[T, A, R]) addOne(r row, _ int64) { c.store(r) }
func (c *customColumn[T, A, R]) mergeRows(dst, _ row)  { c.store(dst) }

func (c *customColumn[T, A, R]) store(r row) {
	if c.funcs.shares {
		c.in.pending.bytes = c.funcs.weigh(&c.in.pending.value)
	}
	c.set(r, c.in.pending)
	c.in.pending = customAcc[A]{}
}

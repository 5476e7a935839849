package ops

import (
	"slices"
	"strconv"

	"github.com/weir/weir"
)

// preserving starts an operator with one input, "in", whose markers pass to its output, "out".
func preserving[T, U any](stream weir.Stream[T], kind string) (*weir.Operator, *weir.Input[T], *weir.Output[U]) {
	op := weir.NewOperator(stream.Pipeline(), kind)
	in := weir.NewInput(op, "in", stream)
	in.OnMarker(op.ForwardMarker)
	return op, in, weir.NewOutput[U](op, "out", weir.Preserving)
}

// stateless is [preserving] for an operator that keeps nothing from one tuple to the next.
func stateless[T, U any](stream weir.Stream[T], kind string) (*weir.Operator, *weir.Input[T], *weir.Output[U]) {
	op := weir.NewOperator(stream.Pipeline(), kind).Stateless()
	return op, weir.NewInput(op, "in", stream), weir.NewOutput[U](op, "out", weir.Preserving)
}

// Map turns each tuple into another, which keeps its event time.
func Map[T, U any](stream weir.Stream[T], transform func(T) U) weir.Stream[U] {
	op, in, out := stateless[T, U](stream, "map")
	op.Require(transform != nil, "the function is nil")
	in.OnBatch(func(batch *weir.Batch[T]) error {
		results, times := out.Reserve(len(batch.Tuples))
		copy(times, batch.Times)
		defer out.FillFor(nil)
		mapInto(results, batch.Tuples, transform, &batch.Done)
		return nil
	})
	return out.Stream()
}

// TryMap is [Map] for a function that can fail. After an error the tuple is
// tried again, as the restart policy says, and then goes to the error output.
func TryMap[T, U any](stream weir.Stream[T], transform func(T) (U, error)) weir.Stream[U] {
	op, in, out := stateless[T, U](stream, "map")
	op.Require(transform != nil, "the function is nil")
	in.OnTuple(func(tuple T) error {
		result, err := transform(tuple)
		if err == nil {
			out.Submit(result)
		}
		return err
	})
	return out.Stream()
}

// mapInto counts its progress in done, for a caller that must know it after a panic.
// As a function of its own, it has few variables to reload after each call.
//
//go:noinline
func mapInto[T, U any](results []U, tuples []T, transform func(T) U, done *int) {
	results = results[:len(tuples)]
	for i := range tuples {
		results[i] = transform(tuples[i])
		*done = i + 1
	}
}

// sift adds an operator that keeps some results. Choose writes those of a batch one after
// another, and notes for each tuple that it begins, and for the end, how many precede it.
func sift[T, U any](stream weir.Stream[T], kind string, hasFunction bool, choose func(batch *weir.Batch[T], results []U, before []int32) error) weir.Stream[U] {
	op, in, out := stateless[T, U](stream, kind)
	op.Require(hasFunction, "the function is nil")
	filtered := op.DropCounter("filtered")
	var before []int32
	in.OnBatch(func(batch *weir.Batch[T]) error {
		results, times := out.Reserve(len(batch.Tuples))
		before = slices.Grow(before[:0], len(results)+1)[:len(results)+1]
		defer func() {
			if times != nil {
				keepTimes(times, batch.Times[:batch.Done], before)
			}
			out.FillFor(before)
			filtered.Add(batch.Done - int(before[batch.Done]))
		}()
		return choose(batch, results, before)
	})
	return out.Stream()
}

func keepTimes(kept, times []int64, before []int32) {
	for i, t := range times {
		kept[before[i]] = t
	}
}

// oneIf compiles to no branch. Each candidate is written, and the next overwrites it
// unless it is kept: a branch on the verdict would be mispredicted.
func oneIf(keep bool) int32 {
	if keep {
		return 1
	}
	return 0
}

// Filter keeps the tuples for which keep is true, and counts the others as dropped.
func Filter[T any](stream weir.Stream[T], keep func(T) bool) weir.Stream[T] {
	return sift(stream, "filter", keep != nil, func(batch *weir.Batch[T], results []T, before []int32) error {
		var kept int32
		for i, tuple := range batch.Tuples {
			batch.Done, before[i], results[kept] = i, kept, tuple
			kept += oneIf(keep(tuple))
		}
		batch.Done, before[len(results)] = len(results), kept
		return nil
	})
}

// FilterMap is [Filter] and [Map] in one operator: it keeps the results for which
// convert also returns true, and counts the other tuples as dropped.
func FilterMap[T, U any](stream weir.Stream[T], convert func(T) (U, bool)) weir.Stream[U] {
	return sift(stream, "filterMap", convert != nil, func(batch *weir.Batch[T], results []U, before []int32) error {
		var kept int32
		for i, tuple := range batch.Tuples {
			batch.Done, before[i] = i, kept
			result, keep := convert(tuple)
			results[kept] = result
			kept += oneIf(keep)
		}
		batch.Done, before[len(results)] = len(results), kept
		return nil
	})
}

// FilterWithRest is [Filter] with a second output, "rest", for the tuples that
// are not kept. Markers go to both.
func FilterWithRest[T any](stream weir.Stream[T], keep func(T) bool) (kept, rest weir.Stream[T]) {
	op, in, out := stateless[T, T](stream, "filter")
	op.Require(keep != nil, "the function is nil")
	others := newSideOutput[T](op, "rest", weir.Preserving, "filtered")
	in.OnTuple(func(tuple T) error {
		if keep(tuple) {
			out.Submit(tuple)
		} else {
			others.divert(tuple, op.EventTime())
		}
		return nil
	})
	return out.Stream(), others.Stream()
}

// Functor sends, for each tuple that keep accepts, one result of each transform
// to an output of its own: "out0", "out1" and so on. A nil keep accepts all. If
// one transform fails, no output gets anything for that tuple.
func Functor[T, U any](stream weir.Stream[T], keep func(T) bool, transforms ...func(T) U) []weir.Stream[U] {
	op, in, outs, streams := fanOut[T, U](stream, "functor", len(transforms))
	transforms = slices.Clone(transforms)
	op.Require(!slices.ContainsFunc(transforms, func(f func(T) U) bool { return f == nil }), "a transform is nil")
	filtered := op.DropCounter("filtered")
	in.OnTuple(func(tuple T) error {
		if keep != nil && !keep(tuple) {
			filtered.Add(1)
			return nil
		}
		for i, transform := range transforms {
			outs[i].Submit(transform(tuple))
		}
		return nil
	})
	return streams
}

// MarkerPosition says on which side of a tuple [Punctor] puts its marker.
type MarkerPosition uint8

// The positions of a marker.
const (
	MarkBefore MarkerPosition = iota + 1
	MarkAfter
)

// Punctor passes every tuple, and adds a window marker next to each for which
// when is true. It drops incoming markers, and adds none at the end.
func Punctor[T any](stream weir.Stream[T], position MarkerPosition, when func(T) bool) weir.Stream[T] {
	op := weir.NewOperator(stream.Pipeline(), "punctor")
	op.Require(when != nil, "the function is nil")
	op.Require(position == MarkBefore || position == MarkAfter, "the position must be MarkBefore or MarkAfter")
	out := weir.NewOutput[T](op, "out", weir.Generating)
	weir.NewInput(op, "in", stream).OnTuple(func(tuple T) (err error) {
		marked := when(tuple)
		if marked && position == MarkBefore {
			err = out.Punctuate()
		}
		out.Submit(tuple)
		if marked && position == MarkAfter {
			err = out.Punctuate()
		}
		return err
	})
	return out.Stream()
}

// FlatMap turns each tuple into any number of others, which keep its event time.
// If expand returns an error, what it emitted is taken back and the tuple is tried again.
func FlatMap[T, U any](stream weir.Stream[T], expand func(tuple T, emit func(U)) error) weir.Stream[U] {
	op, in, out := stateless[T, U](stream, "flatMap")
	op.Require(expand != nil, "the function is nil")
	emit := out.Submit
	in.OnTuple(func(tuple T) error { return expand(tuple, emit) })
	return out.Stream()
}

// Union merges streams in the order that their tuples arrive. Its inputs are
// "in0", "in1" and so on; its watermark is the least of theirs, and its output is Free.
func Union[T any](first weir.Stream[T], others ...weir.Stream[T]) weir.Stream[T] {
	op := weir.NewOperator(first.Pipeline(), "union")
	out := weir.NewOutput[T](op, "out", weir.Free)
	for i, stream := range append([]weir.Stream[T]{first}, others...) {
		weir.NewInput(op, "in"+strconv.Itoa(i), stream).OnBatch(func(batch *weir.Batch[T]) error {
			results, times := out.Reserve(len(batch.Tuples))
			batch.Done = copy(results, batch.Tuples)
			for j := copy(times, batch.Times); j < len(times); j++ {
				times[j] = op.EventTime()
			}
			out.FillFor(nil)
			return nil
		})
	}
	return out.Stream()
}

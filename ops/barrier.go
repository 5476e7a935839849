package ops

import (
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/fault"
)

// Barrier combines the k-th tuples of all its inputs, "in0", "in1" and so on,
// into one, which has the latest of their event times. It ignores markers. A
// tuple whose partner can no longer come is counted as dropped. If combine keeps
// failing, all its tuples go to the error output, so that later ones still meet.
func Barrier[T, U any](streams []weir.Stream[T], combine func(tuples []T) U, options ...BufferOption) weir.Stream[U] {
	return BarrierBy(allUnkeyed(streams), combine, options...)
}

// BarrierBy is [Barrier] for each key on its own.
func BarrierBy[K comparable, T, U any](inputs []Keyed[K, T], combine func(tuples []T) U, options ...BufferOption) weir.Stream[U] {
	m := meetingOf(inputs, "barrier", options)
	m.op.Require(combine != nil, "the function is nil")
	// Each attempt gets a slice of its own, to keep or to change.
	return combining(m, func(tuples []T) U { return combine(slices.Clone(tuples)) })
}

// Barrier2 is [Barrier] for two streams of different types.
func Barrier2[A, B, U any](first weir.Stream[A], second weir.Stream[B], combine func(A, B) U, options ...BufferOption) weir.Stream[U] {
	return Barrier2By(Unkeyed(first), Unkeyed(second), combine, options...)
}

// oneOfTwo holds a tuple of either input of a Barrier2.
type oneOfTwo[A, B any] struct {
	First  A
	Second B
}

func (o oneOfTwo[A, B]) side(second bool) fault.Wrapped {
	if second {
		return fault.Wrapped{Tuple: o.Second}
	}
	return fault.Wrapped{Tuple: o.First}
}

// Barrier2By is [Barrier2] for each key on its own.
func Barrier2By[K comparable, A, B, U any](first Keyed[K, A], second Keyed[K, B], combine func(A, B) U, options ...BufferOption) weir.Stream[U] {
	type either = oneOfTwo[A, B]
	m := newMeeting[K, either](first.stream.Pipeline(), "barrier", 2, first.unkeyed, options)
	m.op.Require(combine != nil, "the function is nil")
	attend(m, first, func(a A) either { return either{First: a} }, func(e either) A { return e.First })
	attend(m, second, func(b B) either { return either{Second: b} }, func(e either) B { return e.Second })
	return combining(m, func(tuples []either) U { return combine(tuples[0].First, tuples[1].Second) })
}

func combining[K comparable, E, U any](m *meeting[K, E], combine func([]E) U) weir.Stream[U] {
	out := weir.NewOutput[U](m.op, "out", weir.Free)
	calls := newAttempts[K](m.op, func(tuples []E) (U, error) { return combine(tuples), nil })
	m.emit = func(key K, tuples []E, times []int64) error {
		result, failure := calls.run(key, tuples)
		if failure == nil {
			// The tuple that came last was not behind the watermark, so neither is this.
			out.SubmitAt(result, slices.Max(times))
			return nil
		}
		for i, tuple := range tuples {
			if err := m.inputs[i].reject(tuple, failure); err != nil {
				return err
			}
		}
		return nil
	}
	return out.Stream()
}

// Pair is a [Barrier] that sends the tuples that meet one by one, in the order of
// their inputs, and then a window marker. They keep their event times, so the
// watermark waits for the oldest that is held.
func Pair[T any](streams []weir.Stream[T], options ...BufferOption) weir.Stream[T] {
	return PairBy(allUnkeyed(streams), options...)
}

// PairBy is [Pair] for each key on its own.
func PairBy[K comparable, T any](inputs []Keyed[K, T], options ...BufferOption) weir.Stream[T] {
	m := meetingOf(inputs, "pair", options)
	m.holdWatermarks()
	out := weir.NewOutput[T](m.op, "out", weir.Generating)
	m.emit = func(_ K, tuples []T, times []int64) error {
		for i, tuple := range tuples {
			out.SubmitAt(tuple, times[i])
		}
		return out.Punctuate()
	}
	return out.Stream()
}

func allUnkeyed[T any](streams []weir.Stream[T]) []Keyed[NoKey, T] {
	inputs := make([]Keyed[NoKey, T], len(streams))
	for i, stream := range streams {
		inputs[i] = Unkeyed(stream)
	}
	return inputs
}

func meetingOf[K comparable, T any](inputs []Keyed[K, T], kind string, options []BufferOption) *meeting[K, T] {
	var first Keyed[K, T]
	if len(inputs) > 0 {
		first = inputs[0]
	}
	m := newMeeting[K, T](first.stream.Pipeline(), kind, len(inputs), first.unkeyed, options)
	same := func(tuple T) T { return tuple }
	for _, input := range inputs {
		attend(m, input, same, same)
	}
	return m
}

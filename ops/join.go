package ops

import (
	"errors"
	"iter"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window"
)

// JoinSide is one input of a [Join]: a stream, its window, and the value E by
// which its tuples match.
type JoinSide[E comparable, T any] struct {
	stream   weir.Stream[T]
	spec     window.Spec
	equality func(T) E
	outer    bool
	// standIn takes this side's place beside an unmatched tuple of the other.
	standIn *T
	// attach hides the type of the key that partitions the window.
	attach func(*joinInput[E, T], *weir.Input[T])
}

// Side describes an input of a [Join]. The window must be sliding, with the
// trigger Count(1). The input's key gives each key a window of its own, but plays
// no part in matching. To compare every pair, let equality return a constant.
func Side[K, E comparable, T any](input Keyed[K, T], spec window.Spec, equality func(T) E) JoinSide[E, T] {
	return JoinSide[E, T]{stream: input.stream, spec: spec, equality: equality, attach: func(side *joinInput[E, T], in *weir.Input[T]) {
		side.op.Require(input.key != nil && equality != nil, "a side's key or equality function is nil")
		attachJoinWindow(side, in, input.partitionKey())
	}}
}

// Outer makes the join emit this side's tuples that never matched, when they
// are evicted or the input ends.
func (s JoinSide[E, T]) Outer() JoinSide[E, T] {
	s.outer = true
	return s
}

// Default sets the tuple that stands for this side beside an unmatched tuple of
// the other. Without it, that is the zero value.
func (s JoinSide[E, T]) Default(tuple T) JoinSide[E, T] {
	s.standIn = &tuple
	return s
}

// Joined is a pair of tuples. In an outer join, one of them may be missing.
type Joined[L, R any] struct {
	Left     L    `json:"left"`
	Right    R    `json:"right"`
	HasLeft  bool `json:"has_left"`
	HasRight bool `json:"has_right"`
}

// Join pairs each arriving tuple with the tuples in the other side's window
// that have an equal value, oldest first, and then stores it in its own. If match
// is not nil, it must hold too. A window marker follows the pairs of one tuple.
// Its ports are "left", "right" and "out".
func Join[E comparable, L, R any](left JoinSide[E, L], right JoinSide[E, R], match func(L, R) bool) weir.Stream[Joined[L, R]] {
	j := newJoin(left, right, match)
	j.op.Require(left.standIn == nil || right.outer, "the left side has a Default, but the right side is not Outer")
	j.op.Require(right.standIn == nil || left.outer, "the right side has a Default, but the left side is not Outer")
	var standIns Joined[L, R]
	if left.standIn != nil {
		standIns.Left = *left.standIn
	}
	if right.standIn != nil {
		standIns.Right = *right.standIn
	}
	j.left.emitUnmatched = func(tuple L) { j.emit(Joined[L, R]{Left: tuple, Right: standIns.Right, HasLeft: true}) }
	j.right.emitUnmatched = func(tuple R) { j.emit(Joined[L, R]{Left: standIns.Left, Right: tuple, HasRight: true}) }
	return j.out.Stream()
}

// JoinApart is an outer [Join] that emits unmatched tuples unchanged, on the
// Free ports "unmatchedLeft" and "unmatchedRight".
func JoinApart[E comparable, L, R any](left JoinSide[E, L], right JoinSide[E, R], match func(L, R) bool) (
	pairs weir.Stream[Joined[L, R]], unmatchedLeft weir.Stream[L], unmatchedRight weir.Stream[R],
) {
	j := newJoin(left, right, match)
	j.op.Require(left.outer || right.outer, "an inner join has no unmatched outputs: make a side Outer")
	j.op.Require(left.standIn == nil && right.standIn == nil, "a join with unmatched outputs takes no Default")
	leftOut, rightOut := weir.NewOutput[L](j.op, "unmatchedLeft", weir.Free), weir.NewOutput[R](j.op, "unmatchedRight", weir.Free)
	j.left.emitUnmatched, j.right.emitUnmatched = leftOut.Submit, rightOut.Submit
	return j.out.Stream(), leftOut.Stream(), rightOut.Stream()
}

type join[E comparable, L, R any] struct {
	op    *weir.Operator
	out   *weir.Output[Joined[L, R]]
	left  *joinInput[E, L]
	right *joinInput[E, R]
	// emitted says that out has had a tuple since its last marker.
	emitted bool
}

func newJoin[E comparable, L, R any](left JoinSide[E, L], right JoinSide[E, R], match func(L, R) bool) *join[E, L, R] {
	op := weir.NewOperator(left.stream.Pipeline(), "join")
	j := &join[E, L, R]{op: op, out: weir.NewOutput[Joined[L, R]](op, "out", weir.Generating)}
	j.left, j.right = newJoinInput(op, "left", left, j.endBatch), newJoinInput(op, "right", right, j.endBatch)
	if match == nil {
		match = func(L, R) bool { return true }
	}
	j.left.probe = prober(j.right, match, func(l L, r R) { j.emit(Joined[L, R]{l, r, true, true}) })
	j.right.probe = prober(j.left, func(r R, l L) bool { return match(l, r) }, func(r R, l L) { j.emit(Joined[L, R]{l, r, true, true}) })
	declared(op).OnReset(func() { j.emitted = false })
	op.OnEnd(func() error {
		j.left.emitRemaining()
		j.right.emitRemaining()
		return j.endBatch()
	})
	return j
}

func (j *join[E, L, R]) emit(pair Joined[L, R]) {
	j.out.Submit(pair)
	j.emitted = true
}

func (j *join[E, L, R]) endBatch() error {
	if !j.emitted {
		return nil
	}
	j.emitted = false
	return j.out.Punctuate()
}

// prober returns a function that pairs a tuple with those held by the other
// side. It marks none before match, which may panic, has seen them all.
func prober[E comparable, T, U any](other *joinInput[E, U], match func(T, U) bool, emit func(T, U)) func(T, E) bool {
	var found []*heldTuple[E, U]
	return func(tuple T, value E) bool {
		found = found[:0]
		for held := other.firstWith(value); held != nil; held = held.next {
			if match(tuple, held.Tuple) {
				found = append(found, held)
			}
		}
		for _, held := range found {
			held.Matched = true
			emit(tuple, held.Tuple)
		}
		clear(found)
		return len(found) > 0
	}
}

func acceptJoinWindow(spec window.Spec) error {
	if spec.Kind() != window.KindSliding || spec.Trigger() != window.Count(1) {
		return errors.New("a join needs a sliding window with the trigger count(1)")
	}
	return nil
}

// joinInput is the running state of a side.
type joinInput[E comparable, T any] struct {
	JoinSide[E, T]
	op *weir.Operator
	// probe reports whether the tuple matched.
	probe         func(T, E) bool
	emitUnmatched func(T)
	endBatch      func() error
	unmatched     weir.Counter

	// partitions yields what each partition of the window holds.
	partitions iter.Seq[heldTuples[E, T]]
	index      *state.Table[E, heldChain[E, T]]
	arrivals   int64
	held       int
	size       state.Sampler[T]
	// arriving is the tuple that has probed, and is about to be stored.
	arriving *heldTuple[E, T]
}

func newJoinInput[E comparable, T any](op *weir.Operator, name string, side JoinSide[E, T], endBatch func() error) *joinInput[E, T] {
	input := &joinInput[E, T]{JoinSide: side, op: op, endBatch: endBatch, index: state.NewTable[E, heldChain[E, T]](), unmatched: op.DropCounter("unmatched")}
	if op.Require(side.attach != nil, "the %s side is not made by Side", name) {
		side.attach(input, weir.NewInput(op, name, side.stream))
		op.OnOpen(input.rebuildIndex)
	}
	return input
}

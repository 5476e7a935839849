package weir

import (
	"cmp"
	"errors"

	"github.com/weir/weir/internal/graph"
)

// Stream is what flows out of an output port. Any number of operators may read
// one stream, and each gets every tuple.
//
// The zero Stream belongs to no pipeline, so what is built on it alone never runs.
// For a stream whose producer comes later, use [Pending].
type Stream[T any] struct {
	_        [0]*T // keeps streams of different types from being converted to each other
	pipeline *Pipeline
	op       *Operator // nil if the stream is pending
	origin   *graph.Origin
	// keyCheck is set where the inputs built on the stream must check its keys; see [CheckKeys].
	keyCheck *graph.Check
}

// Pending returns a stream whose producer comes later, by [Connect], or never,
// where the inputs built on it are connected with [Pipeline.Wire]. It is how a
// graph gets a feedback loop.
func Pending[T any](p *Pipeline) Stream[T] { return Stream[T]{pipeline: p, origin: &graph.Origin{}} }

// Connect makes from a producer of a [Pending] stream. It may be given several.
func Connect[T any](from, pending Stream[T]) {
	if pending.pipeline == nil || pending.op != nil || from.pipeline != pending.pipeline {
		cmp.Or(pending.pipeline, from.pipeline).refuseConnection("", "", "weir.Connect needs a stream, and a Pending stream of the same pipeline")
		return
	}
	pending.origin.Connects = append(pending.origin.Connects, from.origin)
}

const invalidConnection = "invalid-connection"

// refuseConnection does nothing to the nil pipeline of a zero Stream.
func (p *Pipeline) refuseConnection(operator, port, cause string) {
	if p != nil {
		p.declared.Refuse(&BuildError{Operator: operator, Port: port, Code: invalidConnection, Err: errors.New(cause)})
	}
}

// Pipeline returns the pipeline that the stream belongs to.
func (s Stream[T]) Pipeline() *Pipeline { return s.pipeline }

// Operator returns the operator that produces the stream.
func (s Stream[T]) Operator() *Operator {
	if s.op != nil {
		return s.op
	}
	return s.pipeline.refusePendingOperator()
}

// refusePendingOperator returns a stand-in, which belongs to no pipeline.
func (p *Pipeline) refusePendingOperator() *Operator {
	p.refuseConnection("", "", "a Pending stream has no operator to name or configure")
	return NewOperator(nil, "pending")
}

// Named names the stream's operator, and returns the stream.
func (s Stream[T]) Named(name string) Stream[T] {
	s.Operator().Named(name)
	return s
}

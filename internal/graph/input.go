package graph

import (
	"errors"
	"reflect"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/typesys"
)

// Input is the part of an input port that does not depend on its tuple type.
type Input struct {
	Port
	Inlet   *actors.Inlet
	Origins []*Origin

	Mode                              punctuation.InputMode
	PunctWindow, Optional, NeedsTimes bool
	// ReadFirst says that the operator pauses its other inputs until this one has ended.
	ReadFirst bool
	// Check, if not nil, applies to the tuple handler that is set after it.
	Check                       *Check
	handlesTuples, takesBatches bool
}

// TypedInput is an input port. Its methods work as those of weir.Input.
type TypedInput[T any] struct {
	Input
	Typed *actors.TypedInlet[T]
}

// NewInput adds an input port to the operator.
func NewInput[T any](op *Operator, name string) *TypedInput[T] {
	port := newPort(op, name, reflect.TypeFor[T](), typesys.For[T]())
	in := &TypedInput[T]{Input: Input{Port: port}, Typed: actors.NewInlet[T](op.Node, name)}
	in.Inlet, op.Inputs = &in.Typed.Inlet, append(op.Inputs, &in.Input)
	return in
}

// OnTuple sets the handler for each tuple.
func (in *TypedInput[T]) OnTuple(handler func(T) error) {
	in.Typed.OnTuple = handler
	claimTuples(&in.Input, &in.Typed.OnTuple, handler != nil)
}

// OnSpan sets a handler for runs of tuples.
func (in *TypedInput[T]) OnSpan(handler func(tuples []T, times []int64) error) {
	in.Typed.OnSpan = handler
	claimTuples(&in.Input, &in.Typed.OnSpan, handler != nil)
}

// OnBatch sets a handler for tuples with the marks among them.
func (in *TypedInput[T]) OnBatch(handler func(*actors.Batch[T]) error) {
	claimTuples(&in.Input, &handler, handler != nil)
	in.takesBatches = true
	in.Typed.OnBatch(handler)
}

// claimTuples takes a pointer to the input's tuple handler, and puts the input's check before that handler.
func claimTuples(in *Input, handler any, ok bool) {
	if in.handlesTuples || !ok {
		in.Op.Refuse(in.Name, InvalidOperator, errors.New("it needs exactly one tuple handler, which is not nil"))
	}
	in.handlesTuples = true
	if in.Check != nil {
		in.Check.wrap(in.Name, handler)
	}
}

// Reject sends a tuple to the error output.
func (in *TypedInput[T]) Reject(tuple T, reason error) error {
	return in.Op.Node.Reject(&actors.Failure{Input: in.Name, Tuple: tuple, Err: reason})
}

// OnMarker adds a handler for window markers.
func (in *Input) OnMarker(handler func() error) {
	in.Inlet.OnMarker = append(in.Inlet.OnMarker, handler)
}

// OnFinal adds a handler that runs once every connection of the port has ended.
func (in *Input) OnFinal(handler func() error) { in.Inlet.OnFinal = append(in.Inlet.OnFinal, handler) }

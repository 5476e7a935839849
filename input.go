package weir

import (
	"cmp"
	"errors"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
)

// InputPort is an [Input] of any tuple type.
type InputPort interface{ input() *graph.Input }

// Input is an input port. By default it carries data, must be connected, and is
// Oblivious: window markers do not drive the operator.
type Input[T any] struct {
	inputHolder //nolint:unused // package state calls its promoted method
	op          *Operator
	port        *graph.TypedInput[T]
}

type inputHolder = state.Holder[*graph.Input] //nolint:unused // as in Input

func (in *Input[T]) input() *graph.Input {
	if in == nil {
		return &graph.Input{} // of no operator, so the build refuses it
	}
	return &in.port.Input
}

// Marker is a window marker that has arrived at an input.
type Marker struct {
	// Input names the port.
	Input string
}

// NewInput adds an input port to the operator, fed by the given streams.
func NewInput[T any](op *Operator, name string, streams ...Stream[T]) *Input[T] {
	port := graph.NewInput[T](op.declared, name)
	for _, stream := range streams {
		op.feed(&port.Input, stream.pipeline, stream.origin, stream.keyCheck)
	}
	in := &Input[T]{op: op, port: port}
	*state.Held(in) = &port.Input
	return in
}

// feed connects a stream, given by its parts, to one of the operator's inputs.
func (op *Operator) feed(in *graph.Input, pipeline *Pipeline, origin *graph.Origin, keyCheck *graph.Check) {
	if pipeline != op.pipeline {
		op.declared.Refuse(in.Name, invalidConnection, errors.New("its stream belongs to another pipeline, or is the zero Stream"))
		// An operator whose first stream is the zero one is in no pipeline that will ever be checked.
		pipeline.refuseConnection(op.node.Name, in.Name, "it reads a stream of this pipeline, but was built on the zero Stream or in another pipeline")
		return
	}
	in.Origins, in.Check = append(in.Origins, origin), cmp.Or(in.Check, keyCheck)
}

// Control declares that the port's handlers change state but submit nothing. It
// is served even when the outputs are full, and does not hold the watermark back.
func (in *Input[T]) Control() *Input[T] {
	in.port.Inlet.Control = true
	return in
}

// Optional declares that the port may be left unconnected.
func (in *Input[T]) Optional() *Input[T] {
	in.port.Optional = true
	return in
}

// Expecting declares that the port needs window markers, so the build checks that it gets them.
func (in *Input[T]) Expecting() *Input[T] {
	in.port.Mode = punctuation.Expecting
	return in
}

// NeedsEventTime declares that the port's tuples must have event times.
func (in *Input[T]) NeedsEventTime() *Input[T] {
	in.port.NeedsTimes = true
	return in
}

// Pausable declares that the operator may pause the port. Tuples that wait for
// it are saved in checkpoints.
func (in *Input[T]) Pausable() *Input[T] {
	in.port.Inlet.Pausable, in.port.Op.KeepsState = true, true
	return in
}

// OnTuple sets the handler for each tuple. A port has this, [Input.OnSpan] or [Input.OnBatch].
func (in *Input[T]) OnTuple(handler func(tuple T) error) { in.port.OnTuple(handler) }

// OnSpan sets a handler for runs of tuples with no mark between them that the operator would notice,
// which is cheaper than a call for each. Times holds their event times, or is nil outside
// an event-time graph. Both slices are read-only, and valid during the call.
//
// A handler that may fail or pause part-way reports its progress with
// [Input.Handled]; the tuple after those is the one that failed, and is retried alone.
func (in *Input[T]) OnSpan(handler func(tuples []T, times []int64) error) { in.port.OnSpan(handler) }

// Handled commits what has been done for the first count tuples of the current span.
func (in *Input[T]) Handled(count int) { in.port.Typed.Handled(count) }

// OnMarker adds a handler for window markers. Without one they are dropped; a
// Preserving output needs one that forwards them, such as [Operator.ForwardMarker].
func (in *Input[T]) OnMarker(handler func(Marker) error) { onMarker(&in.port.Input, handler) }

func onMarker(in *graph.Input, handler func(Marker) error) {
	in.Op.Require(handler != nil, "the marker handler is nil")
	in.OnMarker(func() error { return handler(Marker{in.Name}) })
}

// OnFinal adds a handler that runs once every connection of the port has ended. It may still submit.
func (in *Input[T]) OnFinal(handler func() error) {
	in.port.Op.Require(handler != nil, "the final handler is nil")
	in.port.OnFinal(handler)
}

// Pause stops the port at its next tuple or window marker, while the operator
// goes on serving its other ports. Watermarks and a final ahead of that still arrive.
func (in *Input[T]) Pause() { in.port.Inlet.SetPause(actors.PauseData) }

// PauseAll is [Input.Pause] for watermarks and the final too.
func (in *Input[T]) PauseAll() { in.port.Inlet.SetPause(actors.PauseAll) }

// Resume ends a pause.
func (in *Input[T]) Resume() { in.port.Inlet.SetPause(actors.Flowing) }

// Closed reports whether the port has had its final, and the final's handlers have returned.
func (in *Input[T]) Closed() bool { return in.port.Inlet.Closed() }

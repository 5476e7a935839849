package weir

import (
	"cmp"
	"errors"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/punctuation"
)

// InputPort is an [Input] of any tuple type.
type InputPort interface{ input() *inputPort }

type inputPort struct {
	port
	inlet   *actors.Inlet
	origins []*origin

	mode                              punctuation.InputMode
	punctWindow, optional, needsTimes bool
	handlesTuples, takesBatches       bool
}

// Input is an input port. By default it carries data, must be connected, and is
// Oblivious: window markers do not drive the operator.
type Input[T any] struct {
	inputPort
	typed *actors.TypedInlet[T]
	keyOf *func(T) string
}

func (in *Input[T]) input() *inputPort {
	if in == nil {
		return &inputPort{} // of no operator, so the build refuses it
	}
	return &in.inputPort
}

// Marker is a window marker that has arrived at an input.
type Marker struct {
	// Input names the port.
	Input string
}

// NewInput adds an input port to the operator, fed by the given streams.
func NewInput[T any](op *Operator, name string, streams ...Stream[T]) *Input[T] {
	in := &Input[T]{inputPort: inputPort{port: newPort[T](op, name)}, typed: actors.NewInlet[T](op.node, name)}
	in.inlet = &in.typed.Inlet
	op.inputs = append(op.inputs, &in.inputPort)
	for _, stream := range streams {
		if stream.pipeline != op.pipeline {
			op.refuse(name, "invalid-connection", errors.New("its stream belongs to another pipeline, or is the zero Stream"))
			// An operator whose first stream is the zero one is in no pipeline that will ever be checked.
			if p := stream.pipeline; p != nil {
				p.faults = append(p.faults, &BuildError{Operator: op.node.Name, Port: name, Code: "invalid-connection",
					Err: errors.New("it reads a stream of this pipeline, but was built on the zero Stream or in another pipeline")})
			}
			continue
		}
		in.origins, in.keyOf = append(in.origins, stream.origin), cmp.Or(in.keyOf, stream.keyOf)
	}
	return in
}

// Control declares that the port's handlers change state but submit nothing. It
// is served even when the outputs are full, and does not hold the watermark back.
func (in *Input[T]) Control() *Input[T] {
	in.inlet.Control = true
	return in
}

// Optional declares that the port may be left unconnected.
func (in *Input[T]) Optional() *Input[T] {
	in.optional = true
	return in
}

// Expecting declares that the port needs window markers, so the build checks that it gets them.
func (in *Input[T]) Expecting() *Input[T] {
	in.mode = punctuation.Expecting
	return in
}

// NeedsEventTime declares that the port's tuples must have event times.
func (in *Input[T]) NeedsEventTime() *Input[T] {
	in.needsTimes = true
	return in
}

// Pausable declares that the operator may pause the port. Tuples that wait for
// it are saved in checkpoints.
func (in *Input[T]) Pausable() *Input[T] {
	in.inlet.Pausable, in.op.keepsState = true, true
	return in
}

// OnTuple sets the handler for each tuple. A port has this, [Input.OnSpan] or [Input.OnBatch].
func (in *Input[T]) OnTuple(handler func(tuple T) error) {
	in.claimTuples(handler != nil)
	if in.typed.OnTuple = handler; in.keyOf != nil {
		in.typed.OnTuple = func(tuple T) error {
			if err := in.checkKey(tuple); err != nil {
				return err
			}
			return handler(tuple)
		}
	}
}

// OnSpan sets a handler for runs of tuples with no mark between them that the operator would notice,
// which is cheaper than a call for each. Times holds their event times, or is nil outside
// an event-time graph. Both slices are read-only, and valid during the call.
//
// A handler that may fail or pause part-way reports its progress with
// [Input.Handled]; the tuple after those is the one that failed, and is retried alone.
func (in *Input[T]) OnSpan(handler func(tuples []T, times []int64) error) {
	in.claimTuples(handler != nil)
	if in.typed.OnSpan = handler; in.keyOf != nil {
		in.typed.OnSpan = func(tuples []T, times []int64) error {
			if err := in.checkKeys(tuples); err != nil {
				return err
			}
			return handler(tuples, times)
		}
	}
}

func (in *Input[T]) checkKeys(tuples []T) error {
	for i := range tuples {
		if err := in.checkKey(tuples[i]); err != nil {
			return err
		}
	}
	return nil
}

func (in *inputPort) claimTuples(ok bool) {
	if in.handlesTuples || !ok {
		in.op.Refuse(in.name, errors.New("it needs exactly one tuple handler, which is not nil"))
	}
	in.handlesTuples = true
}

// Handled commits what has been done for the first count tuples of the current span.
func (in *Input[T]) Handled(count int) { in.typed.Handled(count) }

// OnMarker adds a handler for window markers. Without one they are dropped; a
// Preserving output needs one that forwards them, such as [Operator.ForwardMarker].
func (in *Input[T]) OnMarker(handler func(Marker) error) {
	in.op.Require(handler != nil, "the marker handler is nil")
	in.inlet.OnMarker = append(in.inlet.OnMarker, func() error { return handler(Marker{in.name}) })
}

// OnFinal adds a handler that runs once every connection of the port has ended. It may still submit.
func (in *Input[T]) OnFinal(handler func() error) {
	in.op.Require(handler != nil, "the final handler is nil")
	in.inlet.OnFinal = append(in.inlet.OnFinal, handler)
}

// Pause stops the port at its next tuple or window marker, while the operator
// goes on serving its other ports. Watermarks and a final ahead of that still arrive.
func (in *Input[T]) Pause() { in.inlet.SetPause(actors.PauseData) }

// PauseAll is [Input.Pause] for watermarks and the final too.
func (in *Input[T]) PauseAll() { in.inlet.SetPause(actors.PauseAll) }

// Resume ends a pause.
func (in *Input[T]) Resume() { in.inlet.SetPause(actors.Flowing) }

// Closed reports whether the port has had its final, and the final's handlers have returned.
func (in *Input[T]) Closed() bool { return in.inlet.Closed() }

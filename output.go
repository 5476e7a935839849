package weir

import (
	"fmt"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/typesys"
)

// The modes of an output port, which say what it does about window markers.
const (
	// Generating ports make markers of their own, and pass on none.
	Generating = punctuation.Generating
	// Free ports carry no markers.
	Free = punctuation.Free
	// Preserving ports pass on the markers of one input, and add none.
	Preserving = punctuation.Preserving
)

type outputPort struct {
	port
	outlet *actors.Outlet
	// canSave says whether tuples waiting behind the port can be saved.
	canSave func() error

	mode      punctuation.OutputMode
	source    *inputPort
	scope     []*inputPort
	connected bool
}

// Output is an output port.
type Output[T any] struct {
	outputPort
	typed *actors.TypedOutlet[T]
}

// NewOutput adds an output port to the operator. The runtime holds it to its mode.
func NewOutput[T any](op *Operator, name string, mode punctuation.OutputMode) *Output[T] {
	out := &Output[T]{outputPort: outputPort{port: newPort[T](op, name), mode: mode, canSave: codec.Check[T]}}
	out.typed = actors.NewOutlet[T](op.node, name)
	out.outlet = &out.typed.Outlet
	out.typed.Check, _ = any(typesys.Message.Check).(func(T) error)
	op.outputs = append(op.outputs, &out.outputPort)
	return out
}

// Preserves names the input whose markers a Preserving port passes on. An
// operator with one input need not say.
func (out *Output[T]) Preserves(in InputPort) *Output[T] {
	if out.owns(in) {
		out.source = in.input()
	}
	return out
}

// ClosesWith sets the port's final scope: it closes once these inputs have. The
// default is all inputs. With none, only [Output.Close] closes it.
func (out *Output[T]) ClosesWith(inputs ...InputPort) *Output[T] {
	out.scope, out.outlet.Scope, out.outlet.ManualFinal = nil, nil, len(inputs) == 0
	for _, in := range inputs {
		if out.owns(in) {
			out.scope, out.outlet.Scope = append(out.scope, in.input()), append(out.outlet.Scope, in.input().inlet)
		}
	}
	return out
}

func (out *outputPort) owns(in InputPort) bool {
	return out.op.Require(in != nil && in.input().op == out.op, "output %q refers to an input that is not this operator's", out.name)
}

func (out *outputPort) sourceInput() *inputPort {
	switch {
	case out.mode != Preserving:
		return nil
	case out.source == nil && len(out.op.inputs) == 1:
		return out.op.inputs[0]
	default:
		return out.source
	}
}

// Stream returns what the port sends, for other operators to read.
func (out *Output[T]) Stream() Stream[T] {
	return Stream[T]{pipeline: out.op.pipeline, origin: &origin{port: &out.outputPort}}
}

// Connected reports, in handlers, whether anything reads the port.
func (out *Output[T]) Connected() bool { return out.connected }

// Submit sends a tuple with the event time of the one being handled.
//
// If the handler then fails, the tuple is taken back. Only a call that submits
// more than 4096 tuples to a port sends them early; its retry skips as many.
func (out *Output[T]) Submit(tuple T) { out.typed.Submit(tuple, out.op.node.Time()) }

// SubmitAt is [Output.Submit] with the given event time.
func (out *Output[T]) SubmitAt(tuple T, eventTime int64) { out.typed.Submit(tuple, eventTime) }

// Reserve lets a span handler write tuples straight into the outgoing batch. It
// returns room for count of them and for their event times, or nil times outside
// an event-time graph. [Output.Fill] must follow before the port is used again.
func (out *Output[T]) Reserve(count int) (tuples []T, times []int64) { return out.typed.Reserve(count) }

// Fill submits the first count of the reserved tuples.
func (out *Output[T]) Fill(count int) { out.typed.Fill(count) }

// Punctuate sends a window marker of the operator's own. On a port that is not
// Generating it returns an error, which the handler must return.
func (out *Output[T]) Punctuate() error {
	if out.mode != Generating {
		return Fatal(fmt.Errorf("output %q is %v, so it may not make window markers; declare it Generating", out.name, out.mode))
	}
	out.outlet.Mark(punctuation.Mark{Kind: punctuation.Window})
	return nil
}

// Forward passes on a window marker. Unless the port is Preserving and the marker
// came from its source input, it returns an error, which the handler must return.
func (out *Output[T]) Forward(marker Marker) error { return out.forward(marker) }

func (out *outputPort) forward(marker Marker) error {
	switch source := out.sourceInput(); {
	case source == nil:
		return Fatal(fmt.Errorf("output %q is %v, so it may not forward window markers; declare it Preserving", out.name, out.mode))
	case source.name != marker.Input:
		return Fatal(fmt.Errorf("output %q preserves the window markers of input %q, not those of %q", out.name, source.name, marker.Input))
	case !out.outlet.Forward(source.inlet):
		return Fatal(fmt.Errorf("output %q is Preserving, so it may not forward more window markers than input %q received", out.name, source.name))
	}
	return nil
}

// Close sends the final. Tuples submitted after it are dropped and counted.
func (out *Output[T]) Close() { out.outlet.Mark(punctuation.Mark{Kind: punctuation.Final}) }

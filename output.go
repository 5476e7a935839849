package weir

import (
	"time"

	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/punctuation"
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

// Output is an output port.
type Output[T any] struct {
	op   *Operator
	port *graph.TypedOutput[T]
}

// NewOutput adds an output port to the operator. The runtime holds it to its mode.
func NewOutput[T any](op *Operator, name string, mode punctuation.OutputMode) *Output[T] {
	return &Output[T]{op, graph.NewOutput[T](op.declared, name, mode)}
}

// declaredPort returns nil for an optional port that was left out.
func declaredPort[T any](out *Output[T]) *graph.TypedOutput[T] {
	if out == nil {
		return nil
	}
	return out.port
}

// Preserves names the input whose markers a Preserving port passes on. An
// operator with one input need not say.
func (out *Output[T]) Preserves(in InputPort) *Output[T] {
	preserve(&out.port.Output, in)
	return out
}

func preserve(out *graph.Output, in InputPort) {
	if requireSibling(out, in) {
		out.Preserves = in.input()
	}
}

// ClosesWith sets the port's final scope: it closes once these inputs have. The
// default is all inputs. With none, only [Output.Close] closes it.
func (out *Output[T]) ClosesWith(inputs ...InputPort) *Output[T] {
	closeWith(&out.port.Output, inputs)
	return out
}

func closeWith(out *graph.Output, inputs []InputPort) {
	out.Outlet.Scope, out.Outlet.ManualFinal = nil, len(inputs) == 0
	for _, in := range inputs {
		if requireSibling(out, in) {
			out.Outlet.Scope = append(out.Outlet.Scope, in.input().Inlet)
		}
	}
}

func requireSibling(out *graph.Output, in InputPort) bool {
	return out.Op.Require(in != nil && in.input().Op == out.Op, "output %q refers to an input that is not this operator's", out.Name)
}

// Stream returns what the port sends, for other operators to read.
func (out *Output[T]) Stream() Stream[T] {
	return Stream[T]{pipeline: out.op.pipeline, op: out.op, origin: &graph.Origin{Port: &out.port.Output}}
}

// Connected reports, in handlers, whether anything reads the port.
func (out *Output[T]) Connected() bool { return out.port.Connected }

// Submit sends a tuple with the event time of the one being handled.
//
// If the handler then fails, the tuple is taken back. Only a call that submits
// more than 4096 tuples to a port sends them early; its retry skips as many.
func (out *Output[T]) Submit(tuple T) { out.port.Typed.Submit(tuple, out.op.node.Time()) }

// SubmitAt is [Output.Submit] with the given event time, in nanoseconds since the Unix epoch.
func (out *Output[T]) SubmitAt(tuple T, eventTime int64) { out.port.Typed.Submit(tuple, eventTime) }

// SubmitAtTime is [Output.SubmitAt] for a time. One that is outside the years 1678 to 2261 becomes the nearest that Weir can hold.
func (out *Output[T]) SubmitAtTime(tuple T, eventTime time.Time) {
	nanos := int64(eventTime.Sub(time.Unix(0, 0))) // Sub does not wrap around
	out.SubmitAt(tuple, min(max(nanos, punctuation.BeginningOfTime+1), punctuation.EndOfTime-1))
}

// Reserve lets a span handler write tuples straight into the outgoing batch. It
// returns room for count of them and for their event times, or nil times outside
// an event-time graph. [Output.Fill] must follow before the port is used again.
func (out *Output[T]) Reserve(count int) (tuples []T, times []int64) {
	return out.port.Typed.Reserve(count)
}

// Fill submits the first count of the reserved tuples.
func (out *Output[T]) Fill(count int) { out.port.Typed.Fill(count) }

// Punctuate sends a window marker of the operator's own. On a port that is not
// Generating it returns an error, which the handler must return.
func (out *Output[T]) Punctuate() error { return out.port.Punctuate() }

// Forward passes on a window marker. Unless the port is Preserving and the marker
// came from its source input, it returns an error, which the handler must return.
func (out *Output[T]) Forward(marker Marker) error { return out.port.Forward(marker.Input) }

// Close sends the final. Tuples submitted after it are dropped and counted.
func (out *Output[T]) Close() { out.port.Outlet.Mark(punctuation.Mark{Kind: punctuation.Final}) }

// portsOfOne makes the build fail with the message unless ok, and both ports belong to
// one operator. It reports whether there is an input to go on building with.
func portsOfOne[T, R any](in *Input[T], out *Output[R], ok bool, message string) bool {
	if in == nil {
		return out != nil && out.op.Require(false, "%s", message)
	}
	in.op.Require(ok && out != nil && out.op == in.op, "%s", message)
	return true
}

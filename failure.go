package weir

import (
	"fmt"
	"reflect"
	"time"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
)

// The names of the outputs that [Errors] and [AllErrors] add.
const errorsPort, allErrorsPort = "errors", "allErrors"

// Failure is something that an operator gave up on: a tuple, a window's firing,
// another handler's call, or input that a source could not read.
type Failure[T any] struct {
	Operator string `json:"operator"`
	// Input is the port that Tuple came in on. For unreadable input it is the
	// file, subject or topic. Otherwise it is empty.
	Input string `json:"input,omitempty"`
	Tuple T      `json:"tuple,omitzero"`
	// Position and Text are the line or offset, and the text, of unreadable input.
	Position int64  `json:"position,omitempty"`
	Text     string `json:"text,omitempty"`
	// Key, Start and End are the key and the window of a firing.
	Key   string    `json:"key,omitempty"`
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	// Reason is the error's text, and Stack where a panic happened.
	Reason string `json:"reason"`
	Stack  string `json:"stack,omitempty"`
	// Err is the error itself. It is nil in a failure that has been through a checkpoint.
	Err error `json:"-" msgpack:"-" csv:"-"`
}

// Errors returns the operator's error output, an ordinary port named "errors".
// T is the type of the operator's input tuples, or of a source's own; where
// inputs differ, use any. While nothing is connected there, a failure goes to [AllErrors] or fails the run.
func Errors[T any](op *Operator) Stream[Failure[T]] {
	if op.errors != nil {
		existing, ok := op.errors.(*Output[Failure[T]])
		if ok {
			return existing.Stream()
		}
		op.declared.Refuse(errorsPort, "error-type", fmt.Errorf("its error output was already asked for with another type than %v", reflect.TypeFor[T]()))
		return Pending[Failure[T]](op.pipeline)
	}
	out := &Output[Failure[T]]{op, graph.NewErrorOutput(op.declared, errorsPort, newFailure[T])}
	op.errors = out
	if screen := op.declared.Screen; screen != nil {
		out.port.Twin = &graph.NewErrorOutput(screen, errorsPort, newFailure[T]).Output
	}
	op.declared.Checks = append(op.declared.Checks, func() []*BuildError {
		for _, in := range op.declared.Inputs {
			if !in.GoType.AssignableTo(reflect.TypeFor[T]()) {
				return []*BuildError{{Port: errorsPort, Code: "error-type",
					Err: fmt.Errorf("it cannot carry the tuples of input %q: use Errors[%v], or Errors[any]", in.Name, in.GoType)}}
			}
		}
		return nil
	})
	return out.Stream()
}

// AllErrors returns the failures of every operator whose own error output is not connected,
// whenever that operator is added. Each gets a port named "allErrors" for it. The
// operators that the stream itself leads to are left out. Something must read the stream.
func AllErrors(p *Pipeline) Stream[Failure[any]] {
	if p != nil && p.allErrors != nil {
		return p.allErrors.Stream()
	}
	op := NewOperator(p, allErrorsPort).Stateless()
	in, out := NewInput(op, "in", Pending[Failure[any]](op.pipeline)), NewOutput[Failure[any]](op, "out", Free)
	in.OnTuple(func(failure Failure[any]) error {
		out.Submit(failure)
		return nil
	})
	op.pipeline.allErrors = out
	op.pipeline.declared.Catcher = &graph.Catcher{In: &in.port.Input, NewOutput: func(failing *graph.Operator) *graph.Output {
		return &graph.NewErrorOutput(failing, allErrorsPort, newFailure[any]).Output
	}}
	return out.Stream()
}

func newFailure[T any](f *actors.Failure) Failure[T] {
	failure := Failure[T]{Operator: f.Operator, Input: f.Input, Reason: f.Err.Error(), Stack: stackOf(f.Err), Err: f.Err}
	failure.Tuple, _ = f.Tuple.(T)
	switch detail := f.Detail.(type) {
	case Unreadable:
		failure.Input, failure.Position, failure.Text = detail.Input, detail.Position, detail.Text
	case graph.FailedFiring:
		failure.Key, failure.Start, failure.End = detail.Key, detail.Start, detail.End
	}
	return failure
}

// Reject sends a tuple to the error output with the reason, without trying it
// again. The handler must return Reject's error, which is not nil if nothing is
// connected there or the reason is one that ends the run.
func (in *Input[T]) Reject(tuple T, reason error) error { return in.port.Reject(tuple, reason) }

// RejectFiring is [Input.Reject] for a key's window or timer. Start and end are zero where there is no such bound.
func RejectFiring[K any](op *Operator, key K, start, end time.Time, reason error) error {
	return graph.RejectFiring(op.declared, key, start, end, reason)
}

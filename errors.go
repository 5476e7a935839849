package weir

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/panics"
)

// These work with errors.Is.
var (
	// ErrInvalid matches every [BuildError].
	ErrInvalid = graph.ErrInvalid
	// ErrClosed says that a [Feed] takes no more.
	ErrClosed = errors.New("the feed is closed")
	// ErrNotRunning says that a query came before the run or after it.
	ErrNotRunning = actors.ErrNotRunning
	// ErrStuck says that the operators it names did not stop in time.
	ErrStuck = actors.ErrStuck
	// ErrOverBudget says that state has outgrown [WithStateBudget].
	ErrOverBudget = actors.ErrOverBudget
	// ErrNoStore says that a checkpoint was asked of a pipeline built without [WithCheckpoints].
	ErrNoStore = actors.ErrNoStore
	// ErrIncompatible says that the stored checkpoint does not fit the pipeline
	// or its input. The store and the outputs are left as they were.
	ErrIncompatible = actors.ErrIncompatible
	// ErrReset, returned by a handler, takes the whole pipeline back to its last
	// checkpoint. Without a store and replayable sources it fails the run.
	ErrReset = actors.ErrReset
	// ErrBadTuple says that a tuple is at fault, so that sending it again will not help. A feed
	// refuses a tuple with it. A sink wraps it to be spared the wait of a policy with patience.
	ErrBadTuple = fault.ErrBadTuple
	// ErrUnavailable says that something outside the pipeline is at fault, and may recover.
	// A handler wraps it to have a policy with patience wait for that.
	ErrUnavailable = fault.ErrUnavailable
)

// Fatal marks an error that trying again cannot mend. Returned from any
// handler, source or sink, it fails the run at once. Fatal(nil) is nil.
func Fatal(err error) error {
	if err == nil {
		return nil
	}
	return actors.Fatal(err)
}

// BuildError is one fault of a pipeline's graph. Its Operator and Port name the
// place, as far as there is one. Code names the rule that is broken, such as
// "punct-fan-in", and Err says what is wrong and how to mend it.
type BuildError = graph.BuildError

// OperatorError is the failure of an operator that ended a run.
type OperatorError struct {
	Operator string
	// Input names the port of the tuple that failed, and Tuple shows it. Both are empty if no tuple did.
	Input, Tuple string
	// Place names the key, window or line, if there is one.
	Place string
	// Attempts is how often the step was tried.
	Attempts int
	// Stack is where a panic happened. It is empty for a returned error.
	Stack string
	Err   error
}

func newOperatorError(f *actors.Failure) error {
	e := &OperatorError{Operator: f.Operator, Input: f.Input, Place: f.Place, Attempts: f.Attempts, Stack: stackOf(f.Err), Err: f.Err}
	if f.Input != "" {
		e.Tuple = fmt.Sprintf("%.300s", fmt.Sprintf("%+v", f.Tuple))
	}
	return e
}

func stackOf(err error) string {
	if p, ok := errors.AsType[*panics.Error](err); ok {
		return string(p.Stack)
	}
	return ""
}

// Error implements error.
func (e *OperatorError) Error() string {
	parts := []string{fmt.Sprintf("operator %q", e.Operator)}
	if e.Input != "" {
		parts = append(parts, fmt.Sprintf("tuple %q on input %q", e.Tuple, e.Input))
	}
	if e.Place != "" {
		parts = append(parts, e.Place)
	}
	if e.Attempts > 1 {
		parts = append(parts, fmt.Sprintf("failed %d times", e.Attempts))
	}
	return strings.TrimSuffix(strings.Join(append(parts, e.Err.Error()), ": ")+"\n"+e.Stack, "\n")
}

// Unwrap returns the cause.
func (e *OperatorError) Unwrap() error { return e.Err }

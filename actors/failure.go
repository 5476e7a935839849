package actors

import (
	"errors"

	"github.com/weir/weir/internal/fault"
)

// ErrReset is what a handler returns to take the pipeline back to its last checkpoint.
var ErrReset = fault.ErrReset

// errAborted unwinds a call that cannot go on because the run is ending.
var errAborted = Fatal(errors.New("the run is stopping"))

// Failure describes a step that failed.
type Failure struct {
	// Operator is filled in by the node.
	Operator string
	// Input is where Tuple came from; both are empty if the step had no tuple.
	Input string
	Tuple any
	// Place says where the step was when there is more to say: a key, a window, a line.
	Place string
	// Detail is for [Hooks.Reject] alone.
	Detail   any
	Attempts int
	Err      error
	// outage says that it is being waited out, which costs none of the restart budget.
	outage bool
	// last says that the step is tried no more.
	last bool
}

func (f *Failure) Error() string { return f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }

// Fatal marks an error that is not retried.
func Fatal(err error) error { return fault.Fatal(err) }

// Raise fails the current step with err, as though its handler had returned it.
func Raise(err error) { fault.Raise(err) }

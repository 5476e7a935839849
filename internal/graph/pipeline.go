// Package graph holds a pipeline as it was declared. It checks the declarations, and joins the operators' nodes.
package graph

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/typesys"
)

// Pipeline is everything that has been declared.
type Pipeline struct {
	Config actors.Config
	// Shards is zero for the default.
	Shards        int
	Policy        supervisor.Policy
	GroupPolicies map[string]supervisor.Policy
	// Upgrade is nil unless one was asked for.
	Upgrade *upgrade.Plan
	// SystemClock says that time passes while handlers run.
	SystemClock bool

	Operators []*Operator
	Wires     []Wire
	// Catcher is optional.
	Catcher *Catcher
	faults  []error
	watcher atomic.Pointer[Watcher]
}

// Wire is a connection by port names.
type Wire struct {
	From, To   string
	Conversion typesys.Conversion
}

// Refuse makes the build fail.
func (p *Pipeline) Refuse(fault *BuildError) { p.faults = append(p.faults, fault) }

// ErrInvalid matches every [BuildError].
var ErrInvalid = errors.New("invalid pipeline")

// BuildError is one fault of a pipeline's graph.
type BuildError struct {
	// Operator and Port name the place, as far as there is one.
	Operator, Port string
	// Code names the rule that is broken, such as "punct-fan-in".
	Code string
	// Err says what is wrong and how to mend it.
	Err error
}

// Error implements error.
func (e *BuildError) Error() string {
	switch {
	case e.Port != "":
		return fmt.Sprintf("operator %q, port %q: %v [%s]", e.Operator, e.Port, e.Err, e.Code)
	case e.Operator != "":
		return fmt.Sprintf("operator %q: %v [%s]", e.Operator, e.Err, e.Code)
	default:
		return fmt.Sprintf("%v [%s]", e.Err, e.Code)
	}
}

// Unwrap returns the cause and [ErrInvalid].
func (e *BuildError) Unwrap() []error { return []error{e.Err, ErrInvalid} }

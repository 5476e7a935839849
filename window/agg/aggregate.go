// Package agg holds incremental, mergeable aggregates.
//
// An [Aggregate] is an immutable description that goroutines may share. Its
// state lives in a [Table], which has one accumulator per slot, or in a
// [Sliding] queue; each of those belongs to one goroutine at a time.
//
// Wherever order matters, it is by event time and then by arrival. An
// aggregate that saw no value gives the zero value; see [Optional]. Values are
// copied as by assignment, so what they point to must not change afterwards.
package agg

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/upgrade"
)

var (
	// ErrOverflow reports an integer sum that does not fit its type.
	ErrOverflow = errors.New("integer overflow")
	// ErrLength reports lists of different lengths in an element-wise aggregate.
	ErrLength = errors.New("lists differ in length")
)

// Aggregate describes how tuples of type T fold into a result of type R.
// Constructors never panic; [Aggregate.Validate] reports their faults.
type Aggregate[T, R any] struct {
	traits
	// Each adds the aggregate's parts to a table or a queue. Running the
	// readers that it adds, in order, leaves the result in out.
	columns      func(to *tableParts[T], readers *rowReaders, out *R)
	queueColumns func(to *queueInput[T], readers *queueReaders, out *R)
}

// traits is what a combination of aggregates inherits from its parts.
type traits struct {
	rulesHolder //nolint:unused // package upgrade calls its promoted method
	err         error
	// layout lists the accumulators in order, to recognise saved state; see [entryOf].
	layout      []string
	saveChecks  []func() error
	custom      bool
	keepsValues bool
}

type rulesHolder = upgrade.Holder //nolint:unused // package upgrade calls its promoted method

// include adds the traits of a part to t.
func include(t *traits, part traits) {
	t.err = errors.Join(t.err, part.err)
	t.layout = append(t.layout, part.layout...)
	t.saveChecks = append(t.saveChecks, part.saveChecks...)
	t.custom = t.custom || part.custom
	t.keepsValues = t.keepsValues || part.keepsValues
}

// inheritedFrom returns the traits of a, with the fault of a zero Aggregate.
func inheritedFrom[T, R any](a *Aggregate[T, R]) traits {
	t := a.traits
	t.err = a.Validate()
	return t
}

func invalid[T, R any](name, fault string) Aggregate[T, R] {
	return Aggregate[T, R]{traits: traits{err: fmt.Errorf("agg.%s: %s", name, fault)}}
}

const nilFunction = "a function is nil"

var errZeroAggregate = errors.New("agg: the zero Aggregate computes nothing; use a constructor such as agg.Count")

// Validate reports every fault in how a was put together. A table or queue of
// an invalid aggregate returns the same error from each method that can fail.
func (a Aggregate[T, R]) Validate() error {
	if a.err == nil && a.columns == nil {
		return errZeroAggregate
	}
	return a.err
}

// CheckPersistent reports why the accumulators of a cannot be saved, or nil if they can.
func (a Aggregate[T, R]) CheckPersistent() error { return joinChecks(a.Validate(), a.saveChecks) }

func joinChecks(first error, checks []func() error) error {
	errs := []error{first}
	for _, check := range checks {
		errs = append(errs, check())
	}
	return errors.Join(errs...)
}

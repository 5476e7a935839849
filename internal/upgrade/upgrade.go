// Package upgrade tells the code that loads an operator's state which differences from a checkpoint it may bridge.
package upgrade

import (
	"errors"
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// ErrAggregates marks saved accumulators that are not those of the pipeline.
var ErrAggregates = errors.New("the aggregates changed")

// Advice starts the last line of a refusal that an upgrade could overcome. The command line has advice of its own.
const Advice = "\nto resume a changed pipeline"

// Fate is what an upgrade does with some state.
type Fate string

// The fates.
const (
	Kept    Fate = "kept"
	Changed Fate = "changed"
	Started Fate = "started empty"
	Dropped Fate = "dropped"
)

// Change is the fate of one piece of state.
type Change struct {
	// Operator is the operator's name. State says which of its state is meant, and is empty for the operator itself.
	Operator, State string
	Fate            Fate
}

// String gives the change as a line for a log.
func (c Change) String() string {
	if c.State == "" {
		return string(c.Fate) + ": " + c.Operator
	}
	return string(c.Fate) + ": " + c.Operator + ": " + c.State
}

// Conversion makes a value of one type from a saved value of another.
type Conversion struct {
	From, To reflect.Type
	Apply    func(from, to unsafe.Pointer) error
}

// Rules belong to one operator. Nil rules allow nothing.
type Rules struct {
	// Plan is nil unless an upgrade was asked for.
	Plan *Plan
	// Newest, if not nil, returns the latest event time that the operator has accepted, and any that wait to be confirmed.
	Newest func() (newest int64, unconfirmed []int64)

	// Empty says that the latest loading started the operator without state, and Replaced that it put new state in the place of old.
	Empty, Replaced bool
	// Reshaped says that it found other aggregates or settings.
	Reshaped bool
	Missed   Missed
	// Waiting says that it gave the operator tuples that wait for the next one. IfWaiting is that one's reason to refuse them.
	Waiting   bool
	IfWaiting error

	operator string
	guards   []func() error

	mu      sync.Mutex
	changes []Change
}

// Begin comes before each loading of a checkpoint into the operator.
func (r *Rules) Begin(operator string) {
	r.operator, r.Missed, r.changes = operator, Missed{}, nil
	r.Empty, r.Replaced, r.Reshaped, r.Waiting, r.IfWaiting = false, false, false, false, nil
}

// StartEmpty notes that the operator gets no state, and returns why it must not start so, if anything.
func (r *Rules) StartEmpty() (err error) {
	r.Empty = true
	r.Note(Started, "")
	for _, guard := range r.guards {
		err = errors.Join(err, guard())
	}
	return err
}

// Reshape notes that the operator's aggregates or settings are not as they were.
func (r *Rules) Reshape() {
	if r != nil {
		r.Reshaped = true
	}
}

// Asked reports whether differences may be bridged.
func (r *Rules) Asked() bool { return r != nil && r.Plan != nil }

// Conversions returns those that the user gave.
func (r *Rules) Conversions() []Conversion {
	if !r.Asked() {
		return nil
	}
	return r.Plan.Conversions[r.operator]
}

// Note records the fate of some state, once however many keys have it.
func (r *Rules) Note(fate Fate, state string) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if change := (Change{Operator: r.operator, State: state, Fate: fate}); !slices.Contains(r.changes, change) {
		r.changes = append(r.changes, change)
	}
}

// Noted returns what has been noted.
func (r *Rules) Noted() []Change { return r.changes }

// Holder is embedded in whatever loads state. It carries rules through public types without adding to their methods.
type Holder struct {
	rules *Rules
	guard func() error
}

func (h *Holder) holder() *Holder { return h }

type holding interface{ holder() *Holder }

// Give hands rules to a pointer to something that embeds a [Holder], and passes over anything else.
func Give(to any, rules *Rules) {
	if h, ok := to.(holding); ok {
		h.holder().rules = rules
		if guard := h.holder().guard; guard != nil {
			rules.guards = append(rules.guards, guard)
		}
	}
}

// Guard has [Rules.StartEmpty] ask check, once h has been given rules.
func Guard(h holding, check func() error) { h.holder().guard = check }

// Of returns the rules that were given to h.
func Of(h holding) *Rules { return h.holder().rules }

package graph

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/supervisor"
)

// Operator is the declaration of one operator. Its methods work as those of weir.Operator with the same names.
type Operator struct {
	Pipeline *Pipeline
	Node     *actors.Node
	// Policy is nil unless the operator has one of its own.
	Policy  *supervisor.Policy
	Inputs  []*Input
	Outputs []*Output
	// Account adds up the operator's state, for [Operator.ReportSize].
	Account state.Account
	// Peeks are for the live page.
	Peeks []Peek

	// Checks run at each build, and Connected once when the nodes have been joined.
	Checks    []func() []*BuildError
	Connected func(*Graph)
	// Hosts, if not nil, reports whether a stateless operator that follows may run on this one's goroutine.
	Hosts func(next *Operator) bool

	// KeepsState is set by whatever, besides persistent parts, a resumed run could not do without.
	KeepsState bool
	Stateless  bool
	// NeedsWatermarks says that it has timers or expiry in event time.
	NeedsWatermarks bool
	// CannotReplay says of a source that it cannot go back to a checkpoint. Rewindable says of a sink that it can.
	CannotReplay, Rewindable bool
	// Continues is the operator whose tuples this one takes up again outside the graph.
	Continues *Operator
	// Main, if not nil, is the operator that this one is a stage of. It takes its name, group and policy from that.
	Main *Operator
	// Screen, if not nil, is the stage that tries this operator's tuples first. Its failures go where this one's do.
	Screen *Operator
	// Endless, if not nil, reports whether a source reads on until it is stopped.
	Endless func() bool
	// Lag is the greatest lag of the watermarks that reach the operator or that it makes.
	Lag time.Duration

	startsEventTime, divided bool
	explainers               []func(Load) []Note
	// persistent has a [Persistent] or a [state.Logged] for each part.
	persistent  map[string]any
	attachments []any
}

// Persistent is weir.Persistent.
type Persistent interface {
	Snapshot() ([]byte, error)
	Restore(snapshot []byte) error
}

// NewOperator adds an operator with no ports.
func (p *Pipeline) NewOperator(kind string) *Operator {
	op := &Operator{Pipeline: p, Node: actors.NewNode(), persistent: map[string]any{}}
	op.Node.Kind, op.Node.Name = kind, kind
	p.Operators = append(p.Operators, op)
	return op
}

// Attach returns the operator's one value of a type, and calls create if it has
// none. It is how the windows or the timers of an operator find what they share.
func Attach[T any](op *Operator, create func() *T) *T {
	found := Attached[T](op)
	if found == nil {
		found = create()
		op.attachments = append(op.attachments, found)
	}
	return found
}

// Attached returns what [Attach] made, or nil.
func Attached[T any](op *Operator) *T {
	for _, attachment := range op.attachments {
		if found, ok := attachment.(*T); ok {
			return found
		}
	}
	return nil
}

// OnOpen adds a handler that runs before the first tuple.
func (op *Operator) OnOpen(handler func() error) { op.Chain(&op.Node.Hooks.Open, "open", handler) }

// OnIdle adds a handler that runs whenever the operator has nothing to do.
func (op *Operator) OnIdle(handler func() error) { op.Chain(&op.Node.Hooks.Idle, "idle", handler) }

// Chain makes a hook run a handler after those that it has.
func (op *Operator) Chain(hook *func() error, event string, handler func() error) {
	if !op.Require(handler != nil, "the %s handler is nil", event) {
		return
	}
	earlier := *hook
	if earlier == nil {
		*hook = handler
		return
	}
	*hook = func() error {
		if err := earlier(); err != nil {
			return err
		}
		return handler()
	}
}

// OnWatermark adds a handler that runs when the input watermark rises, at the latest
// once it reaches what due returns. If due is nil, it runs for every watermark.
func (op *Operator) OnWatermark(due func() int64, handler func(watermark int64) error) {
	node := op.Node
	node.Hooks.Watermark = append(node.Hooks.Watermark, func() error { return handler(node.Watermark()) })
	if due != nil {
		state.Held(node).AddWatermarkDue(due)
	}
}

// OnEnd adds a handler that runs once all inputs have closed.
func (op *Operator) OnEnd(handler func() error) {
	op.Node.Hooks.End = append(op.Node.Hooks.End, handler)
}

// OnReset adds a function that drops state before each launch, and so before a restore.
func (op *Operator) OnReset(forget func()) {
	op.Node.Hooks.Forget = append(op.Node.Hooks.Forget, forget)
}

// StartEventTime makes the operator the start of an event-time graph.
func (op *Operator) StartEventTime() { op.startsEventTime, op.Node.ManualWatermark = true, true }

// NewAlarm adds a wall-clock timer.
func (op *Operator) NewAlarm(handler func(now time.Time) error) *actors.Alarm {
	op.KeepsState = true
	return op.Node.NewAlarm(handler)
}

// Persist saves a part of the operator in checkpoints.
func (op *Operator) Persist(name string, part Persistent) {
	if entries, ok := part.(Entries); ok {
		op.PersistEntries(name, entries.Logged)
	} else if op.declarePart(name, part) {
		op.Node.Parts = append(op.Node.Parts, actors.Part{Name: name, Snapshot: part.Snapshot, Restore: part.Restore})
	}
}

// PersistEntries is Persist for a part that is saved entry by entry.
func (op *Operator) PersistEntries(name string, part state.Logged) {
	if op.declarePart(name, part) {
		declared := actors.Part{Name: name}
		*state.Held(&declared) = part
		op.Node.Parts = append(op.Node.Parts, declared)
	}
}

func (op *Operator) declarePart(name string, part any) bool {
	_, taken := op.persistent[name]
	valid := op.Require(part != nil && !taken && !strings.HasPrefix(name, actors.ReservedPrefix),
		"state %q is nil, is declared twice, or starts with %q", name, actors.ReservedPrefix)
	if valid {
		op.persistent[name] = part
		// It panics if the part embeds a pointer that is yet to be set. The part then takes no part in upgrades.
		_ = fault.Guard(func() error {
			upgrade.Give(part, upgrade.Of(op.Node))
			return nil
		})
	}
	return valid
}

// ReportSize tells reports and the state budget what the operator's account holds.
func (op *Operator) ReportSize() error {
	total := op.Account.Total()
	return op.Node.SetStateSize(int64(total.Keys), int64(total.Panes), total.Bytes)
}

// Require makes the build fail with the message unless ok, which it returns.
func (op *Operator) Require(ok bool, format string, args ...any) bool {
	if !ok {
		op.Refuse("", InvalidOperator, fmt.Errorf(format, args...))
	}
	return ok
}

// InvalidOperator is the code of a fault that has no more exact one.
const InvalidOperator = "invalid-operator"

// Refuse makes the build fail. The port may be empty.
func (op *Operator) Refuse(port, code string, err error) {
	op.Checks = append(op.Checks, func() []*BuildError { return []*BuildError{{Port: port, Code: code, Err: err}} })
}

func (op *Operator) isSink() bool {
	return !slices.ContainsFunc(op.Outputs, func(out *Output) bool { return !out.Outlet.Errors })
}

// Outermost returns the operator that the user declared: this one, or the last on its chain of Main.
func (op *Operator) Outermost() *Operator {
	for op.Main != nil {
		op = op.Main
	}
	return op
}

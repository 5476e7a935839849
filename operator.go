package weir

import (
	"context"
	"errors"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/supervisor"
)

// Operator is one node of a pipeline, and one actor when it runs.
//
// To write one, call [NewOperator], add ports with [NewInput] and [NewOutput],
// and give them handlers. Methods that declare something are called while
// building. Those that act, such as Submit, are for handlers.
type Operator struct {
	rulesHolder //nolint:unused // package upgrade calls its promoted method
	graphHolder //nolint:unused // package state calls its promoted method
	pipeline    *Pipeline
	declared    *graph.Operator
	node        *actors.Node
	errors      interface{ Connected() bool }
	// size is what the operator itself says that it holds.
	size state.Size
}

type graphHolder = state.Holder[*graph.Operator] //nolint:unused // as in Operator

// NewOperator adds an operator with no ports. Its kind, such as "filter",
// describes it in reports, and names it unless it is given a name.
func NewOperator(p *Pipeline, kind string) *Operator {
	if p == nil {
		p = New("")
	}
	declared := p.declared.NewOperator(kind)
	op := &Operator{pipeline: p, declared: declared, node: declared.Node}
	upgrade.Give(op, upgrade.Of(op.node))
	*state.Held(op) = declared
	declared.Account.Add(func() state.Size { return op.size })
	declared.OnReset(func() { op.size = state.Size{} })
	return op
}

// Named gives the operator the name by which errors, reports, wiring and checkpoints know it.
func (op *Operator) Named(name string) *Operator {
	op.node.Name, op.node.Named = name, true
	return op
}

// InGroup puts the operator in a group. A group shares a restart policy
// ([WithGroupPolicy]), and a connection of port type stream cannot leave it.
func (op *Operator) InGroup(group string) *Operator {
	op.node.Group = group
	return op
}

// Supervised gives the operator a restart policy of its own.
func (op *Operator) Supervised(policy supervisor.Policy) *Operator {
	op.declared.Policy = &policy
	return op
}

// ToleratesReplay declares that a sink is not harmed by getting tuples again, as
// a display or an idempotent write is not. It then does not keep the pipeline
// from falling back to an older checkpoint when the newest is damaged.
func (op *Operator) ToleratesReplay() *Operator {
	op.declared.Rewindable = true
	return op
}

// PortType gives a port another type than its Go type implies, usually to
// add a semantic type, as in PortType("out", "string.com.acme.sku").
func (op *Operator) PortType(port, portType string) *Operator {
	op.declared.SetPortType(port, portType)
	return op
}

// Name returns the operator's name. One that is generated is final once the pipeline has been checked.
func (op *Operator) Name() string { return op.node.Name }

// PID returns the operator's actor, or nil before the run.
func (op *Operator) PID() *actor.PID { return op.node.PID() }

// OnOpen adds a handler that runs before the first tuple, after state has been
// restored. Its error fails the start. It runs again after a reset.
func (op *Operator) OnOpen(handler func() error) { op.declared.OnOpen(handler) }

// OnClose adds a handler that releases what OnOpen took. It runs however the
// run ends, and may not submit.
func (op *Operator) OnClose(handler func() error) {
	earlier := op.node.Hooks.Close
	if !op.Require(handler != nil, "the close handler is nil") {
		return
	}
	op.node.Hooks.Close = handler
	if earlier != nil {
		op.node.Hooks.Close = func() error { return errors.Join(handler(), earlier()) }
	}
}

// OnIdle adds a handler that runs whenever the operator has nothing more to do
// for now. If it keeps failing, the run fails.
func (op *Operator) OnIdle(handler func() error) { op.declared.OnIdle(handler) }

// OnWatermark adds a handler that runs when the input watermark rises. What it
// submits leaves before the watermark does. The end of input raises the
// watermark to punctuation.EndOfTime.
func (op *Operator) OnWatermark(handler func(watermark int64) error) {
	op.Require(handler != nil, "the watermark handler is nil")
	op.declared.OnWatermark(nil, handler)
}

// OnWatermarkFrom is [Operator.OnWatermark] for a handler that has nothing to do
// until the watermark reaches what due returns, such as the end of a window. Earlier
// watermarks may then pass inside a [Batch], without the handler. Due is asked before each batch.
func (op *Operator) OnWatermarkFrom(due func() int64, handler func(watermark int64) error) {
	op.Require(handler != nil, "the watermark handler is nil")
	op.Require(due != nil, "the function that says when a watermark is due is nil")
	op.declared.OnWatermark(due, handler)
}

// OnEnd adds a handler that runs once all inputs have closed, before the outputs
// do. Without inputs, it runs on a drain or after [Operator.End].
func (op *Operator) OnEnd(handler func() error) {
	op.Require(handler != nil, "the end handler is nil")
	op.declared.OnEnd(handler)
}

// HoldWatermarks is for an operator that holds tuples back. The input watermark
// is no longer passed on; the operator does that with [Operator.SubmitWatermark].
func (op *Operator) HoldWatermarks() { op.node.ManualWatermark = true }

// StartEventTime makes the operator the start of an event-time graph, as
// [EventTime] is. It ignores the watermarks of its inputs, and gives times and
// watermarks itself with [Output.SubmitAt] and [Operator.SubmitWatermark].
func (op *Operator) StartEventTime() { op.declared.StartEventTime() }

// Persist saves a part of the operator in checkpoints, under a name unique within
// it. Unlike a [State], its changes are not taken back when a handler fails.
func (op *Operator) Persist(name string, part Persistent) { op.declared.Persist(name, part) }

// SetStateSize tells reports and [WithStateBudget] how much the operator holds,
// besides its windows, keyed state and timers, which are added. A handler calls it
// now and then, and returns its error.
func (op *Operator) SetStateSize(keys, panes int, bytes int64) error {
	op.size = state.Size{Keys: keys, Panes: panes, Bytes: bytes}
	return op.declared.ReportSize()
}

// Refuse makes the build fail with err, unless that is nil. The port may be empty.
func (op *Operator) Refuse(port string, err error) {
	if err != nil {
		op.declared.Refuse(port, graph.InvalidOperator, err)
	}
}

// Require makes the build fail with the message unless ok, which it returns.
func (op *Operator) Require(ok bool, format string, args ...any) bool {
	return op.declared.Require(ok, format, args...)
}

// Query runs read in the operator's actor, between two of its handlers, so that
// it can look at the operator's state without a lock. Any goroutine may call it
// during the run. Read must change nothing, submit nothing and keep no reference.
func (op *Operator) Query(ctx context.Context, read func() error) error {
	run := op.pipeline.run.Load()
	if run == nil {
		return ErrNotRunning
	}
	return run.tree.Query(ctx, op.node, read)
}

package actors

import (
	"context"
	"errors"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
)

// operatorActor is one incarnation of a node's actor.
type operatorActor struct {
	*Node
	launch *launch
}

// posted is a function that runs in the node's actor, between steps.
type posted struct{ run func() error }

// read is a posted function that changes nothing, and whose failure is its sender's.
type read struct {
	run  func() error
	done chan<- error
}

// Receive implements actor.Actor.
func (a operatorActor) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		a.own.ctx = ctx
		a.rearm()
	case *actor.Restarting, *actor.Stopping, *actor.Terminated:
	case *actor.Stopped:
		a.stopped()
	case read:
		a.Stats.working.Store(true)
		err := fault.Guard(message.run)
		message.done <- err
		// A query brings its key back from disk.
		if errors.Is(err, state.ErrDisk) {
			a.endOn(err)
		} else if !a.retrying() {
			a.relieve()
		}
		a.Stats.working.Store(false)
	default:
		a.Stats.working.Store(true)
		err := a.handle(message)
		a.publish()
		if err != nil {
			a.fail(err, message)
		} else if !a.retrying() {
			a.endOutage(&a.streak)
		}
		a.Stats.working.Store(false)
	}
}

// HandleFailure implements actor.SupervisorStrategy, for shards and partitions.
func (a operatorActor) HandleFailure(_ *actor.ActorSystem, parent actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	a.superviseChild(parent, child, reason)
}

func (a operatorActor) stopped() {
	a.launch.end(a.tree.describe(&Failure{Operator: a.Name, Err: errStoppedFromOutside}))
	a.own.ctx = nil
	a.stopWorkers()
	a.launch.noteCloseError(a.close())
	a.Stats.alive.Store(false)
	a.box.Close()
}

func (n *Node) open() error {
	if n.Hooks.Open != nil {
		if err := fault.Guard(n.Hooks.Open); err != nil {
			return n.tree.describe(&Failure{Operator: n.Name, Err: err})
		}
	}
	n.opened = true
	return nil
}

func (n *Node) close() error {
	if !n.opened || n.Hooks.Close == nil {
		return nil
	}
	n.opened = false
	if err := fault.Guard(n.Hooks.Close); err != nil {
		return n.tree.describe(&Failure{Operator: n.Name, Err: err})
	}
	return nil
}

// End runs the End hook of a node without inputs, and so closes its outputs.
// It takes effect after the current step.
func (n *Node) End() { n.box.PostUserMessage(posted{n.endNow}) }

func (n *Node) endNow() error {
	if n.ended {
		return nil
	}
	if err := n.stepEach(n.Hooks.End); err != nil {
		return err
	}
	n.ended = true
	n.closeOutputs()
	return nil
}

func (n *Node) busy() bool { return n.tasks > 0 || n.Hooks.lingers != nil && n.Hooks.lingers() }

// closeOutputs sends the final on each output whose scope has closed.
func (n *Node) closeOutputs() {
	busy := n.busy()
	for _, out := range n.outlets {
		if !out.Errors {
			if !out.closed && out.scopeClosed() {
				out.mark(punctuation.Mark{Kind: punctuation.Final})
			}
			busy = busy || !out.closed
		}
	}
	// Whatever can still produce output can still fail.
	for _, out := range n.outlets {
		if out.Errors && n.ended && !busy {
			out.mark(punctuation.Mark{Kind: punctuation.Final})
		}
	}
}

func (n *Node) finishIfDone() error {
	if !n.ended || n.busy() {
		return nil
	}
	for _, out := range n.outlets {
		if !out.closed {
			return nil
		}
	}
	// With a store, the last checkpoint still needs the node.
	if n.tree.config.Store == nil {
		if err := n.close(); err != nil {
			n.tree.current().end(err)
			return nil
		}
	}
	n.done = true
	n.Stats.Finished.Store(true)
	n.tree.current().nodeFinished()
	return nil
}

// Go runs work on a goroutine of its own, and then done, with work's error or
// panic, as a step of the node. The pipeline is not quiet in between.
func (n *Node) Go(work func(context.Context) error, done func(error) error) {
	n.tasks++
	n.Stats.tasks.Add(1)
	n.tree.activity.Begin()
	ctx := n.ctx
	n.tree.current().dispatcher.Schedule(func() {
		defer n.tree.activity.End()
		outcome := fault.Guard(func() error { return work(ctx) })
		n.Stats.tasks.Add(-1)
		n.box.PostUserMessage(posted{func() error {
			if err := n.step(func() error { return done(outcome) }); err != nil {
				return err
			}
			n.tasks--
			return nil
		}})
	})
}

// Post runs a function in the node's actor, between steps. Any goroutine may call it during a run.
func (n *Node) Post(run func()) {
	n.box.PostUserMessage(posted{func() error { run(); return nil }})
}

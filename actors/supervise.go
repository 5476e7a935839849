package actors

import (
	"errors"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.uber.org/zap"

	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/supervisor"
)

// maxRestartRecords bounds the list of restarts; the counts go on.
const maxRestartRecords = 1000

var errStoppedFromOutside = errors.New("its actor was stopped from outside the pipeline")

// Role says what kind of actor is about to take a step.
type Role uint8

// The roles.
const (
	roleOperator Role = iota
	roleShard
	rolePartition
	roleTimer
)

func (r Role) String() string { return [...]string{"operator", "shard", "partition", "timer"}[r] }

// Restart records one restart, or one reset.
type Restart struct {
	Failure
	At        time.Time
	Watermark int64
	Reset     bool
}

type operatorFailure struct {
	*Failure
	node  *Node
	delay time.Duration
}

type timerFailure struct{ *Failure }

// resetCause ends a launch so that the next starts from the last checkpoint.
type resetCause struct{ *Failure }

// pipelineActor is the root of the tree, and supervises the operators and the timer actor.
type pipelineActor struct{ *launch }

// Receive implements actor.Actor.
func (a pipelineActor) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Started:
		a.spawn(ctx, TimersName, a.timers.box, func() actor.Actor { return timerActor{a.timers} })
		for _, n := range a.tree.nodes {
			n.Stats.alive.Store(true)
			n.pid.Store(a.spawn(ctx, n.Name, n.box, func() actor.Actor { return operatorActor{n, a.launch} }))
		}
	case *actor.Stopping:
		a.stopping.Store(true)
		a.end(fmt.Errorf("pipeline %q: %w", a.tree.config.Name, errStoppedFromOutside))
		a.abort()
	}
}

func (a pipelineActor) spawn(ctx actor.Context, name string, box *mailbox.Mailbox, producer actor.Producer) *actor.PID {
	props := actor.PropsFromProducer(producer, actor.WithDispatcher(a.dispatcher), actor.WithMailbox(func() actor.Mailbox { return box }))
	return ctx.SpawnPrefix(props, name)
}

// HandleFailure implements actor.SupervisorStrategy. Restart goes straight to
// the mailbox: sent to a PID that has stopped meanwhile, it would be a dead
// letter, and each of those leaves a goroutine behind for a second.
func (a pipelineActor) HandleFailure(_ *actor.ActorSystem, _ actor.Supervisor, failed *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	switch failure := reason.(type) {
	case *operatorFailure:
		restart := a.tree.decide(failure.node, failure.Failure)
		if restart == nil {
			return
		}
		a.timers.after(failure.delay, func() { failure.node.box.PostSystemMessage(&actor.Restart{}) })
		if n := failure.node; n.Policy.AllForOne {
			a.restartSiblings(n, failure.Err)
		}
	case *timerFailure:
		restart := a.tree.decide(nil, failure.Failure)
		if restart != nil {
			a.timers.box.PostSystemMessage(&actor.Restart{})
		}
	default:
		a.end(unexpectedFailure(failed, reason))
	}
}

func (a pipelineActor) restartSiblings(failed *Node, cause error) {
	for _, n := range a.tree.nodes {
		if n != failed && n.Group == failed.Group {
			a.tree.record(n, Restart{Failure: Failure{Operator: n.Name, Err: fmt.Errorf("%s, in the same group, failed: %w", failed.Name, cause)}})
			n.box.PostSystemMessage(&actor.Restart{})
		}
	}
}

func unexpectedFailure(failed *actor.PID, reason any) error {
	if p, ok := reason.(*panics.Error); ok {
		return fmt.Errorf("actor %s failed outside a step: %w\n%s", failed.Id, p, p.Stack)
	}
	return fmt.Errorf("actor %s failed outside a step: %v", failed.Id, reason)
}

// decide carries out the supervisor's decision on a failure of n or one of its children,
// or with a nil n of the timer actor. It returns nil if it has ended the launch.
func (t *Tree) decide(n *Node, failure *Failure) *Restart {
	l := t.current()
	if l.ctx.Err() != nil {
		return nil
	}
	ledger, policy := &supervisor.Ledger{}, supervisor.Policy{}
	if n != nil && !failure.outage {
		ledger, policy = n.ledger, n.Policy
	}
	now := t.config.Clock.Now()
	t.mu.Lock()
	decision := decide(ledger, policy, failure.Err, now)
	t.mu.Unlock()
	if decision.err != nil {
		last := *failure
		last.Err = decision.err
		l.end(t.describe(&last))
		return nil
	}
	restart := t.record(n, Restart{Failure: *failure, Reset: decision.reset})
	if decision.reset {
		l.end(resetCause{failure})
		return nil
	}
	return &restart
}

func (t *Tree) record(n *Node, restart Restart) Restart {
	restart.At, restart.Watermark = t.config.Clock.Now(), never
	if n != nil {
		n.Stats.Restarts.Add(1)
		restart.Watermark = n.Stats.Watermark.Load()
	}
	switch {
	case restart.Reset:
		t.warnOf(&restart.Failure, "resetting to the last checkpoint")
	case restart.outage:
		t.warnOf(&restart.Failure, "waiting out an outage")
	case !restart.last: // the last is logged as it goes to the error output, or else ends the run
		t.warnOf(&restart.Failure, "restarting in place")
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.history.Restarts) == maxRestartRecords {
		t.history.Restarts = t.history.Restarts[1:]
	}
	t.history.Restarts = append(t.history.Restarts, restart)
	return restart
}

func (t *Tree) warnOf(failure *Failure, message string, more ...zap.Field) {
	t.config.Logger.Warn(message, append([]zap.Field{zap.String("operator", failure.Operator), zap.String("place", failure.Place),
		zap.Int("attempt", failure.Attempts), zap.Error(failure.Err)}, more...)...)
}

func (t *Tree) describe(failure *Failure) error { return t.config.Describe(failure) }

func (t *Tree) injectFault(operator string, role Role) {
	if t.config.Fault != nil {
		if err := t.config.Fault(operator, role); err != nil {
			Raise(err)
		}
	}
}

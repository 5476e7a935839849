package actors

import (
	"context"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mailbox"
)

// child is what shards and partitions have in common: an inline actor that is
// restarted alone when it fails, while its parent waits, so that nothing overtakes its work.
type child struct {
	*spawner
	box *mailbox.Inline
	// context is the struct behind its actor.Context, to prefetch.
	context unsafe.Pointer
	// err is the outcome of the last message, and failure is what its supervisor was told.
	err     error
	failure *childFailure

	// firstBox is its box until it is spawned again. Lying here, it costs a message no page of its own.
	firstBox mailbox.Inline
	spawned  bool

	// receiver is the shard or partition. It outlives each restart.
	receiver actor.Actor
	pid      *actor.PID
}

// childFailure is what a child tells its supervisor.
type childFailure struct {
	Failure
	child *child
	// restart is nil if the supervisor refused one.
	restart *Restart
}

// spentError is the last error of work that has used up its attempts.
type spentError struct {
	attempts int
	err      error
}

func (e *spentError) Error() string { return fmt.Sprintf("failed %d times: %v", e.attempts, e.err) }

func (e *spentError) Unwrap() error { return e.err }

// probe is a message that does nothing.
type probe struct{}

// spawner starts the children of one parent. They share its props, which are as large as an actor.
type spawner struct {
	parent *Shard
	role   Role
	props  *actor.Props
	// submitter is the node, if the children may submit and touch its state: only partitions of the operator's own shard may.
	submitter *Node
	// contextBytes is the size of a child's context.
	contextBytes uintptr
}

func newSpawner(parent *Shard, role Role) *spawner {
	s := &spawner{parent: parent, role: role}
	s.props = actor.PropsFromProducer(
		func() actor.Actor { return parent.starting.receiver },
		actor.WithMailbox(func() actor.Mailbox { return parent.starting.box }),
		actor.WithOnInit(func(ctx actor.Context) {
			context := reflect.ValueOf(ctx) // Proto.Actor does not export its type
			parent.starting.context, s.contextBytes = context.UnsafePointer(), context.Type().Elem().Size()
		}),
	)
	return s
}

// spawn runs on the parent's goroutine. A parent that restarts stops its
// children, so they are spawned again when next needed.
func (c *child) spawn() {
	c.box, c.parent.starting = &c.firstBox, c
	if c.spawned {
		c.box = &mailbox.Inline{} // the old PID may still be sent to
	}
	c.spawned = true
	c.pid = c.parent.ctx.SpawnPrefix(c.props, c.role.String())
	if c.role == rolePartition {
		c.parent.node.Stats.Partitions.Add(1)
	}
}

func (c *child) deliver(message any) {
	for c.box == nil || !c.box.Deliver(message) {
		c.spawn()
	}
}

// attempt gives the child work once.
func (c *child) attempt(message any) error {
	n := c.submitter
	if n != nil {
		n.Commit()
	}
	c.deliver(message)
	switch {
	case n == nil:
	case c.err != nil:
		n.rollBack()
	default:
		n.Commit()
	}
	return c.err
}

// injectFault comes before the first attempt at any work.
func (c *child) injectFault() {
	if n := c.parent.node; n.tree.config.Fault != nil {
		n.tree.injectFault(n.Name, c.role)
	}
}

// finish ends a message, in the child's actor.
func (c *child) finish(err error) {
	c.err = err
	if err != nil && fault.Retriable(err) {
		c.failure = &childFailure{Failure: Failure{Operator: c.parent.node.Name, Err: err}, child: c}
		c.box.Fail(c.failure)
	}
}

// persist follows a failed attempt, and sends retry until the work succeeds or may be tried no more.
func (c *child) persist(retry any, place string, restarted func(Restart)) error {
	n := c.parent.node
	var s streak
	for s.failures = 1; c.err != nil && fault.Retriable(c.err); s.failures++ {
		if n.ctx.Err() != nil {
			return errAborted
		}
		c.failure.Place, c.failure.Attempts = place, s.failures
		givesUp := n.judge(&s, &c.failure.Failure, false)
		c.failure.last = givesUp
		c.parent.supervise()
		if c.failure.restart == nil {
			return errAborted
		}
		restarted(*c.failure.restart)
		if givesUp {
			if c.submitter != nil {
				n.Commit()
			}
			return &spentError{s.failures, c.failure.Err}
		}
		elapsed, done := context.WithCancel(n.ctx)
		n.tree.current().timers.after(n.Policy.Delay(s.failures), done)
		<-elapsed.Done()
		_ = c.attempt(retry) // the loop looks at c.err
	}
	n.endOutage(&s)
	return c.err
}

func (n *Node) superviseChild(parent actor.Supervisor, failed *actor.PID, reason any) {
	failure, ok := reason.(*childFailure)
	if !ok {
		n.tree.current().end(unexpectedFailure(failed, reason))
		return
	}
	failure.restart = n.tree.decide(n, &failure.Failure)
	if failure.restart == nil {
		return
	}
	c := failure.child
	c.parent.starting = c
	parent.RestartChildren(failed)
	// Whoever has just sent the child a message may be serving the restart, which reads starting.
	for ready := false; !ready; {
		ready = c.box.Deliver(probe{}) || !c.box.HasMail()
	}
}

package actors

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mailbox"
)

// attempts tracks the step in progress.
//
// A step is one call of a handler. The message on which it failed is the first
// that the restarted actor gets, and everything before the step in that message
// has been recorded as done. So the step after a failed one is its retry.
type attempts struct {
	steps, failedStep uint64
	streak
	nextHandler int
	// givenUp makes the next step do nothing: the error output has taken it.
	givenUp bool
	// essential says that the step may not be given up.
	essential bool
	// culprit is the link whose next tuple the step is handling, if it is handling one.
	culprit *link
	// rejectionLogged is when the log last told of a failure that went to the error output.
	rejectionLogged time.Time

	// call numbers the changes that stand or fall together. Outputs and state
	// note the number when first touched, so committing costs one increment.
	call uint64
}

// Call identifies the changes that would be undone if the node failed now.
func (n *Node) Call() uint64 { return n.call }

// Commit makes all changes so far permanent.
func (n *Node) Commit() { n.call++ }

// Progressed commits, and keeps a failure of this step from counting as a repeat of the last one.
func (n *Node) Progressed() {
	n.call++
	n.steps++
}

// Postpone says that the current step did nothing. If it was a retry, the next step is that retry.
func (n *Node) Postpone() { n.steps-- }

func (n *Node) retrying() bool { return n.failures > 0 && n.steps == n.failedStep }

// stepsSingly reports whether each tuple and mark must be a step of its own.
func (n *Node) stepsSingly() bool { return n.retrying() || n.tree.config.Fault != nil }

// spanLimit returns how many tuples the next step may take.
func (n *Node) spanLimit() int {
	if n.stepsSingly() {
		return 1
	}
	return n.longestSpan
}

// begin starts a step, and reports whether to run it.
func (n *Node) begin(culprit *link, essential bool) bool {
	retry := n.retrying()
	n.Progressed()
	n.culprit, n.essential = culprit, essential
	if culprit == nil {
		// The last tuple may have been late, but what this step submits must not be.
		n.time = max(n.time, n.submitted)
	}
	if n.givenUp {
		n.givenUp = false
		return false
	}
	if !retry {
		n.tree.injectFault(n.Name, roleOperator)
	}
	return true
}

func (n *Node) step(handler func() error) error {
	if !n.begin(nil, false) {
		return nil
	}
	return handler()
}

// stepEach runs each handler as a step of its own, from the one that failed if this is a retry.
func (n *Node) stepEach(handlers []func() error) error {
	for ; n.nextHandler < len(handlers); n.nextHandler++ {
		if err := n.step(handlers[n.nextHandler]); err != nil {
			return err
		}
	}
	n.nextHandler = 0
	return nil
}

func (n *Node) essentialStep(handler func() error) error {
	if handler == nil || !n.begin(nil, true) {
		return nil
	}
	return handler()
}

func (n *Node) rollBack() {
	for _, out := range n.outlets {
		out.rollBack()
	}
	for _, undo := range n.Hooks.Undo {
		undo(n.call)
	}
}

// fail undoes the failed step and hands the actor to its supervisor.
func (n *Node) fail(err error, message any) {
	n.rollBack()
	if n.ctx.Err() != nil {
		n.box.Abort()
		return
	}
	if n.steps != n.failedStep+1 {
		n.endOutage(&n.streak)
		n.streak = streak{}
	}
	n.failures++
	n.failedStep = n.steps

	failure, described := errors.AsType[*Failure](err)
	if !described {
		failure = &Failure{Err: err, Attempts: n.failures}
		if l := n.culprit; l != nil {
			failure.Input, failure.Tuple = l.inlet.Name, l.inlet.typed.tupleAt(l)
		}
	}
	failure.Operator, failure.Tuple = n.Name, fault.Unwrapped(failure.Tuple)
	if fault.Retriable(err) && n.judge(&n.streak, failure, n.essential) {
		n.givenUp = !n.essential && n.offer(failure)
		if !n.givenUp {
			failure.Err = Fatal(failure.Err)
		}
	}
	delay := n.Policy.Delay(n.failures)
	if n.givenUp {
		delay, failure.last = 0, true
	}
	n.box.Fail(&operatorFailure{Failure: failure, node: n, delay: delay}, message)
}

func (n *Node) offer(failure *Failure) bool {
	n.Commit()
	if n.Hooks.Reject == nil || !n.Hooks.Reject(failure) {
		return false
	}
	n.Commit()
	failed := n.Stats.Failed.Add(1)
	// Without retries to slow them, bad tuples would flood the log.
	if now := n.Now(); failure.Attempts > 0 || now.Sub(n.rejectionLogged) >= time.Second {
		n.rejectionLogged = now
		n.tree.warnOf(failure, "sent to the error output", zap.Int64("failed", failed))
	}
	return true
}

// Reject sends a failure to the error output. If nothing takes it there, or it
// is one that ends the run, Reject returns an error for the handler to return.
func (n *Node) Reject(failure *Failure) error {
	if spent, ok := errors.AsType[*spentError](failure.Err); ok {
		failure.Attempts, failure.Err = spent.attempts, spent.err
	}
	failure.Operator, failure.Tuple = n.Name, fault.Unwrapped(failure.Tuple)
	if !fault.Retriable(failure.Err) {
		return failure
	}
	if n.offer(failure) {
		return nil
	}
	failure.Err = Fatal(failure.Err)
	return failure
}

// handle does the work of one message.
func (n *Node) handle(message any) (err error) {
	defer fault.Into(&err)
	n.yield, n.culprit = false, nil
	switch message := message.(type) {
	case *mailbox.Lane:
		l := n.links[message.Index()]
		err = l.inlet.consume(l)
	case mailbox.Turn:
		err = n.takeTurn()
	case mailbox.Idle:
		return n.rest()
	case tick:
		n.onTick(message)
	case posted:
		err = message.run()
	}
	if err != nil {
		return err
	}
	for _, out := range n.outlets {
		out.sendIfWorthwhile()
	}
	n.relieve()
	return nil
}

func (n *Node) takeTurn() error {
	if n.done {
		return nil
	}
	if err := n.ringAlarms(); err != nil {
		return err
	}
	if n.Hooks.Produce == nil || n.ended {
		return nil
	}
	// Produce may wait, so nothing may linger behind it.
	n.flush()
	if err := n.essentialStep(n.Hooks.Produce); err != nil {
		return err
	}
	n.flush()
	return nil
}

func (n *Node) rest() error {
	if n.done {
		return nil
	}
	if err := n.essentialStep(n.Hooks.Idle); err != nil {
		return err
	}
	n.closeOutputs()
	n.flush()
	return n.finishIfDone()
}

func (n *Node) flush() {
	n.Commit()
	for _, out := range n.outlets {
		out.send()
	}
}

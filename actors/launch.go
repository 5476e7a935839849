package actors

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
)

// ErrStuck says that operators did not stop in time.
var ErrStuck = errors.New("did not stop in time")

// errStopping is the cause of a launch that ended as it should.
var errStopping = errors.New("stopping")

// launch is one life of the actor tree. A run has one, and another after each reset.
type launch struct {
	tree *Tree
	ctx  context.Context
	// end stops the launch. The first cause counts.
	end        context.CancelCauseFunc
	dispatcher *mailbox.Dispatcher
	timers     *timers
	pid        atomic.Pointer[actor.PID]
	stopping   atomic.Bool
	segments   *segmentWriter
	// memory is nil unless state may move to disk.
	memory *state.Memory

	unfinished atomic.Int64
	finished   chan struct{}
	// checkpointDue is signalled by the timer actor.
	checkpointDue chan struct{}
	// checkpointWanted is signalled by a node that holds too much for the next checkpoint to wait.
	checkpointWanted chan struct{}

	mu          sync.Mutex
	closeErrors []error
}

// launch restores state, opens the operators and starts their actors. If it
// fails, nothing is left open or running.
func (t *Tree) launch() error {
	l := &launch{tree: t, dispatcher: mailbox.NewDispatcher(), finished: make(chan struct{}), checkpointDue: make(chan struct{}, 1)}
	l.checkpointWanted = make(chan struct{}, 1)
	l.ctx, l.end = context.WithCancelCause(t.ctx)
	l.timers, l.segments = newTimers(l), newSegmentWriter(t.config.Store, t.traits)
	l.unfinished.Store(int64(len(t.nodes)))
	t.launched.Store(l)
	for _, n := range t.nodes {
		n.box.Reset()
	}
	for _, n := range t.nodes {
		n.rewind(l.ctx)
	}
	first, err := running, l.openState()
	if err == nil {
		first, err = t.restore(l.ctx)
	}
	if err == nil {
		err = l.open()
	}
	if err != nil {
		// A store or connector reports only that the context has ended, not why.
		if t.ctx.Err() != nil && errors.Is(err, t.ctx.Err()) {
			err = context.Cause(t.ctx)
		}
		l.end(err)
		return errors.Join(err, l.closeAll(), l.memory.Close())
	}

	for _, n := range t.nodes {
		if n.ended && n.Hooks.Seal != nil {
			n.Hooks.Seal() // it had ended by the checkpoint, and will read no more
		}
		n.box.Hold(first.isFirst())
		if n.Hooks.Produce != nil {
			n.box.RequestTurn()
		}
		n.publish()
	}
	root := actor.PropsFromProducer(func() actor.Actor { return pipelineActor{l} },
		actor.WithMailbox(func() actor.Mailbox { return &mailbox.Inline{} }))
	// The application's root may have middleware that adds itself to the props that partitions share, once for each.
	l.pid.Store(actor.NewRootContext(t.config.System, nil).SpawnPrefix(root, t.config.Name))
	// The first checkpoint gives a reset somewhere to go, and tells the next run that this one began.
	if first.isFirst() {
		// A reset this early is left to the coordinator: no tuple has been read, so it starts afresh.
		if err := l.checkpoint(first); err != nil && !errors.As(err, new(resetCause)) {
			return errors.Join(err, l.stop())
		}
	}
	if t.draining.Load() {
		t.endSources()
	}
	return nil
}

// open opens sources first, so that a missing input leaves the outputs untouched.
func (l *launch) open() error {
	for _, sources := range []bool{true, false} {
		for _, n := range l.tree.nodes {
			if (len(n.links) == 0) == sources {
				if err := n.open(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (l *launch) closeAll() error {
	var errs []error
	for _, n := range l.tree.nodes {
		errs = append(errs, n.close())
	}
	return errors.Join(errs...)
}

func (l *launch) nodeFinished() {
	if l.unfinished.Add(-1) == 0 {
		close(l.finished)
	}
}

func (l *launch) noteCloseError(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeErrors = append(l.closeErrors, err)
}

func (l *launch) abort() {
	for _, n := range l.tree.nodes {
		n.box.Abort()
	}
}

// stop stops the tree and waits for its goroutines. The deadline is on the real
// clock, since it guards against code that is stuck whatever the pipeline's clock says.
func (l *launch) stop() error {
	l.end(errStopping)
	l.abort()
	if !l.stopping.Load() {
		l.tree.config.System.Root.Stop(l.pid.Load())
	}
	deadline, cancel := context.WithTimeout(context.Background(), l.tree.config.StopTimeout)
	defer cancel()
	var stuck error
	if l.dispatcher.Wait(deadline) != nil {
		names := l.tree.names(func(n *Node) bool {
			return n.Stats.alive.Load() && !state.Held(n.box).Hosting() || n.Stats.tasks.Load() > 0
		})
		stuck = fmt.Errorf("%s %w: still in user code %v after the run ended", names, ErrStuck, l.tree.config.StopTimeout)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(errors.Join(l.closeErrors...), stuck, l.memory.Close())
}

// names lists the operators that match, or returns "".
func (t *Tree) names(matches func(*Node) bool) string {
	var names []string
	for _, n := range t.nodes {
		if matches(n) {
			names = append(names, fmt.Sprintf("operator %q", n.Name))
		}
	}
	return strings.Join(names, ", ")
}

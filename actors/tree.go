package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.uber.org/zap"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/outage"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/supervisor"
)

// maxResets is how many resets may follow each other with no checkpoint in between.
const maxResets = 5

// ErrNotRunning says that the run has not begun, or is over.
var ErrNotRunning = errors.New("the pipeline is not running")

// Config is how a tree runs. Only System, Store, Fault, the two errors and the
// figures marked optional may be zero.
type Config struct {
	Name   string
	System *actor.ActorSystem
	Logger *zap.Logger
	Clock  Clock

	BatchSize, Credits, ResidentCap int
	StopTimeout                     time.Duration
	// StateBudget is optional, in bytes.
	StateBudget int64
	// StateMemory is optional, in bytes. What does not fit goes to Scratch.
	StateMemory int64
	Scratch     state.Scratch

	Store supervisor.Store
	// CheckpointEvery is optional.
	CheckpointEvery time.Duration
	// SetBackTo is optional: the time to which later watermarks are lowered on resuming.
	SetBackTo time.Time
	// NoReset says why the pipeline cannot be reset, and NoFallback why it cannot
	// resume from a checkpoint that is not the newest.
	NoReset, NoFallback error

	// Fault is called before each first attempt at a step, and fails it with its error or panic.
	Fault func(operator string, role Role) error
	// Describe makes the error with which a failure ends the run.
	Describe func(*Failure) error
}

// History is what has happened to a run as a whole.
type History struct {
	Restarts []Restart
	resets   int
	// Resumed is the checkpoint that the run started from, without its state; nil if none.
	Resumed *supervisor.Checkpoint
	// Damaged lists the newer checkpoints that were passed over.
	Damaged []error
	// Changes is what an upgrade did, and Kept the checkpoint from before it.
	Changes []upgrade.Change
	Kept    uint64

	Checkpoints int
	// The latest checkpoint of this run: its ID and size, when it became durable, how
	// long it took, and for how much of that the stream stood still.
	LastID    uint64
	LastBytes int
	// LastWritten leaves out of LastBytes what it shares with earlier checkpoints.
	LastWritten     int
	LastAt          time.Time
	LastTook, Pause time.Duration
	// StoreOutage says why the store is waited for, while it is.
	StoreOutage error

	Suspended bool
}

// Tree is a running pipeline.
type Tree struct {
	config   Config
	traits   storeTraits
	nodes    []*Node
	activity *mailbox.Activity
	ctx      context.Context
	cancel   context.CancelCauseFunc
	launched atomic.Pointer[launch]
	draining atomic.Bool
	flushes  atomic.Int64
	// thinning is not nil while a checkpoint is near, and batches are to be thin. It wakes thinOut.
	thinning atomic.Pointer[context.CancelFunc]
	requests chan request
	watcher  sync.WaitGroup
	// storeOutage is nil without a store.
	storeOutage *outage.Tracker

	// Only the coordinator uses these.
	nextID          uint64
	resetsInARow    int
	resumedFinished bool

	mu      sync.Mutex
	history History

	done chan struct{}
	err  error // set before done closes
}

// Start runs the nodes, which have been connected and checked, until they
// finish or ctx ends.
func Start(ctx context.Context, config Config, nodes []*Node) (*Tree, error) {
	t := &Tree{nodes: nodes, traits: traitsOf(config.Store), activity: mailbox.NewActivity(), requests: make(chan request), done: make(chan struct{})}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	config.Clock, config.Logger = guardedClock{config.Clock, t.cancel}, guardLogger(config.Logger, t.cancel)
	ownsSystem := config.System == nil
	if ownsSystem {
		config.System = newSystem(config.Logger)
	}
	if config.Store != nil {
		t.storeOutage = outage.NewTracker(config.Logger, storeName)
		config.Store = guardStore(config.Store, t.storeOutage)
	}
	t.config = config
	t.wire()
	if !ownsSystem {
		t.watcher.Go(t.watchSystem)
	}
	err := t.checkSystem()
	if err == nil && config.Store != nil {
		if err = config.Store.Open(ctx); err != nil {
			err = fmt.Errorf("opening the checkpoint store: %w", err)
		}
	}
	if err != nil {
		t.config.Store = nil
		t.finish(err)
		return nil, t.err
	}
	if err := t.launch(); err != nil {
		t.finish(err)
		return nil, t.err
	}
	go t.coordinate()
	return t, nil
}

func (t *Tree) wire() {
	ledgers := map[string]*supervisor.Ledger{}
	for _, n := range t.nodes {
		n.tree, n.box, n.ledger = t, mailbox.New(t.activity, n.Hooks.Interrupt), &supervisor.Ledger{}
		// Operators that restart together spend one budget.
		if n.Policy.AllForOne {
			n.ledger = cmp.Or(ledgers[n.Group], n.ledger)
			ledgers[n.Group] = n.ledger
		}
	}
	for _, n := range t.nodes {
		for _, l := range n.links {
			from := l.outlet
			l.lane = mailbox.Connect(from.node.box, n.box, mailbox.LaneConfig{
				Credits: t.config.Credits, Control: l.inlet.Control, ClosesCycle: l.closesCycle,
			})
			if l.inlet.fusable {
				from.fused = true
				state.Held(n.box).Fuse(l.lane)
			}
			if l.inlet.prepare != nil && l.convert == nil {
				from.delegating = append(from.delegating, l)
			}
			from.lanes = append(from.lanes, l.lane)
		}
	}
	findReaders(t.nodes)
}

func (t *Tree) current() *launch { return t.launched.Load() }

// coordinate runs on a goroutine that is not an actor's. It does what must
// wait for actors or for the store: checkpoints, resets and stopping.
func (t *Tree) coordinate() {
	for {
		l := t.current()
		err := l.serve()
		stopErr := l.stop()
		if reset, ok := errors.AsType[resetCause](err); ok {
			if err = t.refuseReset(reset.Failure, stopErr); err == nil {
				if err = t.launch(); err == nil {
					continue
				}
			}
		}
		if stopErr != nil {
			err = errors.Join(err, stopErr)
		}
		t.finish(err)
		return
	}
}

func (t *Tree) refuseReset(cause *Failure, stopErr error) error {
	obstacle := t.config.NoReset
	t.resetsInARow++
	if t.resetsInARow > maxResets {
		obstacle = fmt.Errorf("%d resets in a row have not helped", maxResets)
	} else if errors.Is(stopErr, ErrStuck) {
		obstacle = ErrStuck
	}
	if obstacle != nil {
		refused := *cause
		refused.Err = fmt.Errorf("%w; cannot reset: %w", cause.Err, obstacle)
		return t.describe(&refused)
	}
	t.update(func(h *History) { h.resets++ })
	return nil
}

func (t *Tree) finish(err error) {
	t.cancel(ErrNotRunning)
	t.watcher.Wait()
	for _, n := range t.nodes {
		if n.Hooks.Finish != nil {
			n.Hooks.Finish()
		}
	}
	if t.config.Store != nil {
		if closeErr := t.config.Store.Close(); closeErr != nil {
			err = errors.Join(err, fmt.Errorf("closing the checkpoint store: %w", closeErr))
		}
	}
	t.err = err
	close(t.done)
}

func (t *Tree) update(change func(*History)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.history)
}

// History returns a copy of the run's history so far.
func (t *Tree) History() History {
	t.mu.Lock()
	defer t.mu.Unlock()
	history := t.history
	history.Restarts = slices.Clone(history.Restarts)
	if t.storeOutage != nil {
		history.StoreOutage = t.storeOutage.Cause()
	}
	return history
}

// PID returns the pipeline's actor.
func (t *Tree) PID() *actor.PID { return t.current().pid.Load() }

// Done is closed when the run is over.
func (t *Tree) Done() <-chan struct{} { return t.done }

// Wait returns the run's error once it is over.
func (t *Tree) Wait() error {
	<-t.done
	return t.err
}

// Drain ends every source and waits for the run to finish. If ctx ends first it cancels the run.
func (t *Tree) Drain(ctx context.Context) error {
	t.draining.Store(true)
	t.endSources()
	return t.waitOrCancel(ctx)
}

func (t *Tree) endSources() {
	t.seal()
	for _, n := range t.nodes {
		if len(n.links) == 0 {
			// An end that set out while the nodes were being saved would be in some snapshots and not in others.
			n.box.PostAfterHold(posted{n.endNow})
		}
	}
}

func (t *Tree) seal() {
	for _, n := range t.nodes {
		if n.Hooks.Seal != nil {
			n.Hooks.Seal()
		}
	}
}

func (t *Tree) waitOrCancel(ctx context.Context) error {
	select {
	case <-t.done:
		return t.err
	case <-ctx.Done():
	}
	// One that is out of credit, or hosting, only waits for another, which is the one to name.
	names := cmp.Or(
		t.names(func(n *Node) bool {
			return n.Stats.working.Load() && !n.box.OutOfCredit() && !state.Held(n.box).Hosting()
		}),
		t.names(func(n *Node) bool { return !n.Stats.Finished.Load() }),
		"the pipeline")
	err := fmt.Errorf("%s %w: %w", names, ErrStuck, context.Cause(ctx))
	t.cancel(err)
	return err
}

// Query runs a function that changes nothing in the node's actor, between two steps.
func (t *Tree) Query(ctx context.Context, n *Node, run func() error) error {
	// Whoever takes the claim decides, so that run never outlives the call.
	var claimed atomic.Bool
	done := make(chan error, 1)
	select {
	case <-t.done:
		return ErrNotRunning
	default:
	}
	if state.Held(n.box).ReadWhileHosting(func() { done <- fault.Guard(run) }) {
		return <-done
	}
	n.box.PostRead(read{done: done, run: func() error {
		if claimed.Swap(true) {
			return nil
		}
		return run()
	}})
	cause := ErrNotRunning
	select {
	case err := <-done:
		return err
	case <-t.done:
	case <-ctx.Done():
		cause = context.Cause(ctx)
	}
	if claimed.Swap(true) {
		return <-done
	}
	return cause
}

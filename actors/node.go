package actors

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"go.uber.org/zap"

	"github.com/weir/weir/internal/outage"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/supervisor"
)

// Node is one operator: its definition, and all of its state that outlives a
// restart of its actor. The exported fields are set before [Start].
type Node struct {
	Name, Kind, Group string
	// Named says that the user chose Name, so it means the same in the next run.
	Named bool
	// Stateful says that the node cannot resume without its part of a checkpoint.
	Stateful bool
	Policy   supervisor.Policy
	// NeverWaits marks a source whose input is finite and all there, so a flush lets it run.
	NeverWaits bool
	// Timed says that the node is part of an event-time graph.
	Timed bool
	// ManualWatermark stops the input watermark from being passed on.
	ManualWatermark bool
	Hooks           Hooks
	Parts           []Part
	Stats           Stats

	rulesHolder //nolint:unused // package upgrade calls its promoted method
	nodeHolder  //nolint:unused // package state calls its promoted method
	// dropped is the last dropMark under which the node started empty.
	dropped string
	tree    *Tree
	box     *mailbox.Mailbox
	pid     atomic.Pointer[actor.PID]
	inlets  []*receiver
	outlets []*sender
	links   []*link // by lane index
	alarms  []*Alarm
	// longestSpan keeps what a span handler reserves for large tuples within a batch.
	longestSpan int
	// own is the operator in its role as a shard; shards are its children, if it has several.
	own          *Shard
	shards       []*Shard
	shardsAtWork sync.WaitGroup
	lastToFinish atomic.Int32

	ledger  *supervisor.Ledger
	outages *outage.Tracker

	progress
}

// progress is the part of a node that each launch of the tree starts afresh.
type progress struct {
	ctx    context.Context
	merger *punctuation.Merger
	// notified is the last watermark whose handler has returned.
	notified int64
	// time is the event time of a tuple that is submitted without one.
	time int64

	// yield ends the current delivery early, because an output ran out of credit.
	yield               bool
	opened, ended, done bool
	tasks               int

	// submitted is the greatest finite watermark that the node has passed on, and furthest the greatest of any input.
	submitted, furthest int64
	batch               openBatch
	attempts
	timing
}

// Hooks are what a node calls. Each may be nil. Unless noted, they run in the node's actor.
type Hooks struct {
	// Open runs before the actor starts, and Close after its last step. A reset repeats both.
	Open, Close func() error
	// Watermark runs when the input watermark rises, before it is passed on.
	Watermark []func() error
	// End runs when all inputs have closed. On a node without inputs it runs on a drain or [Node.End].
	End []func() error
	// Idle runs when the node has nothing more to do for now.
	Idle func() error
	// Commit runs when the latest snapshot is durable.
	Commit func() error
	// Signal takes over the idle and split marks, which are otherwise passed on.
	Signal func(punctuation.Mark)
	// Reject offers a failure to the error output, and reports whether it was taken.
	Reject func(*Failure) bool
	// Undo takes back the changes that were made during the given [Node.Call].
	Undo []func(call uint64)
	// Forget drops what belongs to one launch, before state is restored.
	Forget []func()

	// Produce makes the node a source: it runs at the start, and on each turn that it requests.
	Produce func() error
	// CatchUp makes a source submit, without waiting, all that it has accepted.
	CatchUp func() error
	// Interrupt ends a wait in Produce. Any goroutine calls it.
	Interrupt func()
	// Seal makes a source accept no more. Any goroutine calls it, maybe often.
	Seal func()
	// Finish runs once, outside the actor, when the run is over for whatever reason.
	Finish func()

	// These are set through [innerNode].
	watermarkDue   []func() int64
	firstInPassing bool
	lingers        func() bool
}

// Part is a named piece of a node's state.
type Part struct {
	Name     string
	Snapshot func() ([]byte, error)
	Restore  func([]byte) error
	// Weir's own state may be logged, which takes the place of those two.
	loggedHolder //nolint:unused // package state calls its promoted method
}

type loggedHolder = state.Holder[state.Logged] //nolint:unused // as above

func (p *Part) logged() state.Logged { return *state.Held(p) }

// NewNode returns a node with no ports.
func NewNode() *Node {
	n := &Node{longestSpan: math.MaxInt32}
	upgrade.Give(n, new(upgrade.Rules))
	*state.Held(n) = innerNode{n}
	n.outages = outage.Track(&n.Stats.Outage, n.Now, func() (*zap.Logger, string) { return n.tree.config.Logger, n.Name })
	n.own = newShard(n, 0, nil)
	n.ctx, n.call, n.batch.watermark = context.Background(), 1, punctuation.BeginningOfTime
	n.merger = punctuation.NewMerger(punctuation.BeginningOfTime)
	n.Stats.Watermark.Store(punctuation.BeginningOfTime)
	return n
}

// Context returns a context that ends when the run does, or is reset.
func (n *Node) Context() context.Context { return n.ctx }

// PID returns the node's actor, or nil before it has started.
func (n *Node) PID() *actor.PID { return n.pid.Load() }

// Watermark returns the input watermark.
func (n *Node) Watermark() int64 { return max(n.merger.Watermark(), n.batch.reached()) }

// Time returns the event time of the tuple being handled.
func (n *Node) Time() int64 { return n.time }

// SetTime sets the event time of what is submitted without one.
func (n *Node) SetTime(time int64) { n.time = time }

// PassedWatermark returns the last input watermark whose handlers have all returned.
func (n *Node) PassedWatermark() int64 { return n.notified }

// Mailbox returns the node's mailbox, or nil before [Start].
func (n *Node) Mailbox() *mailbox.Mailbox { return n.box }

// rewind puts the node as it is before its first tuple.
func (n *Node) rewind(ctx context.Context) {
	n.progress = progress{
		ctx:       n.outages.Context(context.WithValue(ctx, nodeKey{}, n)),
		notified:  punctuation.BeginningOfTime,
		time:      punctuation.BeginningOfTime + 1,
		submitted: punctuation.BeginningOfTime,
		furthest:  punctuation.BeginningOfTime,
		batch:     openBatch{watermark: punctuation.BeginningOfTime},
		attempts:  attempts{call: n.call + 1},
		timing:    timing{epoch: n.epoch + 1, armed: never},
	}
	n.Stats.rewind()
	n.rules().Begin(n.Name)
	n.dropped = n.dropMark()
	for _, in := range n.inlets {
		in.inletState = inletState{closed: len(in.links) == 0}
	}
	for _, out := range n.outlets {
		out.rewind()
	}
	for _, alarm := range n.alarms {
		alarm.at, alarm.ringing = never, false
	}
	for _, forget := range n.Hooks.Forget {
		forget()
	}
	n.mergeInputs(punctuation.BeginningOfTime)
}

// mergeInputs starts the input watermark at floor. Control ports and feedback
// never count. In an event-time graph, neither do inputs from outside it.
func (n *Node) mergeInputs(floor int64) {
	n.merger = punctuation.NewMerger(floor)
	for _, l := range n.links {
		l.linkState = linkState{merged: -1, ended: l.inlet.closed}
		if !l.lane.Control && !l.lane.ClosesCycle && (!n.Timed || l.outlet.Timed) {
			l.merged = n.merger.Add()
		}
	}
	for _, l := range n.links {
		if l.ended && l.merged >= 0 {
			n.merger.Advance(l.merged, punctuation.EndOfTime)
		}
	}
}

type nodeKey struct{}

// NodeOf returns the node whose [Node.Context] ctx descends from, or nil.
func NodeOf(ctx context.Context) *Node {
	n, _ := ctx.Value(nodeKey{}).(*Node)
	return n
}

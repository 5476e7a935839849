package actors

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
)

const (
	// callLimit is how many tuples one call may submit to a port before they
	// leave, beyond recall. It is fixed so that the batch size changes no result.
	callLimit = 4096
	// maxLinger is for how many input batches a busy node may keep a thin batch
	// back, so as not to wake its consumer for next to nothing.
	maxLinger = 8
	// backlog is how many batches on a lane show that its consumer is the slower side.
	backlog = 2
)

// Outlet is the part of an output port that does not depend on its tuple type.
// The exported fields are set before [Start].
type Outlet struct {
	Name string
	// Timed gives the tuples event times, and the port watermarks.
	Timed bool
	// CarriesSplits passes on which split of the source each tuple came from.
	CarriesSplits bool
	// Errors makes this the error output, which closes last.
	Errors bool
	// Scope lists the inputs whose end closes the port; nil means the node's end.
	Scope []*Inlet
	// ManualFinal leaves closing the port to the operator.
	ManualFinal bool
	// Tuples counts what has been sent. Any goroutine may read it.
	Tuples atomic.Int64
	// AfterFinal counts the tuples dropped because the port had closed.
	AfterFinal atomic.Int64

	node  *Node
	typed typedOutlet
	lanes []*mailbox.Lane
	// delegating has the connections whose inputs have work that this port may do.
	delegating []*link
	// fused says that its one reader may run on this goroutine.
	fused bool
	// markersRead and watermarksRead say that some handler further down gets each of those.
	markersRead, watermarksRead bool
	forwardsFrom                *receiver
	// size is the batch size, which is lower for a large tuple type.
	size int

	// The outgoing batch has so many tuples. It gets these times and marks as it leaves.
	outgoing typedBatch
	count    int
	times    []int64
	marks    []mailbox.Mark
	lingers  int
	// thinSent counts the thin batches that have been sent since the last that was not.
	thinSent atomic.Int64
	// taken is how many marks of the node's open batch the port has had.
	taken int
	outletState

	// call is the node's call that last touched the port; saved is the port as that call found it.
	call  uint64
	saved savepoint
	// sent counts the call's tuples and markers that have already left. If it
	// fails, its retry, which is numbered retryCall, has that many to skip.
	sent, skip int
	retryCall  uint64

	outletHolder //nolint:unused // package state calls its promoted method
}

// sender is an [Outlet] as its node drives it. [TypedOutlet] embeds Outlet, so a
// method of that is compiled again for each tuple type, and one of sender is not.
type sender Outlet

// outletState is what a failed call takes back, along with its submissions.
type outletState struct {
	closed    bool
	watermark int64
	forwarded int64 // window markers
}

type savepoint struct {
	values, marks int
	outletState
}

// typedOutlet is all of a port that is compiled again for each tuple type.
type typedOutlet interface {
	Fill(count int)
	// sendBatch replaces the outgoing batch with one that has room for as many tuples, which it may clear.
	sendBatch(clearRoom bool)
	// unpack gives add each of a batch's tuples, converted, and returns its times and marks.
	unpack(parcel mailbox.Parcel, convert func(any) (any, error), add func(any)) (times []int64, marks []mailbox.Mark, err error)
	saveHeld(*link) ([]byte, error)
	restoreHeld(*link, []byte) error
}

// typedBatch is a [mailbox.Batch] of the port's tuple type.
type typedBatch interface {
	mailbox.Parcel
	Truncate(values, marks int)
}

func (n *Node) addOutlet(o *Outlet, name string, typed typedOutlet, size int) {
	o.Name, o.node, o.typed, o.size = name, n, typed, size
	*state.Held(o) = innerOutlet{(*sender)(o)}
	n.outlets, n.longestSpan = append(n.outlets, (*sender)(o)), min(size, n.longestSpan)
}

// MarkersRead reports whether a window marker could have an effect on any input
// that the port feeds. If not, the port sends none, and tuples travel in longer spans.
func (o *Outlet) MarkersRead() bool { return o.markersRead }

func (o *sender) scopeClosed() bool {
	if o.Scope == nil || o.ManualFinal {
		return o.node.ended && !o.ManualFinal
	}
	return !slices.ContainsFunc(o.Scope, func(in *Inlet) bool { return !in.closed })
}

// refusal is the error for a tuple that the port's check has refused.
func (o *sender) refusal(err error) error { return fmt.Errorf("output %q: %w", o.Name, err) }

// prepare makes room for count tuples. A full batch leaves only between calls,
// so that a call's submissions can be taken back, unless one call fills it.
func (o *sender) prepare(count int) {
	if n := o.node; o.call != n.call {
		if o.count+count > o.size || len(o.marks) >= o.size {
			o.sendAndWait()
		}
		o.catchUp(n.batch.behind)
		o.call = n.call
		if o.retryCall != n.call {
			o.sent = 0
		}
		o.skip = o.sent
		o.saved.values, o.saved.marks, o.saved.outletState = o.count, len(o.marks), o.outletState
	} else if o.count-o.saved.values >= callLimit || len(o.marks)-o.saved.marks >= callLimit {
		o.sendEarly()
	}
}

func (o *sender) sendEarly() {
	o.sent += o.count - o.saved.values
	for _, mark := range o.marks[o.saved.marks:] {
		if mark.Kind == punctuation.Window {
			o.sent++
		}
	}
	o.saved.values, o.saved.marks = 0, 0
	o.sendAndWait()
}

// sendWhileMerging gives consumers that keep up a part of the shards' results. They then work while
// the operator merges the rest, and do not take a core from the shards' next run.
func (o *sender) sendWhileMerging() {
	const worthWaking = 768
	behind := func(lane *mailbox.Lane) bool { return lane.Len() >= backlog }
	if len(o.node.shards) > 1 && o.count >= worthWaking && !slices.ContainsFunc(o.lanes, behind) {
		o.sendEarly()
	}
}

func (o *sender) truncate(tuples, marks int) {
	o.outgoing.Truncate(tuples, 0)
	o.count, o.times, o.marks = tuples, o.times[:min(tuples, len(o.times))], o.marks[:marks]
}

// dropSkipped closes up the times over so many skipped tuples at a place. The values have been moved already.
func (o *sender) dropSkipped(at, skipped int) {
	if o.Timed {
		copy(o.times[at:], o.times[at+skipped:])
	}
	o.skip -= skipped
	o.truncate(o.count-skipped, len(o.marks))
}

func (o *sender) fillFor(before []int32) {
	first, batch := o.count, &o.node.batch
	if before == nil {
		o.typed.Fill(*batch.done)
	} else {
		o.typed.Fill(int(before[*batch.done]))
	}
	o.place(upTo(batch.marks, *batch.done), first, before, !o.node.ManualWatermark, o.forwards(batch.inlet))
}

func (o *sender) rollBack() {
	call := o.node.call
	if o.call == call {
		o.truncate(o.saved.values, o.saved.marks)
		o.outletState = o.saved.outletState
	}
	if o.call == call || o.retryCall == call {
		o.retryCall = call + 1
	}
}

func (o *sender) sendAndWait() {
	o.send()
	if o.node.yield && !o.node.box.AwaitCredit() {
		Raise(errAborted)
	}
}

func (o *sender) empty() bool { return o.count == 0 && len(o.marks) == 0 }

func (o *sender) send() {
	if o.empty() {
		return
	}
	o.Tuples.Add(int64(o.count))
	o.noteSize()
	for _, l := range o.delegating {
		if l.lane.Len() >= backlog {
			state.Held(o.node.box).Enclose(l.lane, l.inlet.prepare(o.outgoing))
		}
	}
	// The next batch is likely to be as long. Clearing it takes its memory back from
	// the core that last read it much faster than writing tuple by tuple would.
	times, clearRoom := len(o.times), len(o.lanes) > 0 && !o.fused
	o.typed.sendBatch(clearRoom)
	o.times = slices.Grow(o.times, times)
	if clearRoom {
		clear(o.times[:times])
	}
	o.count, o.lingers = 0, 0
	o.node.yield = o.node.yield || slices.ContainsFunc(o.lanes, (*mailbox.Lane).Exhausted)
}

// sendIfWorthwhile runs after each message. What it keeps back leaves when the node falls idle.
func (o *sender) sendIfWorthwhile() {
	if o.empty() {
		return
	}
	o.lingers++
	starving := o.node.tree.thinning.Load() != nil || slices.ContainsFunc(o.lanes, func(lane *mailbox.Lane) bool { return lane.Len() == 0 })
	if o.lingers >= maxLinger || 2*o.count > o.size || starving && (o.count > 0 || o.watermarksRead || o.markersRead) {
		o.node.Commit()
		o.send()
	}
}

func (o *sender) rewind() {
	o.truncate(0, 0)
	o.outletState = outletState{watermark: punctuation.BeginningOfTime}
	o.retryCall, o.taken, o.size = 0, 0, min(o.size, o.node.tree.config.BatchSize)
	o.Tuples.Store(0)
	o.AfterFinal.Store(0)
}

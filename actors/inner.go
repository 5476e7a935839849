package actors

import (
	"unsafe"

	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
)

// These have the methods that only Weir's own operators use; see [state.Holder].
// They embed nothing, as each promoted method would be compiled again in every package that names the holder.
type (
	innerNode                     struct{ node *Node }
	innerInlet                    struct{ port *receiver }
	innerOutlet                   struct{ port *sender }
	innerPartitions[K comparable] struct {
		Roster *roster
		set    *Partitions[K]
	}
)

//nolint:unused // package state calls their promoted method
type (
	nodeHolder                     = state.Holder[innerNode]
	inletHolder                    = state.Holder[innerInlet]
	outletHolder                   = state.Holder[innerOutlet]
	partitionsHolder[K comparable] = state.Holder[innerPartitions[K]]
)

// AddWatermarkDue says of one of [Hooks.Watermark] that it need not run for a watermark below what due returns.
func (n innerNode) AddWatermarkDue(due func() int64) {
	n.node.Hooks.watermarkDue = append(n.node.Hooks.watermarkDue, due)
}

// SetFirstInPassing says whether the first of [Hooks.Watermark] needs no step of its own, as it deals
// with its own failures. It then runs between the tuples of a batch, and any error ends the run.
func (n innerNode) SetFirstInPassing(inPassing bool) { n.node.Hooks.firstInPassing = inPassing }

// LingerWhile keeps a node that has ended from finishing, and its error output open, for as long as busy reports true.
func (n innerNode) LingerWhile(busy func() bool) { n.node.Hooks.lingers = busy }

// SetFusable says whether the node may run on the goroutine of the one that feeds this input.
func (in innerInlet) SetFusable(fusable bool) { in.port.fusable = fusable }

// ForwardTo gives an output the input's window markers without a handler.
func (in innerInlet) ForwardTo(out *Outlet) {
	in.port.forwards = append(in.port.forwards, (*sender)(out))
}

// OnArrival sets a function that sees each batch before it is handled.
func (in innerInlet) OnArrival(see func(mailbox.Parcel)) { in.port.arrived = see }

// Delegate sets work on a batch that its producer does instead, on its own goroutine, whenever
// the input has fallen behind. The work must call no user's code, and may return nil to decline.
// The batch has only its values by then: no times and no marks.
func (in innerInlet) Delegate(prepare func(batch mailbox.Parcel) mailbox.Parcel) {
	in.port.prepare = prepare
}

// Prepared returns the result of that for the batch in progress, or nil, and the place in that batch of the handler's first tuple.
func (in innerInlet) Prepared() (prepared mailbox.Parcel, first int) {
	if l := in.port.node.culprit; l != nil {
		return state.Held(in.port.node.box).Enclosed(l.lane), l.value
	}
	return nil, 0 // the handler has only marks
}

// LookAhead sets a function that sees every [state.Step]th tuple when [TypedInlet.OnTuple]
// has handled it. It may read on in memory, up to the end of the Step that lies [state.Sight] ahead.
func (in innerInlet) LookAhead(see func(handled unsafe.Pointer)) { in.port.ahead = see }

// Incoming returns the batch that holds the tuples in progress.
func (in innerInlet) Incoming() mailbox.Parcel { return in.port.node.culprit.batch }

// Outgoing returns the batch that holds the reserved room. It gets its times and marks when it is sent.
func (o innerOutlet) Outgoing() mailbox.Parcel { return o.port.outgoing }

// FillAmong is [TypedOutlet.Fill] with watermarks and window markers among the
// tuples, in place of those of the node's batch.
func (o innerOutlet) FillAmong(count int, marks []mailbox.Mark) {
	port, first := o.port, o.port.count
	port.typed.Fill(count)
	port.place(marks, first, nil, true, port.markersRead)
	port.node.noteSubmitted(port.watermark)
	port.sendWhileMerging()
}

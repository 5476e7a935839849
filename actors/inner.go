package actors

import (
	"unsafe"

	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
)

// These have the methods that only Weir's own operators use; see [state.Holder].
// The generic ones embed nothing, as each promoted method would be compiled again for every type.
type (
	innerNode                     struct{ *Node }
	innerInlet                    struct{ *Inlet }
	innerOutlet[T any]            struct{ outlet *TypedOutlet[T] }
	innerPartitions[K comparable] struct {
		Roster *roster
		set    *Partitions[K]
	}
)

//nolint:unused // package state calls their promoted method
type (
	nodeHolder                     = state.Holder[innerNode]
	inletHolder                    = state.Holder[innerInlet]
	outletHolder[T any]            = state.Holder[innerOutlet[T]]
	partitionsHolder[K comparable] = state.Holder[innerPartitions[K]]
)

// AddWatermarkDue says of one of [Hooks.Watermark] that it need not run for a watermark below what due returns.
func (n innerNode) AddWatermarkDue(due func() int64) {
	n.Hooks.watermarkDue = append(n.Hooks.watermarkDue, due)
}

// SetFirstInPassing says whether the first of [Hooks.Watermark] needs no step of its own, as it deals
// with its own failures. It then runs between the tuples of a batch, and any error ends the run.
func (n innerNode) SetFirstInPassing(inPassing bool) { n.Hooks.firstInPassing = inPassing }

// LingerWhile keeps a node that has ended from finishing, and its error output open, for as long as busy reports true.
func (n innerNode) LingerWhile(busy func() bool) { n.Hooks.lingers = busy }

// SetFusable says whether the node may run on the goroutine of the one that feeds this input.
func (in innerInlet) SetFusable(fusable bool) { in.fusable = fusable }

// ForwardTo gives an output the input's window markers without a handler.
func (in innerInlet) ForwardTo(out *Outlet) { in.forwards = append(in.forwards, out) }

// OnArrival sets a function that sees each batch before it is handled.
func (in innerInlet) OnArrival(see func(mailbox.Parcel)) { in.arrived = see }

// Delegate sets work on a batch that its producer does instead, on its own goroutine, whenever
// the input has fallen behind. The work must call no user's code, and may return nil to decline.
func (in innerInlet) Delegate(prepare func(batch mailbox.Parcel) mailbox.Parcel) {
	in.prepare = prepare
}

// Prepared returns the result of that for the batch in progress, or nil, and the place in that batch of the handler's first tuple.
func (in innerInlet) Prepared() (prepared mailbox.Parcel, first int) {
	if l := in.node.culprit; l != nil {
		return state.Held(in.node.box).Enclosed(l.lane), l.value
	}
	return nil, 0 // the handler has only marks
}

// LookAhead sets a function that sees every [state.Step]th tuple when [TypedInlet.OnTuple]
// has handled it. It may read on in memory, up to the end of the Step that lies [state.Sight] ahead.
func (in innerInlet) LookAhead(see func(handled unsafe.Pointer)) { in.ahead = see }

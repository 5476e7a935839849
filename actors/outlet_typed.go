package actors

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
)

// TypedOutlet is an output port for tuples of type T.
type TypedOutlet[T any] struct {
	Outlet
	// Check, if set, refuses tuples that may not be sent.
	Check func(T) error

	pool            *mailbox.Pool[T]
	batch           *mailbox.Batch[T]
	outletHolder[T] //nolint:unused // package state calls its promoted method
}

// NewOutlet adds an output port to the node.
func NewOutlet[T any](n *Node, name string) *TypedOutlet[T] {
	o := &TypedOutlet[T]{pool: mailbox.NewPool[T]()}
	o.Name, o.node, o.typed, o.batch, o.size = name, n, o, o.pool.Get(), footprint.BatchLen[T]()
	n.outlets, n.longestSpan = append(n.outlets, &o.Outlet), min(o.size, n.longestSpan)
	*state.Held(o) = innerOutlet[T]{o}
	return o
}

// Submit adds a tuple with the given event time.
func (o *TypedOutlet[T]) Submit(value T, time int64) {
	if o.Check != nil {
		if err := o.Check(value); err != nil {
			Raise(fmt.Errorf("output %q: %w", o.Name, err))
		}
	}
	o.prepare(1)
	switch b := o.batch; {
	case o.closed:
		o.AfterFinal.Add(1)
	case o.skip > 0:
		o.skip--
	default:
		b.Values = append(b.Values, value)
		if o.Timed {
			b.Times = append(b.Times, time)
		}
		o.count++
	}
}

// Reserve returns room for count tuples, and for their times on a timed port.
// Nothing else may be submitted on the port until [TypedOutlet.Fill].
func (o *TypedOutlet[T]) Reserve(count int) (values []T, times []int64) {
	o.prepare(count)
	b, at := o.batch, len(o.batch.Values)
	b.Values = slices.Grow(b.Values, count)
	if o.Timed {
		b.Times = slices.Grow(b.Times, count)
		times = b.Times[at : at+count : at+count]
	}
	return b.Values[at : at+count : at+count], times
}

// Fill submits the first count of the reserved tuples.
func (o *TypedOutlet[T]) Fill(count int) {
	b, at := o.batch, len(o.batch.Values)
	if o.closed {
		o.AfterFinal.Add(int64(count))
		return
	}
	b.Values = b.Values[:at+count]
	if o.Timed {
		b.Times = b.Times[:at+count]
	}
	if skip := min(o.skip, count); skip > 0 {
		o.skip -= skip
		b.Values = slices.Delete(b.Values, at, at+skip)
		if o.Timed {
			b.Times = slices.Delete(b.Times, at, at+skip)
		}
	}
	o.count = len(b.Values)
	if o.Check != nil {
		for _, value := range b.Values[at:] {
			if err := o.Check(value); err != nil {
				Raise(Fatal(fmt.Errorf("output %q: %w", o.Name, err)))
			}
		}
	}
}

// Relay puts the tuples that the input's batch has done in the reserved room. If
// they are all of a batch that nothing else reads, it takes their memory instead of copying them.
func (o innerOutlet[T]) Relay(in *TypedInlet[T]) {
	tuples, b := in.batch.Tuples[:in.batch.Done], o.outlet.batch
	if len(tuples) == 0 {
		return
	}
	if whole := o.outlet.node.culprit.batch.(*mailbox.Batch[T]); o.outlet.count == 0 && len(tuples) == len(whole.Values) && !whole.Shared() {
		b.Values, whole.Values = whole.Values[:0], b.Values
	} else {
		copy(b.Values[o.outlet.count:o.outlet.count+len(tuples)], tuples)
	}
}

// FillFor is [TypedOutlet.Fill] for the results of the tuples that the node's
// batch has done, with its marks in their places. Before says how many results
// precede each of those tuples and the next; nil means one result for each.
func (o *TypedOutlet[T]) FillFor(before []int32) {
	first, batch := o.count, &o.node.batch
	if before == nil {
		o.Fill(*batch.done)
	} else {
		o.Fill(int(before[*batch.done]))
	}
	o.place(upTo(batch.marks, *batch.done), first, before, !o.node.ManualWatermark, o.forwards(batch.inlet))
}

// FillAmong is [TypedOutlet.Fill] with watermarks and window markers among the
// tuples, in place of those of the node's batch.
func (o innerOutlet[T]) FillAmong(count int, marks []mailbox.Mark) {
	first := o.outlet.count
	o.outlet.Fill(count)
	o.outlet.place(marks, first, nil, true, o.outlet.markersRead)
	o.outlet.node.noteSubmitted(o.outlet.watermark)
	o.outlet.sendWhileMerging()
}

func (o *TypedOutlet[T]) truncate(tuples int) { o.batch.Truncate(tuples, 0) }

func (o *TypedOutlet[T]) outgoing() mailbox.Parcel { return o.batch }

func (o *TypedOutlet[T]) sendBatch() {
	times := len(o.batch.Times)
	o.batch.Marks = o.marks
	o.batch.Send(o.lanes)
	b := o.pool.Get()
	o.batch, o.marks = b, b.Marks
	// The next batch is likely to be as long. Clearing it takes its memory back from
	// the core that last read it much faster than writing tuple by tuple would.
	b.Values, b.Times = slices.Grow(b.Values, o.count), slices.Grow(b.Times, times)
	if len(o.lanes) > 0 && !o.fused {
		clear(b.Values[:o.count])
		clear(b.Times[:times])
	}
}

func (o *TypedOutlet[T]) unpack(parcel mailbox.Parcel, each func(any) error) ([]int64, []mailbox.Mark, error) {
	b := parcel.(*mailbox.Batch[T]) // the port's lanes carry nothing else
	for _, value := range b.Values {
		if err := each(value); err != nil {
			return nil, nil, err
		}
	}
	return b.Times, b.Marks, nil
}

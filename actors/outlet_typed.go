package actors

import (
	"slices"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/mailbox"
)

// TypedOutlet is an output port for tuples of type T.
type TypedOutlet[T any] struct {
	Outlet
	// Check, if set, refuses tuples that may not be sent.
	Check func(T) error

	pool  *mailbox.Pool[T]
	batch *mailbox.Batch[T]
}

// NewOutlet adds an output port to the node.
func NewOutlet[T any](n *Node, name string) *TypedOutlet[T] {
	o := &TypedOutlet[T]{pool: mailbox.NewPool[T]()}
	o.batch = o.pool.Get()
	o.outgoing = o.batch
	n.addOutlet(&o.Outlet, name, o, footprint.BatchLen[T]())
	return o
}

// Submit adds a tuple with the given event time.
func (o *TypedOutlet[T]) Submit(value T, time int64) {
	if o.Check != nil {
		if err := o.Check(value); err != nil {
			Raise((*sender)(&o.Outlet).refusal(err))
		}
	}
	(*sender)(&o.Outlet).prepare(1)
	switch b := o.batch; {
	case o.closed:
		o.AfterFinal.Add(1)
	case o.skip > 0:
		o.skip--
	default:
		b.Values = append(b.Values, value)
		if o.Timed {
			o.times = append(o.times, time)
		}
		o.count++
	}
}

// Reserve returns room for count tuples, and for their times on a timed port.
// Nothing else may be submitted on the port until [TypedOutlet.Fill].
func (o *TypedOutlet[T]) Reserve(count int) (values []T, times []int64) {
	(*sender)(&o.Outlet).prepare(count)
	b, at := o.batch, len(o.batch.Values)
	b.Values = slices.Grow(b.Values, count)
	if o.Timed {
		o.times = slices.Grow(o.times, count)
		times = o.times[at : at+count : at+count]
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
	b.Values, o.count = b.Values[:at+count], at+count
	if o.Timed {
		o.times = o.times[:at+count]
	}
	if skip := min(o.skip, count); skip > 0 {
		copy(b.Values[at:], b.Values[at+skip:])
		(*sender)(&o.Outlet).dropSkipped(at, skip)
	}
	if o.Check != nil {
		for _, value := range b.Values[at:] {
			if err := o.Check(value); err != nil {
				Raise(Fatal((*sender)(&o.Outlet).refusal(err)))
			}
		}
	}
}

// FillFor is [TypedOutlet.Fill] for the results of the tuples that the node's
// batch has done, with its marks in their places. Before says how many results
// precede each of those tuples and the next; nil means one result for each.
func (o *TypedOutlet[T]) FillFor(before []int32) { (*sender)(&o.Outlet).fillFor(before) }

func (o *TypedOutlet[T]) sendBatch(clearRoom bool) {
	o.batch.Times, o.batch.Marks = o.times, o.marks
	o.batch.Send(o.lanes)
	b := o.pool.Get()
	o.batch, o.outgoing, o.times, o.marks = b, b, b.Times, b.Marks
	b.Values = slices.Grow(b.Values, o.count)
	if clearRoom {
		clear(b.Values[:o.count])
	}
}

func (o *TypedOutlet[T]) unpack(parcel mailbox.Parcel, convert func(any) (any, error), add func(any)) ([]int64, []mailbox.Mark, error) {
	b := parcel.(*mailbox.Batch[T]) // the port's lanes carry nothing else
	for _, value := range b.Values {
		converted, err := convert(value)
		if err != nil {
			return nil, nil, err
		}
		add(converted)
	}
	return b.Times, b.Marks, nil
}

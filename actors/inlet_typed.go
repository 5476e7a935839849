package actors

import (
	"unsafe"

	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
)

// TypedInlet is an input port for tuples of type T. At most one of its handlers is set.
type TypedInlet[T any] struct {
	Inlet
	OnTuple func(T) error
	// OnSpan gets tuples with no mark between them that the node would notice. It may report its progress
	// with [TypedInlet.Handled].
	OnSpan  func(values []T, times []int64) error
	onBatch func(*Batch[T]) error

	converted *mailbox.Pool[T]
	batch     Batch[T]
	spanStart int
}

// NewInlet adds an input port to the node.
func NewInlet[T any](n *Node, name string) *TypedInlet[T] {
	in := &TypedInlet[T]{converted: mailbox.NewPool[T]()}
	n.addInlet(&in.Inlet, name, in)
	return in
}

// OnBatch sets a handler for tuples with the marks that no handler needs. Whatever
// it submits stands, even if it fails; the tuple that failed is the one after those done.
func (in *TypedInlet[T]) OnBatch(handler func(*Batch[T]) error) {
	in.onBatch, in.takesBatches = handler, true
}

// Handled commits the first count tuples of the current span.
func (in *TypedInlet[T]) Handled(count int) {
	if l := in.node.culprit; l != nil && !in.takesBatches && in.spanStart+count > l.value {
		(*receiver)(&in.Inlet).advance(l, in.spanStart+count)
		in.node.Progressed()
	}
}

func (in *TypedInlet[T]) tupleAt(l *link) any {
	if b, ok := l.batch.(*mailbox.Batch[T]); ok && l.value < len(b.Values) {
		return b.Values[l.value]
	}
	return nil
}

func (in *TypedInlet[T]) open(parcel mailbox.Parcel) (head, bool) {
	b, ok := parcel.(*mailbox.Batch[T])
	if !ok {
		return head{}, false
	}
	return head{batch: parcel, count: len(b.Values), times: b.Times, marks: b.Marks}, true
}

func (in *TypedInlet[T]) convert(l *link, parcel mailbox.Parcel) (mailbox.Parcel, error) {
	b := in.converted.Get()
	times, marks, err := l.outlet.typed.unpack(parcel, l.convert, func(value any) {
		typed, _ := value.(T) // fails only for a nil interface, which is T's zero value
		b.Values = append(b.Values, typed)
	})
	b.Times, b.Marks = append(b.Times, times...), append(b.Marks, marks...)
	return b, err
}

func (in *TypedInlet[T]) callBatch(l *link, end int) error {
	open := &in.node.batch
	in.batch = Batch[T]{Tuples: l.batch.(*mailbox.Batch[T]).Values[l.value:end:end], Times: l.timesUpTo(end), Marks: open.marks}
	open.done = &in.batch.Done
	return in.onBatch(&in.batch)
}

func (in *TypedInlet[T]) handleTuples(l *link, end int) error {
	n, values := in.node, l.batch.(*mailbox.Batch[T]).Values
	if in.OnSpan != nil {
		in.spanStart = l.value
		if err := in.OnSpan(values[l.value:end:end], l.timesUpTo(end)); err != nil {
			return err
		}
		if in.pause == Flowing {
			(*receiver)(&in.Inlet).advance(l, end)
		}
		if len(l.times) > 0 && l.value > 0 {
			n.time = l.times[l.value-1]
		}
		return nil
	}
	for {
		if err := in.OnTuple(values[l.value]); err != nil {
			return err
		}
		if l.value%state.Step == 0 && in.ahead != nil && l.value+state.Sight+state.Step <= len(values) {
			in.ahead(unsafe.Pointer(&values[l.value]))
		}
		l.value++
		in.tuples++
		if l.value == end || n.yield || in.pause != Flowing {
			return nil
		}
		n.Progressed()
		if len(l.times) > 0 {
			n.time = l.times[l.value]
		}
	}
}

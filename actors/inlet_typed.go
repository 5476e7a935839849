package actors

import (
	"errors"
	"fmt"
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
	in.Name, in.node, in.typed = name, n, in
	*state.Held(in) = innerInlet{&in.Inlet}
	n.inlets = append(n.inlets, &in.Inlet)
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
		in.advance(l, in.spanStart+count)
		in.node.Progressed()
	}
}

func (in *TypedInlet[T]) tupleAt(l *link) any {
	if b, ok := l.batch.(*mailbox.Batch[T]); ok && l.value < len(b.Values) {
		return b.Values[l.value]
	}
	return nil
}

func (in *TypedInlet[T]) load(l *link) error {
	parcel := l.lane.Head()
	if l.convert != nil {
		b := in.converted.Get()
		times, marks, err := l.outlet.typed.unpack(parcel, func(value any) error {
			value, err := l.convert(value)
			typed, _ := value.(T) // fails only for a nil interface, which is T's zero value
			b.Values = append(b.Values, typed)
			return err
		})
		if err != nil {
			return Fatal(fmt.Errorf("connection %v: %w", l, err))
		}
		b.Times, b.Marks, parcel = append(b.Times, times...), append(b.Marks, marks...), b
	}
	b, ok := parcel.(*mailbox.Batch[T])
	if !ok {
		return Fatal(errors.New("connection " + l.String() + " carries another Go type than its input takes"))
	}
	l.head = head{batch: b, count: len(b.Values), times: b.Times, marks: b.Marks}
	return nil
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
			in.advance(l, end)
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

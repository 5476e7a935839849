package agg

import (
	"fmt"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/state"
)

// Sliding aggregates a queue of values, in order of arrival. It keeps what the
// aggregate's functions extract, not the tuples.
//
// Push, PopOldest and Result cost O(1) amortised, and nothing is ever
// subtracted. The exception is an aggregate whose accumulator grows, such as a
// list, set or sketch: its Result folds the whole queue.
//
// A panic in a user's function reaches the caller, and the call can be repeated.
type Sliding[T, R any] struct {
	queueHolder //nolint:unused // package state calls its promoted method
	input       *queueInput[T]
	queue       *queue // that of input
	readers     []queueReader
	plan        slidePlan[T] // made when first needed
	gaps        *queueGaps   // nil unless an added aggregate came too late for some of the values
	out         R
	aggregate   *Aggregate[T, R]
	err         error
}

// NewSliding returns an empty queue.
func (a Aggregate[T, R]) NewSliding() *Sliding[T, R] {
	s := &Sliding[T, R]{aggregate: &a, err: a.Validate()}
	s.Release()
	return s
}

func (s *Sliding[T, R]) newQueue(scoped bool) (*queueInput[T], *queueReaders) {
	in, readers := new(queueInput[T]), &queueReaders{scoped: scoped}
	if s.err == nil {
		s.aggregate.queueColumns(in, readers, &s.out)
	}
	return in, readers
}

// Push adds the newest value.
func (s *Sliding[T, R]) Push(value T) error {
	if s.err != nil {
		return s.err
	}
	s.input.write(value)
	s.queue.accept()
	return nil
}

// PopOldest removes the oldest value, if there is one. It runs no user code.
func (s *Sliding[T, R]) PopOldest() {
	if s.queue.len() > 0 {
		s.queue.pop()
	}
}

// RemoveAt removes the value at index i, where the oldest is 0. Unless i is 0,
// it and the next Result cost O(Len). It runs no user code, and fails only if i is out of range.
func (s *Sliding[T, R]) RemoveAt(i int) error { return s.queue.removeAt(i, s.gaps) }

func (q *queue) removeAt(i int, gaps *queueGaps) error {
	if i < 0 || i >= q.len() {
		return fmt.Errorf("agg: cannot remove value %d of %d", i, q.len())
	}
	if gaps != nil {
		gaps.removing(q.head + int64(i))
	}
	q.remove(i)
	return nil
}

// Result returns the aggregate of the values held. Calling it has no effect on later results.
func (s *Sliding[T, R]) Result() (R, error) {
	readers := s.readers
	if s.gaps != nil {
		readers, s.gaps = s.gaps.around(s.queue.head)
	}
	for _, r := range readers {
		if err := r.read(); err != nil {
			var none R
			return none, err
		}
	}
	return s.out, s.err
}

// Partial is as [Table.Partial].
func (s *Sliding[T, R]) Partial() bool { return s.gaps != nil && s.gaps.readers.partial }

// Len returns the number of values held.
func (s *Sliding[T, R]) Len() int { return s.queue.len() }

// Bytes estimates the memory of the queue, with what its values point to.
func (s *Sliding[T, R]) Bytes() int64 {
	return footprint.Each[Sliding[T, R]](1) + footprint.Each[Aggregate[T, R]](1) + footprint.Each[queueInput[T]](1) + s.queue.bytes()
}

// Release empties the queue and gives up its memory. It can be used again.
func (s *Sliding[T, R]) Release() {
	var none R
	s.out = none
	in, readers := s.newQueue(false)
	s.use(in, readers, nil)
}

func (s *Sliding[T, R]) use(in *queueInput[T], readers *queueReaders, gaps *queueGaps) {
	s.input, s.queue, s.readers, s.plan, s.gaps = in, &in.queue, readers.list, slidePlan[T]{}, gaps
	*state.Held(s) = in
}

// Snapshot encodes the queue. Once restored it gives the same results, to the last bit.
func (s *Sliding[T, R]) Snapshot() ([]byte, error) {
	if s.err != nil {
		return nil, s.err
	}
	return s.queue.snapshot(s.aggregate.layout, s.gaps)
}

func (q *queue) snapshot(layout []string, gaps *queueGaps) ([]byte, error) {
	w := newWriter(slidingFormat, layout)
	if err := q.save(w); err != nil {
		return nil, err
	}
	if gaps != nil {
		for _, end := range gaps.ends {
			w.number(int(max(end-q.head, 0)))
		}
	}
	return w.finish(), nil
}

// Restore replaces the values with those of a snapshot. Aggregates are matched by name.
// It refuses a snapshot of others, and after an error has changed nothing.
func (s *Sliding[T, R]) Restore(data []byte) error {
	if s.err != nil {
		return s.err
	}
	r, err := newReader(data, slidingFormat, &s.aggregate.traits)
	if err != nil {
		return err
	}
	in, readers := s.newQueue(true)
	if err := in.queue.load(r, r.parts); err != nil {
		return err
	}
	gaps, err := loadQueueGaps(r, in.queue.tail, readers)
	if err != nil {
		return err
	}
	s.use(in, readers, gaps)
	return nil
}

package agg

import (
	"slices"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/prefetch"
)

// span is the positions of a queue made of two stacks: the front is
// [head, split) and the back is [split, tail). Only pushes and removals move
// split, so rounding does not depend on when results are read.
type span struct {
	head, split, tail int64
	// epoch changes whenever the columns' partial aggregates become stale.
	epoch    int64
	capacity int // of every ring: zero or a power of two
}

func (s *span) len() int { return int(s.tail - s.head) }

const minRing = 4

// queueWriter is all of a column that needs the type of the tuples.
type queueWriter[T any] interface {
	prefetch.Chain
	// write runs user code and stores the outcome at tail, outside the queue.
	write(value T)
}

// queueColumn stores one aggregate's share of each value in a queue.
type queueColumn interface {
	// remove closes the gap at a position by moving older values up.
	remove(position int64)
	resize(capacity int)
	bytes() int64
	save(w *writer) error
	load(r *reader, saved *part) error
	// pad is load for a column that was not saved. What it holds for the queue's values is never read.
	pad()
}

// follower is a column with a queue of its own, which moves with the outer one.
type follower interface {
	pushed(position int64)
	popped(position int64)
}

// queueReader writes a column's result to where it was bound.
type queueReader interface {
	read() error
}

// queue moves all its columns together, by moving the span that they share.
type queue struct {
	span
	followers []follower
	columns   []queueColumn
	// fixed is the memory of the columns and readers themselves.
	fixed int64
}

// queueInput is a queue with the writers of its columns.
type queueInput[T any] struct {
	writers []queueWriter[T]
	queue   queue
}

func (in *queueInput[T]) write(value T) {
	if q := &in.queue; q.len() == q.capacity {
		q.resize(max(minRing, 2*q.capacity))
	}
	for _, w := range in.writers {
		w.write(value)
	}
}

// accept takes in the value last written.
func (q *queue) accept() {
	for _, f := range q.followers {
		f.pushed(q.tail)
	}
	q.tail++
}

func (q *queue) pop() {
	for _, f := range q.followers {
		f.popped(q.head)
	}
	if q.head == q.split {
		q.split = q.tail
		q.epoch++
	}
	q.head++
	if q.len() < q.capacity>>2 && q.capacity > 4*minRing {
		q.resize(q.capacity / 2)
	}
}

func (q *queue) remove(index int) {
	if index == 0 {
		q.pop()
		return
	}
	position := q.head + int64(index)
	for _, c := range q.columns {
		c.remove(position)
	}
	if position >= q.split {
		q.split++
	}
	q.head++
	q.epoch++
}

func (q *queue) resize(capacity int) {
	for _, c := range q.columns {
		c.resize(capacity)
	}
	q.capacity = capacity
}

// readerBytes is the memory of a reader beside its column, with their places in the lists.
const readerBytes = 112

func (q *queue) bytes() int64 {
	total := q.fixed
	for _, c := range q.columns {
		total += c.bytes()
	}
	return total
}

// save leaves out the partial aggregates, as the values and the split determine them.
func (q *queue) save(w *writer) error {
	w.number(q.len())
	w.number(int(q.split - q.head))
	for _, c := range q.columns {
		if err := c.save(w); err != nil {
			return err
		}
	}
	return nil
}

// load fills a new queue from the saved parts, which have been matched to its columns.
func (q *queue) load(r *reader, saved []*part) error {
	length, err := r.number()
	if err != nil {
		return err
	}
	front, err := r.number()
	if err != nil || front > length {
		return errDamaged
	}
	q.span = span{split: int64(front), tail: int64(length), epoch: 1, capacity: minRing}
	for q.capacity < length {
		q.capacity *= 2
	}
	unsaved := slices.Clone(q.columns)
	for _, p := range saved {
		switch {
		case !p.inQueue():
		case p.now != nil:
			err, unsaved[p.now.column] = q.columns[p.now.column].load(r, p), nil
		default:
			_, err = r.block()
			if err == nil && p.kind == whereKind {
				err = new(queue).load(r, p.parts)
			}
		}
		if err != nil {
			return err
		}
	}
	for _, c := range unsaved {
		if c != nil {
			c.pad()
		}
	}
	return nil
}

// ring holds a value for each position of a span.
type ring[V any] []V

func (r ring[V]) at(position int64) *V { return &r[position&int64(len(r)-1)] }

func (r *ring[V]) resize(s *span, capacity int) {
	next := make(ring[V], capacity)
	for p := s.head; p < s.tail; p++ {
		*next.at(p) = *r.at(p)
	}
	*r = next
}

func (r ring[V]) remove(s *span, position int64) {
	for p := position; p > s.head; p-- {
		*r.at(p) = *r.at(p - 1)
	}
}

func (r ring[V]) save(w *writer, s *span) error {
	values := make([]V, s.len())
	for i := range values {
		values[i] = *r.at(s.head + int64(i))
	}
	data, err := codec.Marshal(values)
	w.block(data)
	return err
}

func (r *ring[V]) load(from *reader, s *span) error {
	values, err := readList[V](from, s.len())
	if err != nil {
		return err
	}
	*r = make(ring[V], s.capacity)
	copy(*r, values)
	return nil
}

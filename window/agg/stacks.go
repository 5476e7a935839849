package agg

import (
	"reflect"

	"github.com/weir/weir/internal/footprint"
)

// stackColumn is a kernel's share of a queue. Its partial aggregates are a cache that
// read brings up to date, so pushing and popping fold nothing.
type stackColumn[V, A, R any] struct {
	kernel *kernel[V, A, R]
	span   *span
	values ring[V]
	out    *R

	epoch  int64 // the span's epoch when the front was built
	back   A     // aggregates [split, folded)
	folded int64
	// A column uses one form of the front stack. With many keys its time goes to
	// cache misses on the front, so the fast readers use the smaller forms.
	packed  []V       // as front, where each aggregate fits a V
	steps   []step[V] // only the positions at which the aggregate changes
	front   []A       // front[i] aggregates the newest i+1 values of the stack
	scratch A

	weight, weighed float32
}

// step is the aggregate of the front stack from a position on.
type step[V any] struct {
	value    V
	position int64
}

// stackWriter holds its column, so that one fetch brings both.
type stackWriter[T, V, A, R any] struct {
	extract func(T) V
	// twin, if set, is the ring of an earlier column with the same function.
	twin   *[]V
	column stackColumn[V, A, R]
}

func (w *stackWriter[T, V, A, R]) extraction() (func(T) V, *[]V) {
	return w.extract, (*[]V)(&w.column.values)
}

func (w *stackWriter[T, V, A, R]) write(value T) {
	extracted := w.extract(value)
	*w.column.values.at(w.column.span.tail) = extracted
}

func (c *stackColumn[V, A, R]) remove(position int64) { c.values.remove(c.span, position) }

func (c *stackColumn[V, A, R]) resize(capacity int) {
	c.values.resize(c.span, capacity)
	if max(cap(c.front), cap(c.packed), cap(c.steps)) > 2*capacity {
		c.front, c.packed, c.steps, c.epoch = nil, nil, nil, -1
	}
}

// bytes weighs the newest value, and takes the running mean for all that the ring has not yet overwritten.
func (c *stackColumn[V, A, R]) bytes() int64 {
	const meanOf = 256
	s := c.span
	bytes := footprint.Slice(c.values) + footprint.Slice(c.packed) + footprint.Slice(c.front) + footprint.Slice(c.steps)
	if c.kernel.weigh != nil && s.len() > 0 {
		c.weighed = min(c.weighed+1, meanOf)
		c.weight += (float32(c.kernel.weigh(c.values.at(s.tail-1))) - c.weight) / c.weighed
		bytes += int64(c.weight) * min(s.tail, int64(len(c.values)))
	}
	switch {
	case c.kernel.bounded && len(c.front) > 0:
		bytes += int64(len(c.front)+1) * c.kernel.size(&c.front[0])
	case c.kernel.size != nil && reflect.TypeFor[R]().Kind() == reflect.Slice:
		bytes += footprint.Array[V](s.len()) // the last result
	}
	return bytes
}

func (c *stackColumn[V, A, R]) save(w *writer) error {
	return named(c.kernel.name, c.values.save(w, c.span))
}
func (c *stackColumn[V, A, R]) pad() { c.values = make(ring[V], c.span.capacity) }

func (c *stackColumn[V, A, R]) load(r *reader, _ *part) error {
	return named(c.kernel.name, c.values.load(r, c.span))
}

// restack empties the back and returns the length of the front to be built.
func (c *stackColumn[V, A, R]) restack() int {
	var empty A
	c.back, c.folded = empty, c.span.split
	return int(c.span.split - c.span.head)
}

func (c *stackColumn[V, A, R]) valueAt(position int64) (value V) {
	if c.kernel.ignoresTuple {
		return value
	}
	return *c.values.at(position)
}

func (c *stackColumn[V, A, R]) read() (err error) {
	var empty A
	c.scratch = empty
	if c.kernel.size != nil && !c.kernel.bounded {
		// A front stack of growing accumulators would take quadratic memory.
		for p := c.span.head; p < c.span.tail; p++ {
			c.kernel.add(&c.scratch, c.valueAt(p), 0)
		}
	} else {
		c.mergeStacks()
	}
	*c.out, err = c.kernel.result(&c.scratch)
	c.scratch = empty
	return err
}

func (c *stackColumn[V, A, R]) mergeStacks() {
	s := c.span
	if c.epoch != s.epoch {
		c.front = resized(c.front, c.restack())
		front := c.front
		clear(front)
		for i := range front {
			c.kernel.add(&front[i], c.valueAt(s.split-1-int64(i)), 0)
			if i > 0 {
				c.kernel.merge(&front[i], &front[i-1])
			}
		}
		c.epoch = s.epoch
	}
	for ; c.folded < s.tail; c.folded++ {
		c.kernel.add(&c.back, c.valueAt(c.folded), 0)
	}
	if s.head < s.split {
		c.kernel.merge(&c.scratch, &c.front[s.split-s.head-1])
	}
	c.kernel.merge(&c.scratch, &c.back)
}

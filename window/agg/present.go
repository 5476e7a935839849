package agg

import (
	"slices"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/panics"
)

// Where feeds a only the tuples for which keep is true.
func Where[T, R any](keep func(T) bool, a Aggregate[T, R]) Aggregate[T, R] {
	if keep == nil {
		return invalid[T, R]("Where", nilFunction)
	}
	return Present(func(t T) (T, bool) { return t, keep(t) }, a)
}

// Present calls value once for each tuple and feeds a the values that are
// there. It is the cheap way to skip missing values.
func Present[T, V, R any](value func(T) (V, bool), a Aggregate[V, R]) Aggregate[T, R] {
	if value == nil {
		return invalid[T, R]("Present", nilFunction)
	}
	inherited := inheritedFrom(&a)
	inherited.layout = slices.Concat([]string{whereKind}, a.layout, []string{")"})
	return Aggregate[T, R]{
		traits: inherited,
		columns: func(to *tableParts[T], readers *rowReaders, out *R) {
			var inner tableParts[V]
			a.columns(&inner, readers, out)
			c := &presentColumn[T, V]{columns: inner.columns, feeders: inner.feeders, value: value}
			to.feeders, to.columns = append(to.feeders, c), append(to.columns, c)
		},
		queueColumns: func(to *queueInput[T], readers *queueReaders, out *R) {
			c := &presentQueueColumn[T, V]{value: value, outer: &to.queue.span}
			a.queueColumns(&c.inner, readers, out)
			to.writers = append(to.writers, c)
			to.queue.columns, to.queue.followers = append(to.queue.columns, c), append(to.queue.followers, c)
		},
	}
}

// presentColumn packs the values that are there into a batch for inner columns.
type presentColumn[T, V any] struct {
	columns
	feeders feeders[V]
	value   func(T) (V, bool)

	staged  []V
	origins []int // where in the outer batch each staged value came from
	rows    []row
	times   []int64

	pending V
	present bool
}

func (c *presentColumn[T, V]) stage(values []T) (int, error) {
	n, err := c.pack(values)
	if inner, innerErr := c.feeders.stage(c.staged); innerErr != nil {
		return c.origins[inner], innerErr
	}
	return n, err
}

func (c *presentColumn[T, V]) pack(values []T) (n int, err error) {
	staged, origins, kept := resized(c.staged, len(values)), resized(c.origins, len(values)), 0
	defer func() {
		c.staged, c.origins = staged[:kept], origins[:kept]
		if recovered := recover(); recovered != nil {
			err = panics.Capture(recovered)
		}
	}()
	for ; n < len(values); n++ {
		if v, ok := c.value(values[n]); ok {
			staged[kept], origins[kept] = v, n
			kept++
		}
	}
	return n, nil
}

func (c *presentColumn[T, V]) commit(rows []row, times []int64) {
	count, _ := slices.BinarySearch(c.origins, len(rows))
	if count == len(rows) {
		c.columns.commit(rows, times)
		return
	}
	c.rows = gather(c.rows, rows, c.origins[:count])
	if times != nil {
		c.times = gather(c.times, times, c.origins[:count])
		times = c.times
	}
	c.columns.commit(c.rows, times)
}

func gather[E any](scratch, from []E, indexes []int) []E {
	scratch = resized(scratch, len(indexes))
	for i, index := range indexes {
		scratch[i] = from[index]
	}
	return scratch
}

func (c *presentColumn[T, V]) extractOne(value T) {
	c.pending, c.present = c.value(value)
	if c.present {
		c.feeders.extractOne(c.pending)
	}
}

func (c *presentColumn[T, V]) tryAdd(r row, _ T) {
	if c.present {
		c.feeders.tryAdd(r, c.pending)
	}
}

func (c *presentColumn[T, V]) addOne(r row, time int64) {
	if c.present {
		c.columns.addOne(r, time)
	}
}

// presentQueueColumn keeps an inner queue of the values that are there.
type presentQueueColumn[T, V any] struct {
	value   func(T) (V, bool)
	outer   *span
	present ring[bool]
	inner   queueInput[V]
}

func (c *presentQueueColumn[T, V]) write(tuple T) {
	value, present := c.value(tuple)
	*c.present.at(c.outer.tail) = present
	if present {
		c.inner.write(value)
	}
}

func (c *presentQueueColumn[T, V]) pushed(position int64) {
	if *c.present.at(position) {
		c.inner.queue.accept()
	}
}

func (c *presentQueueColumn[T, V]) popped(position int64) {
	if *c.present.at(position) {
		c.inner.queue.pop()
	}
}

func (c *presentQueueColumn[T, V]) remove(position int64) {
	if *c.present.at(position) {
		c.inner.queue.remove(c.presentBefore(position))
	}
	c.present.remove(c.outer, position)
}

func (c *presentQueueColumn[T, V]) presentBefore(position int64) (count int) {
	for p := c.outer.head; p < position; p++ {
		if *c.present.at(p) {
			count++
		}
	}
	return count
}

func (c *presentQueueColumn[T, V]) resize(capacity int) { c.present.resize(c.outer, capacity) }

func (c *presentQueueColumn[T, V]) bytes() int64 {
	return footprint.Each[presentQueueColumn[T, V]](1) + footprint.Slice(c.present) + c.inner.queue.bytes()
}

func (c *presentQueueColumn[T, V]) save(w *writer) error {
	if err := c.present.save(w, c.outer); err != nil {
		return err
	}
	return c.inner.queue.save(w)
}

func (c *presentQueueColumn[T, V]) load(r *reader, saved *part) error {
	if err := c.present.load(r, c.outer); err != nil {
		return err
	}
	if err := c.inner.queue.load(r, saved.parts); err != nil {
		return err
	}
	if c.inner.queue.len() != c.presentBefore(c.outer.tail) {
		return errDamaged
	}
	return nil
}

func (c *presentQueueColumn[T, V]) pad() { c.present = make(ring[bool], c.outer.capacity) }

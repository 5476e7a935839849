// Package ring is a double-ended queue in a circular buffer.
package ring

import (
	"iter"

	"github.com/weir/weir/internal/footprint"
)

// Ring is a queue that can grow and shrink at both ends in amortised constant
// time. Its zero value is empty. It keeps no reference to a removed item.
type Ring[T any] struct {
	items     []T // the length is zero or a power of two
	head, len int
}

// minShrink is the capacity up to which a ring never gives memory back.
const minShrink = 64

// Len returns the number of items.
func (r *Ring[T]) Len() int { return r.len }

// Bytes estimates the memory, without what items point to.
func (r *Ring[T]) Bytes() int64 { return footprint.Slice(r.items) }

// At returns the place of item i, counted from the front. It is valid until
// the ring next changes.
func (r *Ring[T]) At(i int) *T { return &r.items[(r.head+i)&(len(r.items)-1)] }

// PushBack adds an item after the last.
func (r *Ring[T]) PushBack(item T) {
	if r.len == len(r.items) {
		r.resize(max(1, 2*r.len))
	}
	*r.At(r.len) = item
	r.len++
}

// PushFront adds an item before the first.
func (r *Ring[T]) PushFront(item T) {
	if r.len == len(r.items) {
		r.resize(max(1, 2*r.len))
	}
	r.head = (r.head - 1) & (len(r.items) - 1)
	r.items[r.head] = item
	r.len++
}

// PopFront removes the first item, which must exist.
func (r *Ring[T]) PopFront() T {
	var zero T
	item := r.items[r.head]
	r.items[r.head] = zero
	r.head = (r.head + 1) & (len(r.items) - 1)
	r.len--
	if r.len < len(r.items)/8 && len(r.items) > minShrink {
		r.resize(len(r.items) / 2)
	}
	return item
}

// PopBack removes the last item, which must exist.
func (r *Ring[T]) PopBack() T {
	var zero T
	r.len--
	item := *r.At(r.len)
	*r.At(r.len) = zero
	return item
}

// Remove removes item i, at a cost that grows with i.
func (r *Ring[T]) Remove(i int) T {
	item := *r.At(i)
	for ; i > 0; i-- {
		*r.At(i) = *r.At(i - 1)
	}
	r.PopFront()
	return item
}

// All yields the items from front to back.
func (r *Ring[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := range r.len {
			if !yield(*r.At(i)) {
				return
			}
		}
	}
}

// Slice returns a copy of the items.
func (r *Ring[T]) Slice() []T {
	items := make([]T, r.len)
	r.copyTo(items)
	return items
}

func (r *Ring[T]) copyTo(items []T) {
	n := copy(items[:r.len], r.items[r.head:])
	copy(items[n:r.len], r.items)
}

func (r *Ring[T]) resize(capacity int) {
	items := make([]T, capacity)
	r.copyTo(items)
	r.items, r.head = items, 0
}

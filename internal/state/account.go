package state

import (
	"reflect"

	"github.com/weir/weir/internal/footprint"
)

// Size measures what a part of an operator holds.
type Size struct {
	Keys, Panes int
	Bytes       int64
}

// Plus adds two sizes.
func (s Size) Plus(other Size) Size {
	return Size{s.Keys + other.Keys, s.Panes + other.Panes, s.Bytes + other.Bytes}
}

// Account adds up the parts of one operator's state. The zero value has none.
type Account struct{ parts []func() Size }

// Add adds a part. Its function must take constant time.
func (a *Account) Add(size func() Size) { a.parts = append(a.parts, size) }

// Total measures every part.
func (a *Account) Total() (total Size) {
	for _, size := range a.parts {
		total = total.Plus(size())
	}
	return total
}

// Sampler estimates the bytes that held values point to, by weighing some of them. The zero value is ready.
type Sampler[T any] struct {
	seen, samples, total int64
	weigh                func(*T) int64
}

// Observe notes a value that is about to be held.
func (s *Sampler[T]) Observe(value T) {
	const sampleAllUpTo, sampleEvery = 16, 61
	s.seen++
	if s.seen == 1 {
		s.weigh = footprint.Weigher[T]()
	}
	if s.seen <= sampleAllUpTo || s.seen%sampleEvery == 0 {
		sample := value // only a sample escapes to the heap
		s.samples, s.total = s.samples+1, s.total+s.weigh(&sample)
	}
}

// Bytes estimates the memory of so many values, with the bookkeeping around each.
func (s *Sampler[T]) Bytes(count int) int64 {
	const bookkeeping = 48
	return int64(count) * (bookkeeping + int64(reflect.TypeFor[T]().Size()) + s.total/max(s.samples, 1))
}

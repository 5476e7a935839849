package state

import (
	"math"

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

// Arrays adds up the memory of many arrays that grow by copying. The zero value has none.
type Arrays struct{ total, largest int64 }

// Resize notes that one of them has changed its size in bytes. Zero stands for none.
func (a *Arrays) Resize(from, to int64) {
	a.total += to - from
	if to > a.largest || from == a.largest {
		a.largest = to
	}
}

// Bytes leaves room to copy half of the largest, since it may soon grow or fire, and
// a copy that is made in one piece comes on top of the garbage that waits for the collector.
func (a *Arrays) Bytes() int64 { return a.total + a.largest/2 }

// Sampler estimates the bytes that held values point to, by weighing some of them. The zero value is ready.
type Sampler[T any] struct {
	// skip is how many values may pass before the next sample.
	skip                  int
	taken, samples, total int64
	meter                 *footprint.Meter
}

const sampleAllUpTo, sampleEvery = 16, 61

// Observe notes a value that is about to be held.
func (s *Sampler[T]) Observe(value T) {
	if s.Due(1) {
		s.Sample(value)
	}
}

// Due counts so many values, and reports whether one of them should go to [Sampler.Sample].
func (s *Sampler[T]) Due(count int) bool {
	s.skip -= count
	return s.skip < 0
}

// Sample weighs a value.
func (s *Sampler[T]) Sample(value T) {
	if s.meter == nil && !footprint.Points[T]() {
		s.skip = math.MaxInt
		return
	}
	s.taken, s.skip = s.taken+1, 0
	switch {
	case s.taken == 1:
		s.meter = footprint.NewMeter[T]()
	case s.taken == 2:
		s.samples, s.total = 0, 0 // the first included what all values share
	case s.taken >= sampleAllUpTo:
		s.skip = sampleEvery - 1
	}
	s.samples, s.total = s.samples+1, s.total+s.meter.Weigh(new(value))
}

// Pointed estimates what so many values point to. Samples that are much older than the values fade.
func (s *Sampler[T]) Pointed(count int) int64 {
	const fewSamples = 64
	if s.total == 0 {
		return 0
	}
	mean := s.total / s.samples
	if s.samples > int64(fewSamples+2*count/sampleEvery) {
		s.samples, s.total = s.samples/2, s.samples/2*mean
	}
	return int64(count) * mean
}

// Bytes estimates the memory of so many values, with the bookkeeping around each.
func (s *Sampler[T]) Bytes(count int) int64 {
	const bookkeeping = 48
	return int64(count)*bookkeeping + footprint.Array[T](count) + s.Pointed(count)
}

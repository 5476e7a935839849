package mailbox

import (
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/punctuation"
)

// Parcel is a [Batch] of any tuple type.
type Parcel interface {
	// Release says that one reader is done with the parcel.
	Release()
}

// Batch is a run of tuples with the marks between them. Once sent it is read-only.
type Batch[T any] struct {
	Values []T
	// Times holds each value's event time, or is empty on a stream without event time.
	Times []int64
	// Marks is ordered by position.
	Marks []Mark

	readers atomic.Int32
	pool    *freeList
}

// Mark is a mark that stands just before Values[At].
type Mark struct {
	punctuation.Mark
	At int
}

// Empty reports whether the batch holds neither tuples nor marks.
func (b *Batch[T]) Empty() bool { return len(b.Values) == 0 && len(b.Marks) == 0 }

// Truncate keeps the first values and marks.
func (b *Batch[T]) Truncate(values, marks int) {
	if b.pool.holdsPointers {
		clear(b.Values[values:])
	}
	b.Values, b.Times, b.Marks = b.Values[:values], b.Times[:min(values, len(b.Times))], b.Marks[:marks]
}

// Shared reports whether more than one reader has yet to release the batch.
func (b *Batch[T]) Shared() bool { return b.readers.Load() > 1 }

// Send hands the batch to every lane. They share it; the last to release it returns it to its pool.
func (b *Batch[T]) Send(lanes []*Lane) {
	const fewTuples = 64
	b.readers.Store(int32(len(lanes)))
	large := len(b.Values) > fewTuples
	for _, lane := range lanes {
		lane.push(b, large)
	}
	if len(lanes) == 0 {
		b.Release()
	}
}

// Release implements [Parcel].
func (b *Batch[T]) Release() { b.release(false) }

// release is Release by a reader that may be busy, with more batches waiting.
func (b *Batch[T]) release(busy bool) {
	if b.readers.Add(-1) <= 0 {
		b.pool.put(b, busy)
	}
}

// Pool recycles the batches of one port. Credits bound how many it ever holds;
// unlike a sync.Pool it keeps them across garbage collections.
type Pool[T any] struct{ free freeList }

// NewPool returns an empty pool.
func NewPool[T any]() *Pool[T] {
	return &Pool[T]{freeList{holdsPointers: footprint.HoldsPointers(reflect.TypeFor[T]())}}
}

// Get returns an empty batch.
func (p *Pool[T]) Get() *Batch[T] {
	if b, ok := p.free.take().(*Batch[T]); ok {
		return b
	}
	return &Batch[T]{pool: &p.free}
}

// freeList is the part of a [Pool] that does not depend on its tuple type.
type freeList struct {
	mu            sync.Mutex
	batches       []reusable
	holdsPointers bool
}

// reusable is a [Batch] of the pool's tuple type.
type reusable interface{ Truncate(values, marks int) }

// put empties the list's batches, so that they keep no tuple alive. A
// reader that is busy is the slower side, and leaves that to the producer.
func (f *freeList) put(b reusable, busy bool) {
	if !busy {
		b.Truncate(0, 0)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := 0; !busy && i < len(f.batches); i++ {
		f.batches[i].Truncate(0, 0)
	}
	f.batches = append(f.batches, b)
}

// take returns an empty batch, or nil if none is free.
func (f *freeList) take() reusable {
	f.mu.Lock()
	last := len(f.batches) - 1
	if last < 0 {
		f.mu.Unlock()
		return nil
	}
	b := f.batches[last]
	f.batches = f.batches[:last]
	f.mu.Unlock()
	b.Truncate(0, 0)
	return b
}

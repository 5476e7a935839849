package windowop

import (
	"sync"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
)

// batchKeys finds and hashes the keys of an input's tuples. That is a third of a cheap
// window's work and needs no state, so a producer that is ahead does it for the batches that it sends.
type batchKeys[K comparable, T any] struct {
	in     *actors.Inlet
	keyOf  func(T) K
	hasher keyed.Hasher[K]
	// calling keeps calls of keyOf apart, as it may reuse a buffer. A mutex would stop the clock of a user's synctest.
	calling chan struct{}
	own     hashedKeys[K]
	spare   sync.Pool // of *hashedKeys[K]
}

// hashedKeys are those of some tuples, up to the one whose key has failed with err.
type hashedKeys[K comparable] struct {
	keys   []K
	hashes []uint64
	err    error
	pool   *sync.Pool
}

// Release implements [mailbox.Parcel].
func (h *hashedKeys[K]) Release() { h.pool.Put(h) }

func newBatchKeys[K comparable, T any](in *graph.TypedInput[T], keyOf func(T) K) *batchKeys[K, T] {
	b := &batchKeys[K, T]{in: in.Inlet, keyOf: keyOf, hasher: keyed.NewHasher[K](), calling: make(chan struct{}, 1)}
	if keyOf == nil {
		return b
	}
	graph.KeyedBy(&in.Input, func(tuple T) K {
		b.calling <- struct{}{}
		defer b.endCalls()
		return keyOf(tuple)
	})
	// Whoever asks for one shard may count on one function running at a time.
	if in.Op.Pipeline.Shards != 1 {
		state.Held(in.Inlet).Delegate(b.prepare)
	}
	return b
}

func (b *batchKeys[K, T]) endCalls() { <-b.calling }

func (b *batchKeys[K, T]) fill(h *hashedKeys[K], tuples []T) {
	h.keys, h.err = keyed.Extract(h.keys, tuples, b.keyOf)
	h.hashes = withLength(h.hashes, len(h.keys))
	b.hasher.HashAll(h.keys, h.hashes)
}

// prepare runs on a producer's goroutine.
func (b *batchKeys[K, T]) prepare(batch mailbox.Parcel) mailbox.Parcel {
	select {
	case b.calling <- struct{}{}:
		defer b.endCalls()
	default:
		return nil
	}
	h, reused := b.spare.Get().(*hashedKeys[K])
	if !reused {
		h = &hashedKeys[K]{pool: &b.spare}
	}
	b.fill(h, batch.(*mailbox.Batch[T]).Values)
	return h
}

// of returns the keys and hashes of the tuples that the input's handler has, up to the first that fails.
// They last until the handler returns.
func (b *batchKeys[K, T]) of(tuples []T) (keys []K, hashes []uint64, err error) {
	prepared, from := state.Held(b.in).Prepared()
	if h, given := prepared.(*hashedKeys[K]); given {
		if to := from + len(tuples); to <= len(h.keys) {
			return h.keys[from:to], h.hashes[from:to], nil
		}
		if h.err != nil && from <= len(h.keys) {
			err, h.err = h.err, nil // the next attempt calls the function again
			return h.keys[from:], h.hashes[from:], err
		}
	}
	b.calling <- struct{}{}
	defer b.endCalls()
	b.fill(&b.own, tuples)
	return b.own.keys, b.own.hashes, b.own.err
}

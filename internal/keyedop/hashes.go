package keyedop

import (
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
)

// BatchHasher hashes the keys of an input's tuples. For text that is much of a cheap operator's work, so a producer that is ahead does it.
// The key function must run only in its tuple's turn, so the producer hashes the field that held a recent key. A wrong guess is not used.
type BatchHasher[K comparable, T any] struct {
	keyed.Hasher[K]
	in *actors.Inlet
	// texts has the offsets of a tuple's strings, if a key is one. Likely is an index in it, or -1.
	texts  []uintptr
	likely atomic.Int64
	own    []uint64
	spare  *sync.Pool // of *fieldHashes
}

// fieldHashes are those of the string at one offset in each tuple of a batch.
type fieldHashes struct {
	offset uintptr
	hashes []uint64
	pool   *sync.Pool
}

// Release implements [mailbox.Parcel].
func (f *fieldHashes) Release() { f.pool.Put(f) }

// NewBatchHasher is for an input with a handler of batches.
func NewBatchHasher[K comparable, T any](in *actors.Inlet) *BatchHasher[K, T] {
	b := &BatchHasher[K, T]{Hasher: keyed.NewHasher[K](), in: in, spare: new(sync.Pool)}
	b.likely.Store(-1)
	if isText := func(t reflect.Type) bool { return t.Kind() == reflect.String }; isText(reflect.TypeFor[K]()) {
		b.texts = prefetch.Offsets(reflect.TypeFor[T](), isText)
		state.Held(in).Delegate(b.prepare)
	}
	return b
}

// prepare runs on a producer's goroutine.
func (b *BatchHasher[K, T]) prepare(batch mailbox.Parcel) mailbox.Parcel {
	tuples, likely := batch.(*mailbox.Batch[T]).Values, b.likely.Load()
	if likely < 0 || len(tuples) == 0 {
		return nil
	}
	f, reused := b.spare.Get().(*fieldHashes)
	if !reused {
		f = &fieldHashes{pool: b.spare}
	}
	f.offset, f.hashes = b.texts[likely], slices.Grow(f.hashes[:0], len(tuples))[:len(tuples)]
	b.HashSpaced((*K)(unsafe.Add(unsafe.Pointer(&tuples[0]), f.offset)), unsafe.Sizeof(tuples[0]), f.hashes)
	return f
}

// Hashes is for the input's handler, where keys[i] is the key of tuples[from+i]. They last until the handler returns or calls again.
func (b *BatchHasher[K, T]) Hashes(keys []K, tuples []T, from int) []uint64 {
	if len(keys) == 0 {
		return nil
	}
	heldAt := func(offset uintptr, count int) bool {
		return sameTexts(unsafe.Slice((*string)(unsafe.Pointer(&keys[0])), count), unsafe.Add(unsafe.Pointer(&tuples[from]), offset), unsafe.Sizeof(tuples[0]))
	}
	prepared, first := state.Held(b.in).Prepared()
	if f, given := prepared.(*fieldHashes); given && heldAt(f.offset, len(keys)) {
		return f.hashes[first+from:][:len(keys)]
	}
	b.likely.Store(int64(slices.IndexFunc(b.texts, func(offset uintptr) bool { return heldAt(offset, 1) })))
	b.own = slices.Grow(b.own[:0], len(keys))[:len(keys)]
	b.HashAll(keys, b.own)
	return b.own
}

// sameTexts reports whether some strings, which lie stride bytes apart, have the very memory of texts.
func sameTexts(texts []string, first unsafe.Pointer, stride uintptr) bool {
	for i, text := range texts {
		other := *(*string)(unsafe.Add(first, uintptr(i)*stride))
		if len(other) != len(text) || unsafe.StringData(other) != unsafe.StringData(text) {
			return false
		}
	}
	return true
}

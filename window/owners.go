package window

import (
	"slices"

	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window/agg"
)

// ownership has the callbacks of an [Aggregator]. Each may be nil.
type ownership[K comparable] struct {
	acquireKey  func(key K, slot int32) int32
	releaseKeys func([]int32)
	acquire     func(K) int32
	release     func(int32)
}

// accumulatorTag is kept for each accumulator, but only where that is needed.
type accumulatorTag[K comparable] struct {
	// key is as the accumulator's first tuple had it. Equal keys can differ, as 0 and -0 do.
	key   K
	owner int32
	set   bool
}

// OwnKeys makes the aggregator call acquire when a key gets its first open window,
// and release with the results, other than zero, of keys whose last has closed; it must not keep that list.
// The slot is a small number that no other key has meanwhile. Call it before adding or restoring anything.
func (a aggregatorShard[K, T, R]) OwnKeys(acquire func(key K, slot int32) int32, release func([]int32)) {
	a.aggregator.acquireKey, a.aggregator.releaseKeys = acquire, release
}

// Locate returns what OwnKeys acquired for a key, and its slot: 0 and -1 if it has no open window.
func (a aggregatorShard[K, T, R]) Locate(key K) (owner, slot int32) {
	if a.aggregator.onDisk() && !a.aggregator.firingsWait() {
		a.aggregator.entries.recallAll(key)
	}
	slot = a.aggregator.keys.Find(key)
	if slot != absent {
		owner = a.aggregator.keys.At(slot).owner
	}
	return owner, slot
}

// Foresee is a hint that the open windows of up to 256 keys are about to be read. Slots is scratch space, as long as keys.
func (a aggregatorShard[K, T, R]) Foresee(keys []K, slots []int32) {
	if !a.aggregator.keys.Values().Large() {
		return
	}
	a.aggregator.keys.Warm(keys, slots)
	if s, sliced := a.aggregator.windows.(*sliceStore); sliced && len(s.inOrder()) > 0 {
		for i, key := range slots {
			slots[i] = s.sorted[len(s.sorted)-1].get(max(key, 0))
		}
		a.aggregator.table.Warm(slots)
	}
}

// Owners makes the aggregator call acquire for each accumulator that it opens for a key, and release,
// with any result but zero, when that closes. Call it before adding or restoring anything.
func (a *Aggregator[K, T, R]) Owners(acquire func(K) int32, release func(int32)) {
	a.acquire, a.release = acquire, release
	if acquire != nil {
		a.pool.closed = a.untag
	}
}

// adopt follows the placing of tuples. Each key that was added for them gets its owner, or goes again.
func (w *openWindows[K]) adopt() {
	for _, key := range w.added {
		if held := w.keys.At(key); held.accumulators == 0 {
			w.pool.keyLog.Expire(key)
			w.keys.Remove(key)
		} else if w.acquireKey != nil {
			held.owner = w.acquireKey(w.keys.Key(key), key)
		}
	}
}

func (w *openWindows[K]) tagAll(slots []agg.Slot, keys []K) {
	for i := 0; w.pool.closed != nil && i < len(slots); i++ {
		w.tag(slots[i], keys[i])
	}
}

// tag notes an accumulator's first key, where that is needed. The slot may be absent.
func (w *openWindows[K]) tag(slot agg.Slot, key K) {
	if w.pool.closed == nil || slot == absent || w.tags.Cover(slot).set {
		return
	}
	tag := accumulatorTag[K]{key: key, set: true}
	if w.acquire != nil {
		tag.owner = w.acquire(key)
	}
	*w.tags.At(slot) = tag
}

// pin is that of the pool, for a key that may be new.
func (w *openWindows[K]) pin(key K) keySlot {
	slot, added := w.keys.Insert(key)
	w.pool.pin(slot)
	if added && w.acquireKey != nil {
		w.keys.At(slot).owner = w.acquireKey(key, slot)
	}
	return slot
}

func (w *openWindows[K]) untag(slot agg.Slot) {
	tag := w.tags.Cover(slot)
	if tag.owner != 0 {
		w.release(tag.owner)
	}
	*tag = accumulatorTag[K]{}
}

func (w *openWindows[K]) removeKeys(keys []keySlot) {
	w.disown(keys)
	w.keys.RemoveAll(keys)
}

// disown comes before keys leave the table.
func (w *openWindows[K]) disown(keys []keySlot) {
	for chunk := range slices.Chunk(keys, foldChunk) {
		owners, count, rows := &w.leaving, 0, *w.pool.keys
		rows.Warm(chunk)
		for _, key := range chunk {
			owner := rows.At(key).owner
			owners[count] = owner
			count += int(min(uint32(owner), 1)) // as a branch, this would be mispredicted
		}
		if count > 0 {
			w.releaseKeys(owners[:count])
		}
	}
	w.pool.keyLog.ExpireAll(keys)
}

// spelling returns a key as the first tuple of one of its accumulators had it.
func (w *openWindows[K]) spelling(key keySlot, slot agg.Slot) *K {
	if w.pool.closed != nil {
		return &w.tags.At(slot).key
	}
	return w.keys.KeyAt(key)
}

// releaseAll is for windows that have all closed, or are being replaced.
func (w *openWindows[K]) releaseAll() {
	w.disown(slices.AppendSeq(make([]keySlot, 0, w.keys.Len()), w.keys.Slots()))
	w.keys.Clear()
	for slot := state.Slot(0); w.tags.Has(slot); slot++ {
		w.untag(slot)
	}
}

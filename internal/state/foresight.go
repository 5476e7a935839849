package state

import (
	"slices"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/prefetch"
)

// A loop that does much work for each item can hide its cache misses behind that work. After each
// Step items it hints at a Step of those that lie Sight ahead, and at what its earlier hints lead to.
const (
	Step  = 16
	Sight = 4 * Step
)

// foresight holds keys at three stages of a lookup.
type foresight[K comparable] struct {
	keys                   [Step]K
	hashes                 [Step]uint64
	slots                  [Step]Slot
	fetched, hashed, found int
}

// Foresee is a hint that up to [Step] keys will be looked up, [Sight] keys from now.
// It returns the likely slots of those that it was given two calls ago. Some may be absent.
func (t *keyTable[K]) Foresee(keys []K) []Slot {
	if !t.rows.Large() {
		return nil
	}
	if t.ahead == nil {
		t.ahead = new(foresight[K])
	}
	f, texts := t.ahead, prefetch.Strings[K](t.rowType.texts)
	for _, slot := range f.slots[:f.found] {
		if t.rows.Has(slot) {
			texts.Hint(t.KeyAt(slot))
		}
	}
	t.directory.guess(f.hashes[:f.hashed], f.slots[:])
	t.rows.Warm(f.slots[:f.hashed])
	t.hasher.HashAll(f.keys[:f.fetched], f.hashes[:])
	for _, hash := range f.hashes[:f.fetched] {
		t.directory.hint(tagOf(hash))
	}
	f.found, f.hashed, f.fetched = f.hashed, f.fetched, copy(f.keys[:], keys)
	for i := range f.fetched {
		texts.Hint(&f.keys[i])
	}
	return f.slots[:f.found]
}

// ForeseeRemoval is a hint that some slots will soon be removed, though they may have gone already.
// The rows of the previous ones have come by now, and lead to their places in the directory.
func (t *slotTable) ForeseeRemoval(slots []Slot) {
	gone, shared := func(slot Slot) bool { return slot >= t.Made() }, t.rowType
	warmRemoval(t, slices.DeleteFunc(shared.leaving, gone))
	shared.leaving = slices.DeleteFunc(append(shared.leaving[:0], slots...), gone)
	t.rows.Warm(shared.leaving)
}

// ForeseeOnDisk has those of some keys that the table lacks read ahead from a set, which may be nil.
func (t *keyTable[K]) ForeseeOnDisk(keys []K, cold *Cold, diskKey func(K) []byte) {
	if cold.Len() == 0 {
		return
	}
	defer fault.Into(new(error)) // a key that cannot go to disk is refused only if its state is used
	for _, key := range keys {
		if t.Find(key) == Absent {
			cold.Expect(diskKey(key))
		}
	}
}

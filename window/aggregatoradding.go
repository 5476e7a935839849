package window

import (
	"cmp"
	"fmt"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window/agg"
)

// cachedKeys is up to how many keys a fold finds their accumulators sooner than a pass that fetches them first.
const cachedKeys = 1 << 15

// Add folds one tuple with event time t. If the aggregate fails or panics, no
// window has changed.
func (a *Aggregator[K, T, R]) Add(key K, value T, t int64) (Placement, error) {
	return a.addOne(key, t, func(slot agg.Slot, _ int) error { return a.table.Add(slot, value, t) })
}

// AddEmpty is [Aggregator.Add] without a value: the key's windows open and fire as if it had a tuple at t.
// It does nothing to sessions, which only tuples shape, or where Add would refuse any value.
func (a aggregatorShard[K, T, R]) AddEmpty(key K, t int64) (placement Placement) {
	if a.aggregator.spec.kind != KindSession {
		placement, _ = a.aggregator.addOne(key, t, func(agg.Slot, int) error { return nil })
	}
	return placement
}

// AddAll does [Aggregator.Add] for a run of tuples, much faster, and fills in
// their placements. The four slices must have one length. It stops at the first
// tuple that fails, and returns how many came before it. A panic in the
// aggregate comes back as an error.
func (a *Aggregator[K, T, R]) AddAll(keys []K, values []T, times []int64, placements []Placement) (n int, err error) {
	for more := true; more; more = n < len(keys) && err == nil {
		sound, keyErr := a.soundKeys(keys[n:min(n+foldChunk, len(keys))])
		a.keys.HashAll(keys[n:n+sound], a.hashes[:])
		added, addErr := aggregatorShard[K, T, R]{a}.AddHashed(keys[n:n+sound], a.hashes[:], values[n:], times[n:], placements[n:])
		n, err = n+added, cmp.Or(addErr, keyErr)
	}
	return n, err
}

// AddHashed is [Aggregator.AddAll] for keys that a [keyed.Hasher] has hashed.
func (s aggregatorShard[K, T, R]) AddHashed(keys []K, hashes []uint64, values []T, times []int64, placements []Placement) (n int, err error) {
	a := s.aggregator
	if a.firingsWait() {
		return 0, errFiringsWait
	}
	defer fault.Into(&err)
	add := func(slot agg.Slot, i int) error { return a.table.Add(slot, values[i], times[i]) }
	for recalled := 0; n < len(keys) && err == nil; {
		if n >= recalled {
			recalled = min(n+state.MostExpected, len(keys))
			a.recall(keys[n:recalled], times[n:recalled])
		}
		end := min(n+foldChunk, recalled)
		if !a.table.Staging() {
			err = a.addEach(keys[:end], hashes, times, placements, &n, add)
			continue
		}
		staged, failure := a.table.Stage(values[n:end])
		slots := a.place(keys[n:n+staged], hashes[n:], times[n:], placements[n:])
		a.table.Commit(slots, times[n:n+len(slots)])
		n += len(slots)
		switch {
		case len(slots) < staged:
			err = a.addEach(keys[:n+1], hashes, times, placements, &n, add)
		case failure != nil: // a tuple that joins no window is not folded, so it cannot fail
			err = a.addEach(keys[:n+1], hashes, times, placements, &n, func(agg.Slot, int) error { return failure })
		}
	}
	return n, err
}

// soundKeys counts the keys before the first that cannot be compared, which would make a lookup of them all panic.
func (w *openWindows[K]) soundKeys(keys []K) (n int, err error) {
	if !w.spelled { // then K has no interface
		return len(keys), nil
	}
	defer fault.Into(&err)
	for ; n < len(keys); n++ {
		keyed.MustCompare(keys[n])
	}
	return n, nil
}

// place returns the slots of the tuples that it could place.
func (w *openWindows[K]) place(keys []K, hashes []uint64, times []int64, placements []Placement) []agg.Slot {
	n := len(keys)
	slots := w.slots[:w.windows.place(w.insert(keys, hashes), times[:n], w.slots[:n], placements[:n])]
	w.adopt()
	w.tagAll(slots, keys)
	if w.keys.Len() > cachedKeys {
		w.pool.table.Warm(slots)
	}
	w.pool.accumulatorLog.TouchAll(slots)
	if w.makesDeltas && w.onDisk() {
		w.entries.recallRepeated()
	}
	return slots
}

// insert returns the slots of a chunk of keys. [openWindows.adopt] must follow.
func (w *openWindows[K]) insert(keys []K, hashes []uint64) []keySlot {
	slots := w.keySlots[:len(keys)]
	w.added = w.keys.InsertHashed(keys, hashes, slots, w.added[:0])
	w.pool.keyLog.TouchAll(slots)
	return slots
}

func (w *openWindows[K]) addOne(key K, t int64, fold func(agg.Slot, int) error) (Placement, error) {
	if w.firingsWait() {
		return Placed, errFiringsWait
	}
	var placement [1]Placement
	w.oneKey[0], w.hashes[0] = key, w.keys.Hash(key)
	err := w.addEach(w.oneKey[:], w.hashes[:], []int64{t}, placement[:], new(int), fold)
	return placement[0], err
}

// addEach takes up to a chunk of tuples, from the one at next, and keeps next at the one in progress.
// Each is folded before it is placed, so one that fails changes no window.
func (w *openWindows[K]) addEach(keys []K, hashes []uint64, times []int64, placements []Placement, next *int, fold func(slot agg.Slot, i int) error) error {
	first := *next
	for i := first; i < len(keys) && w.onDisk(); i++ {
		w.entries.recallOne(keys[i], times[i])
	}
	held := w.insert(keys[first:], hashes[first:])
	defer w.adopt()
	for i := first; i < len(keys); i++ {
		key, t := held[i-first], times[i]
		if reservedTime(t) {
			return fmt.Errorf("event time %d stands for infinity, so no tuple can have it", t)
		}
		slot, placement, placed, err := w.windows.peek(key, t)
		placements[i] = placement
		if err == nil && placement.joins() {
			err = fold(w.forChange(slot), i)
		}
		if err != nil {
			return err
		}
		if !placed {
			w.tag(w.windows.placeOne(key, t), keys[i]) // at once, as the next peek may free the slot
		}
		*next = i + 1
	}
	return nil
}

// forChange returns the accumulator into which a tuple is to be folded, given the one that peek found.
func (w *openWindows[K]) forChange(slot agg.Slot) agg.Slot {
	if slot == absent {
		return w.pool.reserve()
	}
	w.pool.accumulatorLog.Touch(slot)
	return slot
}

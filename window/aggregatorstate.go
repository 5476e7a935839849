package window

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

// savedWindows is the stored form of an Aggregator. Its field names are part of
// the checkpoint format.
type savedWindows[K comparable] struct {
	Window    string
	Watermark int64
	// Accumulators follow the keys of Slices and then Heads, or the parts of the sessions.
	Accumulators []byte

	Slices   []savedKeys[K] // At is a time in the slice
	Heads    []savedKeys[K] // At is a pane
	LateKeys []savedKeys[K] // At is a pane
	Firings  map[int64]int  // by pane

	SessionKeys  []K
	Starts, Ends []int64
	TwoParts     []bool
}

type savedKeys[K comparable] struct {
	At   int64
	Keys []K
}

var errInconsistentWindows = errors.New("the saved windows contradict themselves")

// CheckPersistent says why the keys or the aggregate cannot be saved, if so.
func (a *Aggregator[K, T, R]) CheckPersistent() error {
	if err := codec.Check[K](); err != nil {
		return fmt.Errorf("the key cannot be saved: %w", err)
	}
	return a.aggregate.CheckPersistent()
}

// Snapshot returns the open windows and the watermark.
func (a *Aggregator[K, T, R]) Snapshot() ([]byte, error) { return a.snapshot(true) }

func (a *Aggregator[K, T, R]) snapshot(withEntries bool) (data []byte, err error) {
	if a.firingsWait() {
		return nil, errFiringsWait
	}
	saved, slots := a.save(withEntries)
	if saved.Accumulators, err = a.table.Snapshot(slots); err != nil {
		return nil, err
	}
	return codec.Marshal(*saved)
}

// mapKeys converts the keys of saved windows. Convert gets a list of them, and for each the place of its first accumulator, or nil.
func mapKeys[From, To comparable](from *savedWindows[From], convert func(keys []From, firstSlots []int32) []To) *savedWindows[To] {
	to := &savedWindows[To]{
		Window: from.Window, Watermark: from.Watermark, Firings: from.Firings, Starts: from.Starts, Ends: from.Ends, TwoParts: from.TwoParts,
	}
	var next int32
	places := func(count int, twoParts []bool) []int32 {
		places := make([]int32, count)
		for i := range places {
			places[i], next = next, next+1
			if twoParts != nil && twoParts[i] {
				next++
			}
		}
		return places
	}
	for _, slice := range from.Slices {
		to.Slices = append(to.Slices, savedKeys[To]{slice.At, convert(slice.Keys, places(len(slice.Keys), nil))})
	}
	for _, pane := range from.Heads {
		to.Heads = append(to.Heads, savedKeys[To]{pane.At, convert(pane.Keys, places(len(pane.Keys), nil))})
	}
	if from.SessionKeys != nil {
		to.SessionKeys = convert(from.SessionKeys, places(len(from.SessionKeys), from.TwoParts))
	}
	for _, late := range from.LateKeys {
		to.LateKeys = append(to.LateKeys, savedKeys[To]{late.At, convert(late.Keys, nil)})
	}
	return to
}

func (w *openWindows[K]) save(withEntries bool) (*savedWindows[K], []agg.Slot) {
	saved := &savedWindows[keySlot]{Window: w.spec.describeEventTime(), Watermark: w.watermark}
	slots := w.windows.save(saved, withEntries)
	return mapKeys(saved, func(keySlots []keySlot, firstSlots []int32) []K {
		keys := make([]K, len(keySlots))
		for i, key := range keySlots {
			keys[i] = w.keys.Key(key)
			if firstSlots != nil {
				keys[i] = *w.spelling(key, slots[firstSlots[i]])
			}
		}
		return keys
	}), slots
}

// fits reports whether saved windows of this kind have so many accumulators.
func (saved *savedWindows[K]) fits(kind Kind, accumulators int) bool {
	sessions := len(saved.SessionKeys)
	accumulators -= sessions
	for _, two := range saved.TwoParts {
		if two {
			accumulators--
		}
	}
	lists := slices.Concat(saved.Slices, saved.Heads)
	for _, list := range lists {
		accumulators -= len(list.Keys)
	}
	return accumulators == 0 && len(saved.Starts) == sessions && len(saved.Ends) == sessions && len(saved.TwoParts) == sessions &&
		(kind == KindSession && len(lists) == 0 || kind != KindSession && sessions == 0)
}

// load adds the saved windows whose keys are kept, and frees the other slots.
func (w *openWindows[K]) load(saved *savedWindows[K], slots []agg.Slot, keep func(K) bool) error {
	if !saved.fits(w.spec.kind, len(slots)) {
		return errInconsistentWindows
	}
	var late []keySlot
	defer func() { w.pool.free(late, nil) }()
	return w.windows.load(mapKeys(saved, func(keys []K, firstSlots []int32) []keySlot {
		keySlots := make([]keySlot, len(keys))
		if firstSlots == nil {
			for i, key := range keys {
				keySlots[i] = absent
				if keep(key) {
					keySlots[i] = w.pin(key)
					late = append(late, keySlots[i])
				}
			}
			return keySlots
		}
		for from := 0; from < len(keys); from += foldChunk {
			to := min(from+foldChunk, len(keys))
			w.added = w.keys.InsertAll(keys[from:to], keySlots[from:to], w.added[:0])
			var keptKeys []K
			var keptSlots []agg.Slot
			for i := from; i < to; i++ {
				parts := slots[firstSlots[i]:][:1]
				if len(saved.TwoParts) > 0 && saved.TwoParts[i] {
					parts = parts[:2]
				}
				if !keep(keys[i]) {
					keySlots[i] = absent
				}
				for _, slot := range parts {
					if keySlots[i] == absent {
						w.pool.table.Free(slot)
						continue
					}
					w.keys.At(keySlots[i]).accumulators++
					if w.pool.closed != nil {
						keptKeys, keptSlots = append(keptKeys, keys[i]), append(keptSlots, slot)
					}
				}
			}
			w.adopt()
			w.tagAll(keptSlots, keptKeys)
		}
		return keySlots
	}), slots)
}

// Restore replaces the state with that of snapshots taken at one watermark, by
// aggregators that split the keys among them. It takes the keys that keep
// accepts, or all if keep is nil, so the keys can be split anew. On an error,
// which names a changed window, key or aggregate, nothing has changed.
func (a *Aggregator[K, T, R]) Restore(keep func(K) bool, snapshots ...[]byte) error {
	if keep == nil {
		keep = func(K) bool { return true }
	}
	empty := func(watermark int64) *Aggregator[K, T, R] {
		fresh := newAggregator[K](a.spec, a.aggregate, watermark)
		fresh.acquireKey, fresh.releaseKeys = a.acquireKey, a.releaseKeys
		fresh.Owners(a.acquire, a.release)
		return fresh
	}
	restored := empty(punctuation.BeginningOfTime)
	defer func() { restored.releaseAll() }() // on success it holds the replaced state
	for i, data := range snapshots {
		var saved savedWindows[K]
		if err := codec.Unmarshal(data, &saved); err != nil {
			return fmt.Errorf("reading the saved windows: %w", err)
		}
		if now := a.spec.describeEventTime(); saved.Window != now {
			return fmt.Errorf("the window has changed: it was saved as %q and is now %q", saved.Window, now)
		}
		if i == 0 {
			restored = empty(saved.Watermark)
		} else if saved.Watermark != restored.watermark {
			return errors.New("the snapshots were taken at different watermarks")
		}
		slots, err := restored.table.Restore(saved.Accumulators)
		if err != nil {
			return fmt.Errorf("reading the saved aggregates: %w", err)
		}
		if err := restored.load(&saved, slots, keep); err != nil {
			return err
		}
	}
	restored.env, restored.quota, restored.makesDeltas = a.env, a.quota, a.makesDeltas
	restored.openEntries(*state.Held(restored.table))
	a.table, restored.table = restored.table, a.table
	a.openWindows, restored.openWindows = restored.openWindows, a.openWindows
	return nil
}

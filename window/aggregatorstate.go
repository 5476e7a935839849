package window

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

// savedWindows is the stored form of an Aggregator. Its field names are part of
// the checkpoint format.
type savedWindows[K comparable] struct {
	Window    string
	Watermark int64
	// Accumulators follow the keys of Slices, or the parts of the sessions.
	Accumulators []byte

	Slices   []savedKeys[K] // At is a time in the slice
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
func (a *Aggregator[K, T, R]) Snapshot() (data []byte, err error) {
	if a.firingsWait() {
		return nil, errFiringsWait
	}
	state := savedWindows[K]{Window: a.spec.describeEventTime(), Watermark: a.watermark}
	if state.Accumulators, err = a.table.Snapshot(a.windows.save(&state)); err != nil {
		return nil, err
	}
	return codec.Marshal(state)
}

// Restore replaces the state with that of snapshots taken at one watermark, by
// aggregators that split the keys among them. It takes the keys that keep
// accepts, or all if keep is nil, so the keys can be split anew. On an error,
// which names a changed window, key or aggregate, nothing has changed.
func (a *Aggregator[K, T, R]) Restore(keep func(K) bool, snapshots ...[]byte) error {
	if keep == nil {
		keep = func(K) bool { return true }
	}
	restored := newAggregator[K](a.spec, a.aggregate, punctuation.BeginningOfTime)
	restored.Owners(a.pool.acquire, a.pool.release)
	defer func() { restored.pool.releaseAll() }() // on success it holds the replaced state
	for i, data := range snapshots {
		var state savedWindows[K]
		if err := codec.Unmarshal(data, &state); err != nil {
			return fmt.Errorf("reading the saved windows: %w", err)
		}
		if now := a.spec.describeEventTime(); state.Window != now {
			return fmt.Errorf("the window has changed: it was saved as %q and is now %q", state.Window, now)
		}
		if i == 0 {
			restored = newAggregator[K](a.spec, a.aggregate, state.Watermark)
			restored.Owners(a.pool.acquire, a.pool.release)
		} else if state.Watermark != restored.watermark {
			return errors.New("the snapshots were taken at different watermarks")
		}
		slots, err := restored.table.Restore(state.Accumulators)
		if err != nil {
			return fmt.Errorf("reading the saved aggregates: %w", err)
		}
		if err := restored.windows.load(&state, slots, keep); err != nil {
			return err
		}
	}
	*a, *restored = *restored, *a
	return nil
}

func (s *sliceStore[K]) save(state *savedWindows[K]) []agg.Slot {
	slots := make([]agg.Slot, 0, s.entries)
	for _, slice := range s.inOrder() {
		state.Slices = append(state.Slices, savedKeys[K]{slice.from, slice.keys})
		slots = append(slots, slice.slots...)
	}
	for _, pane := range slices.Sorted(maps.Keys(s.lateKeys)) {
		var keys []K
		for key := range s.lateKeys[pane].All() {
			keys = append(keys, key)
		}
		slices.SortFunc(keys, keyed.Compare[K]())
		state.LateKeys = append(state.LateKeys, savedKeys[K]{pane, keys})
	}
	state.Firings = make(map[int64]int, len(s.fired))
	for pane, fired := range s.fired {
		state.Firings[pane] = fired.count
	}
	return slots
}

func (s *sliceStore[K]) load(state *savedWindows[K], slots []agg.Slot, keep func(K) bool) error {
	for _, saved := range state.Slices {
		first, last := s.geometry.panes(saved.At)
		if len(saved.Keys) > len(slots) || reservedTime(saved.At) || first > last || last < s.unclosed {
			return errInconsistentWindows
		}
		// The kept entries move to the front, so that they can be counted and warmed.
		keys, kept := saved.Keys[:0], slots[:0]
		for i, key := range saved.Keys {
			if keep(key) {
				keys, kept = append(keys, key), append(kept, slots[i])
			} else {
				s.pool.table.Free(slots[i])
			}
		}
		if slots = slots[len(saved.Keys):]; len(keys) == 0 {
			continue
		}
		slice := s.byID[sliceID(first, last)]
		if slice == nil {
			slice = s.newSlice(first, last)
		}
		if distinct := s.enterAll(slice, keys, kept); !distinct {
			return errInconsistentWindows
		}
	}
	for _, saved := range state.LateKeys {
		if saved.At < s.unclosed || saved.At >= s.incomplete {
			return errInconsistentWindows
		}
		for _, key := range saved.Keys {
			if keep(key) {
				s.markLate(saved.At, key, s.hasher.Hash(key))
			}
		}
	}
	for pane, count := range state.Firings {
		s.fired[pane] = firedPane{max(count, s.fired[pane].count), s.watermark}
	}
	if len(slots) > 0 {
		return errInconsistentWindows
	}
	return nil
}

// enterAll stops at a key that the slice has already.
func (s *sliceStore[K]) enterAll(slice *timeSlice[K], keys []K, slots []agg.Slot) (distinct bool) {
	slice.positions.Reserve(len(keys))
	slice.reserve(len(slice.keys) + len(keys))
	for chunk := range slices.Chunk(keys, foldChunk) {
		hashes := s.chunk.hashes[:len(chunk)]
		s.hasher.HashAll(chunk, hashes)
		for _, hash := range hashes {
			slice.positions.Prefetch(struct{}{}, hash)
		}
		for i, key := range chunk {
			slot, vacant := slice.seek(key, hashes[i])
			if slot != keyed.Absent {
				return false
			}
			s.enter(slice, key, vacant, slots[i])
			s.pool.own(slots[i], key)
		}
		slots = slots[len(chunk):]
	}
	return true
}

package window

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

// ConvertBuffer turns the snapshot of a summarized [Buffer] with the same window into one
// for [Aggregator.Restore]. From a partition's saved state, accumulator picks
// what [agg.Table.Restore] reads as one slot, or nothing if the partition is empty.
func (a aggregatorShard[K, T, R]) ConvertBuffer(snapshot []byte, accumulator func(saved []byte) ([]byte, error)) (_ []byte, err error) {
	var buffer savedBuffer[K]
	if err := codec.Unmarshal(snapshot, &buffer); err != nil {
		return nil, fmt.Errorf("reading the saved window: %w", err)
	}
	saved := savedWindows[K]{Window: a.aggregator.spec.describeEventTime(), Watermark: buffer.Watermark, Firings: map[int64]int{}}
	if was := strings.TrimSuffix(strings.TrimSuffix(buffer.Window, "; summarized"), ", partitioned"); was != saved.Window {
		return nil, fmt.Errorf("the window has changed: it was saved as %q and is now %q", was, saved.Window)
	}
	for _, pane := range buffer.Panes {
		if pane.Firings > 0 {
			saved.Firings[pane.Number] = pane.Firings
		}
	}
	store, table := newSliceStore(a.aggregator.spec, nil, buffer.Watermark, false), a.aggregator.aggregate.NewTable()
	var slots []agg.Slot
	for _, p := range buffer.Partitions {
		slot, err := restoreSlot(table, accumulator, p.State)
		if err != nil {
			return nil, fmt.Errorf("key %v: %w", p.Key, err)
		}
		slots, saved.Heads = append(slots, slot), appendKey(saved.Heads, p.Pane, p.Key)
		if p.Unfired && p.Pane < store.incomplete {
			saved.LateKeys = appendKey(saved.LateKeys, p.Pane, p.Key)
		}
	}
	if store.geometry.overlaps() {
		saved.Slices = slicesUnder(store, saved.Heads)
		var empty []agg.Slot
		for _, slice := range saved.Slices {
			empty = append(empty, slices.Repeat([]agg.Slot{table.New()}, len(slice.Keys))...)
		}
		slots = append(empty, slots...)
	} else {
		// Each pane is a slice.
		saved.Slices, saved.Heads = saved.Heads, nil
		for i := range saved.Slices {
			saved.Slices[i].At = store.firstTime(saved.Slices[i].At)
		}
	}
	if saved.Accumulators, err = table.Snapshot(slots); err != nil {
		return nil, err
	}
	return codec.Marshal(saved)
}

func restoreSlot[T, R any](table *agg.Table[T, R], accumulator func([]byte) ([]byte, error), saved []byte) (agg.Slot, error) {
	data, err := accumulator(saved)
	if err != nil || len(data) == 0 {
		return table.New(), err
	}
	slots, err := table.Restore(data)
	if err != nil {
		return absent, err
	}
	if len(slots) != 1 {
		return absent, errDamagedBuffer
	}
	return slots[0], nil
}

// appendKey adds a key to the last list, or to a new one if that is of another pane.
func appendKey[K comparable](lists []savedKeys[K], pane int64, key K) []savedKeys[K] {
	if len(lists) == 0 || lists[len(lists)-1].At != pane {
		lists = append(lists, savedKeys[K]{At: pane})
	}
	last := &lists[len(lists)-1]
	last.Keys = append(last.Keys, key)
	return lists
}

func (s *sliceStore) firstTime(pane int64) int64 {
	return max(s.geometry.start(pane), punctuation.BeginningOfTime+1)
}

// slicesUnder returns slices that make each key fire in exactly the panes where it has a
// head: those whose open panes all have the key. The slices of its tuples are among them.
func slicesUnder[K comparable](s *sliceStore, heads []savedKeys[K]) (found []savedKeys[K]) {
	type paneRun struct{ first, last int64 }
	seen := state.NewTable[K, struct{}]()
	var runs [][]paneRun // by the key's slot
	for _, pane := range heads {
		for _, key := range pane.Keys {
			slot, added := seen.Insert(key)
			if added {
				runs = append(runs, nil)
			}
			if own := &runs[slot]; len(*own) > 0 && (*own)[len(*own)-1].last == pane.At-1 {
				(*own)[len(*own)-1].last = pane.At
			} else {
				*own = append(*own, paneRun{pane.At, pane.At})
			}
		}
	}
	keys := map[int64][]K{} // by the start of a slice
	for slot := range seen.Slots() {
		for _, run := range runs[slot] {
			for t, end := s.firstTime(run.first), s.geometry.end(run.last); t < end; {
				first, last := s.geometry.panes(t)
				if max(first, s.unclosed) >= run.first && last <= run.last {
					keys[t] = append(keys[t], seen.Key(slot))
				}
				_, next := s.geometry.between(first, last)
				t = max(next, t+1)
			}
		}
	}
	for _, t := range slices.Sorted(maps.Keys(keys)) {
		found = append(found, savedKeys[K]{t, keys[t]})
	}
	return found
}

// appendHead appends a key's head in a pane, if it has one.
func (s *sliceStore) appendHead(parts []agg.Slot, key keySlot, pane int64) []agg.Slot {
	if len(s.heads) == 0 || s.heads[pane] == nil || s.heads[pane].get(key) == absent {
		return parts
	}
	return append(parts, s.heads[pane].get(key))
}

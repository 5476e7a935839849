package window

import (
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

// sessionStore holds session windows. Each session has exactly one timer, at or
// before its end: a tuple that extends it leaves the timer alone, and a timer
// that comes too early is set again.
type sessionStore struct {
	gap        int64
	dropBehind bool
	pool       *accumulatorPool
	watermark  int64

	forest sessionForest
	timers state.Wheel
	// reached is the time up to which timers have been taken.
	reached int64

	// The sessions that the watermark closed, and the positions in due of those that have not fired.
	due    []session
	order  []int32
	sorter *keyed.Sorter[[2]int64]
	// The accumulators of the block that is firing, beside their keys.
	firedKeys  []keySlot
	firedSlots []agg.Slot

	// disk and cold are nil unless sessions may move there. While those that end at crowded come back, closing lists them.
	disk    sessionDisk
	cold    *state.Cold
	crowded int64
	closing []int32

	// Scratch.
	bounds [][2]int64
	ids    []int32
	_      prefetch.Apart
}

func newSessionStore(spec Spec, pool *accumulatorPool, watermark int64) *sessionStore {
	return &sessionStore{
		gap: int64(spec.gap), dropBehind: spec.dropBehind, pool: pool, watermark: watermark, reached: watermark, crowded: punctuation.BeginningOfTime,
		sorter: keyed.NewSorter[[2]int64](),
	}
}

// root returns the root of a key's tree of sessions, or absent.
func (s *sessionStore) root(key keySlot) int32 { return s.pool.keys.At(key).link - 1 }

func (s *sessionStore) setRoot(key keySlot, root int32) { s.pool.keys.At(key).link = root + 1 }

// neighbours returns the sessions that a tuple's own window overlaps. There are
// at most two, as none is shorter than the gap; if one, it is later.
func (s *sessionStore) neighbours(root int32, t int64) (earlier, later int32, placement Placement) {
	earlier, later = absent, s.forest.lastBefore(root, addClamped(t, s.gap))
	inside := false
	switch {
	case later == absent:
	case s.forest.At(later).end <= t:
		later = absent
	case s.forest.At(later).start <= t:
		inside = true
	default:
		if id := s.forest.lastBefore(root, t+1); id != absent && s.forest.At(id).end > t {
			earlier, inside = id, true
		}
	}
	if t < s.watermark && (s.dropBehind || !inside) {
		placement = TooLate
	}
	return earlier, later, placement
}

func (s *sessionStore) peek(key keySlot, t int64) (_ agg.Slot, _ Placement, placed bool, _ error) {
	earlier, later, placement := s.neighbours(s.root(key), t)
	if later == absent || placement == TooLate {
		return absent, placement, false, nil
	}
	if earlier != absent {
		for _, id := range [...]int32{earlier, later} {
			if err := s.combineParts(s.forest.At(id)); err != nil {
				return absent, placement, false, err
			}
		}
	}
	return s.forest.At(later).slot, placement, false, nil
}

// combineParts leaves a session with one accumulator, so that it can merge again.
func (s *sessionStore) combineParts(open *session) error {
	if open.earlier == absent {
		return nil
	}
	if err := s.pool.table.Merge(open.earlier, open.slot); err != nil {
		return err
	}
	s.pool.free([]keySlot{open.key}, []agg.Slot{open.slot})
	open.slot, open.earlier = open.earlier, absent
	return nil
}

func (s *sessionStore) placeOne(key keySlot, t int64) agg.Slot {
	slot, _, _ := s.join(key, t)
	return slot
}

func (s *sessionStore) place(keys []keySlot, times []int64, slots []agg.Slot, placements []Placement) int {
	clear(placements)
	if s.forest.Large() {
		for i, key := range keys {
			slots[i] = s.root(key)
		}
		s.forest.Warm(slots)
	}
	for i, key := range keys {
		root, t := s.root(key), times[i]
		// Most tuples are on time, and open their key's only session or join its root.
		if end := t + s.gap; t > s.watermark && end > t {
			if root == absent {
				slots[i] = s.pool.take(key)
				s.begin(key, t, end, slots[i])
				continue
			}
			if open := s.forest.At(root); open.right == absent && open.start <= t && t < open.end {
				slots[i], open.end = open.slot, max(open.end, end)
				continue
			}
		}
		joined := !reservedTime(t)
		if joined {
			slots[i], placements[i], joined = s.join(key, t)
		}
		if !joined {
			return i
		}
	}
	return len(keys)
}

// join opens, extends or merges sessions for a tuple. It reports false, having
// done nothing, if sessions must combine their parts first.
func (s *sessionStore) join(key keySlot, t int64) (agg.Slot, Placement, bool) {
	earlier, later, placement := s.neighbours(s.root(key), t)
	if placement == TooLate {
		return absent, placement, true
	}
	end := addClamped(t, s.gap)
	if later == absent {
		slot := s.pool.take(key)
		s.begin(key, t, end, slot)
		return slot, placement, true
	}
	open := s.forest.At(later)
	if earlier != absent {
		absorbed := s.forest.At(earlier)
		if open.earlier != absent || absorbed.earlier != absent {
			return absent, placement, false
		}
		s.setRoot(key, s.forest.remove(s.root(key), earlier))
		open.start, open.earlier, absorbed.slot = absorbed.start, absorbed.slot, absent
	}
	open.start, open.end = min(open.start, t), max(open.end, end)
	return open.slot, placement, true
}

func (s *sessionStore) begin(key keySlot, start, end int64, slot agg.Slot) *session {
	id := s.forest.New()
	open := s.forest.At(id)
	open.key, open.start, open.end, open.slot = key, start, end, slot
	open.earlier, open.left, open.right = absent, absent, absent
	if root := s.root(key); root == absent {
		s.setRoot(key, id)
	} else {
		s.setRoot(key, s.forest.insert(root, id))
	}
	if end == s.crowded {
		s.closing = append(s.closing, id)
	} else {
		s.timers.Add(end, id)
	}
	return open
}

// admits reports whether a saved session could be the key's next.
func (s *sessionStore) admits(key keySlot, start, end int64) bool {
	before := s.forest.lastBefore(s.root(key), end)
	return !reservedTime(start) && end >= addClamped(start, s.gap) && (before == absent || s.forest.At(before).end <= start)
}

// abandon frees the accumulators of a pinned key's sessions, which wait for their timers as merged ones do.
func (s *sessionStore) abandon(key keySlot) {
	s.forest.walk(s.root(key), func(open *session) bool {
		for _, slot := range open.appendParts(nil) {
			s.pool.free([]keySlot{key}, []agg.Slot{slot})
		}
		open.slot = absent
		return true
	})
	s.setRoot(key, absent)
}

func (s *sessionStore) open(key keySlot, yield func(storedWindow, []agg.Slot) bool) {
	s.forest.walk(s.root(key), func(open *session) bool {
		return yield(storedWindow{start: open.start, end: open.end}, open.appendParts(nil))
	})
}

func (s *sessionStore) size(int) AggregatorSize {
	firing := footprint.Slice(s.due) + footprint.Slice(s.bounds) + footprint.Slice(s.ids) + s.sorter.Bytes(0)
	return AggregatorSize{Keys: s.cold.Len(), Panes: s.forest.Len(), Bytes: s.forest.Bytes() + s.timers.Bytes() + firing}
}

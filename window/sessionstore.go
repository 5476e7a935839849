package window

import (
	"unsafe"

	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/window/agg"
)

// sessionStore holds session windows. Each session has exactly one timer, at or
// before its end: a tuple that extends it leaves the timer alone, and a timer
// that comes too early is set again.
type sessionStore[K comparable] struct {
	gap        int64
	dropBehind bool
	pool       *slotPool[K]
	hasher     keyed.Hasher[K]
	watermark  int64

	roots  keyed.Directory // of each key's tree
	texts  keyed.Texts[K]
	forest sessionForest[K]
	timers timerWheel

	// The sessions that the watermark closed, and the positions in due of those
	// that have not fired.
	due      []sessionOrder[K]
	dueParts []sessionParts
	order    []int32
	sorter   *keyed.Sorter[sessionOrder[K]]
	parts    []agg.Slot // of the block that is firing

	hashes  [foldChunk]uint64 // scratch
	places  [foldChunk]keyed.Place
	expired []int32
}

const (
	// prefetchStride is how many sessions' work outlasts a cache miss.
	prefetchStride = 8
	// cachedSessions is up to how many sessions are likely to stay in the cache.
	cachedSessions = 1 << 12
)

func newSessionStore[K comparable](spec Spec, pool *slotPool[K], hasher keyed.Hasher[K], watermark int64) *sessionStore[K] {
	s := &sessionStore[K]{
		gap: int64(spec.gap), dropBehind: spec.dropBehind, pool: pool, hasher: hasher, watermark: watermark,
		timers: timerWheel{present: wheelTime(watermark)}, sorter: keyed.NewSorter[sessionOrder[K]](), texts: keyed.TextsOf[K](),
	}
	s.roots.Reserve(0)
	return s
}

// tree is where a key's sessions are, or would go if root is absent.
type tree struct {
	tag   keyed.Tag
	place keyed.Place
	root  int32
}

// find looks for a key's tree, from a place where the search for its tag may start.
func (s *sessionStore[K]) find(key K, tag keyed.Tag, from keyed.Place) tree {
	for {
		place, root := s.roots.Seek(tag, from)
		if root == keyed.Absent || s.forest.at(root).key == key || keyed.Equal(s.forest.at(root).key, key) {
			return tree{tag, place, root}
		}
		from = place + 1
	}
}

// treeOf finds a key's tree, with room to add it.
func (s *sessionStore[K]) treeOf(key K, hash uint64) tree {
	s.roots.Reserve(1)
	tag := keyed.TagOf(hash)
	return s.find(key, tag, tag.Home())
}

// neighbours returns the sessions that a tuple's own window overlaps. There are
// at most two, as none is shorter than the gap; if one, it is later.
func (s *sessionStore[K]) neighbours(root int32, t int64) (earlier, later int32, placement Placement) {
	earlier, later = keyed.Absent, s.forest.lastBefore(root, addClamped(t, s.gap))
	inside := false
	switch {
	case later == keyed.Absent:
	case s.forest.at(later).end <= t:
		later = keyed.Absent
	case s.forest.at(later).start <= t:
		inside = true
	default:
		if id := s.forest.lastBefore(root, t+1); id != keyed.Absent && s.forest.at(id).end > t {
			earlier, inside = id, true
		}
	}
	if t < s.watermark && (s.dropBehind || !inside) {
		placement = TooLate
	}
	return earlier, later, placement
}

func (s *sessionStore[K]) peek(key K, hash uint64, t int64) (agg.Slot, Placement, error) {
	earlier, later, placement := s.neighbours(s.treeOf(key, hash).root, t)
	if later == keyed.Absent || placement == TooLate {
		return keyed.Absent, placement, nil
	}
	if earlier != keyed.Absent {
		for _, id := range [...]int32{earlier, later} {
			if err := s.combineParts(s.forest.at(id)); err != nil {
				return keyed.Absent, placement, err
			}
		}
	}
	return s.forest.at(later).slot, placement, nil
}

// combineParts leaves a session with one accumulator, so that it can merge again.
func (s *sessionStore[K]) combineParts(open *session[K]) error {
	if open.earlier == keyed.Absent {
		return nil
	}
	if err := s.pool.table.Merge(open.earlier, open.slot); err != nil {
		return err
	}
	s.pool.free(open.slot)
	open.slot, open.earlier = open.earlier, keyed.Absent
	return nil
}

func (s *sessionStore[K]) placeOne(key K, hash uint64, t int64) { s.join(key, s.treeOf(key, hash), t) }

// place keeps four tuples in progress, a stride apart: it fetches the directory
// entry of the last, the session of the next and the key's text of the next,
// and joins the first. By then what that needs is in the cache.
func (s *sessionStore[K]) place(keys []K, times []int64, slots []agg.Slot, placements []Placement) int {
	n := len(keys)
	hashes, places, ahead := s.hashes[:n], s.places[:n], 0
	s.hasher.HashAll(keys, hashes)
	s.roots.Reserve(n)
	for i, hash := range hashes {
		places[i] = keyed.TagOf(hash).Home()
	}
	if s.forest.made > cachedSessions {
		ahead = 3 * prefetchStride
	}
	clear(placements)
	for i := -ahead; i < n; i++ {
		if ahead > 0 {
			if next := i + 3*prefetchStride; next < n {
				s.roots.Prefetch(keyed.TagOf(hashes[next]))
			}
			if next := i + 2*prefetchStride; uint(next) < uint(n) {
				places[next], _ = s.roots.Seek(keyed.TagOf(hashes[next]), places[next])
				s.forest.at(s.roots.At(places[next])).prefetch()
			}
			if next := i + prefetchStride; uint(next) < uint(n) && s.texts.Any() {
				s.texts.Prefetch(&s.forest.at(s.roots.At(places[next])).key)
			}
			if i < 0 {
				continue
			}
		}
		key := keys[i]
		at, t := s.find(key, keyed.TagOf(hashes[i]), places[i]), times[i]
		// Most tuples are on time, and open their key's only session or join its root.
		if end := t + s.gap; t > s.watermark && end > t {
			if at.root == keyed.Absent {
				slots[i] = s.pool.take(key)
				s.begin(key, at, t, end, slots[i])
				continue
			}
			if open := s.forest.at(at.root); open.right == keyed.Absent && open.start <= t && t < open.end {
				slots[i], open.end = open.slot, max(open.end, end)
				continue
			}
		}
		joined := !reservedTime(t)
		if joined {
			slots[i], placements[i], joined = s.join(key, at, t)
		}
		if !joined {
			n = i
			break
		}
	}
	s.pool.table.Warm(slots[:n])
	return n
}

// join opens, extends or merges sessions for a tuple. It reports false, having
// done nothing, if sessions must combine their parts first.
func (s *sessionStore[K]) join(key K, at tree, t int64) (agg.Slot, Placement, bool) {
	earlier, later, placement := s.neighbours(at.root, t)
	if placement == TooLate {
		return keyed.Absent, placement, true
	}
	end := addClamped(t, s.gap)
	if later == keyed.Absent {
		slot := s.pool.take(key)
		s.begin(key, at, t, end, slot)
		return slot, placement, true
	}
	open := s.forest.at(later)
	if earlier != keyed.Absent {
		absorbed := s.forest.at(earlier)
		if open.earlier != keyed.Absent || absorbed.earlier != keyed.Absent {
			return keyed.Absent, placement, false
		}
		s.roots.Set(at.place, s.forest.remove(at.root, earlier))
		open.start, open.earlier, absorbed.slot = absorbed.start, absorbed.slot, keyed.Absent
	}
	open.start, open.end = min(open.start, t), max(open.end, end)
	return open.slot, placement, true
}

func (s *sessionStore[K]) begin(key K, at tree, start, end int64, slot agg.Slot) *session[K] {
	id := s.forest.new()
	open := s.forest.at(id)
	open.key, open.tag, open.start, open.end, open.slot = key, at.tag, start, end, slot
	open.earlier, open.left, open.right = keyed.Absent, keyed.Absent, keyed.Absent
	if at.root == keyed.Absent {
		s.roots.Add(at.place, at.tag, id)
	} else {
		s.roots.Set(at.place, s.forest.insert(at.root, id))
	}
	s.timers.add(end, id)
	return open
}

func (s *sessionStore[K]) open(key K, yield func(Firing[K], []agg.Slot) bool) {
	s.forest.walk(s.treeOf(key, s.hasher.Hash(key)).root, func(open *session[K]) bool {
		return yield(Firing[K]{Key: key, Start: open.start, End: open.end}, open.appendParts(nil))
	})
}

func (s *sessionStore[K]) size() AggregatorSize {
	const timerBytes = 12
	bytes := s.roots.Bytes() + int64(s.forest.len())*int64(unsafe.Sizeof(session[K]{})+timerBytes)
	return AggregatorSize{Keys: s.roots.Len(), Panes: s.forest.len(), Bytes: bytes}
}

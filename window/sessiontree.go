package window

import (
	"slices"

	"github.com/weir/weir/internal/hugepage"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/window/agg"
)

// session is one key's open window.
type session[K comparable] struct {
	key        K
	start, end int64
	sessionParts
	left, right int32
	tag         keyed.Tag
}

// sessionParts are a session's accumulators. slot takes new tuples; it is absent
// once the session has merged into another. earlier, unless absent, is that of a
// session that this one absorbed: combining them waits for the result, so a merge cannot fail.
type sessionParts struct{ slot, earlier agg.Slot }

func (s sessionParts) appendParts(parts []agg.Slot) []agg.Slot {
	if s.earlier != keyed.Absent {
		parts = append(parts, s.earlier)
	}
	return append(parts, s.slot)
}

// sessionForest stores sessions by number, and links those of each key into a
// treap by start. Most trees have one node, but with a long lag a key may have
// a great many sessions open, which arrive in any order.
type sessionForest[K comparable] struct {
	// Only the first chunk doubles, so a million sessions leave little garbage.
	chunks [][]session[K]
	made   int32
	free   []int32
}

// sessionChunk makes a chunk span several huge pages.
const sessionChunk = 1 << 17

func (f *sessionForest[K]) at(id int32) *session[K] {
	return &f.chunks[uint32(id)/sessionChunk][uint32(id)%sessionChunk]
}

// prefetch is a hint that a session is about to be used.
func (s *session[K]) prefetch() { prefetch.Record(s) }

func (f *sessionForest[K]) len() int { return int(f.made) - len(f.free) }

// new returns the number of a session for the caller to fill in. It may move the others.
func (f *sessionForest[K]) new() int32 {
	if last := len(f.free) - 1; last >= 0 {
		f.at(f.free[max(last-prefetchStride, 0)]).prefetch()
		id := f.free[last]
		f.free = f.free[:last]
		return id
	}
	switch {
	case f.made == 0:
		f.chunks = [][]session[K]{make([]session[K], 4)}
	case f.made%sessionChunk == 0:
		f.chunks = append(f.chunks, hugepage.Make[session[K]](sessionChunk))
	case int(f.made) == len(f.chunks[0]):
		doubled := hugepage.Make[session[K]](2 * int(f.made))
		copy(doubled, f.chunks[0])
		f.chunks[0] = doubled
	}
	f.made++
	return f.made - 1
}

func (f *sessionForest[K]) release(id int32) {
	var none K
	s := f.at(id)
	s.key, s.slot, f.free = none, keyed.Absent, append(f.free, id)
}

// sweep visits the open sessions, and releases those that have merged into another.
func (f *sessionForest[K]) sweep(visit func(int32, *session[K])) {
	f.free = slices.Grow(f.free[:0], int(f.made)) // a released session looks like a merged one, so the list is made anew
	for id := range f.made {
		if s := f.at(id); s.slot == keyed.Absent {
			f.release(id)
		} else {
			visit(id, s)
		}
	}
}

// above reports whether a belongs nearer the root than b.
func above(a, b int32) bool {
	priority := func(id int32) uint32 {
		x := uint32(id) * 0x9E3779B1
		return (x ^ x>>15) * 0x85EBCA6B
	}
	return priority(a) > priority(b)
}

// lastBefore returns the last session of a tree that starts before t, or absent.
func (f *sessionForest[K]) lastBefore(root int32, t int64) int32 {
	found := keyed.Absent
	for root != keyed.Absent {
		if s := f.at(root); s.start < t {
			found, root = root, s.right
		} else {
			root = s.left
		}
	}
	return found
}

// insert adds a lone session to a tree and returns the new root.
func (f *sessionForest[K]) insert(root, id int32) int32 {
	before, after := f.split(root, f.at(id).start)
	return f.join(f.join(before, id), after)
}

// remove takes a session out of its tree and returns the new root.
func (f *sessionForest[K]) remove(root, id int32) int32 {
	s := f.at(root)
	switch {
	case root == id:
		return f.join(s.left, s.right)
	case f.at(id).start < s.start:
		s.left = f.remove(s.left, id)
	default:
		s.right = f.remove(s.right, id)
	}
	return root
}

func (f *sessionForest[K]) split(root int32, t int64) (before, after int32) {
	if root == keyed.Absent {
		return root, root
	}
	s := f.at(root)
	if s.start < t {
		s.right, after = f.split(s.right, t)
		return root, after
	}
	before, s.left = f.split(s.left, t)
	return before, root
}

func (f *sessionForest[K]) join(before, after int32) int32 {
	switch {
	case before == keyed.Absent:
		return after
	case after == keyed.Absent:
		return before
	case above(before, after):
		f.at(before).right = f.join(f.at(before).right, after)
		return before
	default:
		f.at(after).left = f.join(before, f.at(after).left)
		return after
	}
}

// walk yields a tree's sessions by start, and reports whether it reached the end.
func (f *sessionForest[K]) walk(root int32, yield func(*session[K]) bool) bool {
	if root == keyed.Absent {
		return true
	}
	s := f.at(root)
	return f.walk(s.left, yield) && yield(s) && f.walk(s.right, yield)
}

package window

import (
	"unsafe"

	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/window/agg"
)

// session is one key's open window.
type session[K comparable] struct {
	key        K
	start, end int64
	// slot takes new tuples; it is absent once the session has merged into
	// another. earlier, unless absent, is that of a session that this one
	// absorbed: combining them waits for the result, so a merge cannot fail.
	slot, earlier agg.Slot
	left, right   int32
	tag           keyed.Tag
}

func (s *session[K]) appendParts(parts []agg.Slot) []agg.Slot {
	if s.earlier != keyed.Absent {
		parts = append(parts, s.earlier)
	}
	return append(parts, s.slot)
}

// sessionForest stores sessions by number, and links those of each key into a
// treap by start. Most trees have one node, but with a long lag a key may have
// a great many sessions open, which arrive in any order.
type sessionForest[K comparable] struct {
	// Pointers to arrays would cost a cache miss for each nil check.
	chunks      [][]session[K]
	made, freed int32
	// lastFreed starts a list of the freed sessions, linked by left.
	lastFreed int32
}

const sessionChunk = 1024

func (f *sessionForest[K]) at(id int32) *session[K] {
	return &f.chunks[uint32(id)/sessionChunk][uint32(id)%sessionChunk]
}

// prefetch is a hint that a session is about to be used.
func (f *sessionForest[K]) prefetch(id int32) {
	s := f.at(id)
	prefetch.Line(unsafe.Pointer(s))
	prefetch.Line(unsafe.Pointer(&s.tag))
}

func (f *sessionForest[K]) len() int { return int(f.made - f.freed) }

// new returns a session that has no key, no slot and no children.
func (f *sessionForest[K]) new() (id int32, s *session[K]) {
	if f.freed > 0 {
		id, s = f.lastFreed, f.at(f.lastFreed)
		f.lastFreed, f.freed = s.left, f.freed-1
	} else {
		if id, f.made = f.made, f.made+1; id%sessionChunk == 0 {
			f.chunks = append(f.chunks, make([]session[K], sessionChunk))
		}
		s = f.at(id)
	}
	s.slot, s.earlier, s.left, s.right = keyed.Absent, keyed.Absent, keyed.Absent, keyed.Absent
	return id, s
}

func (f *sessionForest[K]) release(id int32, s *session[K]) {
	var none K
	s.key, s.slot, s.left = none, keyed.Absent, f.lastFreed
	f.lastFreed, f.freed = id, f.freed+1
}

// sweep visits the open sessions, and releases those that have merged into another.
func (f *sessionForest[K]) sweep(visit func(int32, *session[K])) {
	f.freed = 0 // a released session looks like a merged one, so the list is made anew
	for id := range f.made {
		if s := f.at(id); s.slot == keyed.Absent {
			f.release(id, s)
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

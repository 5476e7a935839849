package window

import (
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window/agg"
)

// session is one key's open window. One that has merged into another has an absent slot, and waits for its timer.
type session struct {
	start, end int64
	sessionParts
	left, right int32
	key         keySlot
}

// sessionParts are a session's accumulators. slot takes new tuples. earlier, unless absent, is that
// of a session that this one absorbed: combining them waits for the result, so a merge cannot fail.
type sessionParts struct{ slot, earlier agg.Slot }

func (s sessionParts) appendParts(parts []agg.Slot) []agg.Slot {
	if s.earlier != absent {
		parts = append(parts, s.earlier)
	}
	return append(parts, s.slot)
}

// sessionForest stores sessions by number, and links those of each key into a
// treap by start. Most trees have one node, but with a long lag a key may have
// a great many sessions open, which arrive in any order.
type sessionForest struct{ state.Slab[session] }

// above reports whether a belongs nearer the root than b.
func above(a, b int32) bool {
	priority := func(id int32) uint32 {
		x := uint32(id) * 0x9E3779B1
		return (x ^ x>>15) * 0x85EBCA6B
	}
	return priority(a) > priority(b)
}

// lastBefore returns the last session of a tree that starts before t, or absent.
func (f *sessionForest) lastBefore(root int32, t int64) int32 {
	found := absent
	for root != absent {
		if s := f.At(root); s.start < t {
			found, root = root, s.right
		} else {
			root = s.left
		}
	}
	return found
}

// insert adds a lone session to a tree and returns the new root.
func (f *sessionForest) insert(root, id int32) int32 {
	before, after := f.split(root, f.At(id).start)
	return f.join(f.join(before, id), after)
}

// remove takes a session out of its tree and returns the new root.
func (f *sessionForest) remove(root, id int32) int32 {
	s := f.At(root)
	switch {
	case root == id:
		return f.join(s.left, s.right)
	case f.At(id).start < s.start:
		s.left = f.remove(s.left, id)
	default:
		s.right = f.remove(s.right, id)
	}
	return root
}

func (f *sessionForest) split(root int32, t int64) (before, after int32) {
	if root == absent {
		return root, root
	}
	s := f.At(root)
	if s.start < t {
		s.right, after = f.split(s.right, t)
		return root, after
	}
	before, s.left = f.split(s.left, t)
	return before, root
}

func (f *sessionForest) join(before, after int32) int32 {
	switch {
	case before == absent:
		return after
	case after == absent:
		return before
	case above(before, after):
		f.At(before).right = f.join(f.At(before).right, after)
		return before
	default:
		f.At(after).left = f.join(before, f.At(after).left)
		return after
	}
}

// walk yields a tree's sessions by start, and reports whether it reached the end.
func (f *sessionForest) walk(root int32, yield func(*session) bool) bool {
	if root == absent {
		return true
	}
	s := f.At(root)
	return f.walk(s.left, yield) && yield(s) && f.walk(s.right, yield)
}

package agg

import "slices"

// Fallback gives a value in place of the result of a, wherever a or a part of it has missed tuples because an upgrade
// added it to windows that were open. Without Fallback or [Optional], it gives the zero value and the result is marked partial.
func Fallback[T, R any](a Aggregate[T, R], value R) Aggregate[T, R] { return asOne(value, true, a) }

// asOne gives blank in place of the whole result of a if any part of it has a gap.
func asOne[T, R any](blank R, tells bool, a Aggregate[T, R]) Aggregate[T, R] {
	return Aggregate[T, R]{
		traits: inheritedFrom(&a),
		columns: func(to *tableParts[T], readers *rowReaders, out *R) {
			from := len(readers.list)
			a.columns(to, readers, out)
			addScope(readers, scope{from: from, tells: tells}, out, &blank)
		},
		queueColumns: func(to *queueInput[T], readers *queueReaders, out *R) {
			from := len(readers.list)
			a.queueColumns(to, readers, out)
			addScope(readers, scope{from: from, tells: tells}, out, &blank)
		},
	}
}

// gaps has a byte for each leaf, which is 1 if the leaf has missed values. It is empty if none has.
type gaps string

// gapBytes is about what a table spends on the gaps of a slot.
const gapBytes = 40

func (g gaps) has(leaf int) bool { return leaf < len(g) && g[leaf] != 0 }

func gapsWhere(leaves int, missed func(leaf int) bool) gaps {
	var marks []byte
	for leaf := range leaves {
		if missed(leaf) {
			marks = append(append(marks, make([]byte, leaf-len(marks))...), 1)
		}
	}
	return gaps(marks)
}

func (g gaps) union(other gaps) gaps {
	if g == "" || other == "" || g == other {
		return max(g, other)
	}
	return gapsWhere(max(len(g), len(other)), func(leaf int) bool { return g.has(leaf) || other.has(leaf) })
}

// readerList holds the readers of an aggregate in the order in which they run.
type readerList[X any] struct {
	list []X
	// scopes has inner ones first. It is kept only if scoped is set.
	scopes []scope
	scoped bool
	// partial says that the last result has a gap that it does not tell of.
	partial bool
}

type (
	rowReaders   = readerList[rowReader]
	queueReaders = readerList[queueReader]
)

// scope is a range of readers that give one value, or none if one of them has a gap.
type scope struct {
	from, to int
	blank    func()
	// tells says that the blank value is known to mean "none".
	isLeaf, tells bool
}

func (r *readerList[X]) add(reader X) { r.list = append(r.list, reader) }

func addLeaf[X, R any](r *readerList[X], reader X, out *R) {
	r.add(reader)
	if r.scoped {
		addScope(r, scope{from: len(r.list) - 1, isLeaf: true}, out, new(R))
	}
}

func addScope[X, R any](r *readerList[X], s scope, out, blank *R) {
	if r.scoped {
		s.to, s.blank = len(r.list), func() { *out = *blank }
		r.scopes = append(r.scopes, s)
	}
}

// around blanks the values that have gaps, and returns the readers of the others.
func (r *readerList[X]) around(missed gaps) (rest []X) {
	r.partial = false
	if missed == "" {
		return r.list
	}
	untold, skipped, leaf := make([]bool, len(r.list)), make([]bool, len(r.list)), 0
	for _, s := range r.scopes {
		if s.isLeaf {
			untold[s.from], leaf = missed.has(leaf), leaf+1
		}
		if slices.Contains(untold[s.from:s.to], true) {
			s.blank()
			for i := s.from; i < s.to; i++ {
				skipped[i], untold[i] = true, !s.tells
			}
		}
	}
	for i, reader := range r.list {
		r.partial = r.partial || untold[i]
		if !skipped[i] {
			rest = append(rest, reader)
		}
	}
	return rest
}

// slotGaps has the slots that an added aggregate came too late for. It is nil if there are none.
type slotGaps map[Slot]gaps

func (s slotGaps) of(slots []Slot) (all gaps) {
	for i := 0; i < len(slots) && s != nil; i++ {
		all = all.union(s[slots[i]])
	}
	return all
}

func (s *slotGaps) add(slot Slot, missed gaps) {
	if missed == "" {
		return
	}
	if *s == nil {
		*s = slotGaps{}
	}
	(*s)[slot] = (*s)[slot].union(missed)
}

func (s *slotGaps) close(slot Slot) {
	delete(*s, slot)
	if len(*s) == 0 {
		*s = nil
	}
}

// queueGaps has, for each leaf, the position of the first value that it saw.
type queueGaps struct {
	ends    []int64
	readers *queueReaders
}

// removing follows [queue.remove], which moves the older values up.
func (g *queueGaps) removing(position int64) {
	for i, end := range g.ends {
		if position >= end {
			g.ends[i]++
		}
	}
}

// around is [readerList.around] for a queue that starts at head. What is left is nil once the gaps have gone.
func (g *queueGaps) around(head int64) (readers []queueReader, left *queueGaps) {
	missed := gapsWhere(len(g.ends), func(leaf int) bool { return head < g.ends[leaf] })
	if missed != "" {
		left = g
	}
	return g.readers.around(missed), left
}

// loadQueueGaps reads what follows a queue of so many values. It returns nil if there are no gaps.
func loadQueueGaps(r *reader, length int64, readers *queueReaders) (*queueGaps, error) {
	hadGaps := len(r.data) > 0
	if !hadGaps && r.added == "" {
		return nil, nil
	}
	ends := make([]int64, r.width)
	for leaf := range ends {
		if r.added.has(leaf) {
			ends[leaf] = length
		}
	}
	for _, p := range r.leaves {
		var end int
		if hadGaps {
			var err error
			if end, err = r.number(); err != nil {
				return nil, err
			}
		}
		if p.now != nil {
			ends[p.now.leaf] = int64(end)
		}
	}
	return &queueGaps{ends, readers}, nil
}

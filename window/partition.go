package window

import (
	"iter"

	"github.com/weir/weir/internal/ring"
	"github.com/weir/weir/internal/state"
)

// Contents is a read-only view of one key's tuples in a [Buffer]. It is valid
// during the handler or the iteration that was given it.
type Contents[K comparable, T any] struct {
	pane   *paneState
	tuples ring.Ring[T]
	shared []*T // in place of tuples, where panes overlap
	key    K
	// What each insert uses lies together, from here to [Partition.bytes].
	size          int
	full, partial bool
}

// Key returns the partition's key.
func (c *Contents[K, T]) Key() K { return c.key }

// Len returns the number of tuples in the partition, also if they are not kept.
func (c *Contents[K, T]) Len() int { return c.size }

// All yields the tuples in arrival order. A summarized window yields none.
func (c *Contents[K, T]) All() iter.Seq[T] {
	if c.shared == nil {
		return c.tuples.All()
	}
	return func(yield func(T) bool) {
		for _, tuple := range c.shared {
			if !yield(*tuple) {
				return
			}
		}
	}
}

// Full reports whether a sliding window has been full for this key.
func (c *Contents[K, T]) Full() bool { return c.full }

// Partial reports whether the partition is being flushed or evicted before its
// policy completed it.
func (c *Contents[K, T]) Partial() bool { return c.partial }

// Bounds returns the event times [start, end) of the partition's pane, or zeros
// in a tumbling or sliding window.
func (c *Contents[K, T]) Bounds() (start, end int64) {
	if c.pane == nil {
		return 0, 0
	}
	return c.pane.Start, c.pane.End
}

// Index returns how often the partition's pane has fired before, for any key.
// It is 0 when the pane completes, and more when late tuples fire it again.
func (c *Contents[K, T]) Index() int {
	if c.pane == nil {
		return 0
	}
	return c.pane.Firings
}

// Partition is one key's part of a [Buffer], or of one of its panes.
type Partition[K comparable, T, S any] struct {
	Contents[K, T]
	// State is the caller's own: a summary of the tuples, say. It starts as the
	// zero value and ends with the partition.
	State S

	slot        state.Slot
	active      bool // has had an insert since it was last empty
	unfired     bool // a pane's partition got a tuple since it last fired
	referenced  bool
	arrivals    int  // towards a count trigger
	reference   mark // the first of a tumbling window, or a trigger's last
	deltas      *deltaQueue
	lastInsert  int64
	bytes       int64 // of its queues
	links       [2]partitionLink[K, T, S]
	recencyList *partitionList[K, T, S]
}

// partitionTable finds partitions by key. They do not move, as lists and handlers point to them.
type partitionTable[K comparable, T, S any] struct {
	table *state.Table[K, *Partition[K, T, S]]
}

// get returns a key's partition, or nil.
func (t partitionTable[K, T, S]) get(key K) *Partition[K, T, S] {
	if held := t.table.Get(key); held != nil {
		return *held
	}
	return nil
}

func (t partitionTable[K, T, S]) add(p *Partition[K, T, S]) {
	p.slot, _ = t.table.Insert(p.key)
	*t.table.At(p.slot) = p
}

func (t partitionTable[K, T, S]) remove(p *Partition[K, T, S]) { t.table.Remove(p.slot) }

// The two orders in which a partition is listed.
const (
	byCreation = iota
	byRecency
)

type partitionLink[K comparable, T, S any] struct{ previous, next *Partition[K, T, S] }

// partitionList is an intrusive list, so that moving a partition allocates nothing.
type partitionList[K comparable, T, S any] struct {
	order       int
	first, last *Partition[K, T, S]
	len         int
}

func (l *partitionList[K, T, S]) push(p *Partition[K, T, S]) {
	p.links[l.order] = partitionLink[K, T, S]{previous: l.last}
	if l.last == nil {
		l.first = p
	} else {
		l.last.links[l.order].next = p
	}
	l.last = p
	l.len++
}

func (l *partitionList[K, T, S]) remove(p *Partition[K, T, S]) {
	link := p.links[l.order]
	if link.previous == nil {
		l.first = link.next
	} else {
		link.previous.links[l.order].next = link.next
	}
	if link.next == nil {
		l.last = link.previous
	} else {
		link.next.links[l.order].previous = link.previous
	}
	p.links[l.order] = partitionLink[K, T, S]{}
	l.len--
}

// all allows the removal of the partition that it has just yielded.
func (l *partitionList[K, T, S]) all(yield func(*Partition[K, T, S]) bool) {
	for p := l.first; p != nil; {
		next := p.links[l.order].next
		if !yield(p) {
			return
		}
		p = next
	}
}

// deltaQueue finds the tuples that delta eviction removes, without scanning
// past the last of them.
type deltaQueue struct {
	marks ring.Ring[mark] // one per tuple
	// lows holds each mark that no later one is below, so its front is the least.
	lows ring.Ring[mark]
}

func (q *deltaQueue) push(m mark) {
	for q.lows.Len() > 0 && *q.lows.At(q.lows.Len() - 1) > m {
		q.lows.PopBack()
	}
	q.lows.PushBack(m)
	q.marks.PushBack(m)
}

// firstExceeded returns the first place, at or after from, of a mark that m exceeds.
func (q *deltaQueue) firstExceeded(rule *deltaRule, m mark, from int) (int, bool) {
	if q.lows.Len() == 0 || !rule.exceeds(m, *q.lows.At(0)) {
		return 0, false
	}
	for !rule.exceeds(m, *q.marks.At(from)) {
		from++
	}
	return from, true
}

// remove takes out a mark that is below all those before it.
func (q *deltaQueue) remove(i int) {
	if q.marks.Remove(i) != *q.lows.At(0) {
		return
	}
	// The least mark hid those before it.
	q.lows.PopFront()
	for i--; i >= 0; i-- {
		if m := *q.marks.At(i); q.lows.Len() == 0 || m <= *q.lows.At(0) {
			q.lows.PushFront(m)
		}
	}
}

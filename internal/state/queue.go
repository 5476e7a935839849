package state

import (
	"iter"
	"slices"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/keyed"
)

// Timer is an entry of a [Queue].
type Timer struct {
	Time int64
	Slot Slot
}

// Queue orders timers by time. None can be removed or moved: an owner that changes
// its mind leaves the timer there, and ignores it or adds it again when it comes.
//
// Timers that come nearly in order are kept sorted. Once too many do not, all wait in a
// [Wheel], and are sorted a few hundred at a time as they come near.
type Queue struct {
	// Tie orders the timers of one instant. If it is nil, their order is not fixed.
	// Its answer for two slots must not change while they are in the queue.
	Tie func(a, b Slot) int
	// Near, if not nil, is told of the slots of timers that will soon be first, to prefetch them.
	Near func([]Slot)

	wheel *Wheel // nil until it is needed
	// rewound is how many timers the last rewind moved, which the next must be worth.
	len, rewound int
	// latest is the time of the timer that was added last.
	latest int64
	// The timers before the wheel's: sorted from next on, and a heap of those that found no place there.
	// Ties are put in order only as they come first, when Near has fetched what Tie compares.
	sorted, heap         []Timer
	next, untied, warmed int

	sorter *keyed.Sorter[int64]
	slots  []Slot // scratch
}

const (
	// fewTimers is up to how many timers a heap is the cheapest way to order them.
	fewTimers = 16
	// sortedReach is how many sorted timers a new one may move back.
	sortedReach = 64
	// mostSorted is from how many timers the wheel's blocks, which grow without copying, are better than a list.
	mostSorted = 1 << 17
)

// Len returns the number of timers.
func (q *Queue) Len() int { return q.len }

// Bytes estimates the memory. Timers that have left keep their room.
func (q *Queue) Bytes() int64 {
	bytes := footprint.Slice(q.sorted) + footprint.Slice(q.heap) + footprint.Slice(q.slots)
	if q.wheel != nil {
		bytes += q.wheel.Bytes() + q.sorter.Bytes(0)
	}
	return bytes
}

// Clear removes every timer and lets go of the memory.
func (q *Queue) Clear() { *q = Queue{Tie: q.Tie, Near: q.Near} }

// Empty removes every timer, but keeps the memory for those that are about to be added.
func (q *Queue) Empty() {
	if q.wheel != nil {
		q.wheel.Empty()
	}
	q.len, q.heap = 0, q.heap[:0]
	q.emptySorted()
}

func (q *Queue) emptySorted() { q.sorted, q.next, q.untied, q.warmed = q.sorted[:0], 0, 0, 0 }

// Add adds a timer.
func (q *Queue) Add(time int64, slot Slot) {
	q.len, q.latest = q.len+1, time
	if q.wheel.Len() > 0 && time > q.wheel.now() {
		q.wheel.Add(time, slot)
	} else if !q.insertSorted(time, slot) {
		q.pushHeap(Timer{time, slot})
	}
}

// insertSorted reports false if the timer's place is far from the end, or among timers whose order is final.
func (q *Queue) insertSorted(time int64, slot Slot) bool {
	fixed := max(q.untied, len(q.sorted)-sortedReach)
	tooFar := fixed > q.untied && q.sorted[fixed-1].Time > time
	tooSoon := q.untied > q.next && q.sorted[q.untied-1].Time >= time
	if tooFar || tooSoon || q.len > mostSorted {
		return false
	}
	if gone := q.next; len(q.sorted) == cap(q.sorted) && gone > len(q.sorted)/3 {
		q.sorted = slices.Delete(q.sorted, 0, gone)
		q.next, q.untied, q.warmed, fixed = 0, q.untied-gone, max(q.warmed-gone, 0), fixed-gone
	}
	q.sorted = append(q.sorted, Timer{})
	open := q.sorted[fixed:]
	at := len(open) - 1
	for ; at > 0 && open[at-1].Time > time; at-- {
		open[at] = open[at-1]
	}
	open[at].Time, open[at].Slot = time, slot
	return true
}

func (q *Queue) pushHeap(added Timer) {
	at := len(q.heap)
	for q.heap = append(q.heap, added); at > 0 && q.before(added, q.heap[(at-1)/2]); at = (at - 1) / 2 {
		q.heap[at] = q.heap[(at-1)/2]
	}
	q.heap[at] = added
	if len(q.heap) > max(4*fewTimers, min(q.rewound, q.len)/2) {
		q.rewind()
	}
}

// rewind gives all timers to the wheel. It was not in use, or ran far ahead while it had few, which left the work to the heap.
func (q *Queue) rewind() {
	if q.wheel == nil {
		q.wheel, q.sorter = &Wheel{}, keyed.NewSorter[int64]()
	}
	timers := slices.Collect(q.all())
	q.Empty()
	q.len, q.rewound, q.sorted = len(timers), len(timers), nil
	for _, timer := range timers {
		if timer.Time > q.wheel.now() {
			q.wheel.Add(timer.Time, timer.Slot)
		} else {
			q.sorted = append(q.sorted, timer)
		}
	}
}

func (q *Queue) before(a, b Timer) bool {
	return a.Time < b.Time || a.Time == b.Time && q.Tie != nil && q.Tie(a.Slot, b.Slot) < 0
}

// all yields the timers in no fixed order.
func (q *Queue) all() iter.Seq[Timer] {
	return func(yield func(Timer) bool) {
		for _, timer := range slices.Concat(q.sorted[q.next:], q.heap) {
			if !yield(timer) {
				return
			}
		}
		if q.wheel != nil {
			q.wheel.all(yield)
		}
	}
}

func (q *Queue) firstNear() *Timer {
	if q.next == q.untied && q.next < len(q.sorted) {
		q.untie()
	}
	if len(q.heap) > 0 && (q.next == len(q.sorted) || q.before(q.heap[0], q.sorted[q.next])) {
		return &q.heap[0]
	}
	if q.next < len(q.sorted) {
		return &q.sorted[q.next]
	}
	return nil
}

// First returns the first timer, if it is due by the limit.
func (q *Queue) First(limit int64) (first Timer, due bool) {
	if q.next < q.untied && len(q.heap) == 0 {
		first = q.sorted[q.next]
		return first, first.Time <= limit
	}
	for q.len > 0 {
		if near := q.firstNear(); near != nil {
			return *near, near.Time <= limit
		}
		start, stop := q.wheel.firstBucket()
		if start > limit {
			break
		}
		// Running ahead of where timers are being added would leave all those to the heap.
		if q.latest <= stop && q.len > fewTimers {
			stop = start
		}
		q.wheel.beginStep()
		q.wheel.advance(stop)
		q.sort()
	}
	return first, false
}

func (q *Queue) sort() {
	q.emptySorted()
	for _, position := range q.sorter.Order(q.wheel.times) {
		q.sorted = append(q.sorted, Timer{q.wheel.times[position], q.wheel.due[position]})
	}
}

// untie puts the next few timers in their final order.
func (q *Queue) untie() {
	sorted, end := q.sorted, min(q.next+Step, len(q.sorted))
	if ahead := min(q.next+Sight, len(sorted)); q.Near != nil && q.warmed < ahead {
		q.slots = q.slots[:0]
		for _, timer := range sorted[max(q.warmed, q.next):ahead] {
			q.slots = append(q.slots, timer.Slot)
		}
		q.warmed = ahead
		q.Near(q.slots)
	}
	for from := q.next; q.Tie != nil && from < end; from++ {
		to := from + 1
		for to < len(sorted) && sorted[to].Time == sorted[from].Time {
			to++
		}
		if to-from > 1 {
			slices.SortFunc(sorted[from:to], func(a, b Timer) int { return q.Tie(a.Slot, b.Slot) })
			from, end = to-1, max(end, to)
		}
	}
	q.untied = end
}

// Pop removes the timer that [Queue.First] has just returned.
func (q *Queue) Pop() {
	q.len--
	if len(q.heap) > 0 && q.firstNear() == &q.heap[0] {
		q.popHeap()
	} else {
		q.next++
	}
}

func (q *Queue) popHeap() {
	last := len(q.heap) - 1
	moved, at := q.heap[last], 0
	for child := 1; child < last; child = 2*at + 1 {
		if child+1 < last && q.before(q.heap[child+1], q.heap[child]) {
			child++
		}
		if !q.before(q.heap[child], moved) {
			break
		}
		q.heap[at], at = q.heap[child], child
	}
	q.heap[at], q.heap = moved, q.heap[:last]
}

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
// Far timers wait unsorted in a wheel, and are sorted a few hundred at a time as they come near.
type Queue struct {
	// Tie orders the timers of one instant. If it is nil, their order is not fixed.
	// Its answer for two slots must not change while they are in the queue.
	Tie func(a, b Slot) int
	// Near, if not nil, is told of the slots of timers that will soon be first, to prefetch them.
	Near func([]Slot)

	wheel *wheel
	len   int
	// latest is the time of the timer that was added last.
	latest int64
	// The timers up to the wheel's present: sorted from next on, and a heap of those added since.
	// Ties are put in order only as they come first, when Near has fetched what Tie compares.
	sorted, heap         []Timer
	next, untied, warmed int

	sorter *keyed.Sorter[int64]
	times  []int64 // scratch
	slots  []Slot
}

// fewTimers is up to how many timers a heap is the cheapest way to order them.
const fewTimers = 16

// Len returns the number of timers.
func (q *Queue) Len() int { return q.len }

// Bytes estimates the memory. Only [Queue.Clear] gives room back.
func (q *Queue) Bytes() int64 {
	if q.wheel == nil {
		return 0
	}
	return footprint.Each[wheel](1) + footprint.Each[timerBlock](q.wheel.blocks) + q.sorter.Bytes(0) +
		footprint.Slice(q.sorted) + footprint.Slice(q.heap) + footprint.Slice(q.times) + footprint.Slice(q.slots)
}

// Clear removes every timer and lets go of the memory.
func (q *Queue) Clear() { *q = Queue{Tie: q.Tie, Near: q.Near} }

// Empty removes every timer, but keeps the memory for those that are about to be added.
func (q *Queue) Empty() {
	if q.wheel != nil {
		q.wheel.empty()
	}
	q.len, q.heap = 0, q.heap[:0]
	q.emptySorted()
}

func (q *Queue) emptySorted() { q.sorted, q.next, q.untied, q.warmed = q.sorted[:0], 0, 0, 0 }

// Add adds a timer.
func (q *Queue) Add(time int64, slot Slot) {
	if q.wheel == nil {
		q.wheel, q.sorter = &wheel{}, keyed.NewSorter[int64]()
	}
	q.len, q.latest = q.len+1, time
	if time > q.wheel.now() {
		q.wheel.add(time, slot)
		return
	}
	added, at := Timer{time, slot}, len(q.heap)
	for q.heap = append(q.heap, added); at > 0 && q.before(added, q.heap[(at-1)/2]); at = (at - 1) / 2 {
		q.heap[at] = q.heap[(at-1)/2]
	}
	q.heap[at] = added
	if len(q.heap) > max(4*fewTimers, q.len/2) {
		q.rewind()
	}
}

// rewind starts the wheel again. While it had few timers it ran far ahead, which left the work to the heap.
func (q *Queue) rewind() {
	timers := slices.Collect(q.all())
	q.Empty()
	q.len = len(timers)
	for _, timer := range timers {
		if timer.Time > q.wheel.now() {
			q.wheel.add(timer.Time, timer.Slot)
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
		q.times, q.slots = q.wheel.advance(stop, q.times[:0], q.slots[:0])
		q.sort()
	}
	return first, false
}

func (q *Queue) sort() {
	q.emptySorted()
	for _, position := range q.sorter.Order(q.times) {
		q.sorted = append(q.sorted, Timer{q.times[position], q.slots[position]})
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

// PopSome is for an owner that sorts its timers itself, and so uses neither First nor
// Pop. It removes the timers up to a time that it chooses so that they are few, and
// that is the limit once no more are due. Timers must then be added after that time.
func (q *Queue) PopSome(limit int64) (due []Slot, reached int64) {
	if q.len == 0 {
		return nil, limit
	}
	q.times, q.slots = q.times[:0], q.slots[:0]
	for len(q.slots) < stepTimers && q.wheel.now() < limit {
		_, stop := q.wheel.firstBucket()
		q.times, q.slots = q.wheel.advance(min(limit, stop), q.times, q.slots)
	}
	q.len -= len(q.slots)
	return q.slots, q.wheel.now()
}

package state

import (
	"cmp"
	"iter"
	"slices"

	"github.com/weir/weir/internal/prefetch"
)

// Timers is a [Queue] whose timers each hold a value, and can be moved and cancelled.
type Timers[T any] struct {
	// Near, if not nil, is told of timers that will soon be first, to prefetch what they lead to. Some may be cancelled or gone.
	Near func([]Slot)

	nearing []Slot
	tie     func(a, b *T) int
	queue   Queue
	timers  Slab[timer[T]]
	added   uint64
	live    int
	_       prefetch.Apart
}

// A timer has one entry in the queue, at or before its time. If it is
// cancelled, it keeps its slot and its value until that entry leaves.
type timer[T any] struct {
	value     T
	time      int64
	order     uint64
	cancelled bool
}

// NewTimers returns no timers. Those of one instant are ordered by tie, unless it is nil, and then by when they were added.
func NewTimers[T any](tie func(a, b *T) int) *Timers[T] {
	t := &Timers[T]{tie: tie}
	t.queue.Tie, t.queue.Near = t.compareTied, t.warm
	return t
}

// warm tells Near of the previous timers, which have reached the cache by now.
func (t *Timers[T]) warm(slots []Slot) {
	if t.Near != nil && t.timers.Large() {
		t.timers.Warm(slots)
		t.Near(t.nearing)
		t.nearing = append(t.nearing[:0], slots...)
	}
}

func (t *Timers[T]) compareTied(i, j Slot) int {
	a, b := t.timers.At(i), t.timers.At(j)
	if t.tie != nil {
		if order := t.tie(&a.value, &b.value); order != 0 {
			return order
		}
	}
	return cmp.Compare(a.order, b.order)
}

// Len returns the number of timers.
func (t *Timers[T]) Len() int { return t.live }

// Bytes estimates the memory, without what values point to.
func (t *Timers[T]) Bytes() int64 { return t.timers.Bytes() + t.queue.Bytes() }

// Clear removes every timer and lets go of the memory.
func (t *Timers[T]) Clear() {
	t.queue.Clear()
	t.timers, t.nearing, t.live = Slab[timer[T]]{}, nil, 0
}

// Add adds a timer.
func (t *Timers[T]) Add(time int64, value T) Slot {
	t.added++
	return t.add(time, t.added, value)
}

func (t *Timers[T]) add(time int64, order uint64, value T) Slot {
	slot := t.timers.New()
	added := t.timers.At(slot)
	added.value, added.time, added.order = value, time, order
	t.queue.Add(time, slot)
	t.live++
	return slot
}

// At returns a timer's value.
func (t *Timers[T]) At(slot Slot) *T { return &t.timers.At(slot).value }

// Time returns a timer's time.
func (t *Timers[T]) Time(slot Slot) int64 { return t.timers.At(slot).time }

// Move gives a timer another time, and returns its slot, which may have changed.
func (t *Timers[T]) Move(slot Slot, time int64) Slot {
	held := t.timers.At(slot)
	if time >= held.time {
		held.time = time
		return slot
	}
	value, order := held.value, held.order
	t.Cancel(slot)
	return t.add(time, order, value)
}

// Cancel removes a timer.
func (t *Timers[T]) Cancel(slot Slot) {
	const fewCancelled = 256
	t.timers.At(slot).cancelled = true
	t.live--
	if t.queue.Len() > 2*t.live+fewCancelled {
		t.dropCancelled()
	}
}

func (t *Timers[T]) dropCancelled() {
	queued := slices.Collect(t.queue.all())
	t.queue.Empty()
	for _, entry := range queued {
		if held := t.timers.At(entry.Slot); held.cancelled {
			t.timers.Free(entry.Slot)
		} else {
			t.queue.Add(held.time, entry.Slot)
		}
	}
}

// First returns the first timer if it is due by the limit, and otherwise Absent.
func (t *Timers[T]) First(limit int64) Slot {
	for {
		first, due := t.queue.First(limit)
		if !due {
			return Absent
		}
		held := t.timers.At(first.Slot)
		if !held.cancelled && held.time == first.Time {
			return first.Slot
		}
		t.queue.Pop()
		if held.cancelled {
			t.timers.Free(first.Slot)
		} else {
			t.queue.Add(held.time, first.Slot)
		}
	}
}

// Pop removes the timer that [Timers.First] has just returned.
func (t *Timers[T]) Pop(first Slot) {
	t.queue.Pop()
	t.timers.Free(first)
	t.live--
}

// All yields the timers in no fixed order.
func (t *Timers[T]) All() iter.Seq[Slot] {
	return func(yield func(Slot) bool) {
		for entry := range t.queue.all() {
			if !t.timers.At(entry.Slot).cancelled && !yield(entry.Slot) {
				return
			}
		}
	}
}

// Sorted returns the timers in order.
func (t *Timers[T]) Sorted() []Slot {
	return slices.SortedFunc(t.All(), func(a, b Slot) int { return cmp.Or(cmp.Compare(t.Time(a), t.Time(b)), t.compareTied(a, b)) })
}

package state

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestQueueAgainstASortedList(t *testing.T) {
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 8))
		spread := []int64{1 << 3, 1 << 12, 1 << 33, 1 << 55}[seed%4]
		queue, now := Queue{Tie: cmp.Compare[Slot], Near: func([]Slot) {}}, -4*spread
		var model []Timer
		add := func() {
			timer := Timer{now - spread/4 + random.Int64N(spread), random.Int32N(1000)}
			at, _ := slices.BinarySearchFunc(model, timer, func(a, b Timer) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Slot, b.Slot)) })
			queue.Add(timer.Time, timer.Slot)
			model = slices.Insert(model, at, timer)
		}
		for step := range 30 {
			for range random.IntN(1 << random.IntN(13)) {
				add()
			}
			if now += random.Int64N(spread / 2); step == 29 {
				now += spread
			}
			for len(model) > 0 && model[0].Time <= now {
				if first, due := queue.First(now); !due || first != model[0] {
					t.Fatalf("seed %d: got %v, %v; want %v", seed, first, due, model[0])
				}
				queue.Pop()
				if model = model[1:]; random.IntN(5) == 0 {
					add()
				}
			}
			if first, due := queue.First(now); due || queue.Len() != len(model) {
				t.Fatalf("seed %d: %v is due at %d, among %d timers and not %d", seed, first, now, queue.Len(), len(model))
			}
		}
	}
}

// Nearly all timers come in order, with ties, so most seeds never need the wheel.
func TestQueueOfTimersThatComeNearlyInOrder(t *testing.T) {
	byTime := func(a, b Timer) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Slot, b.Slot)) }
	for seed := range uint64(48) {
		random := rand.New(rand.NewPCG(seed, 7))
		perInstant, disorder, delay := int64(1+seed%3*2), int64(1)<<(seed%4), int64(1)<<random.IntN(10)
		strays := seed >= 24
		queue := Queue{Tie: cmp.Compare[Slot], Near: func([]Slot) {}}
		var model []Timer
		for i := range int64(5000) {
			now := i / perInstant
			timer := Timer{now + delay - random.Int64N(disorder), random.Int32N(1000)}
			if strays && random.IntN(50) == 0 {
				timer.Time += random.Int64N(400) - 200
			}
			at, _ := slices.BinarySearchFunc(model, timer, byTime)
			queue.Add(timer.Time, timer.Slot)
			model = slices.Insert(model, at, timer)
			for ; len(model) > 0 && model[0].Time <= now && random.IntN(4) > 0; model = model[1:] {
				if first, due := queue.First(now); !due || first != model[0] {
					t.Fatalf("seed %d: got %v, %v; want %v", seed, first, due, model[0])
				}
				queue.Pop()
			}
		}
		if queue.Len() != len(model) || cap(queue.sorted) > 4*len(model)+1024 || !strays && queue.wheel != nil {
			t.Errorf("seed %d: %d timers, want %d; room for %d; has a wheel: %v", seed, queue.Len(), len(model), cap(queue.sorted), queue.wheel != nil)
		}
	}
}

func TestManyTimersInOrderMoveToTheWheel(t *testing.T) {
	var queue Queue
	for i := range Slot(2 * mostSorted) {
		queue.Add(int64(i), i)
	}
	if cap(queue.sorted) > 0 || queue.wheel.Len() != queue.Len() {
		t.Fatalf("the wheel has %d of %d timers, and the list has room for %d", queue.wheel.Len(), queue.Len(), cap(queue.sorted))
	}
	for i := range Slot(2 * mostSorted) {
		if first, due := queue.First(math.MaxInt64); !due || first.Slot != i {
			t.Fatalf("timer %d is %v", i, first)
		}
		queue.Pop()
	}
}

func TestPopSomeStepsThroughTheTimersInOrder(t *testing.T) {
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 9))
		spread := []int64{1 << 8, 1 << 20, 1 << 33, 1 << 61}[seed%4]
		start := -random.Int64N(spread)
		queue, times := &Wheel{}, make([]int64, 20*stepTimers)
		for slot := range times {
			times[slot] = start + 1 + random.Int64N(spread)
			queue.Add(times[slot], Slot(slot))
		}
		var got []int64
		before := int64(math.MinInt64)
		for _, limit := range []int64{start + spread/3, start + spread/3 + 1, math.MaxInt64} {
			for before < limit {
				due, reached := queue.PopSome(limit)
				if len(due) > 3*stepTimers || reached > limit {
					t.Fatalf("seed %d: a step towards %d gave %d timers and reached %d", seed, limit, len(due), reached)
				}
				for _, slot := range due {
					if got = append(got, times[slot]); times[slot] <= before || times[slot] > reached {
						t.Fatalf("seed %d: the step from %d to %d gave a timer at %d", seed, before, reached, times[slot])
					}
				}
				before = reached
			}
		}
		slices.Sort(times)
		if slices.Sort(got); !slices.Equal(got, times) {
			t.Fatalf("seed %d: %d of %d timers came", seed, len(got), len(times))
		}
	}
}

func TestTimersMatchASortedList(t *testing.T) {
	type modelTimer struct {
		time int64
		id   int
		slot Slot
	}
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 4))
		timers, now := NewTimers(func(a, b *int) int { return cmp.Compare(*a%3, *b%3) }), int64(0)
		var model []modelTimer
		for id := range 6000 {
			at := now - 10 + random.Int64N(1<<(4+2*seed))
			switch choice, i := random.IntN(10), random.IntN(max(len(model), 1)); {
			case choice < 5 || len(model) == 0:
				model = append(model, modelTimer{at, id, timers.Add(at, id)})
			case choice < 7:
				model[i].time, model[i].slot = at, timers.Move(model[i].slot, at)
			default:
				timers.Cancel(model[i].slot)
				model = slices.Delete(model, i, i+1)
			}
			if id%200 != 0 {
				continue
			}
			slices.SortFunc(model, func(a, b modelTimer) int {
				return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.id%3, b.id%3), cmp.Compare(a.id, b.id))
			})
			if !slices.EqualFunc(timers.Sorted(), model, func(slot Slot, m modelTimer) bool { return slot == m.slot }) {
				t.Fatalf("seed %d: Sorted differs after %d changes", seed, id)
			}
			for now += 40; len(model) > 0 && model[0].time <= now; model = model[1:] {
				first := timers.First(now)
				if first != model[0].slot || *timers.At(first) != model[0].id || timers.Time(first) != model[0].time {
					t.Fatalf("seed %d: the first is in slot %d, want %+v", seed, first, model[0])
				}
				timers.Pop(first)
			}
			if timers.First(now) != Absent || timers.Len() != len(model) {
				t.Fatalf("seed %d: one is still due, or there are %d and not %d", seed, timers.Len(), len(model))
			}
		}
	}
}

func TestCancelledTimersDoNotPileUp(t *testing.T) {
	timers := NewTimers[int](nil)
	for i := range 100_000 {
		timers.Cancel(timers.Add(1<<60+int64(i), i))
	}
	if made := timers.timers.Made(); made > 1000 {
		t.Errorf("%d slots were made for timers that were cancelled at once", made)
	}
}

func TestShortTimersStayOutOfTheHeap(t *testing.T) {
	const millisecond, open, total = int64(1e6), 600, 20_000
	var queue Queue
	inHeap := 0
	for i := range int64(total) {
		now, before := 1_700_000_000_000*millisecond+i*millisecond, len(queue.heap)
		queue.Add(now+open*millisecond, Slot(i))
		inHeap += max(len(queue.heap)-before, 0)
		if first, due := queue.First(now); due != (i >= open) || due && first.Slot != Slot(i-open) {
			t.Fatalf("after timer %d the first is %v, and due is %v", i, first, due)
		} else if due {
			queue.Pop()
		}
	}
	if inHeap > total/20 {
		t.Errorf("%d of %d timers went through the heap", inHeap, total)
	}
}

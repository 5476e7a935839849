package ops

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/ring"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
)

// intervalKey is what both sides of an interval join have for a key.
type intervalKey struct {
	// stored has the numbers of each side's oldest and newest stored tuple, or zeros.
	stored [2]struct{ first, last int64 }
	// held counts the key's tuples, pending or stored.
	held int
}

type intervalTuple[T any] struct {
	tuple T
	time  int64
	// next is the number of the key's next stored tuple, or zero.
	next    int64
	key     state.Slot
	matched bool
}

// intervalSide holds one input's tuples: pending until the watermark passes them, then stored until they expire.
type intervalSide[K comparable, T any] struct {
	op   *weir.Operator
	join interface {
		advance(watermark int64) error
		report() error
	}
	in        *weir.Input[T]
	keyOf     func(T) K
	unmatched sideOutput[T]
	late      *weir.Output[T]
	lateCount weir.Counter
	// A stored tuple matches one of the other side that is from minAge to maxAge later.
	minAge, maxAge time.Duration

	// keys is shared with the other side; side says which part of a key is this one's.
	keys    *state.Table[K, intervalKey]
	side    int
	pending *state.Timers[intervalTuple[T]]
	// stored is in time order. Its tuples are numbered from one after the count of those that have expired.
	stored     ring.Ring[intervalTuple[T]]
	expired    int64
	storedKeys int
	size       state.Sampler[T]

	// The keys of a run of tuples that are on time, and their slots.
	arrived      []K
	slots, added []state.Slot
}

func (s *intervalSide[K, T]) attach(input Keyed[K, T], name, suffix, interval string) {
	op := s.op
	op.Require(input.key != nil, "the %s key function is nil", name)
	s.in, s.keyOf = weir.NewInput(op, name, input.stream).NeedsEventTime(), input.key
	s.unmatched = newSideOutput[T](op, "unmatched"+suffix, weir.Free, "unmatched "+name)
	s.late, s.lateCount = weir.NewOutput[T](op, "late"+suffix, weir.Free), op.LateCounter()
	s.pending = state.NewTimers[intervalTuple[T]](nil)
	s.pending.Near = func(tuple *intervalTuple[T]) { s.keys.Values().Prefetch(tuple.key) }
	op.Persist(name, savedAs[savedIntervalSide[K, T]]{settings: interval, save: s.save, load: s.load, rules: upgrade.Of(op)})
	s.in.OnBatch(s.onBatch)
}

// onBatch holds tuples ahead of the watermarks before them. One that is on time is later than those, so that changes nothing.
func (s *intervalSide[K, T]) onBatch(batch *weir.Batch[T]) error {
	marks := batch.Marks
	for {
		failure := s.takeUntilLate(batch, marks)
		s.holdArrived(batch)
		for ; len(marks) > 0 && marks[0].At <= batch.Done; marks = marks[1:] {
			if err := s.join.advance(marks[0].Value); err != nil {
				return err
			}
		}
		if batch.Done == len(batch.Tuples) || failure != nil {
			return cmp.Or(s.join.report(), failure)
		}
		s.late.SubmitAt(batch.Tuples[batch.Done], batch.Times[batch.Done])
		s.lateCount.Add(1)
		batch.Done++
	}
}

// takeUntilLate finds the keys of the next tuples, up to one that is late or whose key fails.
func (s *intervalSide[K, T]) takeUntilLate(batch *weir.Batch[T], marks []mailbox.Mark) (err error) {
	defer panics.Into(&err)
	watermark := s.op.Watermark()
	for ; batch.Done < len(batch.Tuples); batch.Done++ {
		for ; len(marks) > 0 && marks[0].At <= batch.Done; marks = marks[1:] {
			watermark = marks[0].Value
		}
		if batch.Times[batch.Done] < watermark {
			break
		}
		key := s.keyOf(batch.Tuples[batch.Done])
		keyed.MustCompare(key)
		s.arrived = append(s.arrived, key)
	}
	return nil
}

func (s *intervalSide[K, T]) holdArrived(batch *weir.Batch[T]) {
	s.slots = slices.Grow(s.slots[:0], len(s.arrived))[:len(s.arrived)]
	s.added = s.keys.InsertAll(s.arrived, s.slots, s.added[:0])
	first := batch.Done - len(s.slots)
	for i, key := range s.slots {
		s.pending.Add(batch.Times[first+i], s.hold(key, batch.Tuples[first+i], batch.Times[first+i]))
	}
	clear(s.arrived)
	s.arrived = s.arrived[:0]
}

func (s *intervalSide[K, T]) hold(key state.Slot, tuple T, time int64) intervalTuple[T] {
	s.size.Observe(tuple)
	s.keys.At(key).held++
	return intervalTuple[T]{tuple: tuple, time: time, key: key}
}

// nextTime returns the time of the earliest pending tuple, or the limit if none is before that.
func (s *intervalSide[K, T]) nextTime(limit int64) int64 {
	if first := s.pending.First(limit); first != state.Absent {
		return s.pending.Time(first)
	}
	return limit
}

func (s *intervalSide[K, T]) storedAt(number int64) *intervalTuple[T] {
	return s.stored.At(int(number - s.expired - 1))
}

func (s *intervalSide[K, T]) storeNext() *intervalTuple[T] {
	first := s.pending.First(punctuation.EndOfTime)
	s.store(*s.pending.At(first))
	s.pending.Pop(first)
	return s.stored.At(s.stored.Len() - 1)
}

func (s *intervalSide[K, T]) store(tuple intervalTuple[T]) {
	s.stored.PushBack(tuple)
	chain, number := &s.keys.At(tuple.key).stored[s.side], s.expired+int64(s.stored.Len())
	if chain.first == 0 {
		chain.first, s.storedKeys = number, s.storedKeys+1
	} else {
		s.storedAt(chain.last).next = number
	}
	chain.last = number
}

// expire lets go of the stored tuples that nothing from now on can match.
func (s *intervalSide[K, T]) expire(now int64) {
	for s.stored.Len() > 0 && (now == punctuation.EndOfTime || s.maxAge < 0 || distance(s.stored.At(0).time, now) > uint64(s.maxAge)) {
		oldest := s.dropOldest()
		if !oldest.matched {
			s.unmatched.divert(oldest.tuple, oldest.time)
		}
	}
}

func (s *intervalSide[K, T]) dropOldest() intervalTuple[T] {
	const ahead = 16
	if s.stored.Len() > ahead {
		s.keys.Values().Prefetch(s.stored.At(ahead).key)
		s.keys.PrefetchRemoval(s.stored.At(ahead / 2).key)
	}
	oldest := s.stored.PopFront()
	s.expired++
	s.keys.At(oldest.key).stored[s.side].first = oldest.next
	if oldest.next == 0 {
		s.storedKeys--
	}
	s.letGo(oldest.key)
	return oldest
}

func (s *intervalSide[K, T]) letGo(slot state.Slot) {
	key := s.keys.At(slot)
	key.held--
	if key.held == 0 {
		s.keys.Remove(slot)
	}
}

// holdsBack returns the time of the oldest tuple that may yet leave as it is.
func (s *intervalSide[K, T]) holdsBack() int64 {
	if s.stored.Len() == 0 || !s.unmatched.Connected() {
		return punctuation.EndOfTime
	}
	return s.stored.At(0).time
}

func (s *intervalSide[K, T]) bytes() int64 { return s.size.Bytes(s.pending.Len() + s.stored.Len()) }

type savedIntervalSide[K comparable, T any] struct{ Pending, Stored []*intervalEntry[K, T] }

type intervalEntry[K comparable, T any] struct {
	Key     K `weir:"key"`
	Tuple   T
	Time    int64
	Matched bool
}

func (s *intervalSide[K, T]) save() (saved savedIntervalSide[K, T]) {
	entry := func(t intervalTuple[T]) *intervalEntry[K, T] {
		return &intervalEntry[K, T]{s.keys.Key(t.key), t.tuple, t.time, t.matched}
	}
	for tuple := range s.stored.All() {
		saved.Stored = append(saved.Stored, entry(tuple))
	}
	for _, timer := range s.pending.Sorted() {
		saved.Pending = append(saved.Pending, entry(*s.pending.At(timer)))
	}
	return saved
}

func (s *intervalSide[K, T]) load(saved savedIntervalSide[K, T]) error {
	for s.stored.Len() > 0 {
		s.dropOldest()
	}
	for timer := range s.pending.All() {
		s.letGo(s.pending.At(timer).key)
	}
	s.pending.Clear()
	for i, entry := range slices.Concat(saved.Stored, saved.Pending) {
		key, _ := s.keys.Insert(entry.Key)
		tuple := s.hold(key, entry.Tuple, entry.Time)
		tuple.matched = entry.Matched
		if i < len(saved.Stored) {
			s.store(tuple)
		} else {
			s.pending.Add(entry.Time, tuple)
		}
	}
	return nil
}

package ops

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/keyedop"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/ring"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
)

// intervalKey is what both sides of an interval join have for a key.
type intervalKey struct {
	// stored has the ends of each side's list of stored tuples in memory. The first is its slot plus one, so that zero is none.
	// A list may start with tuples that are too old to match, until a search or [intervalJoin.tidy] takes them off.
	stored [2]struct{ afterFirst, last state.Slot }
	// held counts the key's tuples in memory: pending, stored or gone.
	held int32
}

type intervalTuple[T any] struct {
	tuple T
	// arrival numbers the tuples of a side.
	time, arrival int64
	// next is the key's next stored tuple, if it has one.
	key, next state.Slot
	matched   bool
}

// place orders the tuples of a side as they are joined, and as they expire.
func (t *intervalTuple[T]) place() state.Due { return state.Due{Time: t.time, Rank: t.arrival} }

// intervalSide holds one input's tuples: pending until the watermark passes them, then stored until they expire.
type intervalSide[K comparable, T any] struct {
	op   *weir.Operator
	join interface {
		advance(watermark int64) error
		tidyAndReport() error
		open(state.Env)
		stepped()
		relieve()
	}
	other     interface{ notePartner(key K) }
	in        *weir.Input[T]
	keyOf     func(T) K
	hasher    *keyedop.BatchHasher[K, T]
	unmatched sideOutput[T]
	late      *weir.Output[T]
	lateCount weir.Counter
	// A stored tuple matches one of the other side that is from minAge to maxAge later.
	minAge, maxAge time.Duration

	// keys is shared with the other side; side says which part of a key is this one's.
	keys *state.Table[K, intervalKey]
	side int
	// A tuple keeps its slot while it is in memory. Pending, stored and gone have the slots, in order.
	tuples     state.Slab[intervalTuple[T]]
	pending    state.Queue
	stored     ring.Ring[state.Slot]
	gone       []state.Slot
	arrivals   int64
	storedKeys int
	size       state.Sampler[T]

	// These three are as in [intervalHeader].
	settings     string
	storedBefore int64
	expired      state.Due
	env          state.Env
	// log is nil without a store, and disk until the join first moves there.
	log          *state.Log
	disk         *intervalDisk[K, T]
	keyEncoder   codec.Encoder[K]
	tupleEncoder codec.Encoder[T]
	// loaded has the slots by arrival, while a checkpoint is being loaded.
	loaded map[int64]state.Slot

	// The keys of a run of tuples that are on time, and their slots.
	arrived      []K
	slots, added []state.Slot
	// nearing has the pending tuples that were last prefetched.
	nearing []state.Slot
}

func (s *intervalSide[K, T]) attach(input Keyed[K, T], name, suffix, interval string) {
	op := s.op
	op.Require(input.key != nil, "the %s key function is nil", name)
	s.in, s.keyOf = weir.NewInput(op, name, input.stream).NeedsEventTime(), input.key
	s.hasher = keyedop.NewBatchHasher[K, T](declared(op).Inputs[s.side].Inlet)
	showKeys(op, input.key)
	s.unmatched = newSideOutput[T](op, "unmatched"+suffix, weir.Free, "unmatched "+name)
	s.late, s.lateCount = weir.NewOutput[T](op, "late"+suffix, weir.Free), op.LateCounter()
	s.pending.Tie = func(a, b state.Slot) int { return cmp.Compare(s.tuples.At(a).arrival, s.tuples.At(b).arrival) }
	s.pending.Near = s.warm
	s.settings, s.keyEncoder, s.tupleEncoder = interval, codec.NewEncoder[K](), codec.NewEncoder[T]()
	op.Persist(name, graph.Entries{Logged: s})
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
				return cmp.Or(err, s.join.tidyAndReport())
			}
		}
		if batch.Done == len(batch.Tuples) || failure != nil {
			return cmp.Or(s.join.tidyAndReport(), failure)
		}
		s.late.SubmitAt(batch.Tuples[batch.Done], batch.Times[batch.Done])
		countLate(s.op, s.lateCount, batch.Tuples[batch.Done], batch.Times[batch.Done], s.op.Watermark())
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
	next := batch.Done - len(s.arrived)
	hashes := s.hasher.Hashes(s.arrived, batch.Tuples, next)
	for keys := range slices.Chunk(s.arrived, state.WarmedTogether) {
		s.slots = slices.Grow(s.slots[:0], len(keys))[:len(keys)]
		s.added, hashes = s.keys.InsertHashed(keys, hashes, s.slots, s.added[:0]), hashes[len(keys):]
		for _, key := range s.slots {
			s.arrivals++
			s.hold(key, &batch.Tuples[next], batch.Times[next], s.arrivals)
			next++
		}
	}
	for i := 0; s.disk != nil && i < len(s.arrived); i++ {
		s.other.notePartner(s.arrived[i])
	}
	clear(s.arrived)
	s.arrived = s.arrived[:0]
}

// hold adds a pending tuple. It takes the parts, as copying a struct that has just been filled in stalls the processor.
func (s *intervalSide[K, T]) hold(key state.Slot, tuple *T, time, arrival int64) state.Slot {
	slot := s.tuples.New()
	held := s.tuples.At(slot)
	held.key, held.tuple, held.time, held.arrival = key, *tuple, time, arrival
	s.size.Observe(*tuple)
	s.keys.At(key).held++
	s.log.Touch(slot)
	s.pending.Add(time, slot)
	return slot
}

func (s *intervalSide[K, T]) addPending(e *keyedTuple[K, T]) state.Slot {
	key, _ := s.keys.Insert(e.key)
	slot := s.hold(key, &e.held.tuple, e.held.time, e.held.arrival)
	s.tuples.At(slot).matched = e.held.matched
	s.other.notePartner(e.key)
	return slot
}

// warm prefetches tuples that will soon be joined, and the keys of the previous ones, which have reached the cache by now.
func (s *intervalSide[K, T]) warm(slots []state.Slot) {
	if !s.tuples.Large() {
		return
	}
	s.tuples.Warm(slots)
	for _, slot := range s.nearing {
		s.keys.Values().Prefetch(s.tuples.At(slot).key)
	}
	s.nearing = append(s.nearing[:0], slots...)
}

// nextTime returns the time of the earliest pending tuple, or the limit if none is before that.
func (s *intervalSide[K, T]) nextTime(limit int64) int64 {
	if s.disk != nil {
		s.recallPending(limit)
	}
	if first, due := s.pending.First(limit); due {
		return first.Time
	}
	return limit
}

func (s *intervalSide[K, T]) popPending() state.Slot {
	first, _ := s.pending.First(punctuation.EndOfTime)
	s.pending.Pop()
	return first.Slot
}

// firstOf returns the first tuple on a key's list, or Absent.
func (s *intervalSide[K, T]) firstOf(key state.Slot) state.Slot {
	return s.keys.At(key).stored[s.side].afterFirst - 1
}

// unlink takes the first tuple off a key's list.
func (s *intervalSide[K, T]) unlink(key, next state.Slot) {
	s.keys.At(key).stored[s.side].afterFirst = next + 1
	s.storedKeys -= int(oneIf(next == state.Absent))
}

func (s *intervalSide[K, T]) storeNext() state.Slot {
	slot := s.popPending()
	held := s.tuples.At(slot)
	held.next, s.storedBefore = state.Absent, held.time+1
	s.stored.PushBack(slot)
	chain := &s.keys.At(held.key).stored[s.side]
	if chain.afterFirst == 0 {
		chain.afterFirst, s.storedKeys = slot+1, s.storedKeys+1
	} else {
		s.tuples.At(chain.last).next = slot
	}
	chain.last = slot
	return slot
}

// match gives pair each stored tuple of a key that matches one of the other side at a time, oldest first.
func (s *intervalSide[K, T]) match(key state.Slot, now int64, pair func(T) error) error {
	if s.disk != nil {
		if err := s.matchOnDisk(key, now, pair); err != nil {
			return err
		}
	}
	slot := s.firstOf(key)
	for ; slot != state.Absent && s.tooOld(s.tuples.At(slot).time, now); slot = s.firstOf(key) {
		s.unlink(key, s.tuples.At(slot).next)
	}
	for ; slot != state.Absent && !s.tooYoung(s.tuples.At(slot), now); slot = s.tuples.At(slot).next {
		if err := pair(s.matched(slot)); err != nil {
			return err
		}
	}
	return nil
}

func (s *intervalSide[K, T]) tooYoung(stored *intervalTuple[T], now int64) bool {
	return s.minAge > 0 && distance(stored.time, now) < uint64(s.minAge)
}

// matched notes that a tuple has a partner, and returns it.
func (s *intervalSide[K, T]) matched(slot state.Slot) T {
	held := s.tuples.At(slot)
	if !held.matched {
		s.log.Touch(slot)
		held.matched = true
	}
	return held.tuple
}

// expire moves the stored tuples that nothing from now on can match to those that are gone.
func (s *intervalSide[K, T]) expire(now int64) {
	dropped := 0
	for time, found := s.oldestOnDisk(); found && s.tooOld(time, now); time, found = s.oldestOnDisk() {
		dropped += s.expireOnDisk()
	}
	for s.stored.Len() > 0 && s.tooOld(s.oldest().time, now) {
		if s.stored.Len() > state.Step {
			s.tuples.Prefetch(*s.stored.At(state.Step))
		}
		dropped += s.leave(s.oldest())
		s.gone = append(s.gone, s.stored.PopFront())
	}
	if dropped > 0 {
		s.unmatched.dropped.Add(dropped)
	}
}

func (s *intervalSide[K, T]) tooOld(time, now int64) bool {
	return now == punctuation.EndOfTime || s.maxAge < 0 || distance(time, now) > uint64(s.maxAge)
}

// oldest returns the oldest tuple that is stored in memory.
func (s *intervalSide[K, T]) oldest() *intervalTuple[T] { return s.tuples.At(*s.stored.At(0)) }

// leave notes that the oldest stored tuple has expired. It returns 1 if that is dropped, as counting each alone is slow.
func (s *intervalSide[K, T]) leave(oldest *intervalTuple[T]) (dropped int) {
	if !s.unmatched.Connected() {
		dropped = int(oneIf(!oldest.matched))
	} else if !oldest.matched {
		s.unmatched.SubmitAt(oldest.tuple, oldest.time)
	}
	s.expired = oldest.place()
	return dropped
}

func (s *intervalSide[K, T]) freeExpired() {
	for gone := range slices.Chunk(s.gone, state.WarmedTogether) {
		keys := s.slots[:0]
		for _, slot := range gone {
			keys = append(keys, s.tuples.At(slot).key)
		}
		s.keys.Values().Warm(keys)
		unused := 0
		for i, slot := range gone {
			s.log.Expire(slot)
			key := s.keys.At(keys[i])
			if key.stored[s.side].afterFirst == slot+1 {
				s.unlink(keys[i], s.tuples.At(slot).next)
			}
			key.held--
			keys[unused] = keys[i]
			unused += int(oneIf(key.held == 0))
			s.tuples.Free(slot)
		}
		s.keys.RemoveAll(keys[:unused])
		s.slots = keys
	}
	s.gone = s.gone[:0]
}

// holdsBack returns the time of the oldest tuple that may yet leave as it is.
func (s *intervalSide[K, T]) holdsBack() int64 {
	if !s.unmatched.Connected() {
		return punctuation.EndOfTime
	}
	if time, found := s.oldestOnDisk(); found {
		return time
	}
	if s.stored.Len() > 0 {
		return s.oldest().time
	}
	return punctuation.EndOfTime
}

// clear lets go of the side's memory. Its tuples have expired, moved to disk, or belong to an earlier launch.
func (s *intervalSide[K, T]) clear() {
	s.tuples, s.stored, s.storedKeys, s.gone, s.nearing = state.Slab[intervalTuple[T]]{}, ring.Ring[state.Slot]{}, 0, nil, nil
	s.pending.Clear()
	s.log.Move(nil, nil)
	clear(s.loaded)
	if s.disk != nil {
		s.disk.coming = ring.Ring[K]{}
	}
}

func (s *intervalSide[K, T]) bytes() int64 {
	total := s.tuples.Bytes() + s.pending.Bytes() + s.stored.Bytes() + footprint.Slice(s.gone) + s.size.Pointed(s.tuples.Len()) + s.log.Bytes()
	if s.disk != nil {
		total += s.disk.coming.Bytes()
	}
	return total
}

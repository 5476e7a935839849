package ops

import (
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/ring"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
)

// intervalDisk has the tuples of a side that have left memory.
//
// Pending ones come back as their turn nears. Stored ones are matched and expire where
// they lie, so a key's list need not fit in memory. They are older than any that is stored in memory.
type intervalDisk[K comparable, T any] struct {
	pending, stored *state.Cold
	keyOf           func(K) []byte
	read            func(entry []byte) *keyedTuple[K, T]
	// readHead leaves out the key and the tuple itself.
	readHead func(entry []byte) intervalTuple[T]
	// coming has the keys of the other side's pending tuples, as they came, until their lists are read ahead.
	coming ring.Ring[K]

	// Scratch.
	list  state.Cursor
	key   []byte
	slots []state.Slot
}

func (s *intervalSide[K, T]) openDisk() {
	spill := s.env.NewSpill(s.log)
	read, _ := intervalReader[K, T](s.header(), nil) // types that cannot be saved are refused when the pipeline is built
	s.disk = &intervalDisk[K, T]{pending: spill.NewQueue(), stored: spill.NewLists(entryMatched), keyOf: state.DiskKeys[K](), read: readBack(read)}
	s.disk.readHead = readBack(func(in *codec.Input) (held intervalTuple[T]) {
		held.readHead(in)
		return held
	})
}

// moveToDisk leaves the side with nothing in memory but its keys. It is given their slots in order.
func (s *intervalSide[K, T]) moveToDisk(keys []state.Slot) {
	if s.disk == nil {
		s.openDisk()
	}
	d := s.disk
	slots := make([]state.Slot, 0, max(s.pending.Len(), s.stored.Len()))
	for s.pending.Len() > 0 {
		slots = append(slots, s.popPending())
	}
	s.put(d.pending, slots)
	slots = slots[:0]
	for i, key := range keys {
		if i%state.WarmedTogether == 0 {
			s.warmStored(keys[i:min(i+state.WarmedTogether, len(keys))])
		}
		for slot := s.firstOf(key); slot != state.Absent; slot = s.tuples.At(slot).next {
			slots = append(slots, slot)
		}
	}
	s.put(d.stored, slots)
	s.clear()
}

// warmStored fetches the oldest stored tuple of each key.
func (s *intervalSide[K, T]) warmStored(keys []state.Slot) {
	s.keys.Values().Warm(keys)
	first := s.disk.slots[:0]
	for _, key := range keys {
		first = append(first, s.firstOf(key))
	}
	s.tuples.Warm(first)
	s.disk.slots = first
}

func (s *intervalSide[K, T]) put(to *state.Cold, slots []state.Slot) {
	to.Put(state.Leaving{
		Count: len(slots),
		Slot:  func(i int) state.Slot { return slots[i] },
		Entry: func(dst []byte, i int) ([]byte, error) { return s.appendEntry(dst, slots[i]) },
		Due:   func(i int) state.Due { return s.tuples.At(slots[i]).place() },
		Warm: func(places []int32) {
			next := state.Pick(s.disk.slots[:0], slots, places)
			s.tuples.Warm(next)
			for i, slot := range next {
				next[i] = s.tuples.At(slot).key
			}
			s.keys.WarmKeys(next)
			s.disk.slots = next
		},
		Key: func(i int) []byte {
			held := s.tuples.At(slots[i])
			s.disk.key = held.place().After(append(s.disk.key[:0], s.disk.keyOf(s.keys.Key(held.key))...))
			return s.disk.key
		},
	})
}

// forgetOnDisk drops an earlier copy of a pending tuple that is being loaded.
func (s *intervalSide[K, T]) forgetOnDisk(place state.Due) {
	if d := s.disk; d != nil {
		d.key = place.After(d.key[:0])
		d.pending.Take(d.key)
	}
}

// recallPending brings tuples back until the earliest that is before the limit is in memory.
func (s *intervalSide[K, T]) recallPending(limit int64) {
	d := s.disk
	for due, found := d.pending.FirstDue(); found && due < limit; due, found = d.pending.FirstDue() {
		first, early := s.pending.First(due)
		if early && !d.pending.MayPrecede(s.tuples.At(first.Slot).place(), nil) {
			return
		}
		d.pending.TakeDue(func(entry []byte) { s.log.Recalled(s.addPending(d.read(entry)), entry) })
	}
}

// oldestOnDisk returns the time of the oldest stored tuple there, if there is one.
func (s *intervalSide[K, T]) oldestOnDisk() (time int64, found bool) {
	if s.disk == nil {
		return 0, false
	}
	return s.disk.stored.FirstDue()
}

// expireOnDisk lets go of that tuple, which nothing else takes. It is decoded only if it is sent on.
func (s *intervalSide[K, T]) expireOnDisk() (dropped int) {
	var oldest intervalTuple[T]
	s.disk.stored.TakeFirstDue(func(entry []byte) {
		oldest = s.disk.readHead(entry)
		if !oldest.matched && s.unmatched.Connected() {
			oldest = s.disk.read(entry).held
		}
	})
	return s.leave(&oldest)
}

// notePartner follows a tuple that has become pending on the other side.
func (s *intervalSide[K, T]) notePartner(key K) {
	if s.disk != nil && s.disk.stored.Len() > 0 {
		s.disk.coming.PushBack(key)
	}
}

// expectPartners has lists read ahead for the next of the other side's pending tuples, which are joined about in the order of their coming.
func (s *intervalSide[K, T]) expectPartners(pending int) {
	const lead = state.MostExpected / 4
	for d := s.disk; d.coming.Len() > max(pending-lead, 0); {
		key := d.coming.PopFront()
		if stillPending := d.coming.Len() < pending; stillPending && d.stored.Len() > 0 {
			d.stored.Expect(d.keyOf(key))
		}
	}
}

// matchOnDisk is [intervalSide.match] for the key's tuples that are on disk.
func (s *intervalSide[K, T]) matchOnDisk(key state.Slot, now int64, pair func(T) error) error {
	d := s.disk
	if d.stored.Len() == 0 {
		return nil
	}
	for d.stored.List(d.keyOf(s.keys.Key(key)), &d.list); d.list.Next(); {
		partner := &d.read(d.list.Entry).held
		if s.tooYoung(partner, now) {
			break
		}
		if !partner.matched {
			d.stored.Mark(&d.list)
		}
		if err := pair(partner.tuple); err != nil {
			return err
		}
	}
	return nil
}

// Relieve implements [state.Logged].
func (s *intervalSide[K, T]) Relieve() { s.join.relieve() }

func (j *intervalJoin[K, L, R, U]) open(env state.Env) {
	j.keys.Clear()
	j.quota, j.reached = env.NewQuota(), punctuation.BeginningOfTime
}

// stepped comes between two tuples of a long run, which leaves expired tuples behind and may bring more back from disk than fits.
func (j *intervalJoin[K, L, R, U]) stepped() {
	const relieveEvery = 256
	j.steps++
	if j.steps%relieveEvery == 0 {
		j.relieve()
	}
}

// relieve frees what has expired. If the sides still hold too much, it moves both to disk, as they share their keys.
func (j *intervalJoin[K, L, R, U]) relieve() {
	j.tidy()
	if j.quota == nil || !j.quota.Exceeded(j.bytes()) {
		return
	}
	keys := j.keys.Sorted()
	// They only read what they share, so each gets a goroutine.
	moves := [...]func([]state.Slot){j.left.moveToDisk, j.right.moveToDisk}
	if err := fault.Together(len(moves), func(i int) { moves[i](keys) }); err != nil {
		fault.Raise(err)
	}
	j.keys.Clear()
	j.quota.Exceeded(j.bytes())
}

package ops

import (
	"errors"
	"slices"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/punctuation"
)

// intervalHeader describes a side's entries. Each is one tuple: whether it has matched, its time, its arrival, its key
// and itself. The header says which are stored and which have expired, so that neither changes an entry.
type intervalHeader struct {
	Settings   string
	Key, Tuple []byte
	// The tuples before StoredBefore are stored, and those up to Expired have gone.
	StoredBefore int64
	Expired      state.Due
}

// The first byte of an entry, which is a msgpack integer.
const entryAlone, entryMatched = 0, 1

var nothingExpired = state.Due{Time: punctuation.BeginningOfTime}

// CheckPersistent says why the side cannot be saved, if it cannot.
func (s *intervalSide[K, T]) CheckPersistent() error { return codec.Check[savedIntervalSide[K, T]]() }

// Open implements [state.Logged].
func (s *intervalSide[K, T]) Open(env state.Env) {
	if s.side == 0 {
		s.join.open(env)
	}
	s.clear()
	// The first checkpoint of a launch has no entry that has expired before.
	s.storedBefore, s.expired, s.arrivals = punctuation.BeginningOfTime, nothingExpired, 0
	s.env, s.log, s.disk = env, env.NewLog(s.appendEntry), nil
	if s.log != nil {
		s.log.Warm = func(slots []state.Slot) { s.tuples.Warm(slots) }
	}
}

// Cut implements [state.Logged].
func (s *intervalSide[K, T]) Cut() ([]byte, []*state.Log, error) {
	header, err := codec.Marshal(s.header())
	return header, []*state.Log{s.log}, err
}

func (s *intervalSide[K, T]) header() intervalHeader {
	return intervalHeader{s.settings, s.keyEncoder.Shape(), s.tupleEncoder.Shape(), s.storedBefore, s.expired}
}

func (s *intervalSide[K, T]) appendEntry(dst []byte, slot state.Slot) ([]byte, error) {
	held, first := s.tuples.At(slot), byte(entryAlone)
	if held.matched {
		first = entryMatched
	}
	dst, err := s.keyEncoder.Append(codec.AppendInt(codec.AppendInt(append(dst, first), held.time), held.arrival), s.keys.KeyAt(held.key))
	if err != nil {
		return dst, err
	}
	return s.tupleEncoder.Append(dst, &held.tuple)
}

// keyedTuple is a tuple as it is read from an entry.
type keyedTuple[K comparable, T any] struct {
	key  K
	held intervalTuple[T]
}

// readHead reads what an entry has before its key.
func (t *intervalTuple[T]) readHead(in *codec.Input) {
	t.matched, t.time, t.arrival = in.Int() == entryMatched, in.Int(), in.Int()
}

// intervalReader returns what reads the next entry. That is valid until the next call.
func intervalReader[K comparable, T any](header intervalHeader, rules *upgrade.Rules) (func(*codec.Input) *keyedTuple[K, T], error) {
	keys, keyErr := codec.NewDecoder[K](header.Key)
	tuples, tupleErr := codec.UpgradeDecoder[T](header.Tuple, rules)
	e := new(keyedTuple[K, T])
	return func(in *codec.Input) *keyedTuple[K, T] {
		e.held.readHead(in)
		keys.Read(in, &e.key)
		tuples.Read(in, &e.held.tuple)
		return e
	}, errors.Join(keyErr, tupleErr)
}

// Load implements [state.Logged]. Entries come in no order, so all tuples are pending until [intervalSide.storeLoaded].
func (s *intervalSide[K, T]) Load(header []byte) (func(*codec.Input), error) {
	var saved intervalHeader
	if err := codec.Unmarshal(header, &saved); err != nil {
		return nil, err
	}
	if err := sameSettings(saved.Settings, s.settings); err != nil {
		return nil, err
	}
	read, err := intervalReader[K, T](saved, upgrade.Of(s.op))
	s.storedBefore, s.loaded = saved.StoredBefore, map[int64]state.Slot{}
	return func(in *codec.Input) {
		e := read(in)
		if e.held.time < saved.Expired.Time || e.held.time == saved.Expired.Time && e.held.arrival <= saved.Expired.Rank {
			return
		}
		slot, again := s.loaded[e.held.arrival]
		if again {
			s.tuples.At(slot).matched = e.held.matched
			return
		}
		s.forgetOnDisk(e.held.place())
		s.loaded[e.held.arrival], s.arrivals = s.addPending(e), max(s.arrivals, e.held.arrival)
	}, err
}

// storeLoaded stores the loaded tuples that had been joined. If the watermark has been set back, those after it wait for it again.
func (s *intervalSide[K, T]) storeLoaded() {
	s.loaded = nil
	limit := min(s.storedBefore, s.op.Watermark())
	s.storedBefore = punctuation.BeginningOfTime
	for s.nextTime(limit) < limit {
		s.storeNext()
		s.join.stepped()
	}
}

// savedIntervalSide is a side as checkpoint format 1 has it.
type savedIntervalSide[K comparable, T any] struct{ Pending, Stored []*intervalEntry[K, T] }

type intervalEntry[K comparable, T any] struct {
	Key     K `weir:"key"`
	Tuple   T
	Time    int64
	Matched bool
}

// Restore implements [state.Logged].
func (s *intervalSide[K, T]) Restore(snapshot []byte) error {
	return savedAs[savedIntervalSide[K, T]]{settings: s.settings, rules: upgrade.Of(s.op), load: func(saved savedIntervalSide[K, T]) error {
		for _, e := range slices.Concat(saved.Stored, saved.Pending) {
			s.arrivals++
			if s.arrivals <= int64(len(saved.Stored)) {
				s.storedBefore = e.Time + 1
			}
			s.addPending(&keyedTuple[K, T]{e.Key, intervalTuple[T]{tuple: e.Tuple, time: e.Time, arrival: s.arrivals, matched: e.Matched}})
		}
		return nil
	}}.Restore(snapshot)
}

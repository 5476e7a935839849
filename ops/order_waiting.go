package ops

import (
	"cmp"
	"errors"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/punctuation"
)

type waitingTuple[T any] struct {
	tuple T
	time  int64
	// place has the watermark that it waits for. Its rank is its input's number, above its number of arrival.
	place state.Due
}

const arrivalBits = 60

// waitingRoom holds an orderer's tuples, in memory or on disk. An entry is a place, a time and a tuple.
type waitingRoom[T any] struct {
	op       *weir.Operator
	tuples   state.Slab[waitingTuple[T]]
	queue    state.Queue
	size     state.Sampler[T]
	arrivals int64
	// head is the slot that first has found, and left the place of the last tuple to leave.
	head state.Slot
	left state.Due

	encoder codec.Encoder[T]
	// log is nil without a store, and the rest without a limit on memory.
	log      *state.Log
	quota    *state.Quota
	cold     *state.Cold
	readCold func(entry []byte) *waitingTuple[T]
	key      []byte // scratch
	// loaded has the ranks in memory, while a checkpoint is being loaded.
	loaded map[int64]bool
}

// waitingHeader says up to which place the entries have left, so that none needs a tombstone.
type waitingHeader struct {
	Tuple []byte
	Left  state.Due
}

func newWaitingRoom[T any](op *weir.Operator) *waitingRoom[T] {
	r := &waitingRoom[T]{op: op, encoder: codec.NewEncoder[T]()}
	r.queue.Tie = func(a, b state.Slot) int { return cmp.Compare(r.tuples.At(a).place.Rank, r.tuples.At(b).place.Rank) }
	r.queue.Near = func(slots []state.Slot) { r.tuples.Warm(slots) }
	declared(op).PersistEntries("waiting", r)
	op.OnOpen(func() error {
		r.loaded = nil
		return nil
	})
	return r
}

// add has fill write the tuple in its place.
func (r *waitingRoom[T]) add(due, input, time int64, fill func(*T)) {
	r.arrivals++
	slot, held := r.enter(state.Due{Time: due, Rank: input<<arrivalBits | r.arrivals}, time)
	fill(&held.tuple)
	r.queue.Add(due, slot)
	if r.size.Due(1) {
		r.size.Sample(held.tuple)
	}
}

func (r *waitingRoom[T]) enter(place state.Due, time int64) (state.Slot, *waitingTuple[T]) {
	slot := r.tuples.New()
	r.log.Touch(slot)
	held := r.tuples.At(slot)
	held.place, held.time = place, time
	return slot, held
}

func (r *waitingRoom[T]) putBack(saved *waitingTuple[T]) state.Slot {
	slot, held := r.enter(saved.place, saved.time)
	held.tuple = saved.tuple
	r.queue.Add(saved.place.Time, slot)
	r.size.Observe(saved.tuple)
	return slot
}

// first returns the next tuple if it is due by the watermark, or nil.
func (r *waitingRoom[T]) first(watermark int64) *waitingTuple[T] {
	if r.cold.Len() > 0 {
		r.recall(watermark)
	}
	timer, due := r.queue.First(watermark)
	if !due {
		return nil
	}
	r.head = timer.Slot
	return r.tuples.At(r.head)
}

// pop removes what first has just returned.
func (r *waitingRoom[T]) pop() {
	r.queue.Pop()
	r.log.Expire(r.head)
	r.left = r.tuples.At(r.head).place
	r.tuples.Free(r.head)
}

func (r *waitingRoom[T]) recall(watermark int64) {
	for due, found := r.cold.FirstDue(); found && due <= watermark; due, found = r.cold.FirstDue() {
		if timer, early := r.queue.First(due); early && !r.cold.MayPrecede(r.tuples.At(timer.Slot).place, nil) {
			return
		}
		r.cold.TakeDue(func(entry []byte) { r.log.Recalled(r.putBack(r.readCold(entry)), entry) })
	}
}

func (r *waitingRoom[T]) bytes() int64 {
	if r.tuples.Len() == 0 && r.tuples.Large() {
		r.clear()
	}
	return r.tuples.Bytes() + r.queue.Bytes() + r.size.Pointed(r.tuples.Len()) + r.log.Bytes()
}

func (r *waitingRoom[T]) clear() {
	r.tuples = state.Slab[waitingTuple[T]]{}
	r.queue.Clear()
	r.log.Move(nil, nil)
	clear(r.loaded)
}

// Relieve implements [state.Logged].
func (r *waitingRoom[T]) Relieve() {
	if r.quota == nil || !r.quota.Exceeded(r.bytes()) || r.tuples.Len() == 0 {
		return
	}
	slots := make([]state.Slot, r.queue.Len())
	for i := range slots {
		timer, _ := r.queue.First(punctuation.EndOfTime)
		r.queue.Pop()
		slots[i] = timer.Slot
	}
	r.cold.Put(state.Leaving{
		Count: len(slots),
		Slot:  func(i int) state.Slot { return slots[i] },
		Entry: func(dst []byte, i int) ([]byte, error) { return r.appendEntry(dst, slots[i]) },
		Due:   func(i int) state.Due { return r.tuples.At(slots[i]).place },
	})
	r.clear()
	r.quota.Exceeded(0)
}

// CheckPersistent says why the tuples cannot be saved, if so.
func (r *waitingRoom[T]) CheckPersistent() error { return codec.Check[T]() }

// Open implements [state.Logged].
func (r *waitingRoom[T]) Open(env state.Env) {
	r.clear()
	r.left, r.arrivals, r.cold = nothingExpired, 0, nil
	r.log, r.quota = env.NewLog(r.appendEntry), env.NewQuota()
	if r.quota != nil {
		read, _ := waitingReader[T](r.encoder.Shape(), nil) // types that cannot be saved are refused when the pipeline is built
		r.cold, r.readCold = env.NewSpill(r.log).NewQueue(), readBack(read)
	}
}

// Cut implements [state.Logged].
func (r *waitingRoom[T]) Cut() ([]byte, []*state.Log, error) {
	header, err := codec.Marshal(waitingHeader{r.encoder.Shape(), r.left})
	return header, []*state.Log{r.log}, err
}

func (r *waitingRoom[T]) appendEntry(dst []byte, slot state.Slot) ([]byte, error) {
	held := r.tuples.At(slot)
	return r.encoder.Append(codec.AppendInt(codec.AppendInt(codec.AppendInt(dst, held.place.Time), held.place.Rank), held.time), &held.tuple)
}

// waitingReader returns what reads the next entry. That is valid until the next call.
func waitingReader[T any](shape []byte, rules *upgrade.Rules) (func(*codec.Input) *waitingTuple[T], error) {
	tuples, err := codec.UpgradeDecoder[T](shape, rules)
	e := new(waitingTuple[T])
	return func(in *codec.Input) *waitingTuple[T] {
		e.place.Time, e.place.Rank, e.time = in.Int(), in.Int(), in.Int()
		tuples.Read(in, &e.tuple)
		return e
	}, err
}

// Load implements [state.Logged].
func (r *waitingRoom[T]) Load(header []byte) (func(*codec.Input), error) {
	var saved waitingHeader
	if err := codec.Unmarshal(header, &saved); err != nil {
		return nil, err
	}
	read, err := waitingReader[T](saved.Tuple, upgrade.Of(r.op))
	r.loaded = map[int64]bool{}
	return func(in *codec.Input) {
		e := read(in)
		if cmp.Or(cmp.Compare(e.place.Time, saved.Left.Time), cmp.Compare(e.place.Rank, saved.Left.Rank)) <= 0 || r.loaded[e.place.Rank] {
			return
		}
		if r.cold.Len() > 0 {
			r.key = e.place.After(r.key[:0])
			r.cold.Take(r.key)
		}
		r.putBack(e)
		upgrade.Of(r.op).Waiting = true
		r.loaded[e.place.Rank], r.arrivals = true, max(r.arrivals, e.place.Rank&(1<<arrivalBits-1))
	}, err
}

// Restore implements [state.Logged].
func (*waitingRoom[T]) Restore([]byte) error { return errors.New("it is not a log of entries") }

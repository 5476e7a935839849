package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/ring"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
)

// meeting lines up the tuples of several inputs, held as type E, for Barrier and Pair.
type meeting[K comparable, E any] struct {
	op     *weir.Operator
	inputs []*meetingInput[E]
	limit  int
	// emit gets one tuple of each input, in slices that are used again.
	emit   func(key K, tuples []E, times []int64) error
	tuples []E
	times  []int64

	// queues has one queue for each input. At least one of a key's is empty, and one is not.
	queues *state.Table[K, []ring.Ring[attendee[E]]]
	held   int
	// oldest orders the held tuples' times, where watermarks wait for them.
	oldest      *state.Timers[struct{}]
	size        state.Sampler[E]
	rings       state.Arrays
	unpartnered weir.Counter
}

type meetingInput[E any] struct {
	port interface {
		Pause()
		Resume()
		Closed() bool
	}
	reject func(E, error) error
	// blocked says that the input is paused at a tuple whose queue is full.
	blocked, ended bool
}

type attendee[E any] struct {
	tuple E
	time  int64
	hold  state.Slot // in oldest
}

type savedAttendee[K comparable, E any] struct {
	Key   K `weir:"key"`
	Input int
	Tuple E
	Time  int64
}

func newMeeting[K comparable, E any](p *weir.Pipeline, kind string, inputs int, unkeyed bool, options []BufferOption) *meeting[K, E] {
	op := weir.NewOperator(p, kind)
	op.Require(inputs >= 2, "it needs at least two inputs")
	m := &meeting[K, E]{op: op, limit: bufferSize(op, math.MaxInt, options), tuples: make([]E, inputs), times: make([]int64, inputs),
		queues: state.NewTable[K, []ring.Ring[attendee[E]]](), unpartnered: op.DropCounter("no partner")}
	if !unkeyed {
		caveat(op, weir.NoteUnbounded, "it holds every key that waits for a partner, until an input ends")
	}
	if m.limit == math.MaxInt {
		caveat(op, weir.NoteUnbounded, "it holds all that one input is ahead of the others; BufferSize makes that input wait")
	}
	op.Persist("queues", savedAs[[]savedAttendee[K, E]]{settings: fmt.Sprintf("%d inputs", inputs), save: m.save, load: m.load, rules: upgrade.Of(op)})
	op.OnOpen(func() error {
		for _, in := range m.inputs {
			in.blocked, in.ended = false, in.port.Closed()
			in.port.Resume()
		}
		return m.report()
	})
	return m
}

// attend adds the next input to a meeting.
func attend[K comparable, E, T any](m *meeting[K, E], input Keyed[K, T], wrap func(T) E, unwrap func(E) T) {
	index := len(m.inputs)
	in := weir.NewInput(m.op, "in"+strconv.Itoa(index), input.stream)
	m.op.Require(input.key != nil, "the key function of input %d is nil", index)
	if m.limit != math.MaxInt {
		in.Pausable()
	}
	m.inputs = append(m.inputs, &meetingInput[E]{port: in, reject: func(e E, reason error) error { return in.Reject(unwrap(e), reason) }})
	in.OnSpan(func(tuples []T, times []int64) error {
		for i, tuple := range tuples {
			if err := m.arrive(index, input.key(tuple), wrap(tuple), timeInSpan(m.op, times, i)); err != nil {
				return err
			}
			if m.inputs[index].blocked {
				break
			}
			m.passWatermark()
			in.Handled(i + 1)
		}
		return m.report()
	})
	in.OnFinal(func() error { return m.end(index) })
}

func (m *meeting[K, E]) arrive(input int, key K, tuple E, time int64) error {
	slot, queues := m.queuesOf(key)
	defer m.removeIfEmpty(slot)
	switch waiting := queues[input].Len(); {
	case waiting >= m.partnersLeft(queues):
		m.unpartnered.Add(1)
		return nil
	case waiting >= m.limit:
		return m.block(input)
	}
	m.hold(&queues[input], tuple, time)
	for i := range queues {
		if queues[i].Len() == 0 {
			return nil
		}
	}
	for i := range queues {
		before, head := queues[i].Bytes(), m.letGo(queues[i].PopFront())
		m.rings.Resize(before, queues[i].Bytes())
		m.tuples[i], m.times[i] = head.tuple, head.time
	}
	m.unblock()
	defer clear(m.tuples)
	return m.emit(key, m.tuples, m.times)
}

func (m *meeting[K, E]) queuesOf(key K) (state.Slot, []ring.Ring[attendee[E]]) {
	slot, added := m.queues.Insert(key)
	if added {
		*m.queues.At(slot) = make([]ring.Ring[attendee[E]], len(m.inputs))
	}
	return slot, *m.queues.At(slot)
}

// partnersLeft returns how many more meetings the inputs that have ended allow a key.
func (m *meeting[K, E]) partnersLeft(queues []ring.Ring[attendee[E]]) int {
	left := math.MaxInt
	for i, in := range m.inputs {
		if in.ended {
			left = min(left, queues[i].Len())
		}
	}
	return left
}

func (m *meeting[K, E]) hold(queue *ring.Ring[attendee[E]], tuple E, time int64) {
	m.size.Observe(tuple)
	a := attendee[E]{tuple: tuple, time: time}
	m.held++
	if m.oldest != nil {
		a.hold = m.oldest.Add(time, struct{}{})
	}
	before := queue.Bytes()
	queue.PushBack(a)
	m.rings.Resize(before, queue.Bytes())
}

func (m *meeting[K, E]) letGo(a attendee[E]) attendee[E] {
	m.held--
	if m.oldest != nil {
		m.oldest.Cancel(a.hold)
	}
	return a
}

func (m *meeting[K, E]) removeIfEmpty(slot state.Slot) {
	queues := *m.queues.At(slot)
	for i := range queues {
		if queues[i].Len() > 0 {
			return
		}
	}
	for i := range queues {
		m.rings.Resize(queues[i].Bytes(), 0)
	}
	m.queues.Remove(slot)
}

func (m *meeting[K, E]) block(input int) error {
	m.inputs[input].blocked = true
	m.inputs[input].port.Pause()
	if slices.ContainsFunc(m.inputs, func(in *meetingInput[E]) bool { return !in.blocked && !in.ended }) {
		return nil
	}
	return weir.Fatal(fmt.Errorf("every input waits at a full queue of %d, each for a different key, so none can go on; raise the BufferSize", m.limit))
}

// unblock lets each blocked input try its next tuple again.
func (m *meeting[K, E]) unblock() {
	for _, in := range m.inputs {
		if in.blocked {
			in.blocked = false
			in.port.Resume()
		}
	}
}

// end drops the tuples for which the input has left no partner.
func (m *meeting[K, E]) end(input int) error {
	m.inputs[input].ended = true
	for slot := range m.queues.Slots() {
		queues := *m.queues.At(slot)
		left := m.partnersLeft(queues)
		for i := range queues {
			for queues[i].Len() > left {
				m.letGo(queues[i].PopBack())
				m.unpartnered.Add(1)
			}
		}
		m.removeIfEmpty(slot)
	}
	m.unblock()
	m.passWatermark()
	return m.report()
}

func (m *meeting[K, E]) holdWatermarks() {
	m.oldest = state.NewTimers[struct{}](nil)
	m.op.HoldWatermarks()
	m.op.OnWatermark(func(int64) error {
		m.passWatermark()
		return nil
	})
}

func (m *meeting[K, E]) passWatermark() {
	if m.oldest == nil {
		return
	}
	watermark := m.op.Watermark()
	if oldest := m.oldest.First(watermark); oldest != state.Absent {
		watermark = m.oldest.Time(oldest)
	}
	m.op.SubmitWatermark(watermark)
}

func (m *meeting[K, E]) report() error {
	bytes := m.queues.Bytes() + int64(m.queues.Len())*footprint.Array[ring.Ring[E]](len(m.inputs)) + m.rings.Bytes() + m.size.Pointed(m.held)
	if m.oldest != nil {
		bytes += m.oldest.Bytes()
	}
	return m.op.SetStateSize(m.queues.Len(), 0, bytes)
}

func (m *meeting[K, E]) save() (saved []savedAttendee[K, E]) {
	for _, slot := range m.queues.Sorted() {
		key, queues := m.queues.Key(slot), *m.queues.At(slot)
		for i := range queues {
			for a := range queues[i].All() {
				saved = append(saved, savedAttendee[K, E]{key, i, a.tuple, a.time})
			}
		}
	}
	return saved
}

func (m *meeting[K, E]) load(saved []savedAttendee[K, E]) error {
	m.queues.Clear()
	m.held, m.rings = 0, state.Arrays{}
	if m.oldest != nil {
		m.oldest.Clear()
	}
	for _, a := range saved {
		if a.Input < 0 || a.Input >= len(m.inputs) {
			return errors.New("a saved tuple belongs to no input")
		}
		_, queues := m.queuesOf(a.Key)
		m.hold(&queues[a.Input], a.Tuple, a.Time)
	}
	return nil
}

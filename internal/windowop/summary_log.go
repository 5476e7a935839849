package windowop

import (
	"cmp"
	"slices"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/state"
)

// longLog is the length at which a log is played without waiting for the end of the step.
const longLog = 1 << 14

// summaryLog holds the events that summaries have not yet seen. Each
// partition's are chained, so that its actor can play them in one message.
type summaryLog[K comparable, T, R any] struct {
	events   []summaryEvent
	touched  []*summarySlot[K, T, R]
	firings  []loggedFiring[K]
	results  []R
	failures []failedEvent[K]
	// firstAttempts has, by place in the span, the errors of adds that were tried in a run.
	firstAttempts map[int]error

	// playing is the partition whose actor runs task, and next its next event.
	playing *summarySlot[K, T, R]
	next    int32
	// failed says that the next event has failed before.
	failed bool
	task   func() error
}

type summaryEventKind uint8

const (
	addEvent    summaryEventKind = iota // of the span's tuple at index
	removeEvent                         // of the partition's tuple at index
	fireEvent                           // of the log's firing at index
)

type summaryEvent struct {
	index int
	next  int32
	kind  summaryEventKind
}

type loggedFiring[K comparable] struct {
	Firing[K]
	time     int64
	from, to int // its results
	// afterMarks is how many of the span's watermarks precede it.
	afterMarks int
}

type failedEvent[K comparable] struct {
	event int32
	key   K
	err   error
}

func (l *summaryLog[K, T, R]) record(slot *summarySlot[K, T, R], kind summaryEventKind, index int) {
	l.events = append(l.events, summaryEvent{index: index, kind: kind})
	event := int32(len(l.events))
	if slot.first == 0 {
		slot.first, l.touched = event, append(l.touched, slot)
	} else {
		l.events[slot.last-1].next = event
	}
	slot.last = event
}

func (l *summaryLog[K, T, R]) failFirstAttempt(place int, err error) {
	if l.firstAttempts == nil {
		l.firstAttempts = map[int]error{}
	}
	l.firstAttempts[place] = err
}

func (s *summarizer[K, T, R]) deliverIfLong() error {
	if len(s.events)+len(s.firings) < longLog {
		return nil
	}
	return s.deliver()
}

// deliver plays the log, and sends its results and failures in the order of their events.
func (s *summarizer[K, T, R]) deliver() error {
	many := len(s.touched) > 1 && s.port.buffer.Size().Partitions > cachedSummaries
	for i, slot := range s.touched {
		if many && i%state.Step == 0 {
			s.warmSlots(s.touched[i:min(i+state.Step, len(s.touched))])
		}
		s.playSlot(slot)
	}
	err := s.rejectFailures()
	for i := 0; i < len(s.firings) && err == nil; i++ {
		firing := &s.firings[i]
		s.passMarks(firing.afterMarks)
		for _, result := range s.results[firing.from:firing.to] {
			s.out.Typed.Submit(result, firing.time)
		}
		err = s.out.Punctuate()
	}
	s.passMarks(s.reached)
	// The window cannot fire again, so a failure later in the step must not take the results back.
	s.port.in.Op.Node.Commit()
	clear(s.touched)
	clear(s.results)
	s.firstAttempts = nil
	s.events, s.touched, s.firings, s.results, s.failures = s.events[:0], s.touched[:0], s.firings[:0], s.results[:0], nil
	return err
}

func (s *summarizer[K, T, R]) playSlot(slot *summarySlot[K, T, R]) {
	actor := s.port.actorOf(&slot.actor, slot.key)
	for s.playing, s.next = slot, slot.first; s.next != 0; {
		s.failed = false
		if err := s.port.actors.Call(actor, slot.key, s.task); err != nil {
			s.failures = append(s.failures, failedEvent[K]{s.next, slot.key, err})
			event := s.events[s.next-1]
			s.next = event.next
			if event.kind == addEvent {
				slot.holes = append(slot.holes, slot.added+len(slot.holes))
			}
		}
	}
	s.measure(slot)
	slot.first = 0
	if slot.ended {
		s.discard(slot)
	}
}

// play runs in a partition's actor. A retry stops after the event that had
// failed, so that each event has attempts of its own.
func (s *summarizer[K, T, R]) play() error {
	slot, retry := s.playing, s.failed
	s.failed = true
	for s.next != 0 {
		event := s.events[s.next-1]
		var err error
		switch event.kind {
		case addEvent:
			err = s.add(slot, event.index)
		case removeEvent:
			err = slot.remove(event.index)
		case fireEvent:
			err = s.fire(slot, &s.firings[event.index])
		}
		if err != nil {
			return err
		}
		s.next = event.next
		if retry {
			break
		}
	}
	return nil
}

func (s *summarizer[K, T, R]) add(slot *summarySlot[K, T, R], index int) error {
	if len(s.firstAttempts) > 0 {
		if err, tried := s.firstAttempts[index]; tried {
			delete(s.firstAttempts, index)
			return err
		}
	}
	if slot.summary == nil {
		slot.summary = s.config.New()
	}
	var eventTime int64
	if s.times != nil && s.port.spec.EventTime() {
		eventTime = s.times[index]
	}
	err := slot.summary.Add(s.tuples[index], eventTime)
	if err == nil {
		slot.added++
	}
	return err
}

func (slot *summarySlot[K, T, R]) remove(index int) error {
	before, isHole := 0, false
	if len(slot.holes) > 0 {
		before, isHole = slices.BinarySearch(slot.holes, index)
	}
	if isHole {
		slot.holes = slices.Delete(slot.holes, before, before+1)
	} else if err := slot.summary.Remove(index - before); err != nil {
		return actors.Fatal(err) // the summary would no longer match the window
	} else {
		slot.added--
	}
	for i := before; i < len(slot.holes); i++ {
		slot.holes[i]--
	}
	return nil
}

func (s *summarizer[K, T, R]) fire(slot *summarySlot[K, T, R], firing *loggedFiring[K]) error {
	if slot.added == 0 {
		return nil
	}
	results, err := slot.summary.Fire(&firing.Firing, s.results)
	if err == nil {
		firing.from, firing.to, s.results = len(s.results), len(results), results
	}
	return err
}

func (s *summarizer[K, T, R]) rejectFailures() error {
	slices.SortFunc(s.failures, func(a, b failedEvent[K]) int { return cmp.Compare(a.event, b.event) })
	rejected := -1 // a tuple that fails in several panes is rejected once
	for _, failure := range s.failures {
		var err error
		switch event := s.events[failure.event-1]; {
		case event.kind == removeEvent:
			err = s.port.rejectFiring(failure.key, 0, 0, actors.Fatal(failure.err))
		case event.kind == fireEvent:
			err = s.port.rejectFiring(failure.key, s.firings[event.index].Start, s.firings[event.index].End, failure.err)
		case event.index != rejected:
			rejected, err = event.index, s.port.in.Reject(s.tuples[event.index], failure.err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

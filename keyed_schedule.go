package weir

import (
	"slices"
	"time"

	"github.com/weir/weir/punctuation"
)

// TimeDomain says which time a deadline is in.
type TimeDomain uint8

// The time domains. The values are stored in checkpoints.
const (
	// InEventTime deadlines fall due when the operator's watermark reaches them.
	InEventTime TimeDomain = iota + 1
	// InWallClock deadlines fall due on the pipeline's [Clock].
	InWallClock
)

// String names the domain.
func (d TimeDomain) String() string {
	switch d {
	case InEventTime:
		return "event time"
	case InWallClock:
		return "wall-clock time"
	default:
		return "no time domain"
	}
}

// schedule serves all of an operator's deadlines in one domain, in order of
// time. Were each part served alone, a long step of the watermark could expire
// state before an earlier timer had read it.
type schedule struct {
	op     *Operator
	domain TimeDomain
	parts  []scheduled
	// alarm rings at armed, which is never after the first wall-clock deadline.
	// It only moves earlier, so a change that is taken back cannot leave it late.
	alarm *Alarm
	armed int64
}

type scheduled interface {
	nextDue() int64
	fireNext() error
}

// scheduleIn adds a part to the operator's schedule for the domain.
func (op *Operator) scheduleIn(domain TimeDomain, part scheduled) *schedule {
	if !op.Require(domain == InEventTime || domain == InWallClock, "the time domain must be InEventTime or InWallClock") {
		domain = InWallClock
	}
	if op.schedules[domain] == nil {
		op.schedules[domain] = newSchedule(op, domain)
	}
	s := op.schedules[domain]
	s.parts = append(s.parts, part)
	return s
}

func newSchedule(op *Operator, domain TimeDomain) *schedule {
	s := &schedule{op: op, domain: domain}
	if domain == InEventTime {
		// First, so that no other handler can pass the watermark on ahead of what they submit.
		op.node.Hooks.Watermark = slices.Insert(op.node.Hooks.Watermark, 0, s.onWatermark)
		return s
	}
	s.alarm = NewAlarm(op, func(now time.Time) error {
		defer s.rearm()
		return s.fireUpTo(saturatedNanos(now))
	})
	op.OnOpen(func() error {
		s.rearm()
		return nil
	})
	op.OnExplain(func(Load) []Note {
		return []Note{{Kind: NoteNotRepeatable, Text: "it has timers or expiry on the wall clock; in event time they would repeat exactly"}}
	})
	return s
}

func (s *schedule) onWatermark() error {
	watermark := s.op.Watermark()
	if _, due := s.next(); due > watermark {
		return nil
	}
	return s.fireUpTo(watermark)
}

func saturatedNanos(at time.Time) int64 { return min(int64(at.Sub(time.Unix(0, 0))), noDeadline-1) }

// after returns the time that lies delay after the current tuple or the present.
func (s *schedule) after(delay time.Duration) int64 {
	if s.domain == InEventTime {
		return saturatedNanos(time.Unix(0, s.op.EventTime()).Add(delay))
	}
	return saturatedNanos(s.op.Now().Add(delay))
}

// admit returns the deadline to store for due. Once event time has ended a
// pending deadline may move but none is added, so the last firings are finite.
func (s *schedule) admit(due int64, pending bool) int64 {
	if s.domain == InEventTime && !pending && s.op.Watermark() == punctuation.EndOfTime {
		return noDeadline
	}
	if s.domain == InWallClock && due < s.armed {
		s.armed = due
		s.alarm.Set(time.Unix(0, due))
	}
	return due
}

func (s *schedule) rearm() {
	s.armed = noDeadline
	s.alarm.Stop()
	_, due := s.next()
	s.admit(due, true)
}

func (s *schedule) next() (first scheduled, due int64) {
	due = noDeadline
	for _, part := range s.parts {
		if at := part.nextDue(); at < due {
			first, due = part, at
		}
	}
	return first, due
}

func (s *schedule) fireUpTo(limit int64) error {
	node := s.op.node
	lastTuple := node.Time()
	defer node.SetTime(lastTuple)
	for {
		part, due := s.next()
		if part == nil || due > limit {
			return nil
		}
		if err := s.op.Context().Err(); err != nil {
			return err
		}
		stamp := lastTuple
		if s.domain == InEventTime {
			stamp = due
		}
		// What is submitted must not be behind a watermark that has gone ahead.
		if passed := node.PassedWatermark(); passed != punctuation.EndOfTime {
			stamp = max(stamp, passed)
		}
		node.SetTime(stamp)
		if err := part.fireNext(); err != nil {
			return err
		}
	}
}

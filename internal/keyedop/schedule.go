package keyedop

import (
	"slices"
	"time"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
)

// TimeDomain says which time a deadline is in.
type TimeDomain uint8

// The time domains. The values are stored in checkpoints.
const (
	InEventTime TimeDomain = iota + 1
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

// Nanos returns a time as a deadline.
func Nanos(at time.Time) int64 { return min(int64(at.Sub(time.Unix(0, 0))), NoDeadline-1) }

// schedule serves all of an operator's deadlines in one domain, in order of
// time. Were each part served alone, a long step of the watermark could expire
// state before an earlier timer had read it.
type schedule struct {
	op     *graph.Operator
	domain TimeDomain
	parts  []scheduled
	// fire deals with a watermark that is not inside a sharded operator's batch.
	fire func(watermark int64) error
	// end is the last deadline that was pending at the end of input, while those are firing.
	end    int64
	ending bool
	// alarm rings at armed, which is never after the first wall-clock deadline.
	// It only moves earlier, so a change that is taken back cannot leave it late.
	alarm *actors.Alarm
	armed int64
}

// scheduled is a [Part] with deadlines.
type scheduled interface {
	// first returns a shard's first deadline and its timer if that is due by the limit, and otherwise NoDeadline.
	first(shard int, limit int64) (due int64, timer state.Slot)
	fireFirst(shard int, timer state.Slot) error
	last() int64
	horizon() time.Duration
}

// Schedule gives the part's entries deadlines.
func (p *Part[K, V]) Schedule(domain TimeDomain, expiry Expiry[K, V]) {
	if !p.Op.Require(domain == InEventTime || domain == InWallClock, "the time domain must be InEventTime or InWallClock") {
		domain = InWallClock
	}
	all := &sharedBy(p.Op).schedules
	if all[domain] == nil {
		all[domain] = newSchedule(p.Op, domain)
	}
	p.schedule, p.expiry, p.rank = all[domain], expiry, len(all[domain].parts)
	p.schedule.parts = append(p.schedule.parts, p)
}

func newSchedule(op *graph.Operator, domain TimeDomain) *schedule {
	node := op.Node
	s := &schedule{op: op, domain: domain}
	s.fire = func(limit int64) error { return s.fireUpTo(0, node, limit) }
	if domain == InEventTime {
		// First, so that no other handler can pass the watermark on ahead of what they submit.
		node.Hooks.Watermark = slices.Insert(node.Hooks.Watermark, 0, s.onWatermark)
		state.Held(node).SetFirstInPassing(true)
		op.NeedsWatermarks = true
		return s
	}
	s.alarm = op.NewAlarm(func(now time.Time) error {
		defer s.rearm()
		return s.fire(Nanos(now))
	})
	op.OnOpen(func() error {
		s.rearm()
		return nil
	})
	op.OnExplain(func(graph.Load) []graph.Note {
		return []graph.Note{{Kind: graph.NoteNotRepeatable, Text: "it has timers or expiry on the wall clock; in event time they would repeat exactly"}}
	})
	return s
}

func (s *schedule) onWatermark() error {
	watermark := s.op.Node.Watermark()
	if watermark == punctuation.EndOfTime {
		s.end, s.ending = punctuation.BeginningOfTime, true
		defer func() { s.ending = false }()
		if slices.ContainsFunc(s.parts, func(part scheduled) bool { return part.horizon() > 0 }) {
			for _, part := range s.parts {
				s.end = max(s.end, part.last())
			}
		}
	}
	return s.fire(watermark)
}

// admit returns the deadline to store for due. Once event time has ended a pending
// deadline may move, but one is added only within the horizon, so the last firings are finite.
func (s *schedule) admit(at step, due int64, pending bool, horizon time.Duration) int64 {
	if s.domain == InWallClock {
		s.arm(due)
		return due
	}
	if pending || at.Watermark() != punctuation.EndOfTime || s.ending && horizon > 0 && due <= Nanos(time.Unix(0, s.end).Add(horizon)) {
		return due
	}
	return NoDeadline
}

func (s *schedule) arm(due int64) {
	if due < s.armed {
		s.armed = due
		s.alarm.Set(time.Unix(0, due))
	}
}

func (s *schedule) rearm() {
	s.armed = NoDeadline
	s.alarm.Stop()
	_, due, _ := s.next(0, NoDeadline)
	s.arm(due)
}

func (s *schedule) next(shard int, limit int64) (first scheduled, due int64, timer state.Slot) {
	due = NoDeadline
	for _, part := range s.parts {
		if at, slot := part.first(shard, limit); at < due {
			first, due, timer = part, at, slot
		}
	}
	return first, due, timer
}

func (s *schedule) fireUpTo(shard int, at step, limit int64) error {
	part, due, timer := s.next(shard, limit)
	if part == nil {
		return nil
	}
	lastTuple, ctx := at.Time(), s.op.Node.Context()
	defer at.SetTime(lastTuple)
	for ; part != nil; part, due, timer = s.next(shard, limit) {
		if err := ctx.Err(); err != nil {
			return err
		}
		stamp := lastTuple
		if s.domain == InEventTime {
			stamp = due
		}
		// What is submitted must not be behind a watermark that has gone ahead.
		if passed := at.PassedWatermark(); passed != punctuation.EndOfTime {
			stamp = max(stamp, passed)
		}
		at.SetTime(stamp)
		if err := part.fireFirst(shard, timer); err != nil {
			return err
		}
	}
	return nil
}

func (p *Part[K, V]) first(shard int, limit int64) (int64, state.Slot) {
	s := p.shares[shard]
	if s.cold.Len() > 0 {
		s.recallDue(limit)
	}
	if first := s.timers.First(limit); first != state.Absent {
		return s.timers.Time(first), first
	}
	return NoDeadline, state.Absent
}

func (p *Part[K, V]) horizon() time.Duration { return p.Horizon }

func (p *Part[K, V]) last() int64 {
	last := punctuation.BeginningOfTime
	for _, s := range p.shares {
		last = max(last, s.cold.LastDue())
		for timer := range s.timers.All() {
			last = max(last, s.timers.Time(timer))
		}
	}
	return last
}

// fireFirst removes the entry for good before anything can fail, so it is given up at most once.
func (p *Part[K, V]) fireFirst(shard int, timer state.Slot) (err error) {
	s := p.shares[shard]
	key, slot, due := s.timers.At(timer).key, s.timers.At(timer).slot, s.timers.Time(timer)
	c := s.cells.At(slot)
	s.due.key, s.due.value, s.due.due, s.due.held = key, c.value, due, true
	s.shard.step.Commit()
	s.log.Delete(slot, s.tombstone)
	s.timers.Pop(timer)
	s.vacate(c)
	if p.expiry.Count != nil {
		p.expiry.Count.Add(1)
	}
	if p.expiry.Handler == nil {
		s.shard.release(slot)
	} else {
		err = s.shard.fire(key, slot, s.handleDue)
	}
	s.due = entry[K, V]{}
	if s.shard.worker != nil {
		err = s.shard.worker.fired(key, due, p.rank, err)
	} else if err != nil {
		err = rejectTimer(p.Op, key, due, err)
	}
	if err == nil && s.shard.quota != nil {
		p.relieve(shard)
	}
	return err
}

func rejectTimer[K any](op *graph.Operator, key K, due int64, cause error) error {
	return graph.RejectFiring(op, key, time.Time{}, time.Unix(0, due).UTC(), cause)
}

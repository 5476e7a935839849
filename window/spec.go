package window

import (
	"errors"
	"fmt"
	"time"
)

// Spec describes a window: its kind and its policies. It is a value; each
// method returns a changed copy. Mistakes are reported by Validate, and so by
// the pipeline's build.
type Spec struct {
	kind Kind

	// Interval and calendar windows. Calendar sizes and steps count units.
	size, step, offset, discardAge time.Duration
	unit                           Unit
	unitSize, unitStep             int
	zone                           *time.Location
	dropBehind, all, aligned       bool

	// Session windows.
	gap time.Duration

	// Tumbling and sliding windows.
	evict, trigger Policy
	dropAtEnd      bool

	partitioned bool
	limit       partitionLimit
}

// partitionLimit is a partition eviction policy.
type partitionLimit struct {
	kind  limitKind
	value int64 // nanoseconds for an age
}

type limitKind uint8

const (
	limitAge limitKind = iota + 1
	limitPartitions
	limitTuples
)

// Kind names a family of windows.
type Kind uint8

// The kinds of window. The first three follow event time.
const (
	KindInterval Kind = iota + 1
	KindCalendar
	KindSession
	KindTumbling
	KindSliding
)

// Unit is a calendar unit.
type Unit uint8

// The calendar units. Weeks start on Monday.
const (
	Day Unit = iota + 1
	Week
	Month
)

// Kind returns the window's family.
func (s Spec) Kind() Kind { return s.kind }

// EventTime reports whether the window follows event time and watermarks.
func (s Spec) EventTime() bool {
	return s.kind == KindInterval || s.kind == KindCalendar || s.kind == KindSession
}

// Tumbling describes windows that fill until the policy says so, and are then
// flushed and emptied.
func Tumbling(policy Policy) Spec { return Spec{kind: KindTumbling, evict: policy} }

// Sliding describes a window that tuples leave one by one, as evict says, and
// that is looked at whenever trigger says. Count(1) triggers on every tuple.
func Sliding(evict, trigger Policy) Spec {
	return Spec{kind: KindSliding, evict: evict, trigger: trigger}
}

// Partitioned demands a key: a window without one is refused. Any window that
// is given a key is partitioned by it, with or without this.
func (s Spec) Partitioned() Spec {
	s.partitioned = true
	return s
}

// PartitionAge evicts a partition whose latest tuple is more than age old by the
// wall clock. Ages are checked when a tuple, a tick or a marker arrives.
func (s Spec) PartitionAge(age time.Duration) Spec { return s.limited(limitAge, int64(age)) }

// PartitionCount evicts the least recently written partitions beyond n.
func (s Spec) PartitionCount(n int) Spec { return s.limited(limitPartitions, int64(n)) }

// TupleCount evicts the least recently written partition when all partitions
// together hold more than n tuples.
func (s Spec) TupleCount(n int) Spec { return s.limited(limitTuples, int64(n)) }

func (s Spec) limited(kind limitKind, value int64) Spec {
	s.partitioned, s.limit = true, partitionLimit{kind, value}
	return s
}

// DropAtEnd asks operators not to flush a part-filled tumbling window, nor to
// emit an outer join's unmatched tuples, at the end of input. They count those
// tuples as dropped. This is the rule of IBM Streams.
func (s Spec) DropAtEnd() Spec {
	s.dropAtEnd = true
	return s
}

// DropsAtEnd reports whether [Spec.DropAtEnd] was asked for.
func (s Spec) DropsAtEnd() bool { return s.dropAtEnd }

// Eviction returns the policy of a tumbling window, or the eviction policy of a
// sliding one.
func (s Spec) Eviction() Policy { return s.evict }

// Trigger returns the trigger policy of a sliding window.
func (s Spec) Trigger() Policy { return s.trigger }

// NeedsKey reports whether the window is declared partitioned.
func (s Spec) NeedsKey() bool { return s.partitioned }

// EvictsPartitions reports whether a policy bounds the window's keys.
func (s Spec) EvictsPartitions() bool { return s.limit.kind != 0 }

// WallClock reports whether results depend on the wall clock.
func (s Spec) WallClock() bool {
	return s.evict.kind == PolicyTime || s.trigger.kind == PolicyTime || s.limit.kind == limitAge
}

// Validate reports every mistake in the window's settings.
func (s Spec) Validate() error {
	if s.kind == 0 {
		return errors.New("no window is given: use Tumbling, Sliding, Interval, Calendar or Session")
	}
	faults := []error{s.validateEventTime()}
	if s.kind == KindTumbling {
		faults = append(faults, s.evict.validate("tumbling", true))
	}
	if s.kind == KindSliding {
		faults = append(faults, s.evict.validate("eviction", false), s.trigger.validate("trigger", false))
	}
	if s.EvictsPartitions() && s.EventTime() {
		faults = append(faults, errors.New("only tumbling and sliding windows take partition eviction"))
	}
	if s.dropAtEnd && s.EventTime() {
		faults = append(faults, errors.New("only tumbling and sliding windows take DropAtEnd"))
	}
	if s.limit.value < 0 {
		faults = append(faults, fmt.Errorf("%v must not be negative", s.limit))
	}
	return errors.Join(faults...)
}

// String describes the window. For a tumbling or sliding one it is the SPL clause.
func (s Spec) String() string {
	switch {
	case s.kind == 0:
		return "no window"
	case s.EventTime():
		return s.describeEventTime()
	case s.kind == KindTumbling:
		return fmt.Sprintf("tumbling, %v%s", s.evict, s.partitionClause())
	default:
		return fmt.Sprintf("sliding, %v, %v%s", s.evict, s.trigger, s.partitionClause())
	}
}

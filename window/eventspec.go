package window

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// maxOverlap is the most windows that one tuple may fall in.
const maxOverlap = 100_000

// maxCalendarUnits keeps calendar arithmetic far from overflow.
const maxCalendarUnits = 1_000_000

// longestShift limits the offset of windows in a zone.
const longestShift = 366 * secondsPerDay * time.Second

// Interval describes event-time windows [start, start+size) that follow one
// another without overlap, aligned to the Unix epoch.
func Interval(size time.Duration) Spec {
	return Spec{kind: KindInterval, size: size, step: size}
}

// All describes one event-time window over the whole stream. It closes at the end of input.
func All() Spec { return Spec{kind: KindInterval, size: endless, step: endless, all: true} }

// endless is the size that stands for all of time.
const endless time.Duration = math.MaxInt64

// Calendar describes event-time windows of n days, weeks or months in a zone. A
// day starts at the first instant that has its date, so it may last 23 or 25
// hours. Longer windows are counted from the day, week or month of 1 January
// 1970: three months are a quarter, and twelve a year.
func Calendar(n int, unit Unit, zone *time.Location) Spec {
	return Spec{kind: KindCalendar, unit: unit, unitSize: n, unitStep: n, zone: zone}
}

// Session describes event-time windows that last, for each key, from a first
// tuple until gap after the last. Tuples exactly gap apart do not join.
func Session(gap time.Duration) Spec {
	return Spec{kind: KindSession, gap: gap}
}

// Every starts an [Interval] window this often. A step below the size makes
// windows overlap; one above it leaves gaps, whose tuples are dropped.
func (s Spec) Every(step time.Duration) Spec {
	s.step = step
	return s
}

// EveryUnits starts a [Calendar] window every n of its units.
func (s Spec) EveryUnits(n int) Spec {
	s.unitStep = n
	return s
}

// AlignedTo counts [Interval] windows from midnight in a zone, not from the Unix epoch. Their
// step must divide a day. With a step that divides an hour, an hour that repeats has windows
// of its own. Any other windows follow the zone's clocks, and grow or shrink when those change.
func (s Spec) AlignedTo(zone *time.Location) Spec {
	s.zone, s.aligned = zone, true
	return s
}

// Offset moves the starts of [Interval] or [Calendar] windows by d, which may be negative. In a zone it
// counts on the zone's clocks: with 6 hours, a day starts at 06:00 in summer and in winter.
func (s Spec) Offset(d time.Duration) Spec {
	s.offset = d
	return s
}

// DiscardAge keeps an [Interval] or [Calendar] window until the watermark is d
// past its end. A key that gets a tuple in that time fires again, with all its
// tuples, at the next watermark.
func (s Spec) DiscardAge(d time.Duration) Spec {
	s.discardAge = d
	return s
}

// DropBehindWatermark makes a tuple late as soon as it is further behind the
// watermark than the discard age, even if its window is still open. This is the
// rule of IBM Streams.
func (s Spec) DropBehindWatermark() Spec {
	s.dropBehind = true
	return s
}

// String returns "day", "week" or "month".
func (u Unit) String() string {
	switch u {
	case Day:
		return "day"
	case Week:
		return "week"
	case Month:
		return "month"
	default:
		return fmt.Sprintf("unit(%d)", uint8(u))
	}
}

// validateEventTime checks the event-time settings of a window of any kind.
func (s Spec) validateEventTime() error {
	var faults []error
	refuse := func(bad bool, format string, args ...any) {
		if bad {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	interval, calendar := s.kind == KindInterval, s.kind == KindCalendar
	refuse(!interval && s.step != 0, "only an interval window takes Every; a calendar window takes EveryUnits")
	refuse(!interval && !calendar && s.offset != 0, "only an interval or calendar window takes Offset")
	refuse(s.zone != nil && (s.offset%time.Second != 0 || s.offset.Abs() > longestShift), "in a zone, the offset must be whole seconds and at most 366 days, but is %v", s.offset)
	refuse(s.aligned && (!interval || s.all || s.zone == nil), "only an interval window can be aligned, and it needs a zone")
	refuse(!calendar && s.unitStep != 0, "only a calendar window takes EveryUnits")
	refuse(!interval && !calendar && s.discardAge != 0, "only an interval or calendar window takes DiscardAge")
	refuse(!s.EventTime() && s.dropBehind, "only an event-time window takes DropBehindWatermark")
	refuse(s.all && (s.step != endless || s.offset != 0 || s.discardAge != 0), "the window over the whole stream takes no Every, Offset or DiscardAge")
	refuse(s.discardAge < 0, "the discard age must not be negative, but is %v", s.discardAge)
	refuse(s.kind == KindSession && s.gap <= 0, "the session gap must be above zero, but is %v", s.gap)

	size, step := int64(s.size), int64(s.step)
	if interval {
		refuse(size <= 0, "the window size must be above zero, but is %v", s.size)
		refuse(size > 0 && step <= 0, "the window step must be above zero, but is %v", s.step)
	}
	if interval && s.aligned && step > 0 {
		refuse(secondsPerDay*time.Second%s.step != 0, "windows that are aligned to midnight need a step that divides a day, and %v does not", s.step)
		refuse(time.Second%s.step != 0 && (s.size%time.Second != 0 || s.step%time.Second != 0), "windows that are aligned to midnight need a size and step in whole seconds")
	}
	if calendar {
		size, step = int64(s.unitSize), int64(s.unitStep)
		refuse(s.unit < Day || s.unit > Month, "the calendar unit must be Day, Week or Month")
		refuse(s.zone == nil, "a calendar window needs a zone, such as time.UTC")
		refuse(size <= 0 || size > maxCalendarUnits, "the window size must be 1 to %d units, but is %d", maxCalendarUnits, size)
		refuse(size > 0 && step <= 0 || step > maxCalendarUnits, "the window step must be 1 to %d units, but is %d", maxCalendarUnits, step)
	}
	if size > 0 && step > 0 {
		overlap := (size-1)/step + 1
		refuse(overlap > maxOverlap, "each tuple would fall in %d windows (size over step), and the limit is 100,000: use a longer step", overlap)
	}
	return errors.Join(faults...)
}

// describeEventTime spells out every setting that affects results, so that
// equal descriptions mean equal windows.
func (s Spec) describeEventTime() string {
	var text strings.Builder
	switch {
	case s.all:
		text.WriteString("all")
	case s.kind == KindInterval:
		fmt.Fprintf(&text, "interval %v", s.size)
		if s.step != s.size {
			fmt.Fprintf(&text, " every %v", s.step)
		}
		if s.aligned {
			fmt.Fprintf(&text, " from midnight in %v", s.zone)
		}
	case s.kind == KindCalendar:
		fmt.Fprintf(&text, "calendar %s", countUnits(s.unitSize, s.unit))
		if s.unitStep != s.unitSize {
			fmt.Fprintf(&text, " every %s", countUnits(s.unitStep, s.unit))
		}
		fmt.Fprintf(&text, " in %v", s.zone)
	default:
		fmt.Fprintf(&text, "session with gap %v", s.gap)
	}
	if s.offset != 0 {
		fmt.Fprintf(&text, ", offset %v", s.offset)
	}
	if s.discardAge != 0 {
		fmt.Fprintf(&text, ", discard age %v", s.discardAge)
	}
	if s.dropBehind {
		text.WriteString(", dropping tuples behind the watermark")
	}
	return text.String()
}

func countUnits(n int, unit Unit) string {
	if n == 1 {
		return "1 " + unit.String()
	}
	return fmt.Sprintf("%d %vs", n, unit)
}

// Zone returns the zone of a calendar or aligned window, and UTC for any other.
func (s Spec) Zone() *time.Location {
	if s.zone == nil {
		return time.UTC
	}
	return s.zone
}

// FiresLate reports whether the window has a discard age, and so may fire more than once.
func (s Spec) FiresLate() bool { return s.discardAge > 0 }

// Overlaps reports whether an event time can lie in several of a key's windows.
func (s Spec) Overlaps() bool { return s.size > s.step || s.unitSize > s.unitStep }

// Lifetime returns for how much event time a window stays open: its size and
// discard age, or a session's gap. Months count as 31 days.
func (s Spec) Lifetime() time.Duration {
	days := int64(s.unitSize) * map[Unit]int64{Day: 1, Week: 7, Month: 31}[s.unit]
	return time.Duration(addClamped(int64(s.size+s.gap)+secondsToNanos(days*secondsPerDay), int64(s.discardAge)))
}

// Around returns the start and end of each interval or calendar window that contains a time, and the
// span [from, to) of the times that lie in just those. Times are in Unix nanoseconds. The Spec must be valid.
func (s Spec) Around(t int64) (windows [][2]int64, from, to int64) {
	g := newPaneGeometry(s)
	first, last := g.panes(t)
	for i := range last - first + 1 {
		windows = append(windows, [2]int64{g.start(first + i), g.end(first + i)})
	}
	from, to = g.between(first, last)
	return windows, from, to
}

// After returns the bounds of the first interval or calendar window that starts after a time.
// Times are in Unix nanoseconds. The Spec must be valid.
func (s Spec) After(t int64) (start, end int64) {
	g := newPaneGeometry(s)
	_, pane := g.panes(t)
	start = g.start(addClamped(pane, 1))
	_, pane = g.panes(start) // a clock that is set forward may leave some with no time
	return start, g.end(pane)
}

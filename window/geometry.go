package window

import (
	"math"
	"math/bits"
	"time"
)

// paneGeometry places the panes of a valid interval or calendar window. Panes
// are numbered in time order; pane 0 starts at the offset. A border that int64
// cannot hold is clamped to the beginning or the end of time.
type paneGeometry struct {
	size, step, offset int64 // nanoseconds, or calendar units; 0 <= offset < step
	calendar           calendar
	// all says that pane 0 is all of time.
	all bool
}

func newPaneGeometry(s Spec) paneGeometry {
	if s.kind == KindCalendar {
		return paneGeometry{size: int64(s.unitSize), step: int64(s.unitStep), calendar: calendar{unit: s.unit, zone: s.zone, shift: int64(s.offset / time.Second)}}
	}
	if s.zone != nil && time.Second%s.step != 0 { // zones differ by whole seconds
		return alignedGeometry(s)
	}
	_, offset := floorDivMod(int64(s.offset), int64(s.step))
	return paneGeometry{size: int64(s.size), step: int64(s.step), offset: offset, all: s.all}
}

// panes returns the numbers of the first pane that ends after t and of the last
// that starts at or before t. These and those between contain t. In a gap,
// first is last+1.
func (g paneGeometry) panes(t int64) (first, last int64) {
	if g.all {
		return 0, 0
	}
	if g.calendar.zone != nil {
		t = g.calendar.unitAt(t)
	}
	last, into := floorDivMod(t, g.step)
	into -= g.offset
	if into < 0 {
		last, into = last-1, into+g.step
	}
	if into >= g.size {
		return last + 1, last
	}
	return max(addClamped(last, -((g.size-into-1)/g.step)), math.MinInt64+1), last
}

// start returns the first instant of a pane.
func (g paneGeometry) start(pane int64) int64 { return g.border(pane, 0) }

// end returns the first instant after a pane.
func (g paneGeometry) end(pane int64) int64 { return g.border(pane, g.size) }

// overlaps reports whether a time can lie in several panes.
func (g paneGeometry) overlaps() bool { return g.size > g.step }

// between returns the span [from, to) of the times for which panes gives first and last. No pane's border cuts it.
func (g paneGeometry) between(first, last int64) (from, to int64) {
	to = min(g.start(addClamped(last, 1)), g.end(first))
	// With a step of one nanosecond, first may have been clamped, and the pane before it then ends too late.
	return min(max(g.start(last), g.end(first-1)), addClamped(to, -1)), to
}

// border computes pane*step + offset + past in 128 bits.
func (g paneGeometry) border(pane, past int64) int64 {
	if g.all && pane > -past/g.size {
		return math.MaxInt64
	} else if g.all {
		return math.MinInt64
	}
	high, low := bits.Mul64(uint64(pane), uint64(g.step))
	if pane < 0 {
		high -= uint64(g.step)
	}
	low, carry := bits.Add64(low, uint64(g.offset)+uint64(past), 0)
	at := int64(low)
	if sign := int64(high + carry); sign != at>>63 {
		at = math.MaxInt64 ^ sign>>63
	}
	if g.calendar.zone != nil {
		return g.calendar.unitStart(at)
	}
	return at
}

func secondsToNanos(seconds int64) int64 {
	const perSecond = int64(time.Second)
	switch {
	case seconds > math.MaxInt64/perSecond:
		return math.MaxInt64
	case seconds < math.MinInt64/perSecond:
		return math.MinInt64
	default:
		return seconds * perSecond
	}
}

// floorDivMod divides by a positive divisor, rounding down.
func floorDivMod(n, divisor int64) (quotient, remainder int64) {
	quotient, remainder = n/divisor, n%divisor
	if remainder < 0 {
		return quotient - 1, remainder + divisor
	}
	return quotient, remainder
}

// addClamped adds without wrapping around.
func addClamped(a, b int64) int64 {
	sum := a + b
	if (sum < a) != (b < 0) {
		return math.MaxInt64 ^ b>>63
	}
	return sum
}

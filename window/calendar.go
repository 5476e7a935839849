package window

import (
	"cmp"
	"math"
	"time"
)

// calendar numbers the days, weeks or months of a zone from 1 January 1970, or else the equal parts of its days.
type calendar struct {
	unit Unit
	zone *time.Location
	// part is the seconds in a unit that is not a Unit, and shift those by which every unit starts later.
	part, shift int64
	// hourly leaves out the whole hours of the zone's offsets, so that an hour which repeats is counted twice.
	hourly bool
}

// alignedGeometry counts in the longest part of a day that both size and step are made of.
func alignedGeometry(s Spec) paneGeometry {
	part := s.step
	for rest := s.size; rest != 0; {
		part, rest = rest, part%rest
	}
	return paneGeometry{size: int64(s.size / part), step: int64(s.step / part), calendar: calendar{
		zone: s.zone, part: int64(part / time.Second), shift: int64(s.offset / time.Second), hourly: time.Hour%s.step == 0,
	}}
}

// ahead returns by how many seconds the clock that starts units is ahead of UTC.
func (c calendar) ahead(local time.Time) int64 {
	_, offset := local.Zone()
	if c.hourly {
		_, rest := floorDivMod(int64(offset), 60*60)
		return rest
	}
	return int64(offset)
}

const (
	secondsPerDay = 24 * 60 * 60
	// epochWeekday is how many days 1 January 1970 lies after a Monday.
	epochWeekday = 3
)

// unitAt returns the last unit that starts at or before t.
func (c calendar) unitAt(t int64) int64 {
	local := time.Unix(0, t).In(c.zone)
	shown := local.Unix() + c.ahead(local) - c.shift
	n, _ := floorDivMod(shown, cmp.Or(c.part, secondsPerDay))
	switch c.unit {
	case Week:
		n, _ = floorDivMod(n+epochWeekday, 7)
	case Month:
		date := time.Unix(shown, 0).UTC()
		n = int64(date.Year()-1970)*12 + int64(date.Month()-time.January)
	case Day:
	}
	// A clock that is set back shows an earlier unit again.
	for t < math.MaxInt64 && c.unitStart(n+1) <= t {
		n++
	}
	return n
}

// unitStart returns the first instant at which the zone's clocks have reached
// the unit's start, which a change of offset may skip or repeat.
func (c calendar) unitStart(n int64) int64 {
	start := n * cmp.Or(c.part, secondsPerDay)
	switch c.unit {
	case Week:
		start = (7*n - epochWeekday) * secondsPerDay
	case Month:
		start = time.Date(1970, time.January+time.Month(n), 1, 0, 0, 0, 0, time.UTC).Unix()
	case Day:
	}
	start += c.shift
	for at := start - secondsPerDay; ; {
		local := time.Unix(at, 0).In(c.zone)
		reached := max(at, start-c.ahead(local))
		_, change := local.ZoneBounds()
		if change.IsZero() || reached < change.Unix() {
			return secondsToNanos(reached)
		}
		if change.Unix() > at {
			at = change.Unix()
		} else if at += 60 * 60; reached < at {
			// ZoneBounds can name a change that is not ahead on a leap year's last day.
			return secondsToNanos(reached)
		}
	}
}

package window

import (
	"testing"
	"time"
)

// The naive twin walks through a change of offset minute by minute, and looks at the zone's clocks.
func TestWindowsInAZoneStartWhereItsClocksSay(t *testing.T) {
	for _, change := range [][2]string{
		{"Europe/Berlin", "2025-03-30"}, {"Europe/Berlin", "2024-10-27"}, {"America/St_Johns", "2024-11-03"}, {"Asia/Kathmandu", "1969-12-31"},
		{"America/Sao_Paulo", "2018-11-04"}, {"America/Havana", "2019-11-03"},
	} {
		zone, err := time.LoadLocation(change[0])
		if err != nil {
			t.Fatal(err)
		}
		day, _ := time.Parse(time.DateOnly, change[1])
		for _, size := range []time.Duration{15 * time.Minute, time.Hour, 90 * time.Minute, 2 * time.Hour, 6 * time.Hour, 24 * time.Hour} {
			for _, offset := range []time.Duration{0, 150 * time.Minute, -10 * time.Minute} {
				spec := Interval(size).AlignedTo(zone).Offset(offset)
				if size == 24*time.Hour {
					spec = Calendar(1, Day, zone).Offset(offset)
				}
				checkStarts(t, spec, size, day)
			}
		}
	}
}

func checkStarts(t *testing.T, spec Spec, size time.Duration, day time.Time) {
	t.Helper()
	if err := spec.Validate(); err != nil {
		t.Fatal(err)
	}
	shown := func(at time.Time) (unit, into int64) {
		_, ahead := at.In(spec.zone).Zone()
		return floorDivMod(at.Unix()+int64(ahead)-int64(spec.offset.Seconds()), int64(size.Seconds()))
	}
	from := day.Add(-36 * time.Hour)
	latest, _ := shown(from)
	next, end := spec.After(from.UnixNano())
	for at := from.Add(time.Minute); at.Before(day.Add(60 * time.Hour)); at = at.Add(time.Minute) {
		unit, into := shown(at)
		starts := unit > latest
		if latest = max(latest, unit); size <= time.Hour {
			starts = into == 0
		}
		if starts != (at.UnixNano() == next) {
			t.Fatalf("%v: at %v a window starts: %t, but the next starts at %v", spec, at, starts, time.Unix(0, next).UTC())
		}
		if !starts {
			continue
		}
		if around, _, _ := spec.Around(end - 1); len(around) != 1 || around[0] != [2]int64{next, end} {
			t.Fatalf("%v: the window from %v ends in %v", spec, at, around)
		}
		next, end = spec.After(next)
	}
}

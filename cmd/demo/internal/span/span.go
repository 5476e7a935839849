// Package span reads the sizes and steps of event-time windows.
package span

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/internal/durations"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window"
)

const day = 24 * time.Hour

// epochMonday is the start of the week of 1 January 1970, a Thursday.
const epochMonday = -3 * day

// Span is a size or a step: a count of calendar units, or else a fixed length.
type Span struct {
	count int
	unit  window.Unit
	// length is the span in UTC. Months have none.
	length time.Duration
	// all says that it is the whole stream.
	all bool
}

var calendarSpan = regexp.MustCompile(`^(\d{0,4})(mo|months?|y|years?)$|^(\d+)([dw])$`)

// Parse reads a duration above zero, a number of months or years, or "all". Whole days and weeks follow the calendar.
func Parse(text string) (s Span, err error) {
	if text == "all" {
		return Span{all: true}, nil
	}
	parts := calendarSpan.FindStringSubmatch(text)
	if parts != nil && parts[2] != "" {
		s = Span{count: 1, unit: window.Month}
		if parts[1] != "" {
			s.count, err = strconv.Atoi(parts[1])
		}
		if parts[2][0] == 'y' {
			s.count *= 12
		}
	} else if s.length, err = cli.ParseDuration(text); err == nil && parts != nil {
		s.count, s.unit = int(s.length/day), window.Day
		if parts[4] == "w" {
			s.count, s.unit = s.count/7, window.Week
		}
	}
	if err == nil && s.count == 0 && s.length == 0 {
		err = fmt.Errorf("%q is not above zero", text)
	}
	return s, err
}

// in counts the span in a calendar unit, or returns 0 if it is no whole number of them.
func (s Span) in(unit window.Unit) int {
	switch {
	case s.unit == unit:
		return s.count
	case s.unit == window.Week && unit == window.Day:
		return 7 * s.count
	case s.unit == window.Day && unit == window.Week && s.count%7 == 0:
		return s.count / 7
	}
	return 0
}

// Windows describes windows of a size that start at every step. Errors call the two by the given names.
func Windows(size, step Span, zone *time.Location, sizeName, stepName string) (window.Spec, error) {
	if size.all && step.all {
		return window.All(), nil
	} else if size.all || step.all {
		return window.Spec{}, fmt.Errorf("%s all is one window over the whole stream, so it takes no %s", sizeName, stepName)
	}
	if step.unit != 0 && size.in(step.unit) > 0 {
		return window.Calendar(size.in(step.unit), step.unit, zone).EveryUnits(step.count), nil
	}
	switch {
	case size.unit == window.Month || step.unit == window.Month:
		return window.Spec{}, fmt.Errorf("months differ in length, so %s and %s must both be in months or neither", sizeName, stepName)
	case (size.unit != 0 || step.unit != 0) && zone != time.UTC:
		return window.Spec{}, fmt.Errorf("days in %v differ in length, so write %s and %s both in d or both in w to follow "+
			"its calendar, or both in hours for fixed lengths, as in %s %s %s %s",
			zone, sizeName, stepName, sizeName, durations.Format(size.length), stepName, durations.Format(step.length))
	case step.unit == window.Week:
		return window.Interval(size.length).Every(step.length).Offset(epochMonday), nil
	}
	return window.Interval(size.length).Every(step.length), nil
}

// Columns returns the names of the times that come with a window's results. Early says that it reports while it is open.
func Columns(spec window.Spec, early bool) (names []string) {
	if spec.EventTime() && !IsAll(spec) {
		names = []string{"window_start", "window_end"}
	}
	if early {
		names = append(names, "as_of")
	}
	return names
}

// IsAll reports whether a window is the one over the whole stream.
func IsAll(spec window.Spec) bool { return spec.String() == window.All().String() }

// Times returns the values of those columns. The final result of the whole stream is as of no time.
func Times(start, end, asOf time.Time, early bool, zone *time.Location) (values []typesys.Value) {
	if !end.IsZero() {
		values = []typesys.Value{expr.TimeValue(start, zone), expr.TimeValue(end, zone)}
	}
	if early && asOf.IsZero() {
		return append(values, typesys.NullValue())
	} else if early {
		return append(values, expr.TimeValue(asOf, zone))
	}
	return values
}

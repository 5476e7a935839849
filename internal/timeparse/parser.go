// Package timeparse reads times as people and programs write them, into
// nanoseconds since the Unix epoch.
package timeparse

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// Why a text is not a time.
var (
	ErrEmpty     = errors.New("the time is missing")
	ErrSyntax    = errors.New("is not a time")
	ErrRange     = errors.New("is outside the years 1678 to 2261")
	ErrAmbiguous = errors.New("is ambiguous")

	errOrder  = fmt.Errorf("%w: it may be day first (format dmy) or month first (format mdy)", ErrAmbiguous)
	errYear   = fmt.Errorf("%w: its year may be first (format %%y-%%m-%%d) or last (format dmy or mdy)", ErrAmbiguous)
	errSerial = fmt.Errorf("%w: it may count seconds (format s) or a spreadsheet's days (format excel)", ErrAmbiguous)
	errSpan   = fmt.Errorf("%w: it may be a range, whose start is wanted (format range), or have an offset (a format with %%z)", ErrAmbiguous)

	// ErrNoYear is an [ErrAmbiguous] that [Parser.SetYear] settles.
	ErrNoYear = fmt.Errorf("%w: it has no year", ErrAmbiguous)
)

// Parser reads the times of one input. It keeps a cache, so each goroutine needs its own copy.
type Parser struct {
	Habits
	zone   *time.Location
	layout string
	minute minuteCache
	// guessedUnit says that Numbers comes from a survey and not from the format.
	guessedUnit bool
	// fractionAt is where digits of a second stand in the layout's text, if it cannot say so itself.
	fractionAt int
	// yearless says that the layout has no year.
	yearless bool
	year     int
	memory   Memory
}

// New returns a parser. The format is empty to detect it, or s, ms, us, ns,
// excel, dmy, mdy, range, a strftime pattern or a Go layout. A nil zone is UTC.
func New(format string, zone *time.Location) (Parser, error) {
	p := Parser{zone: cmp.Or(zone, time.UTC)}
	var err error
	switch strings.ToLower(format) {
	case "", "auto", "rfc3339", "iso8601":
	case "s", "unix", "epoch", "%s":
		p.Numbers = Seconds
	case "ms":
		p.Numbers = Millis
	case "us", "µs", "μs":
		p.Numbers = Micros
	case "ns":
		p.Numbers = Nanos
	case "excel":
		p.Numbers = Excel
	case "dmy":
		p.Order = DayFirst
	case "mdy":
		p.Order = MonthFirst
	case "range":
		p.Ranges = RangeStarts
	default:
		err = p.setLayout(format)
	}
	return p, err
}

// Parse reads one time. It keeps no reference to text.
func (p *Parser) Parse(text string) (int64, error) {
	if p.layout == "" {
		if t, ok := p.iso(text); ok {
			return t, nil
		}
	}
	if text = strings.TrimSpace(text); text == "" {
		return 0, ErrEmpty
	}
	t, err := p.parse(text)
	if err != nil {
		return 0, fmt.Errorf("%.60q %w", text, err)
	}
	return t, nil
}

func (p *Parser) parse(text string) (int64, error) {
	if p.layout != "" {
		return p.byLayout(text)
	}
	if n, ok := readNumber(text); ok {
		return p.fromNumber(n, text)
	}
	c, err := spell(text, p.Habits)
	if err != nil {
		return 0, err
	}
	if c.span.found && p.Ranges != RangeStarts {
		if c.span.certain || p.Ranges == OffsetsOrRanges {
			return 0, errSpan
		}
		c.offset, c.hasOffset = -60*c.span.end, true
	}
	return p.instant(c)
}

// civil is a time as a calendar and a clock show it.
type civil struct {
	year, month, day, hour, minute, second, nanos int
	// offset is in seconds east of UTC, and counts only if hasOffset.
	offset    int
	hasOffset bool
	// abbreviation is a zone's short name, such as CET.
	abbreviation string
	// iso says that a T precedes the clock.
	iso, yearless bool
	span          span
	// clockDigits counts the digits of a clock that was written as one number.
	clockDigits int
}

// wall returns c's seconds since the epoch as if it were in UTC.
func (c *civil) wall() (int64, bool) {
	if c.month < 1 || c.month > 12 || c.day < 1 || c.minute > 59 || c.second > 60 ||
		c.hour > 23 && (c.hour > 24 || c.minute+c.second+c.nanos > 0) {
		return 0, false
	}
	date := time.Date(c.year, time.Month(c.month), c.day, 0, 0, 0, 0, time.UTC)
	return date.Unix() + int64(c.hour*3600+c.minute*60+c.second), c.day <= 28 || date.Day() == c.day
}

func (p *Parser) instant(c civil) (int64, error) {
	if c.yearless {
		if p.year == 0 {
			return 0, ErrNoYear
		}
		c.year = p.yearOf(c.month, c.day)
	}
	wall, ok := c.wall()
	switch {
	case !ok:
		return 0, ErrSyntax
	case c.hasOffset:
		return nanoseconds(wall-int64(c.offset), int64(c.nanos))
	case c.abbreviation == "":
		return nanoseconds(p.place(wall), int64(c.nanos))
	}
	if strings.EqualFold(c.abbreviation, p.zone.String()) && strings.Contains(c.abbreviation, "/") {
		return nanoseconds(p.place(wall), int64(c.nanos))
	}
	// An abbreviation means different things around the world, so only the parser's zone can explain it.
	for _, days := range [...]int64{0, -1, 1, -182} {
		if name, offset := time.Unix(wall+days*day, 0).In(p.zone).Zone(); strings.EqualFold(name, c.abbreviation) {
			return nanoseconds(wall-int64(offset), int64(c.nanos))
		}
	}
	return 0, fmt.Errorf("%w in the zone %s, which has no %.40s", ErrSyntax, p.zone, c.abbreviation)
}

const day = 24 * 60 * 60

// limit bounds a time's seconds. It leaves out the last at each end, as the extremes stand for the infinities.
const limit = math.MaxInt64 / 1_000_000_000

func nanoseconds(seconds, nanos int64) (int64, error) {
	if seconds >= limit || seconds <= -limit {
		return 0, ErrRange
	}
	return seconds*1e9 + nanos, nil
}

// Zone returns the zone of times that carry no offset.
func (p *Parser) Zone() *time.Location { return p.zone }

// FixedZone returns the zone of an offset such as +05:30, -0800 or UTC+2, or nil.
func FixedZone(name string) *time.Location {
	offset := strings.TrimPrefix(strings.TrimPrefix(strings.ToUpper(name), "UTC"), "GMT")
	east, rest, ok := readOffset(offset)
	if !ok || rest != "" || east < furthestWest || east > 14*60*60 {
		return nil
	}
	return time.FixedZone(time.Unix(0, 0).In(time.FixedZone("", east)).Format("-07:00"), east)
}

package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

const nanosPerSecond = int64(time.Second)

func instantOf(nanos int64) Number {
	t := time.Unix(0, nanos)
	return Number{uint64(t.Unix()), uint64(t.Nanosecond()), instantNumber}.flagged()
}

func (n Number) time() time.Time { return time.Unix(n.int(), int64(n.high)) }

// seconds gives a time in seconds, and any other number as it is.
func seconds(n Number) Number {
	if !n.isTime() {
		return n
	}
	return add(intOf(n.int()), decimal{digits: uint128{0, n.high}, scale: 9}.number())
}

func nanoseconds(t Number) Number {
	return add(multiply(intOf(t.int()), intOf(nanosPerSecond)), intOf(int64(t.high)))
}

var clockText = regexp.MustCompile(`^(\d{1,3}):([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,9}))?)?(?:[ \x{202f}]?([AaPp])\.?[Mm]\.?)?$`)

// clockOf reads a time of day such as 9:30 or 9:30:15 pm, or a span such as 36:10:00. For other text it is missing.
func clockOf(text string) Number {
	if !strings.Contains(text[:min(len(text), 4)], ":") {
		return Number{}
	}
	parts := clockText.FindStringSubmatch(text)
	if parts == nil {
		return Number{}
	}
	hour, minute, second := plainDigits(parts[1]).bits, plainDigits(parts[2]).bits, plainDigits(parts[3]).bits
	switch half := strings.ToLower(parts[5]); {
	case half != "" && hour > 12, parts[3] == "" && hour > 24:
		return Number{}
	case half == "a":
		hour %= 12
	case half == "p":
		hour = hour%12 + 12
	}
	return Number{hour*3600 + minute*60 + second, plainDigits(parts[4]).bits * powersOfTen[9-len(parts[4])], clockNumber}.flagged()
}

func clockValue(n Number) typesys.Value {
	return typesys.TextValue(fmt.Sprintf("%02d", n.bits/3600) + n.time().UTC().Format(":04:05.999999999"))
}

func startsAsISO(text string) bool {
	return len(text) >= len(time.DateOnly) && text[4] == '-' && text[7] == '-' && !plainDigits(text[:4]).Missing() && isDigit(text[5]) && isDigit(text[9])
}

// resemblesTime keeps words, numbers, and versions such as 1.2.10 from passing for times.
func resemblesTime(text string) bool {
	runs, run, longest, digits, numeric := 0, 0, 0, 0, true
	for i := range len(text) {
		if !isDigit(text[i]) {
			isSign := text[i] == '-' && (i == 0 || text[i-1]|0x20 == 'e')
			run, numeric = 0, numeric && (isSign || strings.IndexByte(".,+eE", text[i]) >= 0)
			continue
		}
		run++
		if run == 1 {
			runs++
		}
		longest, digits = max(longest, run), digits+1
	}
	if numeric {
		return runs == 3 && strings.Count(text, ".") == 2 && (longest == 4 || longest == 2 && digits == 6)
	}
	return runs >= 2 || digits == 4 && !isDigit(text[0])
}

// timeReader reads each time on its own, so that the result depends on no other row. It is safe from many goroutines.
type timeReader struct {
	formatted, detecting, dayFirst, monthFirst timeparse.Parser
	// fault is that of the format. With isPattern the format alone tells times from other text.
	fault     error
	isPattern bool
	hasYear   bool
}

func (s *Scope) newTimeReader(format string, zone *time.Location) *timeReader {
	r := &timeReader{hasYear: s.Year != 0, isPattern: strings.ContainsAny(format, "%6") && format != "%s" && !strings.EqualFold(format, "iso8601")}
	for parser, format := range map[*timeparse.Parser]string{&r.formatted: format, &r.detecting: "", &r.dayFirst: "dmy", &r.monthFirst: "mdy"} {
		if made, err := timeparse.New(format, zone); err != nil {
			r.fault = err
		} else {
			made.SetYear(s.Year)
			*parser = made
		}
	}
	return r
}

// read gives an instant, or a time of day. The format is that of the event time, so other fields need not have it.
func (r *timeReader) read(text string) (Number, error) {
	if r.fault != nil {
		return Number{}, r.fault
	}
	text = strings.TrimSpace(text)
	if clock := clockOf(text); !clock.Missing() {
		return clock, nil
	}
	t, err := parseInstant(r.formatted, text)
	if err != nil && r.isPattern && resemblesTime(text) {
		return parseInstant(r.detecting, text)
	}
	return t, err
}

// guess is read for text that need not be a time. Its error may be a bare [timeparse.ErrSyntax].
func (r *timeReader) guess(text string) (Number, error) {
	if !r.isPattern && !resemblesTime(strings.TrimSpace(text)) && (!r.hasYear || !isWrittenAsTime(text)) {
		return Number{}, timeparse.ErrSyntax
	}
	return r.read(text)
}

// withOrder is read for a caller to whom the order of day and month does not matter.
func (r *timeReader) withOrder(text string) (Number, error) {
	t, err := r.read(text)
	if errors.Is(err, timeparse.ErrAmbiguous) {
		return parseInstant(r.dayFirst, text)
	}
	return t, err
}

var fourDigits = regexp.MustCompile(`\b\d{4}\b`)

// parseInstant also reads years that are out of the parser's range, such as the 9999 of "no end": the calendar repeats every 400.
func parseInstant(parser timeparse.Parser, text string) (Number, error) {
	const cycleYears, cycleSeconds, firstYear = 400, 146097 * 24 * 3600, 1800
	// A date that lacks a part is one only where its text has the wrong order: 2019-20 may be a season.
	// Given a year, the parser takes dates without one already.
	if strings.Contains(text, ":") || parser.Dates == timeparse.Yearless && !fourDigits.MatchString(text) {
		parser.Dates = timeparse.Yearless
	} else if plainDigits(text[:min(len(text), 4)]).Missing() {
		parser.Dates = timeparse.Monthly
	}
	nanos, err := parser.Parse(text)
	if err == nil {
		return instantOf(nanos), nil
	}
	if !errors.Is(err, timeparse.ErrRange) {
		return Number{}, err
	}
	if at := fourDigits.FindStringIndex(text); at != nil && resemblesTime(text) {
		year := plainDigits(text[at[0]:at[1]]).int()
		near := firstYear + ((year-firstYear)%cycleYears+cycleYears)%cycleYears
		if nanos, err := parser.Parse(text[:at[0]] + strconv.FormatInt(near, 10) + text[at[1]:]); err == nil {
			t := instantOf(nanos)
			t.bits += uint64((year - near) / cycleYears * cycleSeconds)
			return t, nil
		}
	}
	return Number{}, err
}

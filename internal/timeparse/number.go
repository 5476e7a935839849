package timeparse

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/jsonscan"
)

// number is a decimal held exactly: a float64 has too few digits for nanoseconds.
type number struct {
	negative   bool
	whole      uint64
	billionths int
}

func readNumber(s string) (n number, ok bool) {
	text := s
	if n.negative = s[0] == '-'; n.negative || s[0] == '+' {
		s = s[1:]
	}
	i := 0
	if len(s) >= 8 {
		n.whole, i = eightDigits(jsonscan.Word(s))
	}
	for ; i < len(s) && isDigit(s[i]); i++ {
		if n.whole > math.MaxInt64/10 {
			n.whole = math.MaxInt64
		} else {
			n.whole = n.whole*10 + uint64(s[i]-'0')
		}
	}
	rest := s[i:]
	if len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') {
		n.billionths, rest = fraction(rest[1:])
	}
	if i == 0 || rest == "" || rest[0]|0x20 != 'e' {
		return n, i > 0 && rest == ""
	}
	f, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil {
		return n, false
	}
	return readNumber(strconv.FormatFloat(f, 'f', -1, 64))
}

// eightDigits returns the number that a word spells and 8, or zeros unless it is all digits.
func eightDigits(word uint64) (value uint64, count int) {
	const ones = 0x0101010101010101
	digits := word - '0'*ones
	if (digits|(digits+(0x7f-9)*ones))&(0x80*ones) != 0 {
		return 0, 0
	}
	pairs := (digits*10 + digits>>8) & 0x00ff00ff00ff00ff
	fours := (pairs*100 + pairs>>16) & 0x0000ffff0000ffff
	return (fours*10_000 + fours>>32) & 0xffffffff, 8
}

// unit gives the unit in which n falls between 1973 and 5138, or seconds for less.
func (n number) unit() Numbers {
	switch {
	case n.whole < 1e11:
		return Seconds
	case n.whole < 1e14:
		return Millis
	case n.whole < 1e17:
		return Micros
	}
	return Nanos
}

var (
	unitNames   = [...]string{Seconds: "seconds", Millis: "milliseconds", Micros: "microseconds", Nanos: "nanoseconds"}
	unitFormats = [...]string{Seconds: "s", Millis: "ms", Micros: "us", Nanos: "ns"}
)

// isRecent reports whether n, in its own unit, lies between 1990 and 2100. In any other it is then before March 1970, or too late.
func (n number) isRecent() bool {
	const year1990, year2100 = 631_152_000, 4_102_444_800
	seconds := n.whole / uint64(powersOfTen[3*(n.unit()-Seconds)])
	return !n.negative && seconds >= year1990 && seconds < year2100
}

// Epoch reads a number that can only be an epoch time of the years 1990 to 2099, in whichever unit.
func Epoch(text string) (nanos int64, ok bool) {
	if text == "" {
		return 0, false
	}
	n, ok := readNumber(text)
	if !ok || !n.isRecent() || calendarFormat(text) != "" {
		return 0, false
	}
	nanos, err := new(Parser).fromNumber(n, text)
	return nanos, err == nil
}

// calendars lists the ways to write a date as one number, beyond those that [compact] reads.
var calendars = [...]struct{ format, layout, least string }{
	{"%Y", "2006", ""}, {"%Y%m", "200601", ""}, {"%y%m%d", "060102", ""}, {"%d%m%y", "020106", ""}, {"%m%d%y", "010206", ""},
	{"%Y%j", "2006002", ""}, {"%d%m%Y", "02012006", ""}, {"%m%d%Y", "01022006", ""}, {"%y%m%d%H", "06010215", ""},
	// Ten digits below these are the epoch seconds of our own years.
	{"%Y%m%d%H", "2006010215", "19"}, {"%y%m%d%H%M", "0601021504", "19"},
	{"%y%m%d%H%M%S", "060102150405", ""},
}

// calendarFormat returns a format by which a number is a date of the years 1700 to 2100, or "".
func calendarFormat(text string) string {
	if whole, _, _ := strings.Cut(text, "."); len(whole) == 4 || strings.HasSuffix(text, ".0") {
		text = whole
	}
	for _, c := range calendars {
		if len(text) == len(c.layout) && text >= c.least {
			t, err := time.Parse(c.layout, text)
			if err == nil && t.Year() >= 1700 && t.Year() <= 2100 {
				return c.format
			}
		}
	}
	return ""
}

// isWeekOrQuarter reports whether a number may be 202453 or 20244.
func isWeekOrQuarter(text string) bool {
	if century := twoDigits(text); century != 19 && century != 20 || len(text) < 5 || twoDigits(text[2:]) > 99 {
		return false
	}
	period, digits := leadingNumber(text[4:])
	return digits == len(text)-4 && period > 0 && (digits == 1 && period <= 4 || digits == 2 && period <= 53)
}

func (p *Parser) fromNumber(n number, text string) (int64, error) {
	unit := p.Numbers
	if unit == BySize {
		unit = n.unit()
	}
	switch unit {
	case Compact:
		c, ok := compact(text)
		if !ok {
			return 0, ErrSyntax
		}
		return p.instant(c)
	case SecondsOrExcel:
		return 0, errSerial
	case CountOrCalendar:
		if calendarFormat(text) == "" && isWeekOrQuarter(text) {
			return 0, fmt.Errorf("%w: it may count seconds (format s), or be a week or a quarter, which must be written as 2024-W05 or 2024-Q1", ErrAmbiguous)
		}
		return 0, fmt.Errorf("%w: it may count from 1970 (format %s) or spell a date (format %s)",
			ErrAmbiguous, unitFormats[n.unit()], cmp.Or(calendarFormat(text), "such as %Y%m%d"))
	case Excel:
		if n.negative || n.whole > 1e6 {
			return 0, ErrRange
		}
		const daysBeforeEpoch = 25569
		millis := (int64(n.billionths)*day + 500_000) / 1e6
		wall := (int64(n.whole)-daysBeforeEpoch)*day + millis/1000
		return nanoseconds(p.place(wall), millis%1000*1e6)
	default:
		if own := n.unit(); own != unit && p.guessedUnit && n.isRecent() {
			return 0, fmt.Errorf("looks like %s, but the input's times are %s", unitNames[own], unitNames[unit])
		}
		size := uint64(powersOfTen[3*(Nanos-unit)])
		overflow, whole := bits.Mul64(n.whole, size)
		if overflow != 0 || whole >= limit*1e9 {
			return 0, ErrRange
		}
		t := int64(whole + uint64(n.billionths)*size/1e9)
		if n.negative {
			t = -t
		}
		return t, nil
	}
}

// compact reads 20210818, 202108181516 or 20210818151623 in the years 1900 to 2099. The last may have a fraction, or milliseconds.
func compact(s string) (civil, bool) {
	nanos := 0
	if len(s) == 17 || len(s) > 15 && s[14] == '.' {
		var rest string
		nanos, rest = fraction(strings.TrimPrefix(s[14:], "."))
		if rest == "" {
			s = s[:14]
		}
	}
	if len(s) != 8 && len(s) != 12 && len(s) != 14 {
		return civil{}, false
	}
	var pairs [7]int
	for i := range len(s) / 2 {
		if pairs[i] = twoDigits(s[2*i:]); pairs[i] > 99 {
			return civil{}, false
		}
	}
	c := civil{year: pairs[0]*100 + pairs[1], month: pairs[2], day: pairs[3], hour: pairs[4], minute: pairs[5], second: pairs[6], nanos: nanos}
	_, ok := c.wall()
	return c, ok && (pairs[0] == 19 || pairs[0] == 20)
}

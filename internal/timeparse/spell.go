package timeparse

import (
	"strings"
	"time"
	"unicode/utf8"
)

// speller gathers the parts of a written time, which come in many orders.
type speller struct {
	civil
	// parts are the date's numbers as written.
	parts [3]struct{ value, digits int }
	count int
	// separator follows the first of them.
	separator            byte
	hasClock, hasSeconds bool
	// period is q, m, w or d where the year is followed by the number of a quarter, month, week or day.
	period byte
	habits Habits
}

// marks only part the numbers of a time. Some are those of Chinese, Japanese and Korean dates.
const marks = " ,-/.:_@|\u00a0\u202f年月日년월일"

// bare drops what programs put around a time.
func bare(text string) string {
	if last := len(text) - 1; last > 0 && (text[0] == '[' && text[last] == ']' || text[0] == '(' && text[last] == ')') {
		text = text[1:last]
	}
	text, _, _ = strings.Cut(text, " m=") // the monotonic reading that Go prints
	return strings.Trim(text, `='"`)
}

// spell reads a date in numbers or with an English month, and any clock and zone.
func spell(text string, habits Habits) (civil, error) {
	sp := speller{habits: habits}
	for s, ok := bare(text), true; s != ""; {
		if sp.hasClock && !sp.hasOffset {
			sp.span = readSpan(s, sp.hasSeconds)
			if sp.span.found {
				break
			}
		}
		switch b := s[0]; {
		case isDigit(b):
			s, ok = sp.number(s)
		case isLetter(b):
			s, ok = sp.word(s)
		case sp.hasClock && (b == '+' || b == '-') && sp.offset == 0:
			sp.offset, s, ok = readOffset(s)
			sp.hasOffset = true
		case sp.hasOffset && (b == '(' && s[len(s)-1] == ')' || b == '[' && s[len(s)-1] == ']'):
			s = "" // a zone's name, which adds nothing to its offset
		default:
			mark, size := utf8.DecodeRuneInString(s)
			s, ok = s[size:], strings.ContainsRune(marks, mark)
		}
		if !ok {
			return civil{}, ErrSyntax
		}
	}
	err := sp.arrange()
	return sp.civil, err
}

func isLetter(b byte) bool { return b|0x20-'a' < 26 }

func leadingNumber(s string) (value, digits int) {
	for digits < len(s) && digits < 9 && isDigit(s[digits]) {
		value, digits = value*10+int(s[digits]-'0'), digits+1
	}
	return value, digits
}

func (sp *speller) number(s string) (rest string, ok bool) {
	value, digits := leadingNumber(s)
	rest = s[digits:]
	dated := sp.count == 3 || sp.count == 2 && (sp.month > 0 || sp.period == 'd')
	switch {
	case digits > 8 && sp.count == 0:
		value, _ = leadingNumber(s[:8])
		digits, rest = 8, s[8:]
	case digits == 3 && sp.count == 1 && sp.separator == '-' && sp.parts[0].digits == 4:
		sp.period, digits = 'd', 2
	}
	switch {
	case sp.hasClock && dated:
		return "", false
	case !sp.hasClock && digits <= 2 && strings.HasPrefix(rest, ":"):
		return sp.clock(s, ":")
	case dated && digits <= 2 && strings.HasPrefix(rest, "."):
		return sp.clock(s, ".")
	case dated && digits <= 2 && len(rest) > 1 && rest[0] == 'h' && isDigit(rest[1]):
		return sp.clock(s, "h")
	case dated && sp.iso && (digits == 4 || digits == 6):
		return sp.clock(s, "")
	case dated && !sp.iso && digits <= 6 && (digits > 2 || sp.habits.ClockDigits > 0):
		sp.clockDigits = max(digits+digits%2, sp.habits.ClockDigits)
		return sp.clock("000000"[:sp.clockDigits-digits]+s, "")
	case dated && digits <= 2:
		sp.hour, sp.hasClock = value, true
		return rest, true
	case digits == 8 && sp.count == 0:
		sp.parts[0].value, sp.parts[1].value, sp.parts[2].value = value/10000, value/100%100, value%100
		sp.parts[0].digits, sp.count = 4, 3
		return rest, true
	case dated || digits == 3 || digits > 4:
		return "", false
	}
	if sp.count == 0 && rest != "" {
		sp.separator = rest[0]
	}
	sp.parts[sp.count].value, sp.parts[sp.count].digits = value, digits
	sp.count++
	return rest, true
}

func (sp *speller) clock(s, separator string) (rest string, ok bool) {
	sp.hasClock = true
	hour, digits := leadingNumber(s[:2])
	s = s[digits+len(separator):]
	if sp.hour, sp.minute = hour, twoDigits(s); sp.minute > 59 {
		return "", false
	}
	s = s[2:]
	if after, found := strings.CutPrefix(s, separator); found && twoDigits(after) < 100 {
		sp.second, s, sp.hasSeconds = twoDigits(after), after[2:], true
		// After a colon, fewer than three digits may be a count of milliseconds or of frames.
		_, digits := leadingNumber(s[min(1, len(s)):])
		if digits > 0 && (s[0] == '.' || s[0] == ',' || s[0] == ':' && digits%3 == 0) {
			sp.nanos, s = fraction(s[1:])
		}
	}
	return s, s == "" || !isDigit(s[0])
}

func (sp *speller) word(s string) (rest string, ok bool) {
	size := 0
	for size < len(s) && isLetter(s[size]) {
		size++
	}
	if size == 1 && len(s) >= 3 && strings.EqualFold(s[1:3], ".m") {
		size = 3
	}
	word, rest := s[:size], s[size:]
	if sp.hasClock && len(rest) > 1 && rest[0] == '/' && isLetter(rest[1]) {
		sp.abbreviation = s // a zone's whole name
		return "", true
	}
	is := func(choices ...string) bool {
		for _, choice := range choices {
			if strings.EqualFold(word, choice) {
				return true
			}
		}
		return false
	}
	abbreviates := func(name string) bool { return size >= 3 && size <= len(name) && is(name[:size]) }
	switch {
	case is("t"):
		sp.iso = true
		return rest, true
	case is("at", "of", "st", "nd", "rd", "th", "uhr"):
		return rest, true
	case is("q", "m", "w") && sp.period == 0 && sp.count <= 1 && rest != "" && isDigit(rest[0]):
		sp.period = word[0] | 0x20
		return rest, true
	case is("z", "utc", "gmt", "ut"):
		sp.hasOffset = true
		return rest, true
	case is("am", "a.m", "pm", "p.m"):
		ok = sp.hasClock && !sp.hasOffset && sp.hour <= 12
		if sp.hour %= 12; word[0]|0x20 == 'p' {
			sp.hour += 12
		}
		return rest, ok
	}
	for month := time.January; month <= time.December; month++ {
		if abbreviates(month.String()) && sp.month == 0 {
			sp.month = int(month)
			return rest, true
		}
	}
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		if abbreviates(weekday.String()) {
			return rest, true
		}
	}
	ok = sp.hasClock && sp.abbreviation == "" && size >= 3 && size <= 5
	sp.abbreviation = word
	return rest, ok
}

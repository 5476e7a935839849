package timeparse

import (
	"regexp"
	"slices"
	"strings"
)

var (
	dayName   = regexp.MustCompile(`(?i)^(dd?|dy|tag|jour|d[ií]a)$|day`)
	monthName = regexp.MustCompile(`(?i)^(mm?|mo|mon|mth|monat|mois|m[eê]s)$|month`)
)

// OrderParts takes the order of day and month from the names of a time's columns, unless the format gives it.
// It returns the names in the order that [Parser.Join] needs.
func (p *Parser) OrderParts(names []string) []string {
	if !p.LacksOrder() {
		return names
	}
	day := slices.IndexFunc(names, dayName.MatchString)
	month := slices.IndexFunc(names, func(name string) bool { return monthName.MatchString(name) && !dayName.MatchString(name) })
	switch {
	case day == 0 && month == 1:
		p.Order = DayFirst
	case month == 0 && day == 1:
		p.Order = MonthFirst
	case day == 1 && month == 2:
		return slices.Concat([]string{names[0], names[month], names[day]}, names[3:])
	}
	return names
}

// Join appends to dst the one time that several columns spell: a date and a clock, or a year,
// a month, a day and so on. For a pattern, it puts a space between them.
func (p *Parser) Join(dst []byte, parts []string) []byte {
	dateParts, counted := 1, false
	for i, part := range parts {
		part = strings.TrimSpace(part)
		if whole, cut := strings.CutSuffix(part, ".0"); cut && isShortNumber(whole) {
			part = whole // a data frame turns a column with gaps into floats
		}
		if p.layout == "" && i == 0 && len(parts) > 1 && isClock(strings.TrimSpace(parts[1])) {
			part = withoutMidnight(part)
		} else if p.layout == "" && i > 0 {
			part = withoutDayZero(part)
		}
		number := isShortNumber(part)
		switch {
		case i == 0:
			if number || !strings.ContainsAny(part, "0123456789") {
				dateParts = 3
			}
		case p.layout != "":
			dst = append(dst, ' ')
		case i < dateParts && !strings.Contains(part, ":"):
			dst = append(dst, '-')
		case i > dateParts && counted && part != "" && isDigit(part[0]):
			dst = append(dst, ':')
			if twoDigits(part) > 99 {
				dst = append(dst, '0')
			}
		default:
			dst = append(dst, ' ')
		}
		dst, counted = append(dst, part...), number
	}
	return dst
}

func isShortNumber(s string) bool {
	_, digits := leadingNumber(s)
	return digits > 0 && digits <= 4 && digits == len(s)
}

// isClock reports whether s starts with a digit and is an hour or has a colon.
func isClock(s string) bool {
	return s != "" && isDigit(s[0]) && (len(s) <= 2 || strings.Contains(s, ":"))
}

// withoutMidnight drops the clock that a spreadsheet or a data frame writes after a bare date.
func withoutMidnight(date string) string {
	start := strings.LastIndexAny(date[:max(strings.IndexByte(date, ':'), 0)], " T")
	if start < 0 {
		return date
	}
	clock := date[start+1:]
	if rest, twelve := strings.CutPrefix(clock, "12:"); twelve && strings.HasSuffix(rest, "AM") {
		clock = strings.TrimSuffix(rest, "AM")
	}
	if strings.Trim(clock, "0:. ") != "" {
		return date
	}
	return date[:start]
}

// withoutDayZero drops the date that they write before a bare clock.
func withoutDayZero(clock string) string {
	for _, date := range [...]string{"1899-12-30", "1899-12-31", "1900-01-01", "0 days"} {
		if rest, found := strings.CutPrefix(clock, date); found && strings.Contains(rest, ":") {
			return rest[1:]
		}
	}
	return clock
}

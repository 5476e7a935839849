package timeparse

import (
	"errors"
	"strings"
)

// The years 2000 and 2040 as a spreadsheet counts them.
const serial2000, serial2040 = 36526, 51136

// Survey learns an input's [Habits] from its times. The zero value is ready.
type Survey struct {
	units                                        [Nanos + 1]int
	numbers, zeros, compacts, serials, calendars int
	dates                                        [Monthly + 1]int
	spans                                        spanSurvey
	clockDigits                                  int
	dayFirst, monthFirst                         bool
	ambiguous                                    bool
}

// Add takes note of one time.
func (s *Survey) Add(text string) {
	if text = strings.TrimSpace(text); text == "" {
		return
	}
	if n, ok := readNumber(text); ok {
		s.addNumber(n, text)
		return
	}
	if _, digits := leadingNumber(text); digits == 4 && len(text) >= 19 && text[16] == ':' {
		s.dates[Whole]++
		return // the commonest form leaves nothing open
	}
	for dates := range Dates(len(s.dates)) {
		c, err := spell(text, Habits{Dates: dates})
		if errors.Is(err, ErrSyntax) {
			continue
		}
		s.dates[dates]++
		s.clockDigits = max(s.clockDigits, c.clockDigits)
		if c.span.found {
			s.spans.add(c)
		}
		if err != nil {
			s.ambiguous = true
		} else if _, digits := leadingNumber(text); digits < 4 {
			s.addOrder(text, dates)
		}
		return
	}
}

func (s *Survey) addNumber(n number, text string) {
	if n.whole == 0 {
		s.zeros++ // zero is the same in every unit
		return
	}
	s.numbers++
	s.units[n.unit()]++
	if !n.negative && n.whole >= serial2000 && n.whole < serial2040 {
		s.serials++
	}
	if _, ok := compact(text); ok {
		s.compacts++
	}
	// Trying each calendar is slow, and stops once they have lost.
	if (s.numbers < 100 || 2*s.calendars > s.numbers) && (calendarFormat(text) != "" || isWeekOrQuarter(text)) {
		s.calendars++
	}
}

// addOrder notes what a date that can be read shows about the order of day and month.
func (s *Survey) addOrder(text string, dates Dates) {
	read := func(order Order) (civil, bool) {
		c, err := spell(text, Habits{Order: order, Dates: dates})
		_, ok := c.wall()
		return c, err == nil && ok
	}
	asDay, byDay := read(DayFirst)
	asMonth, byMonth := read(MonthFirst)
	if byDay != byMonth {
		s.dayFirst, s.monthFirst = s.dayFirst || byDay, s.monthFirst || byMonth
	} else if byDay && asDay != asMonth {
		s.ambiguous = true // with dots the day is first, unless a later date says otherwise
	}
}

// Undecided reports whether dates were seen whose order only later times can show.
func (s *Survey) Undecided() bool { return s.ambiguous && !s.dayFirst && !s.monthFirst }

// Habits returns what the times so far show. The unit is that of the median
// number, so that a stray cannot decide it.
func (s *Survey) Habits() Habits {
	h := Habits{Ranges: s.spans.ranges(), ClockDigits: s.clockDigits}
	for dates, count := range s.dates {
		if count > s.dates[h.Dates] && count > s.numbers {
			h.Dates = Dates(dates)
		}
	}
	switch {
	case s.dayFirst && s.monthFirst:
		h.Order = Mixed
	case s.dayFirst:
		h.Order = DayFirst
	case s.monthFirst:
		h.Order = MonthFirst
	}
	for seen := 0; 2*seen < s.numbers; seen += s.units[h.Numbers] {
		h.Numbers++
	}
	if 10*s.serials > 9*s.numbers {
		h.Numbers = SecondsOrExcel
	}
	if 10*s.calendars > 9*(s.numbers+s.zeros) {
		h.Numbers = CountOrCalendar
	}
	if 10*s.compacts > 9*s.numbers {
		h.Numbers = Compact
	}
	return h
}

// LacksOrder reports whether a survey could tell the parser the order of day and month.
func (p *Parser) LacksOrder() bool { return p.layout == "" && p.Order == Unknown }

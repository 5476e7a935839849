package timeparse

import "cmp"

// Habits are what one text cannot show but a whole input can; see [Survey].
// Checkpoints hold them, so each zero value means what it meant when its field did not exist.
type Habits struct {
	Order   Order
	Numbers Numbers
	Dates   Dates
	Ranges  Ranges
	// ClockDigits is 4 or 6 where clocks are numbers that may lack leading zeros, as 517 for 05:17.
	ClockDigits int
	Flow        Flow
	// Jitter is how many seconds a row may lie against the flow.
	Jitter int64
}

// Order is the order of day and month in a date that ends in its year.
type Order uint8

// The orders. Mixed is that of an input which showed both.
const (
	Unknown Order = iota
	DayFirst
	MonthFirst
	Mixed
)

// Numbers says what a time that is a bare number counts.
type Numbers uint8

// The meanings of a number. With BySize, each number's own size decides.
const (
	BySize Numbers = iota
	Seconds
	Millis
	Micros
	Nanos
	// Compact is 20210818, 202108181516 or 20210818151623.
	Compact
	// Excel counts local days from 30 December 1899.
	Excel
	// SecondsOrExcel is that of an input whose numbers nearly all fit both.
	SecondsOrExcel
	// CountOrCalendar is that of an input whose numbers nearly all spell dates, such as 2024 or 2024030315.
	CountOrCalendar
)

// Dates says what a date may leave out. Among whole dates, a shorter one has been cut off.
type Dates uint8

// The forms of date.
const (
	Whole Dates = iota
	// Yearless is Mar 3 10:15:00.
	Yearless
	// Monthly is 2024-03 or Mar 2024.
	Monthly
)

// Ranges says what to make of 09:00-10:00, which may be a range or a clock with its offset.
type Ranges uint8

// The readings of 09:00-10:00.
const (
	Offsets Ranges = iota
	OffsetsOrRanges
	RangeStarts
)

// Flow is how an input's times run from row to row.
type Flow uint8

// The flows.
const (
	Rising Flow = iota
	Falling
	Unordered
)

// Adopt takes on the habits that the parser's format left open.
func (p *Parser) Adopt(h Habits) {
	p.guessedUnit = p.Numbers == BySize
	h.Order, h.Numbers = cmp.Or(p.Order, h.Order), cmp.Or(p.Numbers, h.Numbers)
	h.Dates, h.Ranges = cmp.Or(p.Dates, h.Dates), cmp.Or(p.Ranges, h.Ranges)
	p.Habits = h
}

// SetYear gives the year of the first time that has none, unless it is 0.
func (p *Parser) SetYear(year int) {
	p.year = year
	if year != 0 {
		p.Dates = Yearless
	}
}

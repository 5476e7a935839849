package timeparse

import "time"

// anyLeapYear stands in for a year that is not written.
const anyLeapYear = 2000

// arrange decides which of the parts are the year, the month and the day.
func (sp *speller) arrange() error {
	first, second, last := sp.parts[0], sp.parts[1], sp.parts[2]
	switch numbered := sp.month == 0; {
	case sp.period != 0:
		return sp.arrangePeriod()
	case numbered && sp.count == 2, !numbered && sp.count == 1:
		return sp.arrangeShort()
	case !numbered && sp.count == 2 && first.digits == 4:
		sp.year, sp.day = first.value, second.value
		return nil
	case !numbered && sp.count == 2:
		sp.day, last = first.value, second
	case !numbered || sp.count != 3:
		return ErrSyntax
	case first.digits == 4:
		sp.year, sp.month, sp.day = first.value, second.value, last.value
		return nil
	case last.digits == 1:
		return ErrSyntax
	default:
		if err := sp.arrangeDayAndMonth(last.digits == 2 && sp.separator == '-'); err != nil {
			return err
		}
	}
	sp.year = last.value
	switch {
	case last.digits == 1:
		return ErrSyntax
	case last.digits == 2 && sp.year >= 69:
		sp.year += 1900
	case last.digits == 2:
		sp.year += 2000
	}
	return nil
}

// arrangeDayAndMonth takes them from the first two parts.
func (sp *speller) arrangeDayAndMonth(yearMayLead bool) error {
	first, second, order := sp.parts[0].value, sp.parts[1].value, sp.habits.Order
	switch {
	case min(first, second) > 12, min(first, second) == 0:
		return ErrSyntax
	case order == DayFirst, order == MonthFirst:
	case yearMayLead:
		return errYear
	case second > 12:
		order = MonthFirst
	case first > 12, first == second, sp.separator == '.' && order == Unknown:
		order = DayFirst
	default:
		return errOrder
	}
	sp.day, sp.month = first, second
	if order == MonthFirst {
		sp.day, sp.month = sp.month, sp.day
	}
	return nil
}

// arrangeShort reads a date that lacks its year or its day.
func (sp *speller) arrangeShort() error {
	year, other := sp.parts[0], sp.parts[1]
	if other.digits == 4 {
		year, other = other, year
	}
	switch dates := sp.habits.Dates; {
	case dates == Monthly && year.digits == 4 && other.digits <= 2 && !sp.hasClock:
		sp.year, sp.month, sp.day = year.value, sp.month+other.value, 1
		return nil
	case dates != Yearless || year.digits == 4:
		return ErrSyntax
	}
	sp.year, sp.yearless = anyLeapYear, true
	if sp.month == 0 {
		return sp.arrangeDayAndMonth(false)
	}
	sp.day = sp.parts[0].value
	return nil
}

// arrangePeriod reads 2024-Q1, Q1 2024, 2024M03, 2024-W05, 2024-W05-3 and 2024-062, each as its first day.
func (sp *speller) arrangePeriod() error {
	year, number, weekday := sp.parts[0], sp.parts[1], 1
	if number.digits == 4 {
		year, number = number, year
	}
	if sp.count == 3 && sp.period == 'w' {
		weekday = sp.parts[2].value
	} else if sp.count != 2 {
		return ErrSyntax
	}
	date, valid := time.Date(year.value, time.January, 1, 0, 0, 0, 0, time.UTC), true
	switch sp.period {
	case 'q':
		date = date.AddDate(0, 3*(number.value-1), 0)
	case 'm':
		date = date.AddDate(0, number.value-1, 0)
	case 'd':
		date = date.AddDate(0, 0, number.value-1)
	case 'w':
		// The first week is the one with 4 January.
		date = date.AddDate(0, 0, 3-int(date.Weekday()+2)%7+7*(number.value-1)+weekday-1)
		_, week := date.ISOWeek()
		valid = week == number.value && weekday >= 1 && weekday <= 7
	}
	if !valid || year.digits != 4 || sp.month != 0 || sp.period != 'w' && date.Year() != year.value {
		return ErrSyntax
	}
	sp.year, sp.month, sp.day = date.Year(), int(date.Month()), date.Day()
	return nil
}

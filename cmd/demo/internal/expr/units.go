package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/typesys"
)

// Only known units are dropped, so that 12abc, 3rd and 1.2M stay unreadable.
var (
	currencies = setOf(`usd eur gbp jpy chf cad aud nzd cny rmb hkd sgd twd krw inr idr myr thb php vnd sek nok dkk isk pln czk huf ron
		bgn try rub uah brl mxn ars clp cop zar ngn kes egp ils aed sar btc eth kr kr. zł kč ft lei fr. rs rs. rp rm руб руб. 円 元`)
	measures = setOf(`% ‰ ° °c °f ºc ºf ℃ ℉ deg rad ns us µs μs ms s sec secs second seconds min mins minute minutes h hr hrs hour hours
		d day days wk week weeks yr year years nm µm μm mm cm m km in ft yd mi mile miles ha µg μg ug mg g kg t lb lbs oz ml cl dl l gal
		bit bits byte bytes kb mb gb tb pb kib mib gib tib kbit mbit gbit bps kbps mbps gbps hz khz mhz ghz rpm bpm fps mph kph kmh kn kt
		v mv kv ma mah ah w kw mw gw wh kwh mwh gwh kva kj mj cal kcal pa hpa kpa mpa bar mbar psi mmhg db dba dbm lux lx ppm ppb mol mmol
		px pt pts pc pcs unit units item items req ops`)
	// spacedMeasures, when they touch a number, are more often a seat, a flat, thousands or billions.
	spacedMeasures = setOf(`A B C F J K N`)
	// touchingCapitals are the capitals that are units wherever they stand.
	touchingCapitals = setOf(`L V W`)
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// isCurrency accepts a code, or a sign with a country's letters before it, as in R$.
func isCurrency(unit string) bool {
	sign, size := utf8.DecodeLastRuneInString(unit)
	if country := unit[:len(unit)-size]; unicode.Is(unicode.Sc, sign) {
		return len(country) <= 3 && !strings.ContainsFunc(country, func(r rune) bool { return r < 'A' || r > 'Z' })
	}
	return currencies[strings.ToLower(unit)]
}

// isUnit accepts currencies and measures, and those per another, as in µg/m³.
func isUnit(unit string, spaced bool) bool {
	if len(unit) == 1 && unit[0] >= 'A' && unit[0] <= 'Z' {
		return touchingCapitals[unit] || spaced && spacedMeasures[unit]
	}
	for part := range strings.SplitSeq(unit, "/") {
		if !measures[strings.ToLower(strings.TrimRight(part, "²³"))] && !isCurrency(part) && !spacedMeasures[part] {
			return false
		}
	}
	return true
}

func isDigit(b byte) bool { return b-'0' <= 9 }

// amountOf reads a number, with its currency or unit if it has one. Its error may be a bare [typesys.ErrNotNumber].
func amountOf(v typesys.Value) (n Number, unit string, err error) {
	text := v.String()
	n = shortNumberOf(v)
	if !n.Missing() {
		return n, "", nil
	}
	start, end := 0, len(text)
	for start < end && !isDigit(text[start]) {
		start++
	}
	for start < end && !isDigit(text[end-1]) {
		end--
	}
	if start == end && isAccountingZero(text) {
		unit, _ = withoutSigns(text)
		return intOf(0), unit, nil
	}
	if start == end || startsAsISO(text) || v.Kind() > typesys.KindNumber {
		return n, "", typesys.ErrNotNumber
	}
	negative := false
	if end < len(text) || start > 1 || start == 1 && text[0] != '-' {
		if start > 0 && text[start-1] == '.' && (start == 1 || !unicode.IsLetter(rune(text[start-2]))) {
			start--
		}
		var dressed bool
		unit, negative, dressed = readAffixes(text[:start], text[end:])
		if dressed {
			v = undressed(v, text[start:end], unit)
		}
	}
	if text, err = v.Decimal(); err != nil {
		return n, "", err
	}
	n = parseNumber(text)
	if n.Missing() {
		return n, "", typesys.ErrNotNumber
	}
	if negative {
		n = negate(n)
	}
	return n, unit, nil
}

// isAccountingZero reports whether text is a currency and a dash, as in "£ -". A currency's letters must stand apart.
func isAccountingZero(text string) bool {
	if !strings.Contains(text, "-") {
		return false
	}
	unit, signs := withoutSigns(text)
	last, _ := utf8.DecodeLastRuneInString(unit)
	return signs == "-" && isCurrency(unit) && (unicode.Is(unicode.Sc, last) || len(strings.Fields(text)) == 2)
}

// quoting adds the text to a bare error from [amountOf].
func quoting(v typesys.Value, err error) error {
	if errors.Is(err, typesys.ErrNotNumber) {
		return &NotNumberError{strings.Clone(v.String())}
	}
	return err
}

// NotNumberError has the text that was to be a number.
type NotNumberError struct{ Text string }

func (e *NotNumberError) Error() string { return fmt.Sprintf("%.60q %v", e.Text, e.Unwrap()) }
func (e *NotNumberError) Unwrap() error { return typesys.ErrNotNumber }

// readAffixes reads what stands before and after a number's digits: a unit, and one sign or a pair of parentheses.
func readAffixes(before, after string) (unit string, negative, ok bool) {
	prefix, leading := withoutSigns(before)
	suffix, trailing := withoutSigns(after)
	signs := leading + trailing
	switch {
	case signs == "-", signs == "−", signs == "()" && leading == "(":
		negative = true
	case signs != "" && (signs != "+" || leading == ""): // 65+ is a class
		return "", false, false
	}
	switch {
	case prefix == "":
		ok = suffix == "" || isUnit(suffix, !strings.HasPrefix(after, suffix))
	case isCurrency(prefix):
		ok = suffix == "" || isCurrency(suffix)
	}
	if !ok {
		return "", false, false
	}
	if prefix != "" && suffix != "" {
		return prefix + " " + suffix, negative, true
	}
	return prefix + suffix, negative, true
}

func withoutSigns(affix string) (unit, signs string) {
	const spaces = " \t\u00a0\u202f\u2009"
	unit = strings.Trim(affix, spaces+"+-−()")
	left, right, _ := strings.Cut(affix, unit)
	return unit, strings.Trim(left, spaces) + strings.Trim(right, spaces)
}

// undressed returns the digits of an amount, to be read with its decimal mark.
// Where nothing has settled that mark, a currency may.
func undressed(amount typesys.Value, digits, unit string) typesys.Value {
	mark := typesys.DecimalComma
	for amount.WithDecimal(mark) != amount {
		mark--
	}
	v := typesys.TextValue(digits)
	if mark == typesys.DecimalDefault && isCurrency(unit) {
		switch unit {
		case "$", "US$", "USD", "£", "GBP", "¥", "JPY", "₹", "INR":
			if _, err := v.Decimal(); errors.Is(err, typesys.ErrAmbiguousNumber) {
				return v.WithDecimal(typesys.DecimalPoint)
			}
		default:
			return v.WithDecimal(typesys.DecimalUnknown)
		}
	}
	return v.WithDecimal(mark)
}

// UnitsError reports numbers in two units. As no row is more at fault than another, it must end
// the run, and so counts as [typesys.ErrAmbiguousNumber]. Which row meets it depends on timing; its text does not.
type UnitsError struct{ subject, one, other string }

// Error names the field and the units.
func (e *UnitsError) Error() string {
	return fmt.Sprintf("%s has numbers in two different units, %q and %q", e.subject, min(e.one, e.other), max(e.one, e.other))
}

// Unwrap returns [typesys.ErrAmbiguousNumber].
func (e *UnitsError) Unwrap() error { return typesys.ErrAmbiguousNumber }

// Units holds the unit that each of a scope's fields has shown. It is safe from many goroutines.
type Units struct{ ofSubject *sync.Map }

// Units returns what a checkpoint must hold for a resumed run to notice a change of unit.
func (s *Scope) Units() *Units { return &s.shared().units }

// MarshalBinary implements [encoding.BinaryMarshaler].
func (u Units) MarshalBinary() ([]byte, error) {
	units := map[string]any{}
	if u.ofSubject != nil {
		for subject, unit := range u.ofSubject.Range {
			units[fmt.Sprint(subject)] = unit
		}
	}
	return json.Marshal(units)
}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (u *Units) UnmarshalBinary(data []byte) error {
	var units map[string]string
	err := json.Unmarshal(data, &units)
	u.ofSubject = new(sync.Map)
	for subject, unit := range units {
		u.ofSubject.Store(subject, unit)
	}
	return err
}

func (u *Units) keepTo(subject, unit string) error {
	first, seen := u.ofSubject.Load(subject)
	if !seen {
		first, _ = u.ofSubject.LoadOrStore(subject, strings.Clone(unit))
	}
	if first, _ := first.(string); first != unit {
		return &UnitsError{subject, first, strings.Clone(unit)}
	}
	return nil
}

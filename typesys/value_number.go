package typesys

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// DecimalMark says how to read text such as 1,234 as a number.
type DecimalMark uint8

// The decimal marks. With the first two, text that can be read one way only
// (1,5 or 1,234.5 or 1.234.567) is read that way.
const (
	// DecimalDefault reads 1.234 as a fraction and finds 1,234 ambiguous.
	DecimalDefault DecimalMark = iota
	// DecimalUnknown finds both 1.234 and 1,234 ambiguous.
	DecimalUnknown
	// DecimalPoint reads 1,234.5 and refuses 1,5.
	DecimalPoint
	// DecimalComma reads 1.234,5 and refuses 1.5.
	DecimalComma
)

// Why a [Value] is not a number; test with [errors.Is].
var (
	ErrMissingValue    = errors.New("the value is missing")
	ErrNotNumber       = errors.New("is not a number")
	ErrNotInteger      = errors.New("is not a whole number within 64 bits")
	ErrAmbiguousNumber = errors.New("is ambiguous: its mark may set off decimals or thousands")
)

// WithDecimal returns v to be read with the given mark. Only text is affected.
func (v Value) WithDecimal(mark DecimalMark) Value {
	if v.kind == KindText {
		v.mark = mark
	}
	return v
}

// Float returns v as a number. Text may have outer spaces, an exponent, and
// thousands set off by commas, points, spaces or apostrophes.
func (v Value) Float() (float64, error) {
	if f, ok := v.shortDecimal(); ok {
		return f, nil
	}
	plain, err := v.Decimal()
	if err != nil {
		return 0, err
	}
	f, err := strconv.ParseFloat(plain, 64)
	if err != nil {
		return 0, v.numberError(ErrNotNumber)
	}
	return f, nil
}

// Int returns v as an exact integer. 12.0 and 1e3 are integers; for any other
// number the error is [ErrNotInteger], and costs no allocation.
func (v Value) Int() (int64, error) {
	if f, ok := v.shortDecimal(); ok {
		if n := int64(f); float64(n) == f {
			return n, nil
		}
		return 0, ErrNotInteger
	}
	plain, err := v.Decimal()
	if err != nil {
		return 0, err
	}
	if !strings.ContainsAny(plain, "eE") {
		whole, fraction, _ := strings.Cut(plain, ".")
		if strings.Trim(fraction, "0") != "" {
			return 0, ErrNotInteger
		}
		if n, err := strconv.ParseInt(whole, 10, 64); err == nil {
			return n, nil
		}
	}
	if f, err := strconv.ParseFloat(plain, 64); err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		return int64(f), nil
	}
	return 0, ErrNotInteger
}

// shortDecimal reads up to 15 digits with a sign and a point. Such digits and
// their power of ten are exact floats, so one division rounds correctly.
func (v Value) shortDecimal() (float64, bool) {
	s := v.text
	negative := s != "" && s[0] == '-'
	if negative {
		s = s[1:]
	}
	if s == "" || len(s) > 15 {
		return 0, false
	}
	var digits int64
	point := -1
	for i := range len(s) {
		switch d := s[i] - '0'; {
		case d <= 9:
			digits = digits*10 + int64(d)
		case s[i] == '.' && point < 0 && i > 0 && (v.mark == DecimalDefault || v.mark == DecimalPoint):
			point = i
		default:
			return 0, false
		}
	}
	f := float64(digits)
	if point >= 0 {
		f /= math.Pow10(len(s) - point - 1)
	}
	if negative {
		f = -f
	}
	return f, true
}

// Decimal returns v's number with all its digits, in the form that strconv
// reads: no grouping, and a point for the mark.
func (v Value) Decimal() (string, error) {
	switch {
	case v.kind == KindNumber:
		return v.text, nil
	case v.Missing():
		return "", ErrMissingValue
	}
	s := strings.TrimSpace(v.text)
	if rest, ok := strings.CutPrefix(s, "−"); ok {
		s = "-" + rest
	}
	if (v.mark == DecimalDefault || v.mark == DecimalPoint) && isPlainDecimal(s) {
		return s, nil
	}
	byPoint, pointOK := ungroup(s, ".", ",")
	byComma, commaOK := ungroup(s, ",", ".")
	pointOK, commaOK = pointOK && v.mark != DecimalComma, commaOK && v.mark != DecimalPoint
	switch {
	case pointOK && commaOK && byPoint != byComma:
		return "", v.numberError(ErrAmbiguousNumber)
	case pointOK:
		return byPoint, nil
	case commaOK:
		return byComma, nil
	}
	return "", v.numberError(ErrNotNumber)
}

// numberError makes its text only when asked, as many callers just try whether a value is a number.
type numberError struct {
	text  string
	cause error
}

const quotedRunes = 60

func (v Value) numberError(cause error) error {
	// The value may lie in a buffer that is about to be reused.
	return &numberError{strings.Clone(v.text[:min(len(v.text), quotedRunes*utf8.UTFMax)]), cause}
}

func (e *numberError) Error() string { return fmt.Sprintf("%.*q %v", quotedRunes, e.text, e.cause) }

func (e *numberError) Unwrap() error { return e.cause }

// ungroup rewrites s, read with the given decimal mark, as a plain decimal.
func ungroup(s, mark, thousands string) (string, bool) {
	whole, fraction, hasMark := strings.Cut(s, mark)
	for _, separator := range [...]string{thousands, " ", "\u00a0", "\u202f", "\u2009", "'", "’"} {
		if strings.Contains(whole, separator) {
			if !isGrouped(strings.TrimLeft(whole, "+-"), separator) {
				return "", false
			}
			whole = strings.ReplaceAll(whole, separator, "")
			break
		}
	}
	if strings.Contains(whole, ".") {
		return "", false
	}
	if hasMark {
		whole += "." + fraction
	}
	return whole, isPlainDecimal(whole)
}

// isGrouped accepts groups of three, and the Indian 12,34,567.
func isGrouped(s, separator string) bool {
	first, rest, _ := strings.Cut(s, separator)
	if first == "" || len(first) > 3 || first[0] == '0' || skipDigits(first) != "" {
		return false
	}
	for {
		group, after, more := strings.Cut(rest, separator)
		indian := more && separator == "," && len(group) == 2 && len(first) < 3
		if len(group) != 3 && !indian || skipDigits(group) != "" {
			return false
		}
		if rest = after; !more {
			return true
		}
	}
}

func isPlainDecimal(s string) bool {
	s = skipSign(s)
	rest := skipDigits(s)
	digits := len(s) - len(rest)
	if fraction, ok := strings.CutPrefix(rest, "."); ok {
		rest = skipDigits(fraction)
		digits += len(fraction) - len(rest)
	}
	if digits == 0 || rest == "" {
		return digits > 0
	}
	exponent := skipSign(rest[1:])
	return rest[0]|0x20 == 'e' && exponent != "" && skipDigits(exponent) == ""
}

func skipSign(s string) string {
	if s != "" && (s[0] == '+' || s[0] == '-') {
		return s[1:]
	}
	return s
}

func skipDigits(s string) string {
	for s != "" && s[0]-'0' <= 9 {
		s = s[1:]
	}
	return s
}

package expr

import (
	"cmp"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

const (
	// mostDecimals is how many digits after the point an exact number may have.
	mostDecimals = 38
	// wordDigits is how many digits always fit a uint64.
	wordDigits = 19
	// floatSafe bounds the digits of a decimal that reads back from its nearest float.
	floatSafe = 1e15
)

var powersOfTen = [wordDigits + 1]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// uint128 stands in for math/big, whose pointers would cost an allocation for each row and each key.
type uint128 struct{ hi, lo uint64 }

func (a uint128) plus(b uint128) (_ uint128, fits bool) {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	hi, carry := bits.Add64(a.hi, b.hi, carry)
	return uint128{hi, lo}, carry == 0
}

func (a uint128) minus(b uint128) uint128 {
	lo, borrow := bits.Sub64(a.lo, b.lo, 0)
	return uint128{a.hi - b.hi - borrow, lo}
}

func (a uint128) times(b uint64) (_ uint128, fits bool) {
	middle, lo := bits.Mul64(a.lo, b)
	over, hi := bits.Mul64(a.hi, b)
	hi, carry := bits.Add64(hi, middle, 0)
	return uint128{hi, lo}, over|carry == 0
}

func (a uint128) over(b uint64) (quotient uint128, remainder uint64) {
	if a.hi == 0 {
		return uint128{0, a.lo / b}, a.lo % b
	}
	lo, remainder := bits.Div64(a.hi%b, a.lo, b)
	return uint128{a.hi / b, lo}, remainder
}

func (a uint128) compare(b uint128) int {
	if a.hi != b.hi {
		return cmp.Compare(a.hi, b.hi)
	}
	return cmp.Compare(a.lo, b.lo)
}

func (a uint128) below(limit uint64) bool { return a.hi == 0 && a.lo < limit }

func (a uint128) append(text []byte) []byte {
	if a.hi == 0 {
		return strconv.AppendUint(text, a.lo, 10)
	}
	const chunk = 1e18
	first, last := a.over(chunk)
	var room [wordDigits]byte
	return append(first.append(text), strconv.AppendUint(room[:0], chunk+last, 10)[1:]...)
}

// decimal is an exact number, unpacked: its digits, of which scale stand after the point.
type decimal struct {
	digits   uint128
	scale    int
	negative bool
}

// decimal unpacks a number that is exact.
func (n Number) decimal() decimal {
	switch {
	case n.kind != intNumber:
		return decimal{uint128{n.high, n.bits}, int(n.kind.bare() - decimalNumber), n.kind&negativeFlag != 0}
	case n.int() < 0:
		return decimal{uint128{0, -n.bits}, 0, true}
	}
	return decimal{digits: uint128{0, n.bits}}
}

// number packs d in the one form that its value has, or as a float if it has too many digits.
func (d decimal) number() Number {
	for d.scale > 0 && d.digits.lo%2 == 0 {
		tenth, last := d.digits.over(10)
		if last != 0 {
			break
		}
		d.digits, d.scale = tenth, d.scale-1
	}
	packed, fits := d, d.scale <= mostDecimals
	if d.scale < 0 {
		packed, fits = d.scaled(0)
	}
	n := Number{packed.digits.lo, packed.digits.hi, decimalNumber + numberKind(packed.scale)}
	switch {
	case !fits:
		return floatOf(d.float())
	case packed.scale == 0 && d.negative && packed.digits.below(math.MaxInt64+2):
		return intOf(-n.int())
	case packed.scale == 0 && packed.digits.below(math.MaxInt64+1):
		return intOf(n.int())
	case d.negative:
		n.kind |= negativeFlag
	}
	return n.flagged()
}

// scaled returns d with so many decimals, if that is more than it has.
func (d decimal) scaled(scale int) (_ decimal, fits bool) {
	for fits = true; fits && d.scale < scale; {
		step := min(scale-d.scale, wordDigits)
		d.digits, fits = d.digits.times(powersOfTen[step])
		d.scale += step
	}
	return d, fits
}

func aligned(a, b decimal) (_, _ decimal, fits bool) {
	if a.scale < b.scale {
		a, fits = a.scaled(b.scale)
	} else {
		b, fits = b.scaled(a.scale)
	}
	return a, b, fits
}

func (d decimal) compare(other decimal) int {
	a, b, fits := aligned(d, other)
	order := a.digits.compare(b.digits)
	switch {
	case d.negative != other.negative:
		order = 1
	case !fits: // the one that had to grow is the larger
		order = cmp.Compare(other.scale, d.scale)
	}
	if d.negative {
		return -order
	}
	return order
}

// float returns the nearest float.
func (d decimal) float() (f float64) {
	if d.digits.below(exactFloats) && d.scale >= 0 && d.scale <= wordDigits {
		f = float64(d.digits.lo) / float64(powersOfTen[d.scale])
	} else {
		var room [48]byte
		f, _ = strconv.ParseFloat(string(strconv.AppendInt(append(d.digits.append(room[:0]), 'e'), int64(-d.scale), 10)), 64) // it is well formed and in range
	}
	if d.negative {
		return -f
	}
	return f
}

// append spells a d whose scale is not negative, with no exponent.
func (d decimal) append(text []byte) []byte {
	if d.negative {
		text = append(text, '-')
	}
	var room [40]byte
	digits := d.digits.append(room[:0])
	whole := len(digits) - d.scale
	switch {
	case d.scale == 0:
		return append(text, digits...)
	case whole > 0:
		return append(append(append(text, digits[:whole]...), '.'), digits[whole:]...)
	}
	return append(append(append(text, "0."...), strings.Repeat("0", -whole)...), digits...)
}

// parseNumber reads what [typesys.Value.Decimal] gives. It is missing only if the number is beyond the floats.
func parseNumber(text string) Number {
	// Whoever writes such a size with an exponent means no more digits than are written.
	const leastScientific = 1e21
	d, exponent, fits := parseDecimal(text)
	if fits && exponent != "" {
		shift, err := strconv.ParseInt(exponent, 10, 8)
		d.scale -= int(shift)
		fits = err == nil && (shift <= 0 || math.Abs(d.float()) < leastScientific)
	}
	if fits {
		return d.number()
	}
	f, _ := strconv.ParseFloat(text, 64) // out of range, it is infinite
	return wholeOf(f)
}

func parseDecimal(text string) (d decimal, exponent string, fits bool) {
	afterPoint := 0
	for i := range len(text) {
		switch digit := uint64(text[i] - '0'); {
		case digit <= 9 && d.digits.below(1e18):
			d.digits.lo, d.scale = d.digits.lo*10+digit, d.scale+afterPoint
		case digit <= 9 && afterPoint > 0 && strings.Trim(text[i:], "0") == "":
			return d, "", true
		case digit <= 9:
			tenfold, grew := d.digits.times(10)
			d.digits, fits = tenfold.plus(uint128{0, digit})
			if !grew || !fits {
				return d, "", false
			}
			d.scale += afterPoint
		case text[i] == '.':
			afterPoint = 1
		case text[i] == '-':
			d.negative = true
		case text[i] != '+':
			return d, text[i+1:], true
		}
	}
	return d, "", true
}

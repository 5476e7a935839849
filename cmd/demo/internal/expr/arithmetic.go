package expr

import (
	"math"
	"math/big"
	"math/bits"
)

// operation is arithmetic on two numbers that are not missing. It is exact where they are and its result fits.
type operation func(a, b Number) Number

func bothInts(a, b Number) bool  { return a.kind == intNumber && b.kind == intNumber }
func bothExact(a, b Number) bool { return a.isExact() && b.isExact() }

func negate(n Number) Number {
	if !n.isExact() {
		return floatOf(-n.Float())
	}
	d := n.decimal()
	d.negative = !d.negative
	return d.number()
}

func add(a, b Number) Number {
	if sum := a.int() + b.int(); bothInts(a, b) && (sum > a.int()) == (b.int() > 0) {
		return intOf(sum)
	}
	if x, y, scale, fits := alignedShort(a, b); fits {
		return shortNumber(uint64(max(x+y, -x-y)), int(scale), x+y < 0)
	}
	if bothExact(a, b) {
		if sum, fits := addDecimals(a.decimal(), b.decimal()); fits {
			return sum.number()
		}
	}
	return floatOf(a.Float() + b.Float())
}

func addDecimals(a, b decimal) (_ decimal, fits bool) {
	a, b, fits = aligned(a, b)
	switch {
	case !fits:
	case a.negative == b.negative:
		a.digits, fits = a.digits.plus(b.digits)
	case a.digits.compare(b.digits) >= 0:
		a.digits = a.digits.minus(b.digits)
	default:
		a.digits, a.negative = b.digits.minus(a.digits), b.negative
	}
	return a, fits
}

func subtract(a, b Number) Number {
	if difference := a.int() - b.int(); bothInts(a, b) && (difference < a.int()) == (b.int() > 0) {
		return intOf(difference)
	}
	return add(a, negate(b))
}

func multiply(a, b Number) Number {
	if x, y := a.int(), b.int(); bothInts(a, b) && x == int64(int32(x)) && y == int64(int32(y)) {
		return intOf(x * y)
	}
	if bothExact(a, b) {
		x, y := a.decimal(), b.decimal()
		if y.digits.hi != 0 {
			x, y = y, x
		}
		if digits, fits := x.digits.times(y.digits.lo); fits && y.digits.hi == 0 {
			return decimal{digits, x.scale + y.scale, x.negative != y.negative}.number()
		}
	}
	return floatOf(a.Float() * b.Float())
}

// divide is exact where the quotient soon ends, and is otherwise the nearest float.
func divide(a, b Number) Number {
	switch {
	case !bothExact(a, b) || b == intOf(0):
		return floatOf(a.Float() / b.Float())
	case bothInts(a, b) && b.int() > 0 && a.int()%b.int() == 0:
		return intOf(a.int() / b.int())
	}
	if quotient, ends := endingQuotient(a.decimal(), b.decimal()); ends {
		return quotient
	}
	if x, y, fits := aligned(a.decimal(), b.decimal()); fits && x.digits.below(exactFloats) && y.digits.below(exactFloats) {
		x.scale, y.scale = 0, 0
		return floatOf(x.float() / y.float())
	}
	quotient := new(big.Rat).Quo(a.rat(), b.rat())
	if quotient.IsInt() {
		return parseNumber(quotient.Num().String())
	}
	f, _ := quotient.Float64()
	return floatOf(f)
}

// endingQuotient divides by what is left of the divisor without its twos and fives, and makes tens of those.
func endingQuotient(a, b decimal) (_ Number, ends bool) {
	// Beyond this many twos or fives the digits are of no interest, as in bytes/2**30.
	const mostUnpaired = 6
	if b.digits.hi != 0 {
		return Number{}, false
	}
	twos, fives := bits.TrailingZeros64(b.digits.lo), 0
	rest := b.digits.lo >> twos
	for ; rest%5 == 0; rest /= 5 {
		fives++
	}
	digits, left := a.digits.over(rest)
	factor, unpaired := uint64(5), twos-fives
	if unpaired < 0 {
		factor, unpaired = 2, -unpaired
	}
	ends = left == 0
	for i := 0; ends && i < unpaired; i++ {
		digits, ends = digits.times(factor)
	}
	if !ends {
		return Number{}, false
	}
	quotient := decimal{digits, a.scale - b.scale + max(twos, fives), a.negative != b.negative}.number()
	return quotient, unpaired <= mostUnpaired || !quotient.isLong() || quotient.decimal().scale == 0
}

func remainder(a, b Number) Number {
	switch {
	case !bothExact(a, b) || b == intOf(0):
		return floatOf(math.Mod(a.Float(), b.Float()))
	case bothInts(a, b):
		return intOf(a.int() % b.int())
	}
	if x, y, fits := aligned(a.decimal(), b.decimal()); fits && y.digits.hi == 0 {
		_, left := x.digits.over(y.digits.lo)
		return decimal{uint128{0, left}, x.scale, x.negative}.number()
	}
	quotient := new(big.Rat).Quo(a.rat(), b.rat())
	quotient.SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
	return parseNumber(quotient.Sub(a.rat(), quotient.Mul(quotient, b.rat())).FloatString(mostDecimals))
}

// power is exact for a whole exponent, unless the result has a long fraction.
func power(a, b Number) Number {
	const mostFactors = 128
	if a.isExact() && b.kind == intNumber && b.bits <= mostFactors {
		product := intOf(1)
		for i := int64(0); i < b.int() && product.isExact(); i++ {
			product = multiply(product, a)
		}
		if product.isExact() && (product.high == 0 || product.decimal().scale == 0) {
			return product
		}
	}
	return wholeOf(math.Pow(a.Float(), b.Float()))
}

// round rounds to so many decimals, halves away from zero, going by the digits
// that the number prints as: 2.675 rounds to 2.68.
func round(n, decimals Number) Number {
	const mostPlaces = 330
	places := int(min(max(decimals.Float(), -mostPlaces), mostPlaces))
	if n.isExact() && places >= n.decimal().scale {
		return n
	}
	if places >= 0 {
		return parseNumber(n.rat().FloatString(places))
	}
	unit := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(-places)), nil))
	units, _ := new(big.Rat).SetString(new(big.Rat).Quo(n.rat(), unit).FloatString(0)) // it is well formed
	return parseNumber(units.Mul(units, unit).FloatString(0))
}

// toWhole gives n, or the one of its whole neighbours that apply chooses for a float.
func toWhole(n Number, apply func(float64) float64) Number {
	if !n.isExact() {
		return wholeOf(apply(n.Float()))
	}
	d, fraction := n.decimal(), 0.5
	if d.scale == 0 {
		return n
	}
	for ; d.scale > 0; d.scale -= min(d.scale, wordDigits) {
		d.digits, _ = d.digits.over(powersOfTen[min(d.scale, wordDigits)])
	}
	if d.negative {
		fraction = -fraction
	}
	return add(d.number(), wholeOf(apply(fraction)))
}

func least(a, b Number) Number    { return extreme(a, b, -1) }
func greatest(a, b Number) Number { return extreme(a, b, 1) }

func extreme(a, b Number, wanted int) Number {
	switch x, y, _, fits := alignedShort(a, b); {
	case fits && (y-x)*int64(wanted) > 0:
		return b
	case fits:
	case a.sort() != b.sort():
		return Number{kind: mixedNumber}
	case b.Compare(a) == wanted:
		return b
	}
	return a
}

package expr

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/weir/weir/internal/jsonscan"
	"github.com/weir/weir/typesys"
)

// exactFloats bounds the integers that a float64 holds exactly.
const exactFloats = 1 << 53

// numberKind says what a number's bits mean. Checkpoints hold these values.
type numberKind uint8

const (
	noNumber numberKind = iota
	intNumber
	floatNumber
	// instantNumber has seconds since the epoch in bits, and clockNumber since midnight. Both have nanoseconds in high.
	instantNumber
	clockNumber
	// mixedNumber is the least or greatest of things that have no order, such as a number and a time.
	mixedNumber
	// decimalNumber, plus its scale, is any other exact number. Its digits are in high and bits.
	decimalNumber

	// highFlag says that high is not zero, so that a tuple need not carry it otherwise.
	highFlag     numberKind = 0x40
	negativeFlag numberKind = 0x80
)

func (k numberKind) bare() numberKind { return k &^ (highFlag | negativeFlag) }

// Number is an exact decimal of up to 38 digits, a finite float, or missing, which is the zero value.
// Within the package it may also be a time.
type Number struct {
	bits, high uint64
	kind       numberKind
}

func (n Number) flagged() Number {
	if n.high != 0 {
		n.kind |= highFlag
	}
	return n
}

func intOf(n int64) Number { return Number{bits: uint64(n), kind: intNumber} }

// floatOf makes NaN and the infinities missing, so a division by zero is missing.
func floatOf(f float64) Number {
	if f-f != 0 {
		return Number{}
	}
	return Number{bits: math.Float64bits(f), kind: floatNumber}
}

// wholeOf is floatOf, but gives an integer where f is one.
func wholeOf(f float64) Number {
	if math.Abs(f) < exactFloats && float64(int64(f)) == f {
		return intOf(int64(f))
	}
	return floatOf(f)
}

// plainDigits reads a few bare digits. For any other text it is missing.
func plainDigits(s string) Number {
	if s == "" || len(s) > safeDigits {
		return Number{}
	}
	var n uint64
	for i := range len(s) {
		digit := s[i] - '0'
		if digit > 9 {
			return Number{}
		}
		n = n*10 + uint64(digit)
	}
	return Number{bits: n, kind: intNumber}
}

// Missing reports whether there is no number.
func (n Number) Missing() bool { return n.kind == noNumber }

func (n Number) isDecimal() bool { return n.kind.bare() >= decimalNumber }
func (n Number) isExact() bool   { return n.kind == intNumber || n.isDecimal() }
func (n Number) isTime() bool    { return n.sort() == instantNumber || n.sort() == clockNumber }

// isLong reports whether n is a decimal that may share its nearest float with another.
func (n Number) isLong() bool { return n.isDecimal() && (n.high != 0 || n.bits >= floatSafe) }

// sort is the same for things that have an order: all numbers, all instants, or all times of day.
func (n Number) sort() numberKind {
	if n.isExact() || n.kind == floatNumber {
		return decimalNumber
	}
	return n.kind.bare()
}

// Float returns the nearest float, or 0 for a missing number.
func (n Number) Float() float64 {
	switch {
	case n.kind == intNumber:
		return float64(n.int())
	case n.isDecimal():
		return n.decimal().float()
	}
	return math.Float64frombits(n.bits)
}

func (n Number) int() int64 { return int64(n.bits) }

// Value returns n in its shortest form, or null.
func (n Number) Value() typesys.Value { return n.valueIn(time.UTC) }

func (n Number) valueIn(zone *time.Location) typesys.Value {
	switch n.sort() {
	case decimalNumber:
		var room [48]byte
		return typesys.RawValue(typesys.KindNumber, string(n.append(room[:0])))
	case instantNumber:
		return TimeValue(n.time(), zone)
	case clockNumber:
		return clockValue(n)
	default:
		return typesys.NullValue()
	}
}

// append spells a number that is neither missing nor a time.
func (n Number) append(text []byte) []byte {
	const leastPlain, itsScale = 1e-6, 6
	if n.kind == intNumber {
		return strconv.AppendInt(text, n.int(), 10)
	}
	if d := n.decimal(); n.isDecimal() && (d.scale <= itsScale || n.isLong() || math.Abs(d.float()) >= leastPlain) {
		return d.append(text)
	}
	if f := n.Float(); f != 0 {
		return jsonscan.AppendFloat(text, f, 64)
	}
	return append(text, '0') // never -0
}

// Compare orders numbers exactly, and takes a float's fraction as it prints. A missing one is the least.
func (n Number) Compare(other Number) int {
	if bothInts(n, other) {
		return cmp.Compare(n.int(), other.int())
	}
	switch x, y, _, fits := alignedShort(n, other); {
	case fits:
		return cmp.Compare(x, y)
	case n.isExact() && other.isExact():
		return n.decimal().compare(other.decimal())
	case n.sort() != decimalNumber || other.sort() != decimalNumber:
		return cmp.Or(cmp.Compare(n.sort(), other.sort()), cmp.Compare(n.int(), other.int()), cmp.Compare(n.high, other.high))
	}
	a, b := n.Float(), other.Float()
	if a != b || math.Abs(a) < exactFloats && !n.isLong() && !other.isLong() {
		return cmp.Compare(a, b)
	}
	return n.rat().Cmp(other.rat())
}

func (n Number) rat() *big.Rat {
	if n.kind == floatNumber && math.Abs(n.Float()) >= exactFloats {
		return new(big.Rat).SetFloat64(n.Float())
	}
	r, _ := new(big.Rat).SetString(string(n.append(nil))) // it is well formed
	return r
}

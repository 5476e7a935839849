package expr

import (
	"math/bits"

	"github.com/weir/weir/typesys"
)

// This file has short cuts for the commonest numbers, whose digits fit one word.

// safeDigits is how many digits always fit an int64.
const safeDigits = 18

// shortNumberOf is [amountOf] for a few digits, with perhaps a minus and a decimal mark. For any other text it is missing.
func shortNumberOf(v typesys.Value) Number {
	text := v.String()
	negative := text != "" && text[0] == '-'
	if negative {
		text = text[1:]
	}
	if text == "" || len(text) > safeDigits {
		return Number{}
	}
	var digits uint64
	scale := 0
	for i := range len(text) {
		switch digit := text[i] - '0'; {
		case digit <= 9:
			digits = digits*10 + uint64(digit)
		case scale == 0 && i > 0 && i < len(text)-1 && isMarkOf(v, text[i]):
			scale = len(text) - 1 - i
		default:
			return Number{}
		}
	}
	return shortNumber(digits, scale, negative)
}

// isMarkOf reports whether b can only be v's decimal mark.
func isMarkOf(v typesys.Value, b byte) bool {
	if b == '.' {
		return v == v.WithDecimal(typesys.DecimalPoint) || v == v.WithDecimal(typesys.DecimalDefault)
	}
	return b == ',' && v.Kind() == typesys.KindText && v == v.WithDecimal(typesys.DecimalComma)
}

// shortNumber is [decimal.number] for digits that fit an int64.
func shortNumber(digits uint64, scale int, negative bool) Number {
	for scale > 0 && digits%10 == 0 {
		digits, scale = digits/10, scale-1
	}
	kind := decimalNumber + numberKind(scale)
	switch {
	case scale == 0 && negative:
		return Number{bits: -digits, kind: intNumber}
	case scale == 0:
		kind = intNumber
	case negative:
		kind |= negativeFlag
	}
	return Number{bits: digits, kind: kind}
}

// short unpacks an exact number. The scale of any other, and of one beyond a word, is above safeDigits.
func (n Number) short() (digits uint64, scale uint8, sign int64) {
	if n.kind == intNumber {
		sign = n.int() >> 63
		return uint64(n.int() ^ sign - sign), 0, sign
	}
	return n.bits, uint8(n.kind&^negativeFlag - decimalNumber), int64(int8(n.kind) >> 7)
}

// alignedShort gives two exact numbers with one scale, if they are so short that their sum fits too.
func alignedShort(a, b Number) (x, y int64, scale uint8, fits bool) {
	digitsA, scaleA, signA := a.short()
	digitsB, scaleB, signB := b.short()
	scale = max(scaleA, scaleB)
	if scale > safeDigits {
		return 0, 0, 0, false
	}
	overA, digitsA := bits.Mul64(digitsA, powersOfTen[scale-scaleA])
	overB, digitsB := bits.Mul64(digitsB, powersOfTen[scale-scaleB])
	return int64(digitsA) ^ signA - signA, int64(digitsB) ^ signB - signB, scale, overA|overB|(digitsA|digitsB)>>62 == 0
}

// Package rowkey makes the keys by which rows are grouped.
package rowkey

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/jsonscan"
	"github.com/weir/weir/typesys"
)

// Key holds some fields of a row, spelled so that the order of its bytes is the order
// of the results: numbers by value, and text by its bytes. Windows fire in key order,
// so nothing has to be held back and sorted again.
//
// Each field is a class, for a number its rank and length, then the text with 00
// written as 00 FF, then 00 00.
type Key string

// The classes. Numbers stand together where digits would.
const (
	classBeforeDigits byte = iota + 1
	classNumber
	classAfterDigits
)

// numberPrefix is the size of a number's rank and length.
const numberPrefix = 8 + 2

func appendKeyField(dst []byte, text string) []byte {
	switch f, ok := keyNumber(text); {
	case ok:
		rank := math.Float64bits(f) | 1<<63
		if f < 0 {
			rank = ^math.Float64bits(f)
		}
		// The length puts in order the ids that are too long for a float to tell apart.
		dst = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(append(dst, classNumber), rank), uint16(min(len(text), math.MaxUint16)))
	case text == "" || text[0] < '0':
		dst = append(dst, classBeforeDigits)
	default:
		dst = append(dst, classAfterDigits)
	}
	if strings.IndexByte(text, 0) >= 0 {
		text = strings.ReplaceAll(text, "\x00", "\x00\xff")
	}
	return append(append(dst, text...), 0, 0)
}

// keyNumber reads plain decimals only: neither NaN nor hexadecimal ids.
func keyNumber(text string) (float64, bool) {
	// Where the first letter of an id comes is hard to predict, so eight bytes are tested at once for any above 9.
	const aboveNine, highs = 0x4646464646464646, 0x8080808080808080
	if len(text) >= 8 && (jsonscan.Word(text)+aboveNine)&highs != 0 {
		return 0, false
	}
	for i := range len(text) {
		if c := text[i]; c-'0' > 9 && c != '.' && (i > 0 || c != '-' && c != '+') {
			return 0, false
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil
}

// Fields yields the text of each field.
func (k Key) Fields(yield func(string) bool) {
	for rest := string(k); rest != ""; {
		start := 1
		if rest[0] == classNumber {
			start += numberPrefix
		}
		var text string
		text, rest = cutText(rest[start:])
		if !yield(text) {
			return
		}
	}
}

// cutText reads the text that starts s.
func cutText(s string) (text, rest string) {
	if end := strings.IndexByte(s, 0); end >= 0 && strings.HasPrefix(s[end+1:], "\x00") {
		return s[:end], s[end+2:]
	}
	text, rest, _ = strings.Cut(s, "\x00\x00")
	return strings.ReplaceAll(text, "\x00\xff", "\x00"), rest
}

// String is how errors and the live page show the key.
func (k Key) String() string { return strings.Join(slices.Collect(k.Fields), ", ") }

// Of returns the key of the named fields of a row. Any goroutine may call it.
func Of(row typesys.Row, names []string) Key {
	spelled := make([]byte, 0, 64)
	for _, name := range names {
		spelled = appendKeyField(spelled, row.Get(name).String())
	}
	return Key(spelled)
}

// OfValues returns the key of some values.
func OfValues(values []typesys.Value) Key {
	spelled := make([]byte, 0, 64)
	for _, v := range values {
		spelled = appendKeyField(spelled, v.String())
	}
	return Key(spelled)
}

// Package jsonscan validates JSON and finds its parts without building values.
//
// It accepts what encoding/json accepts, except nesting beyond [MaxDepth]. Its
// functions take a text and an offset and return the offset after what they
// read, or a negative number for a fault, which [Explain] puts into words.
//
// Offsets let a file source skip members that are spelled as in the row before and
// go on in mid-object, which makes it five times as fast as the best library that
// also checks its input. To check a line of 100 bytes and take three of its six
// fields costs, in nanoseconds of CPU time (AMD EPYC, median of five runs):
//
//	a file source                       63
//	this package alone                 252
//	go-json-experiment/json/jsontext   314
//	valyala/fastjson                   512, or 254 without checking
//	buger/jsonparser                   292, and it cannot check
//
// To repeat that: go test ./connect/file -run '^$' -bench JSONLibraries -cpu 1
package jsonscan

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"strings"
)

// MaxDepth is how deep objects and arrays may nest.
const MaxDepth = 200

// The faults that a scan returns in place of an offset.
const (
	Invalid = -1
	TooDeep = -2
)

// ErrTooDeep reports nesting beyond [MaxDepth].
var ErrTooDeep = fmt.Errorf("JSON is nested deeper than the limit of %d levels", MaxDepth)

// Explain says why a scan of text gave fault.
func Explain(text string, fault int) error {
	if fault == TooDeep {
		return ErrTooDeep
	}
	var raw json.RawMessage
	if err := json.Unmarshal([]byte(text), &raw); err != nil {
		return fmt.Errorf("invalid JSON: %w", err)
	}
	return errors.New("not a JSON object")
}

// Space skips white space.
func Space(s string, i int) int {
	for i < len(s) && s[i] <= ' ' && (s[i] == ' ' || s[i] == '\t' || s[i] == '\r' || s[i] == '\n') {
		i++
	}
	return i
}

// The lowest and the highest bit of each byte of a word.
const ones, highs = 0x0101010101010101, 0x8080808080808080

// Word returns the first eight bytes of s, the first of them lowest.
func Word(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// Plain skips string content that needs no escape: it stops at a quote, a
// backslash, a control character or the end.
func Plain(s string, i int) int {
	for ; i+8 <= len(s); i += 8 {
		if hits := NotPlain(Word(s[i : i+8])); hits != 0 {
			return i + bits.TrailingZeros64(hits)>>3
		}
	}
	for i < len(s) && s[i] != '"' && s[i] != '\\' && s[i] >= ' ' {
		i++
	}
	return i
}

// NotPlain is 0 for a [Word] that [Plain] skips. Otherwise its lowest bit lies in the byte where Plain stops.
func NotPlain(word uint64) uint64 {
	// XOR with 2 moves the quote next to the control characters, so one
	// subtraction finds both. Borrows only disturb bytes after the first hit.
	return ((word ^ ones*2 - ones*0x21) | (word ^ ones*'\\' - ones)) &^ word & highs
}

// String scans the string whose opening quote is at i, and says whether it holds an escape.
func String(s string, i int) (end int, escaped bool) {
	for i++; ; escaped = true {
		i = Plain(s, i)
		switch {
		case i < len(s) && s[i] == '"':
			return i + 1, escaped
		case i+1 >= len(s) || s[i] != '\\':
			return Invalid, false
		case s[i+1] == 'u' && hex4(s[i+2:]) >= 0:
			i += 6
		case strings.IndexByte(escapeLetters, s[i+1]) >= 0:
			i += 2
		default:
			return Invalid, false
		}
	}
}

// Number scans the number that starts at i.
func Number(s string, i int) int {
	if i < len(s) && s[i] == '-' {
		i++
	}
	if i < len(s) && s[i] == '0' {
		i++
	} else if i = digits(s, i); i < 0 {
		return Invalid
	}
	if i < len(s) && s[i] == '.' {
		if i = digits(s, i+1); i < 0 {
			return Invalid
		}
	}
	if i < len(s) && s[i]|0x20 == 'e' {
		if i++; i < len(s) && (s[i] == '+' || s[i] == '-') {
			i++
		}
		return digits(s, i)
	}
	return i
}

// LeadingDigits counts the digits that start a [Word].
func LeadingDigits(word uint64) int {
	// Digits become 0 to 9, and all else reaches the high bit. Carries only disturb later bytes.
	values := word ^ ones*'0'
	return bits.TrailingZeros64((values+ones*(0x80-10)|values)&highs) >> 3
}

func digits(s string, start int) int {
	i := start
	for i < len(s) && s[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return Invalid
	}
	return i
}

// Value scans the value that starts at i, inside depth objects and arrays.
func Value(s string, i, depth int) int {
	if i >= len(s) {
		return Invalid
	}
	switch s[i] {
	case '"':
		end, _ := String(s, i)
		return end
	case '{', '[':
		return container(s, i, depth+1)
	case 't':
		return literal(s, i, "true")
	case 'f':
		return literal(s, i, "false")
	case 'n':
		return literal(s, i, "null")
	}
	return Number(s, i)
}

func literal(s string, i int, word string) int {
	if strings.HasPrefix(s[i:], word) {
		return i + len(word)
	}
	return Invalid
}

// Key scans `"name" :` at i. It returns the offsets after the name and of the value.
func Key(s string, i int) (nameEnd, value int) {
	if i >= len(s) || s[i] != '"' {
		return Invalid, Invalid
	}
	if nameEnd, _ = String(s, i); nameEnd < 0 {
		return Invalid, Invalid
	}
	if i = Space(s, nameEnd); i == len(s) || s[i] != ':' {
		return Invalid, Invalid
	}
	return nameEnd, Space(s, i+1)
}

func container(s string, i, depth int) int {
	if depth > MaxDepth {
		return TooDeep
	}
	closer := s[i] + 2 // '[' and '{' are each two below their closer
	if i = Space(s, i+1); i < len(s) && s[i] == closer {
		return i + 1
	}
	for {
		if closer == '}' {
			if _, i = Key(s, i); i < 0 {
				return i
			}
		}
		if i = Value(s, i, depth); i < 0 {
			return i
		}
		switch i = Space(s, i); {
		case i < len(s) && s[i] == closer:
			return i + 1
		case i == len(s) || s[i] != ',':
			return Invalid
		}
		i = Space(s, i+1)
	}
}

// Check returns text without its outer space if it is exactly one JSON value.
func Check(text string) (string, error) {
	start := Space(text, 0)
	end := Value(text, start, 0)
	if end < 0 || Space(text, end) != len(text) {
		return "", Explain(text, end)
	}
	return text[start:end], nil
}

// Members yields the names and raw values of a valid object.
func Members(object string) iter.Seq2[string, string] {
	return func(yield func(name, raw string) bool) {
		for i := Space(object, 1); ; {
			nameEnd, start := Key(object, i)
			if start < 0 {
				return
			}
			end := Value(object, start, 0)
			if end < 0 || !yield(Unquote(object[i:nameEnd]), object[start:end]) {
				return
			}
			i = Space(object, Space(object, end)+1)
		}
	}
}

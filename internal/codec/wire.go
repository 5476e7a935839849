package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

var (
	errTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)
	errTooLong = errors.New("a string, slice or map is longer than msgpack's limit of 4,294,967,295")
)

// The append functions write what the library's encoder writes, without its
// interface call for each value.

func appendUint(dst []byte, n uint64) []byte {
	switch {
	case n <= math.MaxInt8:
		return append(dst, byte(n))
	case n <= math.MaxUint8:
		return append(dst, msgpcode.Uint8, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, msgpcode.Uint16), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(dst, msgpcode.Uint32), uint32(n))
	default:
		return binary.BigEndian.AppendUint64(append(dst, msgpcode.Uint64), n)
	}
}

func appendInt(dst []byte, n int64) []byte {
	switch {
	case n >= 0:
		return appendUint(dst, uint64(n))
	case n >= -32:
		return append(dst, byte(n))
	case n >= math.MinInt8:
		return append(dst, msgpcode.Int8, byte(n))
	case n >= math.MinInt16:
		return binary.BigEndian.AppendUint16(append(dst, msgpcode.Int16), uint16(n))
	case n >= math.MinInt32:
		return binary.BigEndian.AppendUint32(append(dst, msgpcode.Int32), uint32(n))
	default:
		return binary.BigEndian.AppendUint64(append(dst, msgpcode.Int64), uint64(n))
	}
}

// A family is the set of codes that announce a length for one msgpack type.
type family struct {
	name               string
	fixed              byte // the first code that holds the length itself
	fixedCount         int  // how many such codes there are
	len8, len16, len32 byte // len8 is 0 where the family has none
}

var (
	strFamily   = family{"a string", msgpcode.FixedStrLow, 32, msgpcode.Str8, msgpcode.Str16, msgpcode.Str32}
	binFamily   = family{"bytes", 0, 0, msgpcode.Bin8, msgpcode.Bin16, msgpcode.Bin32}
	extFamily   = family{"an extension", 0, 0, msgpcode.Ext8, msgpcode.Ext16, msgpcode.Ext32}
	arrayFamily = family{"an array", msgpcode.FixedArrayLow, 16, 0, msgpcode.Array16, msgpcode.Array32}
	mapFamily   = family{"a map", msgpcode.FixedMapLow, 16, 0, msgpcode.Map16, msgpcode.Map32}
)

func (f *family) append(dst []byte, n int) ([]byte, error) {
	switch {
	case n < f.fixedCount:
		return append(dst, f.fixed|byte(n)), nil
	case n <= math.MaxUint8 && f.len8 != 0:
		return append(dst, f.len8, byte(n)), nil
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, f.len16), uint16(n)), nil
	case uint64(n) <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(dst, f.len32), uint32(n)), nil
	default:
		return dst, errTooLong
	}
}

func appendRaw[S string | []byte](dst []byte, f *family, s S) ([]byte, error) {
	dst, err := f.append(dst, len(s))
	if err != nil {
		return dst, err
	}
	return append(dst, s...), nil
}

// A reader keeps its first error and from then on reads zeros.
type reader struct {
	data []byte
	pos  int
	err  error
}

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("at byte %d: %w", r.pos, fmt.Errorf(format, args...))
		r.pos = len(r.data)
	}
}

func (r *reader) take(n int) []byte {
	if n > len(r.data)-r.pos {
		r.failf("the data ends early")
		return nil
	}
	r.pos += n
	return r.data[r.pos-n : r.pos]
}

func (r *reader) code() byte {
	if r.pos >= len(r.data) {
		r.failf("the data ends early")
		return 0
	}
	r.pos++
	return r.data[r.pos-1]
}

// takeNil consumes a nil if one is next.
func (r *reader) takeNil() bool {
	if r.pos < len(r.data) && r.data[r.pos] == msgpcode.Nil {
		r.pos++
		return true
	}
	return false
}

func (r *reader) bigEndian(width int) uint64 {
	switch b := r.take(width); len(b) {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(binary.BigEndian.Uint16(b))
	case 4:
		return uint64(binary.BigEndian.Uint32(b))
	case 8:
		return binary.BigEndian.Uint64(b)
	default:
		return 0
	}
}

// integer reads any msgpack integer. A negative one is in two's complement.
func (r *reader) integer() (n uint64, negative bool) {
	switch c := r.code(); {
	case msgpcode.IsFixedNum(c):
		return uint64(int8(c)), int8(c) < 0
	case c >= msgpcode.Uint8 && c <= msgpcode.Uint64:
		return r.bigEndian(1 << (c - msgpcode.Uint8)), false
	case c >= msgpcode.Int8 && c <= msgpcode.Int64:
		width := 1 << (c - msgpcode.Int8)
		unused := 64 - 8*width
		signed := int64(r.bigEndian(width)<<unused) >> unused
		return uint64(signed), signed < 0
	default:
		r.failf("want an integer, found code %#x", c)
		return 0, false
	}
}

// signed reads an integer that must fit size bytes.
func (r *reader) signed(size uintptr) int64 {
	if r.pos < len(r.data) && r.data[r.pos] <= math.MaxInt8 {
		r.pos++
		return int64(r.data[r.pos-1])
	}
	bits, negative := r.integer()
	n, unused := int64(bits), 64-8*size
	if negative != (n < 0) || n<<unused>>unused != n {
		r.failf("an integer is out of range for int%d", 8*size)
		return 0
	}
	return n
}

// unsigned reads an integer that must fit size bytes.
func (r *reader) unsigned(size uintptr) uint64 {
	n, negative := r.integer()
	if negative || n>>(8*size) != 0 {
		r.failf("an integer is out of range for uint%d", 8*size)
		return 0
	}
	return n
}

// length reads a header of family f. The result never exceeds the bytes left.
func (r *reader) length(f *family) int {
	var n uint64
	switch c := r.code(); {
	case int(c-f.fixed) < f.fixedCount:
		n = uint64(c - f.fixed)
	case c == f.len8 && c != 0:
		n = r.bigEndian(1)
	case c == f.len16:
		n = r.bigEndian(2)
	case c == f.len32:
		n = r.bigEndian(4)
	default:
		r.failf("want %s, found code %#x", f.name, c)
	}
	if left := len(r.data) - r.pos; n > uint64(left) {
		r.failf("%s claims a length of %d, with %d bytes left", f.name, n, left)
		return 0
	}
	return int(n)
}

func (r *reader) raw(f *family) []byte { return r.take(r.length(f)) }

// tuple reads the header of an array that must have n elements.
func (r *reader) tuple(n int) {
	if got := r.length(&arrayFamily); got != n {
		r.failf("want an array of %d, found one of %d", n, got)
	}
}

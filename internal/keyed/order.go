package keyed

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"reflect"
	"strings"
	"time"
	"unsafe"
)

// Compare returns a total order on keys. Numbers, strings, bools and times go
// by value, with NaN first; arrays and structs go field by field. Interfaces go
// by type name and then value, and pointers by what they point to. The result
// is zero exactly when the keys are [Equal].
func Compare[K comparable]() func(a, b K) int {
	leaves, flat := flatten(reflect.TypeFor[K](), 0, nil)
	if !flat {
		return func(a, b K) int { return bytes.Compare(encode(a), encode(b)) }
	}
	return func(a, b K) int {
		for _, l := range leaves {
			var order int
			if p, q := unsafe.Pointer(&a), unsafe.Pointer(&b); l.kind == leafString {
				order = strings.Compare(l.text(p), l.text(q))
			} else {
				order = cmp.Compare(l.rank(p), l.rank(q))
			}
			if order != 0 {
				return order
			}
		}
		return 0
	}
}

type leafKind uint8

const (
	leafNone leafKind = iota
	leafSigned
	leafUnsigned
	leafFloat
	leafString
)

// A leaf is a number, bool or string at a fixed place in a key.
type leaf struct {
	kind         leafKind
	offset, size uintptr
}

func leafKindOf(t reflect.Type) leafKind {
	switch kind := t.Kind(); {
	case kind >= reflect.Int && kind <= reflect.Int64:
		return leafSigned
	case kind >= reflect.Uint && kind <= reflect.Uintptr, kind == reflect.Bool:
		return leafUnsigned
	case kind == reflect.Float32, kind == reflect.Float64:
		return leafFloat
	case kind == reflect.String:
		return leafString
	default:
		return leafNone
	}
}

// flatten lists a type's leaves in order, and reports whether it has nothing else.
func flatten(t reflect.Type, offset uintptr, leaves []leaf) (_ []leaf, flat bool) {
	if kind := leafKindOf(t); kind != leafNone {
		return append(leaves, leaf{kind, offset, t.Size()}), true
	}
	flat = t.Kind() == reflect.Array || t.Kind() == reflect.Struct
	for i := 0; flat && t.Kind() == reflect.Array && i < t.Len(); i++ {
		leaves, flat = flatten(t.Elem(), offset+uintptr(i)*t.Elem().Size(), leaves)
	}
	for i := 0; flat && t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		if field := t.Field(i); field.Name != "_" {
			leaves, flat = flatten(field.Type, offset+field.Offset, leaves)
		}
	}
	return leaves, flat
}

func (l leaf) text(key unsafe.Pointer) string { return *(*string)(unsafe.Add(key, l.offset)) }

// word returns the bits of an integer.
func (l leaf) word(key unsafe.Pointer) uint64 {
	switch p := unsafe.Add(key, l.offset); l.size {
	case 8:
		return *(*uint64)(p)
	case 4:
		return uint64(*(*uint32)(p))
	case 2:
		return uint64(*(*uint16)(p))
	default:
		return uint64(*(*uint8)(p))
	}
}

// rank maps a number to an unsigned one of the same order.
func (l leaf) rank(key unsafe.Pointer) uint64 {
	p := unsafe.Add(key, l.offset)
	if l.kind == leafFloat {
		if l.size == 4 {
			return rankFloat(float64(*(*float32)(p)))
		}
		return rankFloat(*(*float64)(p))
	}
	word := l.word(key)
	if l.kind == leafSigned {
		word ^= 1 << (8*l.size - 1)
	}
	return word
}

const signBit = 1 << 63

func rankFloat(f float64) uint64 {
	switch {
	case math.IsNaN(f):
		return 0
	case f < 0:
		return ^math.Float64bits(f)
	default: // also negative zero
		return math.Float64bits(f) | signBit
	}
}

func sameEncoding[K comparable](a, b K) bool { return bytes.Equal(encode(a), encode(b)) }

// encode returns bytes that sort as the key does.
func encode[K comparable](key K) []byte {
	var e encoder
	e.value(reflect.ValueOf(&key).Elem(), true)
	return append(e.content, e.identity...)
}

// An encoder keeps apart what differs from run to run, such as addresses, which
// only breaks ties between keys that look alike.
type encoder struct{ content, identity []byte }

func (e *encoder) word(w uint64) { e.content = binary.BigEndian.AppendUint64(e.content, w) }

func (e *encoder) address(p uintptr) {
	e.identity = binary.BigEndian.AppendUint64(e.identity, uint64(p))
}

// text escapes in place: the command line's keys all hold zeros, and strings.ReplaceAll would allocate for each.
func (e *encoder) text(s string) {
	for zero := strings.IndexByte(s, 0); zero >= 0; zero = strings.IndexByte(s, 0) {
		e.content, s = append(append(e.content, s[:zero]...), 0, 0xff), s[zero+1:]
	}
	e.content = append(append(e.content, s...), 0, 0)
}

// value encodes v, which must be addressable. Pointers are followed one level.
func (e *encoder) value(v reflect.Value, follow bool) {
	t := v.Type()
	v = reflect.NewAt(t, v.Addr().UnsafePointer()).Elem() // readable even if unexported
	switch kind := leafKindOf(t); {
	case kind == leafString:
		e.text(v.String())
	case kind != leafNone:
		e.word(leaf{kind: kind, size: t.Size()}.rank(v.Addr().UnsafePointer()))
	case v.CanComplex():
		e.word(rankFloat(real(v.Complex())))
		e.word(rankFloat(imag(v.Complex())))
	case t.Kind() == reflect.Array:
		for i := range v.Len() {
			e.value(v.Index(i), follow)
		}
	case t.Kind() == reflect.Struct:
		if instant, ok := reflect.TypeAssert[time.Time](v); ok {
			e.word(uint64(instant.Unix()) ^ signBit)
			e.word(uint64(instant.Nanosecond()))
			e.text(instant.Location().String())
			follow = false
		}
		for i := range v.NumField() {
			if t.Field(i).Name != "_" {
				e.value(v.Field(i), follow)
			}
		}
	case t.Kind() == reflect.Interface && !v.IsNil():
		held := reflect.New(v.Elem().Type())
		held.Elem().Set(v.Elem())
		e.text(v.Elem().Type().String())
		e.address(reflect.ValueOf(v.Elem().Type()).Pointer())
		e.value(held.Elem(), follow)
	case t.Kind() == reflect.Interface:
		e.text("")
	case t.Kind() == reflect.Pointer && follow && !v.IsNil():
		e.word(1)
		e.address(v.Pointer())
		e.value(v.Elem(), false)
	default:
		e.word(0)
		e.address(v.Pointer())
	}
}

// Ordered returns a function that appends bytes which sort as [Compare] sorts keys. It reports
// whether the keys are made of numbers and strings only, so that a copy of one is the same key.
func Ordered[K comparable]() (_ func(dst []byte, key *K) []byte, flat bool) {
	leaves, flat := flatten(reflect.TypeFor[K](), 0, nil)
	if !flat {
		return func(dst []byte, key *K) []byte { return append(dst, encode(*key)...) }, false
	}
	return func(dst []byte, key *K) []byte {
		e := encoder{content: dst}
		for _, l := range leaves {
			if l.kind == leafString {
				e.text(l.text(unsafe.Pointer(key)))
			} else {
				e.word(l.rank(unsafe.Pointer(key)))
			}
		}
		return e.content
	}, true
}

package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/weir/weir/internal/panics"
)

var (
	errCycle    = fmt.Errorf("it has a pointer cycle or is %w", errTooDeep)
	errSameKeys = errors.New("two keys of a map differ only in what is not saved; use UTC times as keys and skip no field of a key")
)

// sliceHeader is the layout of every slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// encode appends the value at the given address, which lies inside depth arrays or maps.
func encode(dst []byte, p *plan, at unsafe.Pointer, depth int) ([]byte, error) {
	switch p.form {
	case formBool:
		if *(*bool)(at) {
			return append(dst, msgpcode.True), nil
		}
		return append(dst, msgpcode.False), nil
	case formInt:
		unused := 64 - 8*p.size
		return appendInt(dst, int64(load(at, p.size)<<unused)>>unused), nil
	case formUint:
		return appendUint(dst, load(at, p.size)), nil
	case formFloat:
		return appendFloat(dst, at, p.size), nil
	case formString:
		return appendRaw(dst, &strFamily, *(*string)(at))
	case formByteArray:
		return appendRaw(dst, &binFamily, unsafe.Slice((*byte)(at), p.length))
	case formBinary:
		data, err := marshalBinary(p, at)
		if err != nil {
			return dst, fmt.Errorf("%s.MarshalBinary: %w", p.typ, err)
		}
		return appendRaw(dst, &binFamily, data)
	default:
		return encodeComposite(dst, p, at, depth)
	}
}

func encodeComposite(dst []byte, p *plan, at unsafe.Pointer, depth int) ([]byte, error) {
	switch {
	case p.nilable() && *(*unsafe.Pointer)(at) == nil: // the first word of a slice, map or pointer
		return append(dst, msgpcode.Nil), nil
	case p.form == formBytes:
		return appendRaw(dst, &binFamily, *(*[]byte)(at))
	case p.form == formPointer && !p.elem.nilable():
		return encode(dst, p.elem, *(*unsafe.Pointer)(at), depth)
	case depth >= MaxDepth:
		return dst, errCycle
	}
	depth++
	switch p.form {
	case formStruct:
		dst, err := arrayFamily.append(dst, len(p.fields))
		for i := 0; i < len(p.fields) && err == nil; i++ {
			f := &p.fields[i]
			dst, err = encode(dst, f.plan, unsafe.Add(at, f.offset), depth)
		}
		return dst, err
	case formSlice:
		s := (*sliceHeader)(at)
		return encodeElements(dst, p.elem, s.data, s.len, depth)
	case formArray:
		return encodeElements(dst, p.elem, at, p.length, depth)
	case formPointer:
		return encodeElements(dst, p.elem, *(*unsafe.Pointer)(at), 1, depth)
	case formMap:
		return encodeMap(dst, p, reflect.NewAt(p.typ, at).Elem(), depth)
	case formTime:
		return appendTime(dst, *(*time.Time)(at))
	default: // formComplex
		half := p.size / 2
		dst = appendFloat(append(dst, msgpcode.FixedArrayLow|2), at, half)
		return appendFloat(dst, unsafe.Add(at, half), half), nil
	}
}

func encodeElements(dst []byte, elem *plan, first unsafe.Pointer, n, depth int) ([]byte, error) {
	dst, err := arrayFamily.append(dst, n)
	for i := 0; i < n && err == nil; i++ {
		dst, err = encode(roomy(dst), elem, unsafe.Add(first, uintptr(i)*elem.size), depth)
	}
	return dst, err
}

// roomy doubles a large buffer that is nearly full. Left to append, it would
// grow by quarters and be copied five times over.
func roomy(dst []byte) []byte {
	if len(dst) > 4096 && cap(dst)-len(dst) < 256 {
		return slices.Grow(dst, len(dst))
	}
	return dst
}

// encodeMap writes the entries in the order of their encoded bytes.
func encodeMap(dst []byte, p *plan, m reflect.Value, depth int) ([]byte, error) {
	dst, err := mapFamily.append(dst, m.Len())
	if err != nil || m.Len() == 0 {
		return dst, err
	}
	type entry struct {
		start, keyEnd, end int
		hasNaN             bool // such keys stay apart even when their bytes are the same
	}
	entries := make([]entry, 0, m.Len())
	key, value := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	keyAt, valueAt := key.Addr().UnsafePointer(), value.Addr().UnsafePointer()
	base := len(dst)
	for it := m.MapRange(); it.Next(); {
		key.SetIterKey(it)
		value.SetIterValue(it)
		e := entry{start: len(dst) - base, hasNaN: !key.Equal(key)}
		if dst, err = encode(roomy(dst), p.key, keyAt, depth); err != nil {
			return dst, err
		}
		e.keyEnd = len(dst) - base
		if dst, err = encode(dst, p.elem, valueAt, depth); err != nil {
			return dst, err
		}
		e.end = len(dst) - base
		entries = append(entries, e)
	}
	unsorted := bytes.Clone(dst[base:])
	slices.SortFunc(entries, func(a, b entry) int {
		return bytes.Compare(unsorted[a.start:a.end], unsorted[b.start:b.end])
	})
	dst = dst[:base]
	var previous []byte
	for _, e := range entries {
		if !e.hasNaN && bytes.Equal(previous, unsorted[e.start:e.keyEnd]) {
			return dst, errSameKeys
		}
		previous = unsorted[e.start:e.keyEnd]
		dst = append(dst, unsorted[e.start:e.end]...)
	}
	return dst, nil
}

// appendFloat copies bits, since a conversion could change those of a NaN.
func appendFloat(dst []byte, at unsafe.Pointer, size uintptr) []byte {
	if size == 4 {
		return binary.BigEndian.AppendUint32(append(dst, msgpcode.Float), *(*uint32)(at))
	}
	return binary.BigEndian.AppendUint64(append(dst, msgpcode.Double), *(*uint64)(at))
}

func load(at unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 8:
		return *(*uint64)(at)
	case 4:
		return uint64(*(*uint32)(at))
	case 2:
		return uint64(*(*uint16)(at))
	default:
		return uint64(*(*uint8)(at))
	}
}

// marshalBinary deals with a panic as [unmarshalBinary] does.
func marshalBinary(p *plan, at unsafe.Pointer) (_ []byte, err error) {
	defer panics.Into(&err)
	return reflect.NewAt(p.typ, at).Interface().(binaryCoder).MarshalBinary()
}

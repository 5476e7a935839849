package codec

import (
	"bytes"
	"reflect"
	"time"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/weir/weir/internal/panics"
)

type decoder struct {
	reader
	// unclaimed counts the input bytes that no allocation has been made for. It
	// stops nested lengths from each claiming the same bytes.
	unclaimed int
	zones     zoneCache
}

// claim reports whether the input can still hold n values of at least each bytes.
func (d *decoder) claim(n, each int) bool {
	if each > 0 && n > d.unclaimed/each {
		d.failf("a length of %d is more than the data can hold", n)
	}
	if d.err != nil {
		return false
	}
	d.unclaimed -= n * each
	return true
}

// decode fills the zero value at the given address, which lies inside depth arrays or maps.
func (d *decoder) decode(p *plan, at unsafe.Pointer, depth int) {
	switch p.form {
	case formBool:
		c := d.code()
		if c != msgpcode.True && c != msgpcode.False {
			d.failf("want a bool, found code %#x", c)
		}
		*(*bool)(at) = c == msgpcode.True
	case formInt:
		store(at, p.size, uint64(d.signed(p.size)))
	case formUint:
		store(at, p.size, d.unsigned(p.size))
	case formFloat:
		d.float(at, p.size)
	case formString:
		*(*string)(at) = string(d.raw(&strFamily))
	case formByteArray:
		data := d.raw(&binFamily)
		if len(data) != p.length {
			d.failf("want %d bytes, found %d", p.length, len(data))
		}
		copy(unsafe.Slice((*byte)(at), p.length), data)
	case formBinary:
		data := bytes.Clone(d.raw(&binFamily))
		if d.err != nil {
			return
		}
		if err := unmarshalBinary(p, at, data); err != nil {
			d.failf("%s.UnmarshalBinary: %w", p.typ, err)
		}
	case formSkipped:
		d.skip()
	case formConverted:
		d.converted(p, at, depth)
	default:
		d.composite(p, at, depth)
	}
}

func (d *decoder) composite(p *plan, at unsafe.Pointer, depth int) {
	switch {
	case d.err != nil, p.nilable() && d.takeNil():
		return
	case p.form == formBytes:
		*(*[]byte)(at) = bytes.Clone(d.raw(&binFamily))
		return
	case p.form == formPointer && !p.elem.nilable():
		d.pointee(p.elem, at, depth)
		return
	case depth >= MaxDepth:
		d.failf("%w", errTooDeep)
		return
	}
	depth++
	switch p.form {
	case formStruct:
		d.tuple(len(p.fields))
		for i := range p.fields {
			f := &p.fields[i]
			d.decode(f.plan, unsafe.Add(at, f.offset), depth)
		}
	case formSlice:
		if n := d.length(&arrayFamily); d.claim(n, p.elem.minBytes) {
			first := reflect.MakeSlice(p.typ, n, n).UnsafePointer()
			*(*sliceHeader)(at) = sliceHeader{first, n, n}
			d.elements(p.elem, first, n, depth)
		}
	case formArray:
		d.tuple(p.length)
		d.elements(p.elem, at, p.length, depth)
	case formPointer:
		d.tuple(1)
		d.pointee(p.elem, at, depth)
	case formMap:
		d.entries(p, at, depth)
	case formTime:
		*(*time.Time)(at) = d.time()
	default: // formComplex
		half := p.size / 2
		d.tuple(2)
		d.float(at, half)
		d.float(unsafe.Add(at, half), half)
	}
}

func (d *decoder) elements(elem *plan, first unsafe.Pointer, n, depth int) {
	for i := 0; i < n && d.err == nil; i++ {
		d.decode(elem, unsafe.Add(first, uintptr(i)*elem.size), depth)
	}
}

func (d *decoder) pointee(elem *plan, at unsafe.Pointer, depth int) {
	if d.claim(1, elem.minBytes-1) { // the pointer has claimed one byte already
		target := reflect.New(elem.typ).UnsafePointer()
		*(*unsafe.Pointer)(at) = target
		d.decode(elem, target, depth)
	}
}

func (d *decoder) entries(p *plan, at unsafe.Pointer, depth int) {
	n := d.length(&mapFamily)
	if !d.claim(n, p.key.minBytes+p.elem.minBytes) {
		return
	}
	m := reflect.MakeMapWithSize(p.typ, n)
	reflect.NewAt(p.typ, at).Elem().Set(m)
	if n == 0 {
		return
	}
	key, value := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	keyAt, valueAt := key.Addr().UnsafePointer(), value.Addr().UnsafePointer()
	for i := 0; i < n && d.err == nil; i++ {
		key.SetZero()
		value.SetZero()
		d.decode(p.key, keyAt, depth)
		d.decode(p.elem, valueAt, depth)
		m.SetMapIndex(key, value)
	}
	if m.Len() != n {
		d.failf("a map repeats a key")
	}
}

func (d *decoder) float(at unsafe.Pointer, size uintptr) {
	want := msgpcode.Double
	if size == 4 {
		want = msgpcode.Float
	}
	if c := d.code(); c != want {
		d.failf("want a float%d, found code %#x", 8*size, c)
	}
	store(at, size, d.bigEndian(int(size)))
}

func store(at unsafe.Pointer, size uintptr, bits uint64) {
	switch size {
	case 8:
		*(*uint64)(at) = bits
	case 4:
		*(*uint32)(at) = uint32(bits)
	case 2:
		*(*uint16)(at) = uint16(bits)
	default:
		*(*uint8)(at) = uint8(bits)
	}
}

// unmarshalBinary returns a panic as an error, or it would be taken for that of a tuple and tried again.
func unmarshalBinary(p *plan, at unsafe.Pointer, data []byte) (err error) {
	defer panics.Into(&err)
	return reflect.NewAt(p.typ, at).Interface().(binaryCoder).UnmarshalBinary(data)
}

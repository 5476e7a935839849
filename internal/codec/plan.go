package codec

import (
	"encoding"
	"fmt"
	"reflect"
	"sync"
	"time"
	"unsafe"
)

// form is the way in which a type is written.
type form uint8

const (
	formBool form = iota
	formInt
	formUint
	formFloat
	formComplex
	formString
	formBytes
	formByteArray
	formTime
	formBinary
	formSlice
	formArray
	formMap
	formPointer
	formStruct
	// These two only read what an earlier type wrote: a field that is gone, and a value that elem reads and convert converts.
	formSkipped
	formConverted
)

// A plan says how to read and write one type in place.
type plan struct {
	typ       reflect.Type
	form      form
	size      uintptr // in memory
	length    int     // of an array
	minBytes  int     // the least that a value takes when encoded
	key, elem *plan
	fields    []field // in the order of the encoding
	convert   func(from, to unsafe.Pointer) error
}

type field struct {
	name   string
	offset uintptr
	plan   *plan
	// isKey is set by the tag `weir:"key"`. An upgrade changes nothing within a key, as different keys could become one.
	isKey bool
}

// nilable reports whether a value may be written as nil. A pointer to such a
// value is wrapped in an array, to tell it from a nil pointer.
func (p *plan) nilable() bool {
	if p.form == formConverted {
		return p.elem.nilable()
	}
	return p.form == formBytes || p.form == formSlice || p.form == formMap || p.form == formPointer
}

// measure sets minBytes. It follows only what a value holds inline, so it ends
// on recursive types.
func (p *plan) measure() int {
	if p.minBytes > 0 {
		return p.minBytes
	}
	n := 1
	switch p.form {
	case formByteArray:
		n += p.length
	case formArray:
		n += p.length * p.elem.measure()
	case formConverted:
		n = p.elem.measure()
	case formStruct:
		for _, f := range p.fields {
			n += f.plan.measure()
		}
	default:
	}
	p.minBytes = n
	return n
}

type compiled struct {
	root   *plan
	pieces []piece
	shape  []byte
	err    error
}

// cache maps a reflect.Type to its *compiled, which never changes.
var cache sync.Map

func compiledFor(t reflect.Type) *compiled {
	c, ok := cache.Load(t)
	if !ok {
		c, _ = cache.LoadOrStore(t, compile(t))
	}
	return c.(*compiled)
}

func compile(t reflect.Type) *compiled {
	c := compiler{}
	root, err := c.plan(t, "value")
	if err != nil {
		return &compiled{err: fmt.Errorf("type %s cannot be saved exactly: %w", t, err)}
	}
	for _, p := range c {
		p.measure()
	}
	shape, err := describe(root)
	return &compiled{root: root, pieces: appendPieces(nil, root, 0, 1), shape: shape, err: err}
}

// compiler holds the plans begun so far, which lets recursive types refer to themselves.
type compiler map[reflect.Type]*plan

func (c compiler) plan(t reflect.Type, path string) (*plan, error) {
	if p := c[t]; p != nil {
		return p, nil
	}
	f, err := formOf(t, path)
	if err != nil {
		return nil, err
	}
	p := &plan{typ: t, form: f, size: t.Size()}
	c[t] = p
	switch f {
	case formByteArray:
		p.length = t.Len()
	case formArray:
		p.length = t.Len()
		p.elem, err = c.plan(t.Elem(), path+"[]")
	case formSlice:
		p.elem, err = c.plan(t.Elem(), path+"[]")
	case formPointer:
		p.elem, err = c.plan(t.Elem(), path)
	case formMap:
		if holdsPointer(t.Key()) {
			return nil, refusal(path+"[key]", t.Key(), "compared by address, and addresses change", "key the map by a value")
		}
		if p.key, err = c.plan(t.Key(), path+"[key]"); err == nil {
			p.elem, err = c.plan(t.Elem(), path+"[]")
		}
	case formStruct:
		p.fields, err = c.fields(t, path)
	default:
	}
	return p, err
}

func (c compiler) fields(t reflect.Type, path string) ([]field, error) {
	var fields []field
	for f := range t.Fields() {
		if f.Name == "_" || f.Tag.Get("msgpack") == "-" {
			continue
		}
		p, err := c.plan(f.Type, path+"."+f.Name)
		if err != nil {
			return nil, err
		}
		fields = append(fields, field{name: f.Name, offset: f.Offset, plan: p, isKey: f.Tag.Get("weir") == "key"})
	}
	return fields, nil
}

func formOf(t reflect.Type, path string) (form, error) {
	switch {
	case isTime(t):
		return formTime, nil
	case marshalsItself(t):
		return formBinary, nil
	case t == reflect.TypeFor[time.Location](), t.PkgPath() == "unique":
		return 0, refusal(path, t, "a handle that only this process knows", "store the name or value that it stands for")
	}
	switch t.Kind() {
	case reflect.Bool:
		return formBool, nil
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return formInt, nil
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return formUint, nil
	case reflect.Float32, reflect.Float64:
		return formFloat, nil
	case reflect.Complex64, reflect.Complex128:
		return formComplex, nil
	case reflect.String:
		return formString, nil
	case reflect.Slice:
		if isByte(t.Elem()) {
			return formBytes, nil
		}
		return formSlice, nil
	case reflect.Array:
		if isByte(t.Elem()) {
			return formByteArray, nil
		}
		return formArray, nil
	case reflect.Map:
		return formMap, nil
	case reflect.Pointer:
		return formPointer, nil
	case reflect.Struct:
		return formStruct, nil
	case reflect.Interface:
		return 0, refusal(path, t, "an interface, whose concrete type would be lost", "use a concrete type")
	default:
		return 0, refusal(path, t, "not data", "keep it outside the state")
	}
}

func refusal(path string, t reflect.Type, why, mend string) error {
	return fmt.Errorf("%s (%s) is %s; %s, give the type that holds it MarshalBinary and UnmarshalBinary methods, "+
		"or tag the field `msgpack:\"-\"` to leave it out", path, t, why, mend)
}

func isTime(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]())
}

func isByte(t reflect.Type) bool { return t.Kind() == reflect.Uint8 && !marshalsItself(t) }

type binaryCoder interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// marshalsItself reports whether t's binary methods can be trusted to cover all
// of it. Methods that may be promoted from an embedded field cannot: those of
// struct{ time.Time; N int } would lose N.
func marshalsItself(t reflect.Type) bool {
	if !reflect.PointerTo(t).Implements(reflect.TypeFor[binaryCoder]()) {
		return false
	}
	if t.Kind() != reflect.Struct {
		return true
	}
	marshaler := reflect.TypeFor[encoding.BinaryMarshaler]()
	for f := range t.Fields() {
		if f.Anonymous && (f.Type.Implements(marshaler) || reflect.PointerTo(f.Type).Implements(marshaler)) {
			return false
		}
	}
	return true
}

// holdsPointer reports whether comparing two values of t compares addresses.
func holdsPointer(t reflect.Type) bool {
	if isTime(t) || marshalsItself(t) {
		return false
	}
	switch t.Kind() {
	case reflect.Pointer:
		return true
	case reflect.Array:
		return holdsPointer(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if holdsPointer(f.Type) {
				return true
			}
		}
	default:
	}
	return false
}

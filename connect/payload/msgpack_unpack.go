package payload

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/weir/weir/typesys"
)

// unpacker reads one validated message into Go values.
type unpacker struct {
	*msgpack.Decoder
	budget
}

func (u *unpacker) value(v reflect.Value) error {
	code, err := u.PeekCode()
	if err != nil {
		return err
	}
	t := v.Type()
	if code == msgpcode.Nil && t != valueType {
		v.SetZero()
		return u.DecodeNil()
	}
	switch target := v.Addr().Interface().(type) {
	case *typesys.Row:
		*target, err = unpackRow(u.Decoder)
		return err
	case *typesys.Value:
		text, err := appendAsJSON(nil, u.Decoder)
		if err != nil {
			return err
		}
		return target.UnmarshalJSON(text)
	case *time.Time:
		if !msgpcode.IsExt(code) && !msgpcode.IsString(code) {
			return mismatch("a timestamp or RFC 3339 text", t)
		}
		*target, err = u.DecodeTime()
		return err
	}
	switch l := layoutOf(t); {
	case l.refusal != nil:
		return l.refusal
	case l.reads == ownBytes && l.readsText && msgpcode.IsString(code):
		// The library would prefer UnmarshalBinary, and take "1::2" for four bytes of an address.
		text, err := u.DecodeBytes()
		if err != nil {
			return err
		}
		return v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText(text)
	case l.reads != ownMsgpack && (l.reads == ownBytes || holdsBytes(t)) && !msgpcode.IsBin(code):
		return mismatch("binary", t)
	case l.reads != plain, holdsBytes(t):
		return u.DecodeValue(v)
	case t.Kind() == reflect.Struct:
		return u.structure(v, l, code)
	default:
		return u.byKind(v, code)
	}
}

func mismatch(want string, t reflect.Type) error { return fmt.Errorf("want %s for %v", want, t) }

func (u *unpacker) byKind(v reflect.Value, code byte) error {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		if err := u.allocate(v); err != nil {
			return err
		}
		return u.value(v.Elem())
	case kind == reflect.Slice, kind == reflect.Array:
		return u.elements(v, code)
	case kind == reflect.Map:
		return u.entries(v, code)
	case kind == reflect.Interface && isArray(code):
		return u.boxed(v, reflect.TypeFor[[]any]())
	case kind == reflect.Interface && isMap(code):
		return u.boxed(v, reflect.TypeFor[map[string]any]())
	case v.CanInt(), v.CanUint(), v.CanFloat():
		return u.number(v, code)
	default:
		v.SetZero() // a name may come twice, and the library would decode into what an interface holds
		return u.DecodeValue(v)
	}
}

func (u *unpacker) allocate(pointer reflect.Value) error {
	if !pointer.IsNil() {
		return nil
	}
	t := pointer.Type().Elem()
	if !pointer.CanSet() {
		return fmt.Errorf("cannot set an embedded pointer to the unexported %v", t)
	}
	if err := u.spend(1, t.Size()); err != nil {
		return err
	}
	pointer.Set(reflect.New(t))
	return nil
}

// boxed reads a t into an interface.
func (u *unpacker) boxed(v reflect.Value, t reflect.Type) error {
	if !t.AssignableTo(v.Type()) {
		return fmt.Errorf("%v cannot hold a %v", v.Type(), t)
	}
	if err := u.spend(1, t.Size()); err != nil {
		return err
	}
	content := reflect.New(t).Elem()
	err := u.value(content)
	v.Set(content)
	return err
}

// number refuses what does not fit, which the library would wrap.
func (u *unpacker) number(v reflect.Value, code byte) error {
	if !msgpcode.IsFixedNum(code) && (code < msgpcode.Float || code > msgpcode.Int64) {
		return mismatch("a number", v.Type())
	}
	decoded, err := u.DecodeInterfaceLoose()
	if err != nil {
		return err
	}
	n, fits := reflect.ValueOf(decoded), false
	switch {
	case v.CanFloat():
		fits = !n.CanFloat() || !v.OverflowFloat(n.Float())
	case n.CanInt() && v.CanInt():
		fits = !v.OverflowInt(n.Int())
	case n.CanInt():
		fits = n.Int() >= 0 && !v.OverflowUint(uint64(n.Int()))
	case n.CanUint() && v.CanInt():
		fits = n.Uint() <= math.MaxInt64 && !v.OverflowInt(int64(n.Uint()))
	case n.CanUint():
		fits = !v.OverflowUint(n.Uint())
	}
	if !fits {
		return fmt.Errorf("the %T %[1]v does not fit %v", decoded, v.Type())
	}
	v.Set(n.Convert(v.Type()))
	return nil
}

func (u *unpacker) elements(v reflect.Value, code byte) error {
	t := v.Type()
	if !isArray(code) {
		return mismatch("an array", t)
	}
	count, err := u.DecodeArrayLen()
	if err != nil {
		return err
	}
	if t.Kind() == reflect.Slice {
		if err := u.spend(count, t.Elem().Size()); err != nil {
			return err
		}
		v.Set(reflect.MakeSlice(t, count, count))
	} else if count > v.Len() {
		return fmt.Errorf("%d elements do not fit %v", count, t)
	}
	for i := 0; err == nil && i < count; i++ {
		err = u.value(v.Index(i))
	}
	return err
}

func (u *unpacker) entries(v reflect.Value, code byte) error {
	t := v.Type()
	if !isMap(code) {
		return mismatch("a map", t)
	}
	count, err := u.DecodeMapLen()
	if err != nil {
		return err
	}
	if err := u.spend(1, mapSize(t, count)); err != nil {
		return err
	}
	v.Set(reflect.MakeMapWithSize(t, count))
	for range count {
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		if err := u.value(key); err != nil {
			return err
		}
		if err := u.value(value); err != nil {
			return err
		}
		v.SetMapIndex(key, value)
	}
	return nil
}

func (u *unpacker) structure(v reflect.Value, l *layout, code byte) error {
	switch {
	case l.badFields != nil:
		return l.badFields
	case l.asArray && isArray(code):
		count, err := u.DecodeArrayLen()
		if err == nil && count != len(l.fields) {
			return mismatch(fmt.Sprintf("%d elements", len(l.fields)), v.Type())
		}
		for i := 0; err == nil && i < count; i++ {
			err = u.field(v, &l.fields[i])
		}
		return err
	case !isMap(code):
		return mismatch("a map", v.Type())
	}
	count, err := u.DecodeMapLen()
	for i := 0; err == nil && i < count; i++ {
		var name string
		if name, err = u.DecodeString(); err != nil {
			return fmt.Errorf("a field's name is not text: %w", err)
		}
		if f := l.find(name); f != nil {
			err = u.field(v, f)
		} else {
			err = u.Skip()
		}
	}
	return err
}

func (u *unpacker) field(v reflect.Value, f *field) error {
	for _, i := range f.index {
		if v.Kind() == reflect.Pointer {
			if err := u.allocate(v); err != nil {
				return f.blame(err)
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return f.blame(u.value(v))
}

package file

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/weir/weir/internal/jsonscan"
	"github.com/weir/weir/typesys"
)

// cells turns Go values into the values of a row.
type cells struct {
	// text backs the values made since reset, which saves allocating each.
	text []byte
	// spellsNaN keeps NaN and the infinities, which JSON has to write as null.
	spellsNaN bool
}

func (c *cells) reset() { c.text = c.text[:0] }

// made returns what grown added to the text as a value.
func (c *cells) made(kind typesys.ValueKind, grown []byte) typesys.Value {
	start := len(c.text)
	c.text = grown
	return typesys.RawValue(kind, view(grown[start:]))
}

// getter reads an addressable Go value.
type getter func(c *cells, v reflect.Value) (typesys.Value, error)

func getterFor(t reflect.Type) getter {
	switch {
	case isTime(t):
		return func(c *cells, v reflect.Value) (typesys.Value, error) {
			return c.made(typesys.KindText, addressOf[*time.Time](v).AppendFormat(c.text, time.RFC3339Nano)), nil
		}
	case t == reflect.TypeFor[typesys.Value]():
		return func(_ *cells, v reflect.Value) (typesys.Value, error) { return *addressOf[*typesys.Value](v), nil }
	case t == reflect.TypeFor[error]():
		return orNull(func(_ *cells, v reflect.Value) (typesys.Value, error) {
			return typesys.TextValue((*addressOf[*error](v)).Error()), nil
		})
	case marshals(t):
		return getJSON
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer && t.Elem().Kind() != reflect.Pointer:
		get := getterFor(t.Elem())
		return orNull(func(c *cells, v reflect.Value) (typesys.Value, error) { return get(c, v.Elem()) })
	case t.Kind() == reflect.Slice && reflect.Zero(t.Elem()).CanFloat():
		return orNull(getFloats)
	case t.Kind() == reflect.String:
		return func(_ *cells, v reflect.Value) (typesys.Value, error) { return typesys.TextValue(v.String()), nil }
	case t.Kind() == reflect.Bool:
		return func(_ *cells, v reflect.Value) (typesys.Value, error) { return typesys.BoolValue(v.Bool()), nil }
	case zero.CanInt():
		return func(c *cells, v reflect.Value) (typesys.Value, error) {
			return c.made(typesys.KindNumber, strconv.AppendInt(c.text, v.Int(), 10)), nil
		}
	case zero.CanUint():
		return func(c *cells, v reflect.Value) (typesys.Value, error) {
			return c.made(typesys.KindNumber, strconv.AppendUint(c.text, v.Uint(), 10)), nil
		}
	case zero.CanFloat():
		return getFloat
	case t.Kind() == reflect.Interface:
		return getAny
	}
	return getJSON
}

func marshals(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t)
}

func orNull(get getter) getter {
	return func(c *cells, v reflect.Value) (typesys.Value, error) {
		if v.IsNil() {
			return typesys.NullValue(), nil
		}
		return get(c, v)
	}
}

func getFloat(c *cells, v reflect.Value) (typesys.Value, error) {
	f := v.Float()
	switch {
	case !math.IsNaN(f) && !math.IsInf(f, 0):
		return c.made(typesys.KindNumber, jsonscan.AppendFloat(c.text, f, v.Type().Bits())), nil
	case c.spellsNaN:
		return c.made(typesys.KindNumber, strconv.AppendFloat(c.text, f, 'g', -1, 64)), nil
	}
	return typesys.NullValue(), nil
}

// getFloats spares a list the error that encoding/json has for NaN.
func getFloats(c *cells, v reflect.Value) (typesys.Value, error) {
	text := append(c.text, '[')
	for i := range v.Len() {
		if i > 0 {
			text = append(text, ',')
		}
		text = jsonscan.AppendFloat(text, v.Index(i).Float(), v.Type().Elem().Bits())
	}
	return c.made(typesys.KindArray, append(text, ']')), nil
}

func getJSON(_ *cells, v reflect.Value) (typesys.Value, error) {
	data, err := json.Marshal(v.Addr().Interface())
	if err != nil {
		return typesys.Value{}, err
	}
	return typesys.JSONValue(view(data))
}

// getAny writes as text what JSON has no form for. Such a field may hold the very tuple that failed for that reason.
func getAny(c *cells, v reflect.Value) (typesys.Value, error) {
	if value, err := getJSON(c, v); err == nil {
		return value, nil
	}
	return typesys.TextValue(fmt.Sprintf("%+v", v)), nil
}

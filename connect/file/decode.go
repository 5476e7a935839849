package file

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/typesys"
)

// CSV reads CSV or TSV with a header into structs, or into [typesys.Row]. The
// path "-" is standard input.
//
// A field takes the column named by its csv tag, else its json tag, else its
// own name; a nested struct's fields take a.b. A missing value makes the row
// unreadable unless the field is a string, a pointer or tagged omitempty, and
// only the last two may lack a column.
func CSV[T any](paths ...string) *Source[T] { return typedSource[T](formatCSV, paths) }

// JSONLines reads JSON Lines, or a JSON array of objects, as [CSV] reads CSV.
// It prefers json tags, and leaves a field that is absent or null at zero,
// except that a time is required.
func JSONLines[T any](paths ...string) *Source[T] { return typedSource[T](formatJSONLines, paths) }

func typedSource[T any](f format, paths []string) *Source[T] {
	fields, newDecoder, err := planDecoder[T](f)
	s := Project(fields, newDecoder, paths...)
	s.req.format, s.req.onlyFields, s.fault = f, fields != nil, err
	return s
}

// planDecoder works out once how a record fills a T.
func planDecoder[T any](f format) ([]Field, func() Decoder[T], error) {
	t := reflect.TypeFor[T]()
	if rows, ok := any(Decoder[typesys.Row](decodeRow)).(Decoder[T]); ok {
		return nil, func() Decoder[T] { return rows }, nil
	}
	if f != formatCSV && !hasColumns(t) {
		return nil, func() Decoder[T] { return decodeWhole[T] }, nil
	}
	leaves, err := leavesOf(t, f)
	if err != nil {
		return nil, nil, err
	}
	fields, setters := make([]Field, len(leaves)), make([]setter, len(leaves))
	for i, l := range leaves {
		pointer := l.typ.Kind() == reflect.Pointer
		timed := isTime(l.typ) || pointer && isTime(l.typ.Elem())
		fields[i] = Field{Name: l.name(), Time: timed, Optional: l.optional() || pointer || f != formatCSV && !timed}
		setters[i] = guardMissing(l, setterFor(l.typ))
	}
	return fields, func() Decoder[T] {
		scratch := &isolated[T](1)[0]
		targets := make([]reflect.Value, len(leaves))
		for i, l := range leaves {
			targets[i] = fieldAt(reflect.ValueOf(scratch).Elem(), l.index)
		}
		return func(r *Record, tuple *T) error {
			*scratch = *tuple
			for i, set := range setters {
				if err := set(r, i, targets[i]); err != nil {
					return err
				}
			}
			*tuple = *scratch
			return nil
		}
	}, nil
}

func decodeRow(r *Record, row *typesys.Row) error {
	*row = r.Row()
	return nil
}

func decodeWhole[T any](r *Record, value *T) error { return json.Unmarshal([]byte(r.text), value) }

// setter stores a record's field in a zero target.
type setter func(r *Record, field int, target reflect.Value) error

// guardMissing decides what a missing value does, so that it never passes for 0 or 1970 unasked.
func guardMissing(l leaf, set setter) setter {
	base := l.typ
	if base.Kind() == reflect.Pointer {
		base = base.Elem()
	}
	if base == reflect.TypeFor[typesys.Value]() {
		return set
	}
	text := base.Kind() == reflect.String || base.Kind() == reflect.Interface
	float := l.typ.Kind() == reflect.Float32 || l.typ.Kind() == reflect.Float64
	nilable := l.typ.Kind() == reflect.Pointer || l.typ.Kind() == reflect.Slice || l.typ.Kind() == reflect.Map
	return func(r *Record, field int, target reflect.Value) error {
		switch v := r.values[field]; {
		case !v.Missing(), text && v.String() != "":
			return set(r, field, target)
		case float && strings.EqualFold(v.String(), "nan"):
			target.SetFloat(math.NaN())
		case l.optional(), nilable, text:
		case v.Kind() == typesys.KindText, isTime(base):
			return r.fault(field, typesys.ErrMissingValue)
		}
		return nil
	}
}

func setterFor(t reflect.Type) setter {
	switch {
	case isTime(t):
		return setTime
	case t == reflect.TypeFor[typesys.Value]():
		return func(r *Record, field int, target reflect.Value) error {
			*addressOf[*typesys.Value](target) = r.values[field].Clone()
			return nil
		}
	case implements[encoding.TextUnmarshaler](t):
		return func(r *Record, field int, target reflect.Value) error {
			if err := addressOf[encoding.TextUnmarshaler](target).UnmarshalText([]byte(r.values[field].String())); err != nil {
				return r.fault(field, err)
			}
			return nil
		}
	case implements[json.Unmarshaler](t):
		return setJSON
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer && t.Elem().Kind() != reflect.Pointer:
		set := setterFor(t.Elem())
		return func(r *Record, field int, target reflect.Value) error {
			target.Set(reflect.New(t.Elem()))
			return set(r, field, target.Elem())
		}
	case t.Kind() == reflect.String:
		return func(r *Record, field int, target reflect.Value) error {
			target.SetString(r.Intern(field))
			return nil
		}
	case t.Kind() == reflect.Bool:
		return setBool
	case zero.CanInt():
		return setInt
	case zero.CanUint():
		return setUint
	case zero.CanFloat():
		return setFloat
	}
	return setJSON
}

// addressOf returns a pointer to v as a P, which the plan has checked that it is.
func addressOf[P any](v reflect.Value) P {
	p, _ := reflect.TypeAssert[P](v.Addr())
	return p
}

func setTime(r *Record, field int, target reflect.Value) error {
	nanos, err := r.Time(field)
	*addressOf[*time.Time](target) = time.Unix(0, nanos).In(r.clocks[field].Zone())
	return err
}

func misfit(r *Record, field int, target reflect.Value) error {
	return r.fault(field, fmt.Errorf("%.60q does not fit the type %v", r.values[field], target.Type()))
}

func setInt(r *Record, field int, target reflect.Value) error {
	n, err := r.Int(field)
	if err == nil && target.OverflowInt(n) {
		return misfit(r, field, target)
	}
	target.SetInt(n)
	return err
}

func setUint(r *Record, field int, target reflect.Value) error {
	signed, err := r.Int(field)
	n := uint64(signed)
	if errors.Is(err, typesys.ErrNotInteger) {
		if large, notLarge := strconv.ParseUint(r.values[field].String(), 10, 64); notLarge == nil {
			n, err = large, nil
		}
	}
	if err == nil && (signed < 0 || target.OverflowUint(n)) {
		return misfit(r, field, target)
	}
	target.SetUint(n)
	return err
}

func setFloat(r *Record, field int, target reflect.Value) error {
	f, err := r.Float(field)
	if err != nil {
		// The CSV sink writes the infinities so.
		switch r.values[field].String() {
		case "+Inf":
			f, err = math.Inf(1), nil
		case "-Inf":
			f, err = math.Inf(-1), nil
		}
	}
	if err == nil && target.OverflowFloat(f) {
		return misfit(r, field, target)
	}
	target.SetFloat(f)
	return err
}

func setBool(r *Record, field int, target reflect.Value) error {
	switch strings.ToLower(strings.TrimSpace(r.values[field].String())) {
	case "true", "t", "yes", "y", "1":
		target.SetBool(true)
	case "false", "f", "no", "n", "0":
	default:
		return misfit(r, field, target)
	}
	return nil
}

// setJSON fills slices, maps and the like, which a CSV cell holds as JSON.
func setJSON(r *Record, field int, target reflect.Value) error {
	v := r.values[field]
	if _, csv := r.scanner.(*csvScanner); csv && json.Unmarshal([]byte(v.String()), target.Addr().Interface()) == nil {
		return nil
	}
	if err := json.Unmarshal(v.AppendJSON(nil), target.Addr().Interface()); err != nil {
		return r.fault(field, err)
	}
	return nil
}

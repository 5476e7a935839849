package typesys

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/weir/weir/internal/jsonscan"
)

// Row is a record with named fields, in order: a line of a CSV file, or a JSON
// object. Its port type is message.record. Rows are immutable, so they can be
// kept and shared; the zero Row has no fields.
type Row struct {
	names  []string
	values []Value
	input  string
	line   int64
}

// NewRow returns a row that keeps both slices, which must not change
// afterwards. Many rows may share one list of names. A name without a value is
// absent, and a value without a name is left out.
func NewRow(names []string, values []Value) Row {
	if lacking := len(names) - len(values); lacking > 0 {
		values = append(slices.Clip(values), make([]Value, lacking)...)
	}
	return Row{names: names, values: values[:len(names)]}
}

// Len returns the number of fields.
func (r Row) Len() int { return len(r.names) }

// Names returns the fields' names, which the caller must not change.
func (r Row) Names() []string { return r.names }

// At returns field i, counted from 0.
func (r Row) At(i int) Value { return r.values[i] }

// All yields each field's name and value.
func (r Row) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for i, name := range r.names {
			if !yield(name, r.values[i]) {
				return
			}
		}
	}
}

// Get returns the field that [FindName] finds. Failing that, a.b is field b of
// the object in field a. A field that is not there is absent.
func (r Row) Get(name string) Value { return lookup(r.names, r.values, name) }

func lookup(names []string, values []Value, name string) Value {
	if i := FindName(names, name); i >= 0 {
		return values[i]
	}
	for dot := range len(name) {
		if name[dot] != '.' {
			continue
		}
		if i := FindName(names, name[:dot]); i >= 0 {
			if v := values[i].Get(name[dot+1:]); v.kind != KindAbsent {
				return v
			}
		}
	}
	return Value{}
}

// FindName returns the index of name in names, or -1. It matches exactly, else
// ignoring case and outer spaces. Of equal matches the last wins, as in JSON.
func FindName(names []string, name string) int {
	for i := len(names) - 1; i >= 0; i-- {
		if names[i] == name {
			return i
		}
	}
	name = strings.TrimSpace(name)
	for i := len(names) - 1; i >= 0; i-- {
		if strings.EqualFold(strings.TrimSpace(names[i]), name) {
			return i
		}
	}
	return -1
}

// With returns a copy of r in which the field that [FindName] finds, or else a
// new last field, holds v.
func (r Row) With(name string, v Value) Row {
	if i := FindName(r.names, name); i >= 0 {
		r.values = slices.Clone(r.values)
		r.values[i] = v
		return r
	}
	r.names, r.values = append(slices.Clip(r.names), name), append(slices.Clip(r.values), v)
	return r
}

// WithOrigin returns r marked as read from the given line of input.
func (r Row) WithOrigin(input string, line int64) Row {
	r.input, r.line = input, line
	return r
}

// Input names the file that r came from, if any.
func (r Row) Input() string { return r.input }

// Line returns the line on which r started, counted from 1, or 0.
func (r Row) Line() int64 { return r.line }

// String returns r as JSON.
func (r Row) String() string { return string(r.AppendJSON(nil)) }

// AppendJSON appends r as a JSON object on one line, without its absent fields or its origin.
func (r Row) AppendJSON(dst []byte) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for i, v := range r.values {
		if v.kind == KindAbsent {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = v.AppendJSON(append(jsonscan.AppendQuoted(dst, r.names[i]), ':'))
	}
	return append(dst, '}')
}

// MarshalJSON implements [encoding/json.Marshaler].
func (r Row) MarshalJSON() ([]byte, error) { return r.AppendJSON(nil), nil }

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (r *Row) UnmarshalJSON(data []byte) error {
	object, err := JSONValue(string(data))
	if err != nil || object.kind == KindNull {
		return err
	}
	if object.kind != KindObject {
		return errors.New("not a JSON object")
	}
	*r = Row{}
	for name, raw := range jsonscan.Members(object.text) {
		r.names, r.values = append(r.names, name), append(r.values, fromJSON(raw))
	}
	return nil
}

// MarshalBinary implements [encoding.BinaryMarshaler]. It loses nothing.
func (r Row) MarshalBinary() ([]byte, error) {
	const aroundField = 4 // unless it is long
	size := len(r.input) + 2*aroundField
	for i, name := range r.names {
		size += len(name) + len(r.values[i].text) + aroundField
	}
	data := binary.AppendUvarint(appendSized(make([]byte, 0, size), r.input), uint64(r.line))
	for i, name := range r.names {
		data = r.values[i].appendBinary(appendSized(data, name))
	}
	return data, nil
}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (r *Row) UnmarshalBinary(data []byte) error {
	in := rowDecoder{rest: string(data)}
	*r = Row{input: in.take(in.number()), line: int64(in.number())}
	const usualFields = 16 // these are gathered on the stack, so that the row's slices are made once
	names, values := make([]string, 0, usualFields), make([]Value, 0, usualFields)
	for in.rest != "" {
		names, values = append(names, in.take(in.number())), append(values, in.value())
	}
	r.names, r.values = append(r.names, names...), append(r.values, values...)
	return in.finish()
}

func appendSized(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

// rowDecoder reads the binary form. After a fault it has nothing left to read.
type rowDecoder struct {
	rest    string
	damaged bool
}

func (d *rowDecoder) take(size uint64) (s string) {
	if size > uint64(len(d.rest)) {
		*d = rowDecoder{damaged: true}
		return ""
	}
	s, d.rest = d.rest[:size], d.rest[size:]
	return s
}

func (d *rowDecoder) number() uint64 {
	n, size := binary.Uvarint([]byte(d.rest[:min(len(d.rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		*d = rowDecoder{damaged: true}
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *rowDecoder) value() Value {
	tag := d.number()
	v := Value{text: d.take(d.number()), kind: ValueKind(tag & 15), mark: DecimalMark(tag >> 4)}
	if v.kind > KindArray || tag>>4 > uint64(DecimalComma) {
		*d = rowDecoder{damaged: true}
		return Value{}
	}
	return v
}

func (d *rowDecoder) finish() error {
	if d.damaged || d.rest != "" {
		return errors.New("the encoded row or value is damaged")
	}
	return nil
}

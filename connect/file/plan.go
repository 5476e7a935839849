package file

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// leaf is a part of a Go value that is one column.
type leaf struct {
	// path is its name and those of the structs around it.
	path []string
	// index leads to it from the whole value; it is empty if that is no struct.
	index []int
	typ   reflect.Type
	// omitIfZero leads to it or the structs around it, where they are tagged
	// omitempty or omitzero. An input may then lack it.
	omitIfZero [][]int
}

func (l leaf) name() string { return strings.Join(l.path, ".") }

func (l leaf) optional() bool { return len(l.omitIfZero) > 0 }

// fieldAt follows index, which may be empty, into whole.
func fieldAt(whole reflect.Value, index []int) reflect.Value {
	for _, i := range index {
		whole = whole.Field(i)
	}
	return whole
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func isTime(t reflect.Type) bool { return t == reflect.TypeFor[time.Time]() }

// hasColumns reports whether t is a struct that has no text form of its own.
func hasColumns(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !implements[json.Marshaler](t) && !implements[encoding.TextMarshaler](t) &&
		!implements[json.Unmarshaler](t) && !implements[encoding.TextUnmarshaler](t)
}

// leavesOf flattens a struct. Any other type is one column named value. Each
// format prefers its own tag and falls back on the other's.
func leavesOf(t reflect.Type, f format) ([]leaf, error) {
	if !hasColumns(t) {
		return []leaf{{path: []string{"value"}, typ: t}}, nil
	}
	tags := [2]string{"json", "csv"}
	if f == formatCSV {
		tags = [2]string{"csv", "json"}
	}
	leaves := flatten(t, tags, leaf{})
	if len(leaves) == 0 {
		return nil, fmt.Errorf("%v has no exported field", t)
	}
	for i, l := range leaves {
		if kind := l.typ.Kind(); kind == reflect.Chan || kind == reflect.Func || kind == reflect.Complex64 || kind == reflect.Complex128 {
			return nil, fmt.Errorf("%v: field %q is a %v, which has no text form; tag it `%s:\"-\"`", t, l.name(), l.typ, tags[0])
		}
		if slices.ContainsFunc(leaves[:i], func(other leaf) bool { return other.name() == l.name() }) {
			return nil, fmt.Errorf("%v has two fields named %q", t, l.name())
		}
	}
	return leaves, nil
}

func flatten(t reflect.Type, tags [2]string, parent leaf) (leaves []leaf) {
	for i := range t.NumField() {
		field := t.Field(i)
		tag, tagged := field.Tag.Lookup(tags[0])
		if !tagged {
			tag = field.Tag.Get(tags[1])
		}
		nested := hasColumns(field.Type)
		if tag == "-" || !field.IsExported() && (!field.Anonymous || !nested) {
			continue
		}
		name, rest, _ := strings.Cut(tag, ",")
		options := strings.Split(rest, ",")
		l := leaf{path: parent.path, index: append(slices.Clip(parent.index), i), typ: field.Type, omitIfZero: parent.omitIfZero}
		if slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero") {
			l.omitIfZero = append(slices.Clip(l.omitIfZero), l.index)
		}
		if inline := field.Anonymous && name == "" || slices.Contains(options, "inline"); !inline || !nested {
			l.path = append(slices.Clip(parent.path), cmp.Or(name, field.Name))
		}
		if nested {
			leaves = append(leaves, flatten(field.Type, tags, l)...)
		} else {
			leaves = append(leaves, l)
		}
	}
	return leaves
}

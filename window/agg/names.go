package agg

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Named gives a the name by which checkpoints know it, in place of its [Field]'s. It is for the
// aggregates of [All], and for one that is to keep its state when its field is renamed.
func Named[T, R any](name string, a Aggregate[T, R]) Aggregate[T, R] {
	if name == "" || strings.Contains(name, separator) {
		return invalid[T, R]("Named", "the name is empty or holds a NUL")
	}
	a.layout = renamed(a.layout, func(e *entry) { e.given = joinNames(name, e.given) })
	return a
}

// entry is one item of a layout. The two kinds that hold others are followed by those, and then by a closer.
type entry struct {
	// given is from Named, and path is the fields that lead to the aggregate from there.
	given, path string
	kind        string
}

const (
	whereKind, groupKind, closer = "Where(", "GroupBy(", ")"
	separator                    = "\x00"
)

// entryOf reads an item of a layout: a kind such as "Sum(int64)", after its names if it has any.
func entryOf(item string) entry {
	if fields := strings.SplitN(item, separator, 3); len(fields) == 3 {
		return entry{fields[0], fields[1], fields[2]}
	}
	return entry{kind: item}
}

func (e entry) name() string { return joinNames(e.given, e.path) }

func joinNames(outer, inner string) string {
	if outer == "" || inner == "" || inner[0] == '[' {
		return outer + inner
	}
	return outer + "." + inner
}

// renamed changes the names of a layout's outermost entries. Those within are named relative to them.
func renamed(layout []string, change func(*entry)) []string {
	layout, depth := slices.Clone(layout), 0
	for i, item := range layout {
		e := entryOf(item)
		if depth == 0 {
			change(&e)
			layout[i] = e.given + separator + e.path + separator + e.kind
		}
		switch e.kind {
		case whereKind, groupKind:
			depth++
		case closer:
			depth--
		}
	}
	return layout
}

func inField(path string, layout []string) []string {
	return renamed(layout, func(e *entry) {
		if e.given == "" {
			e.path = joinNames(path, e.path)
		}
	})
}

// namedLike gives a layout the name that was given to the whole of another, if one was.
func namedLike(layout, other []string) []string {
	var given []string
	renamed(other, func(e *entry) { given = append(given, e.given) })
	given = slices.Compact(given)
	if len(given) != 1 {
		return layout
	}
	return renamed(layout, func(e *entry) { e.given = given[0] })
}

// fieldPath names the field of a type that lies at an offset within another, as in "Fares.Mean" or "Sums[2]".
func fieldPath(whole reflect.Type, offset uintptr, field reflect.Type) string {
	switch {
	case whole == field:
	case whole.Kind() == reflect.Array && whole.Size() > 0:
		size := whole.Elem().Size()
		return joinNames("["+strconv.Itoa(int(offset/size))+"]", fieldPath(whole.Elem(), offset%size, field))
	case whole.Kind() == reflect.Struct:
		for f := range whole.Fields() {
			if f.Offset <= offset && offset < f.Offset+f.Type.Size() {
				return joinNames(f.Name, fieldPath(f.Type, offset-f.Offset, field))
			}
		}
	}
	return ""
}

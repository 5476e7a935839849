package parquet

import (
	"slices"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/jsonscan"
	"github.com/weir/weir/typesys"
)

// shape is how a node is written as JSON.
type shape uint8

const (
	scalar shape = iota
	object
	// wrapper is one of the levels that Parquet puts around the items of a list or map. Only its child shows.
	wrapper
	// entry is a map's key and value.
	entry
)

// node is a column or a group of them. It puts nested values together again from
// the levels of its leaves' values, which say how much of each one's path is there and where lists go on.
//
// The library does that too, but only by way of reflection and a Go map for each group of each row.
type node struct {
	shape shape
	// label is its name, ready to stand before its value.
	label              []byte
	optional, repeated bool
	// defined is the definition level from which it is there, and repeats the repetition level at which it goes on.
	defined, repeats int
	children         []*node
	leaves           []*cursor
	spell            speller
}

// newNode keeps only what the fields name, unless they are nil.
func newNode(column *pq.Column, fields []string) *node {
	n := &node{label: append(jsonscan.AppendQuoted(nil, column.Name()), ':'), optional: column.Optional(), repeated: column.Repeated(),
		defined: column.MaxDefinitionLevel(), repeats: column.MaxRepetitionLevel()}
	if column.Leaf() {
		n.leaves, n.spell = []*cursor{{column: column}}, spellerOf(column.Type())
		return n
	}
	var annotation format.LogicalTypeValue
	if logical := column.Type().LogicalType(); logical != nil {
		annotation = logical.Value
	}
	_, isList := annotation.(*format.ListType)
	_, isMap := annotation.(*format.MapType)
	if isList || isMap || n.repeats > 0 {
		fields = nil
	}
	n.shape = object
	for _, child := range column.Columns() {
		inner, wanted := within(fields, child.Name())
		if !wanted {
			continue
		}
		// A group without a leaf has no values.
		if made := newNode(child, inner); len(made.leaves) > 0 {
			n.children, n.leaves = append(n.children, made), append(n.leaves, made.leaves...)
		}
	}
	if len(n.children) == 1 && n.children[0].repeated {
		n.unwrap(column, isList, isMap)
	}
	return n
}

// unwrap hides the levels of a list or map. Older writers leave out the level around a list's item, and show that by its name.
func (n *node) unwrap(column *pq.Column, isList, isMap bool) {
	switch items, name := n.children[0], column.Columns()[0].Name(); {
	case isMap && len(items.children) == 2:
		n.shape, items.shape = wrapper, entry
	case isList && len(items.children) == 1 && !items.children[0].repeated && name != "array" && name != column.Name()+"_tuple":
		n.shape, items.shape = wrapper, wrapper
	case isList:
		n.shape = wrapper
	}
}

// within reports whether the fields name a column or something in it, as [typesys.Row.Get] would find it. Inner is nil if they want all of it.
func within(fields []string, column string) (inner []string, wanted bool) {
	names := func(field string) bool { return typesys.FindName([]string{column}, field) == 0 }
	if fields == nil || slices.ContainsFunc(fields, names) {
		return nil, true
	}
	for _, field := range fields {
		for dot := range len(field) {
			if field[dot] == '.' && names(field[:dot]) {
				inner = append(inner, field[dot+1:])
			}
		}
	}
	return inner, inner != nil
}

// appendValue takes the node's next value from its leaves.
func (n *node) appendValue(dst []byte) []byte {
	if !n.repeated {
		if n.optional && n.skipsAbsent() {
			return append(dst, "null"...)
		}
		return n.appendOne(dst)
	}
	brackets := "[]"
	if n.shape == entry {
		brackets = "{}"
	}
	if n.skipsAbsent() {
		return append(dst, brackets...)
	}
	dst = n.appendOne(append(dst, brackets[0]))
	// A few bytes of a file can stand for any number of items, and the source refuses a row of this size.
	for first := n.leaves[0]; first.more() && first.peek().RepetitionLevel() == n.repeats && len(dst) <= typesys.MaxMessageSize; {
		dst = n.appendOne(append(dst, ','))
	}
	return append(dst, brackets[1])
}

// skipsAbsent passes over a null or an empty list, for which each leaf has one value, and reports whether that came next.
func (n *node) skipsAbsent() bool {
	if n.leaves[0].peek().DefinitionLevel() >= n.defined {
		return false
	}
	for _, leaf := range n.leaves {
		leaf.take()
	}
	return true
}

func (n *node) appendOne(dst []byte) []byte {
	switch n.shape {
	case scalar:
		return n.spell(dst, n.leaves[0].take())
	case wrapper:
		return n.children[0].appendValue(dst)
	case entry:
		start := len(dst)
		if dst = n.children[0].appendValue(dst); dst[start] != '"' {
			dst = jsonscan.AppendQuoted(dst[:start], string(dst[start:]))
		}
		return n.children[1].appendValue(append(dst, ':'))
	}
	dst = append(dst, '{')
	for i, child := range n.children {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = child.appendValue(append(dst, child.label...))
	}
	return append(dst, '}')
}

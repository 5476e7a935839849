package expr

import (
	"errors"
	"fmt"

	"github.com/weir/weir/typesys"
)

// kind is what compiling can tell of a node's values.
type kind uint8

const (
	anyKind kind = iota
	numericKind
	boolKind
	textKind
	nilKind
)

// fields holds the values of a scope's fields.
type fields = []typesys.Value

// node is a compiled part of an expression. It can be evaluated in three ways, so
// that its parent gets what it needs without a conversion through text.
type node struct {
	kind   kind
	value  func(fields) (typesys.Value, error)
	number func(fields) (Number, error)
	test   func(fields) (bool, error)
	// name and index are set for a plain field, and quoted for text in quotes, and whole for a whole number in digits.
	name   string
	index  int
	quoted *string
	whole  *int
	// reader says which of its values are missing.
	reader *reader
	// quantity, if set, is number for a node that may also give times.
	quantity func(fields) (Number, error)
	// result is set for the result of an aggregate; see [Aggregates.resultNode].
	result func(fields) typesys.Value
}

// need refuses a node that can never be of the wanted kind. A condition counts as 1 or 0.
func (n node) need(want kind) error {
	if want == numericKind {
		n.markNumeric()
	}
	switch {
	case n.kind == anyKind || n.kind == nilKind || n.kind == want:
		return nil
	case n.quoted != nil:
		return quotedName(*n.quoted)
	case want == boolKind:
		return errors.New("a condition such as x > 0 is needed here; after not, put it in parentheses")
	}
	return nil
}

func (n node) markNumeric() {
	if n.reader != literal {
		n.reader.numeric = true
	}
}

func quotedName(text string) error {
	return fmt.Errorf("%q is text; write a column's name in backticks, as `%[1]s`", Shorten(text))
}

// missing reports whether the node has no value.
func (n node) missing(in fields) (bool, error) {
	if n.kind == numericKind {
		number, err := n.number(in)
		return number.Missing(), err
	}
	v, err := n.value(in)
	return n.absent(v), err
}

// absent reports whether a value of the node is missing. Text that the expression spells out never is.
func (n node) absent(v typesys.Value) bool { return n.quoted == nil && n.reader.absent(v) }

// absentText is absent where the value is wanted as text.
func (n node) absentText(v typesys.Value) bool {
	absent := n.absent(v)
	if absent {
		n.reader.doubt(v)
	}
	return absent
}

func fieldNode(name string, index int, r *reader) node {
	return node{
		name: name, index: index, reader: r,
		value:  func(in fields) (typesys.Value, error) { return in[index], nil },
		number: func(in fields) (Number, error) { return r.number(in[index]) },
		test:   func(in fields) (bool, error) { return r.truth(in[index]) },
	}
}

func valueNode(k kind, r *reader, value func(fields) (typesys.Value, error)) node {
	return node{kind: k, reader: r, value: value, number: then(value, r.number), test: then(value, r.truth)}
}

// computed is the node of values that are made of fields, and may be missing as those are.
func (s *Scope) computed(k kind, value func(fields) (typesys.Value, error)) node {
	if k == numericKind || k == boolKind {
		return valueNode(k, literal, value)
	}
	return valueNode(k, s.computedReader(s.Missing), value)
}

func numberNode(number func(fields) (Number, error)) node {
	n := valueNode(numericKind, literal, then(number, func(n Number) (typesys.Value, error) { return n.Value(), nil }))
	n.number = number
	return n
}

func boolNode(test func(fields) (bool, error)) node {
	return node{
		kind: boolKind, reader: literal, test: test,
		value: then(test, func(truth bool) (typesys.Value, error) { return typesys.BoolValue(truth), nil }),
		number: then(test, func(truth bool) (Number, error) {
			if truth {
				return intOf(1), nil
			}
			return intOf(0), nil
		}),
	}
}

func constant[V any](v V) func(fields) (V, error) {
	return func(fields) (V, error) { return v, nil }
}

// then feeds what first gives to second.
func then[A, B any](first func(fields) (A, error), second func(A) (B, error)) func(fields) (B, error) {
	return func(in fields) (result B, err error) {
		a, err := first(in)
		if err != nil {
			return result, err
		}
		return second(a)
	}
}

// both feeds what left and right give to combine.
func both[A, B any](left, right func(fields) (A, error), combine func(a, b A) (B, error)) func(fields) (B, error) {
	return func(in fields) (result B, err error) {
		a, err := left(in)
		if err != nil {
			return result, err
		}
		b, err := right(in)
		if err != nil {
			return result, err
		}
		return combine(a, b)
	}
}

// choice is the node that is yes where test holds, and no elsewhere.
func (s *Scope) choice(test func(fields) (bool, error), yes, no node) node {
	k := anyKind
	switch {
	case yes.kind == no.kind:
		k = yes.kind
	case yes.kind == numericKind && no.kind == nilKind, yes.kind == nilKind && no.kind == numericKind:
		k = numericKind
	}
	n := s.computed(k, either(test, yes.value, no.value))
	n.number, n.test = either(test, yes.number, no.number), either(test, yes.test, no.test)
	return n
}

func either[V any](test func(fields) (bool, error), yes, no func(fields) (V, error)) func(fields) (V, error) {
	return func(in fields) (result V, err error) {
		switch truth, err := test(in); {
		case err != nil:
			return result, err
		case truth:
			return yes(in)
		}
		return no(in)
	}
}

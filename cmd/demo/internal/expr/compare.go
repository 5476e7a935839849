package expr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

// verdicts says whether a comparison holds where its left operand is less, equal and greater.
type verdicts [3]bool

func verdictsOf(operator string) verdicts {
	if operator == "!=" {
		return verdicts{true, false, true}
	}
	return verdicts{operator[0] == '<', strings.HasSuffix(operator, "="), operator[0] == '>'}
}

func (v verdicts) isEquality() bool { return v[0] == v[2] }

func (v verdicts) ofText(a, b typesys.Value) bool {
	return v[1+strings.Compare(a.String(), b.String())]
}

// compare goes by what is known of the operands: against a number both are numbers, against text both are text.
func (c *compiler) compare(operator string, left, right node) (node, error) {
	holds := verdictsOf(operator)
	equality := holds.isEquality()
	if right.kind < left.kind || right.kind == left.kind && left.quoted != nil && right.quoted == nil {
		left, right, holds = right, left, verdicts{holds[2], holds[1], holds[0]}
	}
	switch {
	case right.kind == nilKind && equality:
		return boolNode(then(left.missing, func(missing bool) (bool, error) { return missing == holds[1], nil })), nil
	case left.quoted != nil && right.quoted != nil:
		return node{}, quotedName(*left.quoted)
	case left.kind == numericKind || right.kind == numericKind:
		return compareNumbers(holds, left.number, right.number), errors.Join(left.need(numericKind), right.need(numericKind))
	case right.kind == boolKind:
		return boolNode(both(left.value, right.value, func(a, b typesys.Value) (bool, error) {
			truth, err := left.reader.truth(a)
			return !left.absent(a) && holds.ofText(typesys.BoolValue(truth), b), err
		})), nil
	case right.quoted != nil && (!equality || left.quantity != nil) && c.scope.spellsTime(*right.quoted),
		right.quoted != nil && !equality && left.name != "" && isWrittenAsTime(*right.quoted):
		return c.compareWithTime(holds, left, *right.quoted)
	case right.quoted != nil:
		return boolNode(both(left.value, right.value, func(a, b typesys.Value) (bool, error) {
			// Whoever writes country == "NA" means those letters.
			return holds.ofText(a, b) && (equality && holds[1] || !left.absentText(a)), nil
		})), nil
	}
	return boolNode(c.scope.comparison(holds, left, right).test), nil
}

func compareNumbers(holds verdicts, left, right func(fields) (Number, error)) node {
	return boolNode(both(left, right, func(a, b Number) (bool, error) {
		return !a.Missing() && !b.Missing() && holds[1+a.Compare(b)], nil
	}))
}

// spellsTime reports whether quoted text is meant as a time, even if it is an ambiguous one.
func (s *Scope) spellsTime(text string) bool {
	if _, _, err := amountOf(typesys.TextValue(text)); err == nil {
		return false
	}
	_, err := s.timeReader().guess(text)
	return err == nil || startsAsISO(text) || errors.Is(err, timeparse.ErrAmbiguous)
}

func (c *compiler) compareWithTime(holds verdicts, left node, text string) (node, error) {
	times := c.scope.timeReader()
	if startsAsISO(text) {
		times = c.scope.newTimeReader("", c.scope.Zone)
	}
	bound, err := times.read(text)
	if err != nil {
		return node{}, fmt.Errorf("%w; write it as in 2025-03-04", err)
	}
	order := both(c.scope.moment(left), constant(bound), ofOneSort(func(a, b Number) Number { return intOf(int64(a.Compare(b))) }))
	return compareNumbers(holds, order, constant(intOf(0))), nil
}

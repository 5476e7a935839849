package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

// comparison compares two values of which only the row shows whether they are numbers, times or text.
type comparison struct {
	holds       verdicts
	left, right node
	// knownLeft and knownRight are from [Scope.knownTime].
	knownLeft, knownRight func(fields) Number
	times                 *timeReader
}

func (s *Scope) comparison(holds verdicts, left, right node) *comparison {
	return &comparison{holds, left, right, s.knownTime(left), s.knownTime(right), s.timeReader()}
}

// operand is one side of a comparison in one row.
type operand struct {
	value  typesys.Value
	reader *reader
	// number is its number or its time, unless there is a fault.
	number Number
	unit   string
	fault  error
}

func (c *comparison) test(in fields) (_ bool, err error) {
	a, b := operand{reader: c.left.reader}, operand{reader: c.right.reader}
	if a.value, err = c.left.value(in); err != nil {
		return false, err
	}
	if b.value, err = c.right.value(in); err != nil {
		return false, err
	}
	a.number, a.unit, a.fault = amountOf(a.value)
	b.number, b.unit, b.fault = amountOf(b.value)
	isText := c.right.kind == textKind
	// Text is unequal to a number, however that is read.
	unequal := c.holds.isEquality() && (errors.Is(a.fault, typesys.ErrNotNumber) || errors.Is(b.fault, typesys.ErrNotNumber))
	switch fault := cmp.Or(a.fault, b.fault); {
	case c.lacks(&a, &b) || c.lacks(&b, &a):
		return false, nil
	case fault == nil && !isText:
		return c.ofNumbers(&a, &b)
	case !isText && !unequal && (errors.Is(a.fault, typesys.ErrAmbiguousNumber) || errors.Is(b.fault, typesys.ErrAmbiguousNumber)):
		return false, cmp.Or(a.ambiguity(), b.ambiguity())
	case fault == nil, a.value.String() == b.value.String():
		return c.holds.ofText(a.value, b.value), nil
	}
	x, y := c.timeOf(a, c.knownLeft(in)), c.timeOf(b, c.knownRight(in))
	x.takeAsEpoch(&a, &y)
	y.takeAsEpoch(&b, &x)
	c.readInSharedZone(&x, &y)
	switch {
	case x.isTime() && y.isTime():
		return c.ofTimes(&x, &y)
	case c.holds.isEquality(), haveOrderOfISO(a.value.String(), b.value.String()):
	case !isText && a.fault == nil && a.unit == "" && !x.isTime():
		return false, b.reader.blame(quoting(b.value, b.fault))
	case !isText && b.fault == nil && b.unit == "" && !y.isTime():
		return false, a.reader.blame(quoting(a.value, a.fault))
	case x.fault == nil:
		return false, y.notTime()
	case y.fault == nil:
		return false, x.notTime()
	case !x.isTime() && isWrittenAsTime(a.value.String()):
		return false, x.unreadTime()
	case !y.isTime() && isWrittenAsTime(b.value.String()):
		return false, y.unreadTime()
	case x.isTime() || y.isTime():
		return false, cmp.Or(x.ambiguity(), y.ambiguity())
	}
	return c.holds.ofText(a.value, b.value), nil
}

// lacks reports whether an operand is missing, given what stands on the other side.
func (c *comparison) lacks(o, other *operand) bool {
	numeric := other.fault == nil || resemblesTime(other.value.String())
	if !o.reader.absent(o.value) {
		return o.fault != nil && numeric && standsForNoNumber(o.value)
	}
	if !numeric && other.value.String() != "" {
		o.reader.doubt(o.value)
	}
	return true
}

func (o *operand) ambiguity() error {
	if errors.Is(o.fault, typesys.ErrAmbiguousNumber) || errors.Is(o.fault, timeparse.ErrAmbiguous) {
		return o.reader.blame(o.fault)
	}
	return nil
}

// isTime reports whether the operand, as read by timeOf, is a time, even an ambiguous one.
func (o *operand) isTime() bool { return o.fault == nil || errors.Is(o.fault, timeparse.ErrAmbiguous) }

func (o *operand) notTime() error {
	if isWrittenAsTime(o.value.String()) {
		return o.unreadTime()
	}
	return o.reader.blame(fmt.Errorf("%.60q %w", o.value, timeparse.ErrSyntax))
}

func (c *comparison) ofNumbers(a, b *operand) (bool, error) {
	if c.holds.isEquality() {
		// An amount of money may well be written without its sign, but 5V is not 5.
		alike := a.unit == b.unit || min(a.unit, b.unit) == "" && isCurrency(max(a.unit, b.unit))
		if !alike || areHashes(a, b) {
			return c.holds.ofText(a.value, b.value), nil
		}
	} else {
		if err := cmp.Or(a.reader.keepTo(a.unit), b.reader.keepTo(b.unit)); err != nil {
			return false, err
		}
		if a.unit != b.unit && a.unit != "" && b.unit != "" {
			return false, &UnitsError{"a comparison", strings.Clone(a.unit), strings.Clone(b.unit)}
		}
	}
	order := a.number.Compare(b.number)
	if x, y := a.value.String(), b.value.String(); order == 0 && a.number.kind == floatNumber && strings.Trim(x+y, "-0123456789") == "" {
		// Ids too long to be exact must not be equal just because they round alike.
		order = cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y)) * int(math.Copysign(1, a.number.Float()))
	}
	return c.holds[1+order], nil
}

// areHashes reports whether text such as 0e123 is likelier to be hexadecimal than to have an exponent.
func areHashes(a, b *operand) bool {
	x, y := a.looksHexadecimal(), b.looksHexadecimal()
	return x && (y || a.value.String()[0] == '0') || y && b.value.String()[0] == '0'
}

func (o *operand) looksHexadecimal() bool {
	letter := strings.Trim(o.value.String(), "0123456789")
	return o.value.Kind() == typesys.KindText && (letter == "e" || letter == "E")
}

// timeOf reads an operand as a time. A number is one only if it is the event time.
func (c *comparison) timeOf(o operand, known Number) operand {
	switch {
	case !known.Missing():
		o.number, o.fault = known, nil
	case o.fault == nil:
		o.fault = timeparse.ErrSyntax
	default:
		o.number, o.fault = c.times.guess(o.value.String())
	}
	return o
}

// takeAsEpoch makes a time of an operand that was an epoch number before timeOf, if the other is a date.
func (o *operand) takeAsEpoch(before, other *operand) {
	if o.fault == nil || before.fault != nil || before.unit != "" || !other.isTime() || other.number.sort() == clockNumber {
		return
	}
	if t := asInstant(before.number); t.isTime() {
		o.number, o.fault = t, nil
	}
}

func (c *comparison) ofTimes(a, b *operand) (bool, error) {
	switch {
	case a.fault != nil || b.fault != nil:
		return c.inEitherOrder(a, b)
	case a.number.sort() == b.number.sort():
		return c.holds[1+a.number.Compare(b.number)], nil
	case c.holds.isEquality():
		return c.holds[0], nil
	}
	return false, fmt.Errorf("%.60q and %.60q: %w", a.value, b.value, errMixed)
}

// inEitherOrder answers for ambiguous dates if every order of day and month that reads them both gives one answer.
func (c *comparison) inEitherOrder(a, b *operand) (bool, error) {
	var held, failed bool
	for _, parser := range [...]*timeparse.Parser{&c.times.dayFirst, &c.times.monthFirst} {
		x, y := a.readBy(parser), b.readBy(parser)
		if x.sort() == instantNumber && y.sort() == instantNumber {
			verdict := c.holds[1+x.Compare(y)]
			held, failed = held || verdict, failed || !verdict
		}
	}
	if !held && !failed && c.holds.isEquality() {
		return c.holds.ofText(a.value, b.value), nil
	}
	// In 10-11-12 the year may be first, too.
	yearIsClear := func(o *operand) bool {
		return o.fault == nil || strings.Contains(o.value.String(), "/") || fourDigits.MatchString(o.value.String())
	}
	if held == failed || !c.holds.isEquality() && (!yearIsClear(a) || !yearIsClear(b)) {
		return false, cmp.Or(a.ambiguity(), b.ambiguity())
	}
	return held, nil
}

// readBy is missing where the parser cannot read the operand.
func (o *operand) readBy(parser *timeparse.Parser) Number {
	t, err := parseInstant(*parser, o.value.String())
	if o.fault == nil && (err == nil || !resemblesTime(o.value.String())) {
		return o.number
	}
	return t
}

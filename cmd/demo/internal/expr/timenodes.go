package expr

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"

	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

var errMixed = errors.New("numbers, dates and times of day cannot be compared with each other")

func (s *Scope) zone() *time.Location { return cmp.Or(s.Zone, time.UTC) }

func (s *Scope) timeReader() *timeReader { return s.newTimeReader(s.TimeFormat, s.Zone) }

// knownTime returns what gives a node's time where that has been read already, and is missing elsewhere.
func (s *Scope) knownTime(n node) func(fields) Number {
	switch {
	case n.result != nil:
		return func(in fields) Number { return timeOfResult(n.result(in)) }
	case s.TimeIsParsed && s.isTimeField(n):
		s.readsTime = true
		return func(in fields) Number { return instantOf(parseNumber(in[len(in)-1].String()).int()) }
	}
	return func(fields) Number { return Number{} }
}

// moment reads a node's values as instants or times of day.
func (s *Scope) moment(n node) func(fields) (Number, error) {
	return s.momentBy(n, s.timeReader().read)
}

func (s *Scope) momentBy(n node, read func(string) (Number, error)) func(fields) (Number, error) {
	known := s.knownTime(n)
	return func(in fields) (Number, error) {
		if t := known(in); !t.Missing() {
			return t, nil
		}
		v, err := n.value(in)
		if err != nil || n.absent(v) || standsForNoNumber(v) {
			return Number{}, err
		}
		t, err := read(v.String())
		return t, n.reader.blame(err)
	}
}

// instant is moment where a date is needed.
func (s *Scope) instant(n node) func(fields) (Number, error) {
	return then(s.moment(n), func(t Number) (Number, error) {
		if t.sort() == clockNumber {
			return Number{}, n.reader.blame(fmt.Errorf("%q has no date", t.Value()))
		}
		return t, nil
	})
}

// quantity reads a node's values as numbers, or failing that as times.
func (s *Scope) quantity(n node) func(fields) (Number, error) {
	switch {
	case n.quantity != nil:
		return n.quantity
	case n.kind == numericKind, n.kind == boolKind:
		return n.number
	}
	read := s.timeReader().guess
	if s.isTimeField(n) {
		read = s.timeReader().read
	}
	moment, isField, index, number := s.momentBy(n, read), n.name != "", n.index, n.number
	return func(in fields) (Number, error) {
		if isField && startsAsISO(in[index].String()) { // which spares making an error
			return moment(in)
		}
		n, err := number(in)
		if err == nil || !errors.Is(err, typesys.ErrNotNumber) {
			return n, err
		}
		if t, timeErr := moment(in); !errors.Is(timeErr, timeparse.ErrSyntax) {
			return t, timeErr
		}
		return n, err
	}
}

// needQuantity is [node.need] for a number or a time.
func (s *Scope) needQuantity(n node) error {
	if n.quoted != nil && s.spellsTime(*n.quoted) {
		return nil
	}
	return n.need(numericKind)
}

func (s *Scope) quantityNode(quantity func(fields) (Number, error)) node {
	zone := s.zone()
	n := valueNode(anyKind, literal, then(quantity, func(n Number) (typesys.Value, error) { return n.valueIn(zone), nil }))
	n.quantity, n.number = quantity, then(quantity, func(n Number) (Number, error) {
		if n.isTime() {
			return Number{}, quoting(n.valueIn(zone), typesys.ErrNotNumber)
		}
		return n, nil
	})
	return n
}

// ofOneSort is op for two numbers, or two times.
func ofOneSort(op operation) func(a, b Number) (Number, error) {
	return func(a, b Number) (Number, error) {
		switch {
		case a.Missing() || b.Missing():
			return Number{}, nil
		case a.sort() == b.sort():
			return op(a, b), nil
		}
		if x, y := asInstant(a), asInstant(b); x.sort() == y.sort() {
			return op(x, y), nil
		}
		return Number{}, fmt.Errorf("%q and %q: %w", a.Value(), b.Value(), errMixed)
	}
}

// asInstant gives the instant that a number stands for beside a date, if it can only be an epoch time, and else n.
func asInstant(n Number) Number {
	if n.sort() != decimalNumber {
		return n
	}
	if nanos, ok := timeparse.Epoch(n.Value().String()); ok {
		return instantOf(nanos)
	}
	return n
}

// difference subtracts numbers, or gives the seconds between two times.
func (s *Scope) difference(left, right node) (node, error) {
	if left.kind == numericKind || right.kind == numericKind {
		return arithmetic(subtract, left, right)
	}
	between := ofOneSort(func(a, b Number) Number { return subtract(seconds(a), seconds(b)) })
	return numberNode(both(s.quantity(left), s.quantity(right), between)), errors.Join(s.needQuantity(left), s.needQuantity(right))
}

// inZone returns an instant as the zone's clocks show it, and a time of day as it is.
func inZone(t Number, zone *time.Location) time.Time {
	if t.sort() == clockNumber {
		return t.time().UTC()
	}
	return t.time().In(zone)
}

func timePart(read func(*Scope, node) func(fields) (Number, error), part func(time.Time) int) function {
	return function{1, 1, func(s *Scope, args []node) (node, error) {
		zone := s.zone()
		return numberNode(then(read(s, args[0]), skippingMissing(func(t Number) Number { return intOf(int64(part(inZone(t, zone)))) }))), nil
	}}
}

func formatTime(s *Scope, args []node) (node, error) {
	if args[1].quoted == nil || !strings.Contains(*args[1].quoted, "%") {
		return node{}, errors.New(`strftime needs a time and then a pattern in quotes, as in strftime(ts, "%Y-%m")`)
	}
	return s.formatted(args[0], *args[1].quoted), nil
}

func (s *Scope) formatted(n node, pattern string) node {
	zone := s.zone()
	return s.computed(textKind, then(s.instant(n), func(t Number) (typesys.Value, error) {
		if t.Missing() {
			return typesys.NullValue(), nil
		}
		return typesys.TextValue(strftime.Format(pattern, inZone(t, zone))), nil
	}))
}

// parseTime reads a time, in a format of its own if one is given.
func parseTime(s *Scope, args []node) (node, error) {
	if len(args) == 1 {
		return s.quantityNode(s.moment(args[0])), nil
	}
	if args[1].quoted == nil {
		return node{}, errors.New(`time needs its format in quotes, as in time(due, "dmy")`)
	}
	times := s.newTimeReader(*args[1].quoted, s.Zone)
	return s.quantityNode(s.momentBy(args[0], func(text string) (Number, error) { return parseInstant(times.formatted, text) })), times.fault
}

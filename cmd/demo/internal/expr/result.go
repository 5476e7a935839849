package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/typesys"
)

// The results of aggregates pass to the columns' expressions as values. These kinds carry
// what their text does not show, and never leave the package.
const (
	// approximateKind is a float, whose digits must not pass for exact.
	approximateKind typesys.ValueKind = 0x80 + iota
	// timedKind is a time in nanoseconds, a space, and the text to show for it.
	timedKind
	// lostKind is no value, because an upgrade added the aggregate to a window that had rows. No column is computed from it.
	lostKind
)

func lostValue() typesys.Value { return typesys.RawValue(lostKind, "") }

func approximate(f float64) typesys.Value {
	if n := floatOf(f); !n.Missing() {
		return typesys.RawValue(approximateKind, n.Value().String())
	}
	return typesys.NullValue()
}

func (a *Aggregates) resultOf(n Number) typesys.Value {
	if n.kind == floatNumber {
		return approximate(n.Float())
	}
	return n.valueIn(a.scope.zone())
}

// timeResult returns what makes the result of the oldest or newest event time.
// One that was written with another zone's offset is shown in the scope's zone.
func (a *Aggregates) timeResult() func(candidate) typesys.Value {
	zone := a.scope.zone()
	here, elsewhere := a.scope.newTimeReader(a.scope.TimeFormat, zone), a.scope.newTimeReader(a.scope.TimeFormat, time.FixedZone("", 1))
	return func(best candidate) typesys.Value {
		if _, _, err := amountOf(best.Value); err == nil || best.Rank.kind != intNumber {
			return typed(best.Value)
		}
		text, t := best.Value.String(), time.Unix(0, best.Rank.int()).In(zone)
		local, _ := here.withOrder(text)
		endsIn := func(layout string) bool { return strings.HasSuffix(text, t.Format(layout)) }
		if moved, err := elsewhere.withOrder(text); err == nil && moved == local && !endsIn("Z07:00") && !endsIn("-07:00") && !endsIn("-0700") {
			text = TimeValue(t, zone).String()
		}
		return typesys.RawValue(timedKind, strconv.FormatInt(best.Rank.int(), 10)+" "+text)
	}
}

// timeOfResult is missing unless a result carries its time.
func timeOfResult(result typesys.Value) Number {
	if result.Kind() != timedKind {
		return Number{}
	}
	digits, _, _ := strings.Cut(result.String(), " ")
	return instantOf(parseNumber(digits).int())
}

func shown(result typesys.Value) typesys.Value {
	switch result.Kind() {
	case approximateKind:
		return typesys.RawValue(typesys.KindNumber, result.String())
	case timedKind:
		_, text, _ := strings.Cut(result.String(), " ")
		return typesys.TextValue(text)
	case lostKind:
		return typesys.NullValue()
	default:
		return result
	}
}

func shownAll(results []typesys.Value) []typesys.Value {
	for i, result := range results {
		results[i] = shown(result)
	}
	return results
}

// resultNode reads the result of a call or of an earlier column. Whatever was missing has been skipped by then.
func (a *Aggregates) resultNode(result func(fields) typesys.Value) node {
	r := a.scope.computedReader([]string{})
	n := valueNode(anyKind, r, func(in fields) (typesys.Value, error) { return shown(result(in)), nil })
	n.result, n.number = result, func(in fields) (Number, error) {
		v := result(in)
		if v.Kind() == approximateKind {
			f, err := strconv.ParseFloat(v.String(), 64)
			return floatOf(f), err
		}
		return r.number(shown(v))
	}
	return n
}

// columnValues computes the output columns from the results of the calls, in the room behind those.
func (a *Aggregates) columnValues(folded []typesys.Value) ([]typesys.Value, error) {
	in := folded
	isLost := func(call int) bool { return folded[call].Kind() == lostKind }
	for i := range a.columns {
		if slices.ContainsFunc(a.reads[i], isLost) {
			in = append(in, typesys.NullValue())
			continue
		}
		v, err := a.columnResult(&a.columns[i], in)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", Shorten(a.names[i]), err)
		}
		in = append(in, v)
	}
	return shownAll(in[len(folded):]), nil
}

func (a *Aggregates) columnResult(column *node, in fields) (typesys.Value, error) {
	switch {
	case column.result != nil:
		return column.result(in), nil
	case column.kind == numericKind:
		n, err := column.number(in)
		return a.resultOf(n), err
	}
	return column.value(in)
}

package expr

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/weir/weir/internal/supplement"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window/agg"
)

// totalledSlots lists the slots that sum, min, max or count read.
func (a *Aggregates) totalledSlots() (slots []int) {
	for _, c := range a.calls.items {
		if c.readsTotals() && !slices.Contains(slots, c.number) {
			slots = append(slots, c.number)
		}
	}
	return slots
}

func (c call) readsTotals() bool {
	return c.function == "sum" || c.function == "min" || c.function == "max" || c.function == "count"
}

// totals keeps a column's small integers apart, as they are the quickest to fold. Checkpoints know both fields by name.
type totals struct {
	Ints   subtotals[int64]
	Floats otherTotals
}

type subtotals[N int64 | float64] struct {
	Count         int64
	Sum, Min, Max N
}

// otherTotals counts all other numbers, and folds the exact ones apart from the floats.
type otherTotals struct {
	subtotals[float64]
	ExactSum, ExactMin, ExactMax Number
}

// Unlisted ends the name of an accumulator that no one asked for by name.
const Unlisted = " (tally)"

// These stand for what an upgrade added too late.
const (
	noCount = -1
	// noFloatBits is a NaN that no arithmetic makes. A sum that overflows both ways is another NaN, and is only missing.
	noFloatBits = 0x7ff8_0000_0000_1057
)

// isSmall reports whether n is an integer so small that two billion such cannot overflow a sum.
func (n Number) isSmall() bool { return n.kind == intNumber && n.bits+1<<32 < 1<<33 }

func foldTotals[H any](a *Aggregates, slot int) agg.Aggregate[Tuple[H], totals] {
	spelling := a.numbers.spellings[slot]
	nameOf := func(function string) string {
		for _, c := range a.calls.items {
			if c.function == function && c.number == slot {
				return a.nameOf(c)
			}
		}
		return ""
	}
	tally := cmp.Or(nameOf("count"), spelling+Unlisted)
	ints := func(t Tuple[H]) (int64, bool) {
		n := t.Number(slot)
		return n.int(), n.isSmall()
	}
	others := func(t Tuple[H]) (Number, bool) {
		n := t.Number(slot)
		return n, !n.isSmall() && !n.Missing()
	}
	return agg.Named(spelling, agg.Into(
		agg.Field(func(t *totals) *subtotals[int64] { return &t.Ints }, agg.Present(ints, foldInts(tally, nameOf))),
		agg.Field(func(t *totals) *otherTotals { return &t.Floats }, agg.Present(others, foldOthers(tally, nameOf))),
	))
}

func foldInts(tally string, nameOf func(function string) string) agg.Aggregate[int64, subtotals[int64]] {
	type ints = subtotals[int64]
	value := itself[int64] // one function value, so that it runs once for all the parts
	parts := []agg.Binding[int64, ints]{agg.Field(func(s *ints) *int64 { return &s.Count }, agg.Fallback(agg.Named(tally, agg.Count[int64]()), noCount))}
	add := func(name string, field func(*ints) *int64, a agg.Aggregate[int64, int64]) {
		if name != "" {
			parts = append(parts, agg.Field(field, agg.Fallback(agg.Named(name, a), 0)))
		}
	}
	add(nameOf("sum"), func(s *ints) *int64 { return &s.Sum }, agg.Sum(value))
	add(nameOf("min"), func(s *ints) *int64 { return &s.Min }, agg.Min(value))
	add(nameOf("max"), func(s *ints) *int64 { return &s.Max }, agg.Max(value))
	return agg.Into(parts...)
}

func foldOthers(tally string, nameOf func(function string) string) agg.Aggregate[Number, otherTotals] {
	type others = otherTotals
	parts := []agg.Binding[Number, others]{agg.Field(func(s *others) *int64 { return &s.Count }, agg.Fallback(agg.Named(tally, agg.Count[Number]()), noCount))}
	include := func(name string, ofFloats func(*others) *float64, floats agg.Aggregate[Number, float64], ofExact func(*others) *Number, op operation) {
		if name != "" {
			parts = append(parts, agg.Field(ofFloats, agg.Fallback(agg.Named(name, floats), math.Float64frombits(noFloatBits))), agg.Field(ofExact, foldExact(name, op)))
		}
	}
	include(nameOf("sum"), func(s *others) *float64 { return &s.Sum }, agg.Sum(floatOr(0)), func(s *others) *Number { return &s.ExactSum }, add)
	include(nameOf("min"), func(s *others) *float64 { return &s.Min }, agg.Min(floatOr(math.Inf(1))), func(s *others) *Number { return &s.ExactMin }, least)
	include(nameOf("max"), func(s *others) *float64 { return &s.Max }, agg.Max(floatOr(math.Inf(-1))), func(s *others) *Number { return &s.ExactMax }, greatest)
	return agg.Into(parts...)
}

func floatOr(neutral float64) func(Number) float64 {
	return func(n Number) float64 {
		if n.kind == floatNumber {
			return n.Float()
		}
		return neutral
	}
}

// foldExact combines all numbers but the floats. It is missing if there are none.
func foldExact(name string, op operation) agg.Aggregate[Number, Number] {
	type sofar = supplement.Trusted[Number]
	return agg.Named(name+supplement.Suffix, agg.Custom(
		func(s sofar, n Number) sofar {
			if n.kind == floatNumber {
				return s
			}
			return sofar{Value: op.ofPresent(s.Value, n)}
		},
		func(a, b sofar) sofar { return sofar{Value: op.ofPresent(a.Value, b.Value)} },
		func(s sofar) Number { return s.Value },
	))
}

// ofPresent is op, with a missing number as its neutral.
func (op operation) ofPresent(a, b Number) Number {
	switch {
	case a.Missing():
		return b
	case b.Missing():
		return a
	}
	return op(a, b)
}

func countOf(count int64) Number {
	if count < 0 {
		return Number{}
	}
	return intOf(count)
}

// result is missing, and lost, if an upgrade added what the call needs too late.
func (t *totals) result(a *Aggregates, c *call) (_ Number, lost bool, _ error) {
	ofInts, ofFloats, n, op := t.Ints.Sum, t.Floats.Sum, t.Floats.ExactSum, operation(add)
	count := t.Ints.Count + t.Floats.Count
	switch c.function {
	case "count":
		return countOf(count), count < 0, nil
	case "min":
		ofInts, ofFloats, n, op = t.Ints.Min, t.Floats.Min, t.Floats.ExactMin, least
	case "max":
		ofInts, ofFloats, n, op = t.Ints.Max, t.Floats.Max, t.Floats.ExactMax, greatest
	}
	isSum := c.function == "sum"
	// Without the counts, an extreme of nothing would pass for 0.
	lost = count != 0 && math.Float64bits(ofFloats) == noFloatBits || !isSum && count < 0
	if lost || count == 0 || math.IsNaN(ofFloats) || isSum && math.IsInf(ofFloats, 0) {
		return Number{}, lost, nil
	}
	if t.Ints.Count != 0 || isSum {
		n = op.ofPresent(n, intOf(ofInts))
	}
	if t.Floats.Count != 0 && (!isSum || ofFloats != 0) {
		n = op.ofPresent(n, floatOf(ofFloats))
	}
	if n.kind == mixedNumber {
		return Number{}, false, fmt.Errorf("%s: %w", Shorten(a.nameOf(*c)), errMixed)
	}
	return n, false, nil
}

// foldMean divides the exact sum, unless some of the numbers are floats.
func foldMean[H any](a *Aggregates, c call) agg.Aggregate[Tuple[H], typesys.Value] {
	type exact struct {
		Count int64
		Sum   Number
	}
	type mean struct {
		Count int64
		Value float64
		Exact exact
	}
	present := func(t Tuple[H]) (Number, bool) {
		n := t.Number(c.number)
		return n, !n.Missing()
	}
	return agg.Present(present, shownAs(agg.Into(
		agg.Field(func(m *mean) *int64 { return &m.Count }, agg.Count[Number]()),
		agg.Field(func(m *mean) *float64 { return &m.Value }, agg.Mean(Number.Float)),
		agg.Field(func(m *mean) *exact { return &m.Exact }, agg.Where(Number.isExact, agg.Into(
			agg.Field(func(e *exact) *int64 { return &e.Count }, agg.Named("count"+supplement.Suffix, agg.Count[Number]())),
			agg.Field(func(e *exact) *Number { return &e.Sum }, foldExact("sum", add)),
		))),
	), func(m mean) typesys.Value {
		switch m.Count {
		case 0:
			return typesys.NullValue()
		case m.Exact.Count:
			return a.resultOf(divide(m.Exact.Sum, intOf(m.Count)))
		}
		return approximate(m.Value)
	}))
}

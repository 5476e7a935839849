package expr

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window/agg"
)

// Fold returns the aggregate of tuples that gives one value for each column.
func Fold[H any](a *Aggregates) agg.Aggregate[Tuple[H], []typesys.Value] {
	var (
		totalled = a.totalledSlots()
		others   []agg.Aggregate[Tuple[H], typesys.Value]
		places   []int // for each call, its index in one of the two
	)
	for _, c := range a.calls.items {
		if !c.readsTotals() {
			places, others = append(places, len(others)), append(others, agg.Fallback(agg.Named(a.nameOf(c), foldCall[H](c)), typesys.NullValue()))
			continue
		}
		places = append(places, slices.Index(totalled, c.number))
	}
	var allTotals []agg.Aggregate[Tuple[H], totals]
	for _, slot := range totalled {
		allTotals = append(allTotals, foldTotals[H](a, slot))
	}
	type parts struct {
		Totals few[totals]
		Others few[typesys.Value]
	}
	columnsAreCalls := a.columnsAreCalls()
	return agg.Map(agg.Into(
		agg.Field(func(p *parts) *few[totals] { return &p.Totals }, foldEach(allTotals)),
		agg.Field(func(p *parts) *few[typesys.Value] { return &p.Others }, foldEach(others)),
	), func(p parts) ([]typesys.Value, error) {
		room := len(places)
		if !columnsAreCalls {
			room += len(a.columns)
		}
		folded := make([]typesys.Value, len(places), room)
		for i, place := range places {
			if c := &a.calls.items[i]; c.readsTotals() {
				folded[i] = p.Totals.at(place).result(c.function).Value()
			} else {
				folded[i] = *p.Others.at(place)
			}
		}
		if columnsAreCalls {
			return folded, nil
		}
		return a.columnValues(folded)
	})
}

// few is a list that needs no memory of its own while it is short.
type few[E any] struct {
	first [2]E
	rest  []E
}

func (f *few[E]) at(i int) *E {
	if i < len(f.first) {
		return &f.first[i]
	}
	return &f.rest[i-len(f.first)]
}

// foldEach is [agg.All] without an allocation for each result. It saves the same state.
func foldEach[T, R any](aggregates []agg.Aggregate[T, R]) agg.Aggregate[T, few[R]] {
	var fields []agg.Binding[T, few[R]]
	for i := range min(len(aggregates), len(few[R]{}.first)) {
		fields = append(fields, agg.Field(func(f *few[R]) *R { return &f.first[i] }, aggregates[i]))
	}
	if rest := aggregates[len(fields):]; len(rest) > 0 || len(fields) == 0 { // Into needs a field
		fields = append(fields, agg.Field(func(f *few[R]) *[]R { return &f.rest }, agg.All(rest...)))
	}
	return agg.Into(fields...)
}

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

// totals keeps a column's integers apart from its floats, so that they stay exact.
type totals struct {
	Ints   subtotals[int64]
	Floats subtotals[float64]
}

type subtotals[N int64 | float64] struct {
	Count         int64
	Sum, Min, Max N
}

// Unlisted ends the name of an accumulator that no one asked for by name.
const Unlisted = " (tally)"

// noCount stands for a count that an upgrade added too late, as NaN does for a sum or an extreme of floats.
const noCount = -1

func foldTotals[H any](a *Aggregates, slot int) agg.Aggregate[Tuple[H], totals] {
	spelling := a.numbers.spellings[slot]
	nameOf := func(function string) string {
		if c := (call{function: function, number: slot}); slices.Contains(a.calls.items, c) {
			return a.nameOf(c)
		}
		return ""
	}
	tally := cmp.Or(nameOf("count"), spelling+Unlisted)
	ints := func(t Tuple[H]) (int64, bool) {
		n := t.Number(slot)
		return n.int(), n.kind == intNumber
	}
	floats := func(t Tuple[H]) (float64, bool) {
		n := t.Number(slot)
		return n.Float(), n.kind == floatNumber
	}
	return agg.Named(spelling, agg.Into(
		agg.Field(func(t *totals) *subtotals[int64] { return &t.Ints }, agg.Present(ints, foldSubtotals[int64](tally, nameOf, 0))),
		agg.Field(func(t *totals) *subtotals[float64] { return &t.Floats }, agg.Present(floats, foldSubtotals(tally, nameOf, math.NaN()))),
	))
}

func foldSubtotals[N int64 | float64](tally string, nameOf func(function string) string, none N) agg.Aggregate[N, subtotals[N]] {
	value := itself[N] // one function value, so that it runs once for all the parts
	parts := []agg.Binding[N, subtotals[N]]{agg.Field(func(s *subtotals[N]) *int64 { return &s.Count }, agg.Fallback(agg.Named(tally, agg.Count[N]()), noCount))}
	add := func(name string, field func(*subtotals[N]) *N, a agg.Aggregate[N, N]) {
		if name != "" {
			parts = append(parts, agg.Field(field, agg.Fallback(agg.Named(name, a), none)))
		}
	}
	add(nameOf("sum"), func(s *subtotals[N]) *N { return &s.Sum }, agg.Sum(value))
	add(nameOf("min"), func(s *subtotals[N]) *N { return &s.Min }, agg.Min(value))
	add(nameOf("max"), func(s *subtotals[N]) *N { return &s.Max }, agg.Max(value))
	return agg.Into(parts...)
}

func itself[V any](v V) V { return v }

func countOf(count int64) Number {
	if count < 0 {
		return Number{}
	}
	return intOf(count)
}

func (t *totals) result(function string) Number {
	ofInts, ofFloats, combine := intOf(t.Ints.Sum), floatOf(t.Floats.Sum), operation(add)
	switch function {
	case "count":
		return countOf(t.Ints.Count + t.Floats.Count)
	case "min":
		ofInts, ofFloats, combine = intOf(t.Ints.Min), floatOf(t.Floats.Min), least
	case "max":
		ofInts, ofFloats, combine = intOf(t.Ints.Max), floatOf(t.Floats.Max), greatest
	}
	switch {
	case t.Ints.Count+t.Floats.Count == 0 || ofFloats.Missing():
		return Number{}
	case t.Floats.Count == 0:
		return ofInts
	case t.Ints.Count == 0:
		return ofFloats
	}
	mixed, _ := combine(ofInts, ofFloats) // only two integers can overflow
	return mixed
}

func foldCall[H any](c call) agg.Aggregate[Tuple[H], typesys.Value] {
	number := func(t Tuple[H]) (float64, bool) {
		n := t.Number(c.number)
		return n.Float(), !n.Missing()
	}
	value := func(t Tuple[H]) (typesys.Value, bool) {
		v := t.more.values[c.value]
		return v, v.Kind() != typesys.KindAbsent
	}
	switch c.function {
	case "avg", "mean":
		return agg.Present(number, statistic(1, agg.Mean(itself[float64])))
	case "stddev":
		return agg.Present(number, statistic(2, agg.SampleStdDev(itself[float64])))
	case "quantile":
		return agg.Present(number, statistic(1, agg.ExactQuantile(itself[float64], c.quantile)))
	case "first":
		return agg.Present(value, shownAs(agg.First(itself[typesys.Value]), typed))
	case "last":
		return agg.Present(value, shownAs(agg.Last(itself[typesys.Value]), typed))
	case "distinct":
		return agg.Present(value, shownAs(agg.CountDistinct(typesys.Value.String), typesys.IntValue))
	case "collect":
		return agg.Present(value, shownAs(agg.Collect(itself[typesys.Value]), listOf))
	case "argmin", "argmax":
		return foldArgument[H](c)
	}
	return shownAs(agg.Count[Tuple[H]](), typesys.IntValue)
}

func shownAs[T, R any](a agg.Aggregate[T, R], show func(R) typesys.Value) agg.Aggregate[T, typesys.Value] {
	return agg.Map(a, func(result R) (typesys.Value, error) { return show(result), nil })
}

// statistic is missing where it saw fewer values than it needs.
func statistic(needs int64, a agg.Aggregate[float64, float64]) agg.Aggregate[float64, typesys.Value] {
	type counted struct {
		Count int64
		Value float64
	}
	return shownAs(agg.Into(
		agg.Field(func(c *counted) *int64 { return &c.Count }, agg.Count[float64]()),
		agg.Field(func(c *counted) *float64 { return &c.Value }, a),
	), func(c counted) typesys.Value {
		if c.Count < needs {
			return typesys.NullValue()
		}
		return floatOf(c.Value).Value()
	})
}

// candidate is a value and what argmin or argmax ranks it by.
type candidate struct {
	Rank  Number
	Value typesys.Value
}

func foldArgument[H any](c call) agg.Aggregate[Tuple[H], typesys.Value] {
	ofKind := func(kind numberKind) func(Tuple[H]) (candidate, bool) {
		return func(t Tuple[H]) (candidate, bool) {
			offered := candidate{t.Number(c.number), t.more.values[c.value]}
			return offered, offered.Rank.kind == kind && offered.Value.Kind() != typesys.KindAbsent
		}
	}
	intRank, floatRank := func(c candidate) int64 { return c.Rank.int() }, func(c candidate) float64 { return c.Rank.Float() }
	byInt, byFloat, better := agg.ArgMax(intRank, itself[candidate]), agg.ArgMax(floatRank, itself[candidate]), 1
	if c.function == "argmin" {
		byInt, byFloat, better = agg.ArgMin(intRank, itself[candidate]), agg.ArgMin(floatRank, itself[candidate]), -1
	}
	return shownAs(agg.All(agg.Present(ofKind(intNumber), byInt), agg.Present(ofKind(floatNumber), byFloat)), func(best []candidate) typesys.Value {
		if best[0].Rank.Missing() || !best[1].Rank.Missing() && best[1].Rank.Compare(best[0].Rank) == better {
			return typed(best[1].Value)
		}
		return typed(best[0].Value)
	})
}

var plainNumber = regexp.MustCompile(`^-?(0|[1-9]\d{0,17})(\.\d+)?$`)

// typed makes a number of text that is plainly one, keeping its digits. Ids such as 007 stay text.
func typed(v typesys.Value) typesys.Value {
	switch v.Kind() {
	case typesys.KindAbsent:
		return typesys.NullValue()
	case typesys.KindText:
		if digits, err := v.Decimal(); err == nil && len(digits) == len(strings.TrimSpace(v.String())) && plainNumber.MatchString(digits) {
			return typesys.RawValue(typesys.KindNumber, digits)
		}
	default:
	}
	return v
}

func listOf(values []typesys.Value) typesys.Value {
	if len(values) == 0 {
		return typesys.NullValue()
	}
	var list []byte
	for _, v := range values {
		list = typed(v).AppendJSON(append(list, ','))
	}
	return typesys.RawValue(typesys.KindArray, "["+string(list[1:])+"]")
}

package expr

import (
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
			places, others = append(places, len(others)), append(others, agg.Fallback(agg.Named(a.nameOf(c), foldCall[H](a, c)), lostValue()))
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
			c := &a.calls.items[i]
			if !c.readsTotals() {
				folded[i] = *p.Others.at(place)
				continue
			}
			switch n, lost, err := p.Totals.at(place).result(a, c); {
			case err != nil:
				return nil, err
			case lost:
				folded[i] = lostValue()
			default:
				folded[i] = a.resultOf(n)
			}
		}
		if columnsAreCalls {
			return shownAll(folded), nil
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

func foldCall[H any](a *Aggregates, c call) agg.Aggregate[Tuple[H], typesys.Value] {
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
		return foldMean[H](a, c)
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
		return foldArgument[H](a, c)
	}
	return shownAs(agg.Count[Tuple[H]](), typesys.IntValue)
}

func itself[V any](v V) V { return v }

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
		return approximate(c.Value)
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

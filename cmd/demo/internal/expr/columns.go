package expr

import (
	"slices"
	"unsafe"

	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window/agg"
)

// inlineColumns is how many columns a result can hold in itself.
const inlineColumns = 4

// Columns holds the values of one result. A few counts, sums and extremes lie in it as
// numbers, so that they cost no allocation and are spelled only where they are written.
type Columns struct {
	bits    [inlineColumns]uint64
	kinds   [inlineColumns]numberKind
	numbers uint8
	values  []typesys.Value
}

// ColumnsOf wraps the values of a result.
func ColumnsOf(values []typesys.Value) Columns { return Columns{values: values} }

// Append appends the values. It spells numbers at the end of text, which must not change while they are in use.
func (c *Columns) Append(values []typesys.Value, text []byte) ([]typesys.Value, []byte) {
	for i := range c.numbers {
		n := Number{bits: c.bits[i], kind: c.kinds[i]}
		if n.Missing() {
			values = append(values, typesys.NullValue())
			continue
		}
		start := len(text)
		text = n.append(text)
		values = append(values, typesys.RawValue(typesys.KindNumber, unsafe.String(&text[start], len(text)-start)))
	}
	return append(values, c.values...), text
}

// FoldColumns is [Fold] with results that are cheaper to pass on. It saves the same state.
func FoldColumns[H any](a *Aggregates) agg.Aggregate[Tuple[H], Columns] {
	type parts struct {
		Totals [2]totals
		Rows   int64
	}
	calls, totalled := a.calls.items, a.totalledSlots()
	other := func(c call) bool { return !c.readsTotals() && c.function != "rows" }
	if len(calls) == 0 || len(calls) > inlineColumns || len(totalled) > len(parts{}.Totals) || !a.columnsAreCalls() || slices.ContainsFunc(calls, other) {
		return agg.Map(Fold[H](a), func(values []typesys.Value) (Columns, error) { return ColumnsOf(values), nil })
	}
	var fields []agg.Binding[Tuple[H], parts]
	for i, slot := range totalled {
		fields = append(fields, agg.Field(func(p *parts) *totals { return &p.Totals[i] }, foldTotals[H](a, slot)))
	}
	places := make([]int, len(calls)) // in Totals, or -1 for Rows
	for i, c := range calls {
		if places[i] = slices.Index(totalled, c.number); !c.readsTotals() {
			places[i], fields = -1, append(fields, agg.Field(func(p *parts) *int64 { return &p.Rows }, agg.Fallback(agg.Named(a.nameOf(c), agg.Count[Tuple[H]]()), noCount)))
		}
	}
	return agg.Map(agg.Into(fields...), func(p parts) (c Columns, err error) {
		var numbers [inlineColumns]Number
		inline := true
		for i, place := range places {
			n := countOf(p.Rows)
			if place >= 0 {
				if n, _, err = p.Totals[place].result(a, &calls[i]); err != nil {
					return c, err
				}
			}
			numbers[i], c.bits[i], c.kinds[i], inline = n, n.bits, n.kind, inline && n.high == 0 && !n.isTime()
		}
		if inline {
			c.numbers = uint8(len(places))
			return c, nil
		}
		for _, n := range numbers[:len(places)] {
			c.values = append(c.values, n.valueIn(a.scope.zone()))
		}
		return c, nil
	})
}

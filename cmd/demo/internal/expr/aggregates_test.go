package expr

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/typesys"
)

func TestColumnsWithSortedOperandsGiveWhatEachDoesAlone(t *testing.T) {
	rows := []string{`{"a":5,"b":-2,"c":0.5}`, `{"a":7,"b":9,"c":0.25}`, `{"a":5,"b":4}`}
	fold := func(sorted bool, sources ...string) []typesys.Value {
		a := NewAggregates(new(Scope))
		for i, source := range sources {
			if err := a.Add(fmt.Sprint("x", i), source); err != nil {
				t.Fatal(err)
			}
		}
		if sorted {
			a.SortOperands()
		}
		table, extractor := FoldColumns[struct{}](a).NewTable(), NewExtractor[struct{}](a)
		slot := table.New()
		for i, row := range rows {
			var tuple testTuple
			if err := errors.Join(extractor.Extract(a.scope.Values(rowOf(t, row)), &tuple), table.Add(slot, tuple, int64(i))); err != nil {
				t.Fatal(err)
			}
		}
		columns, err := table.Result(slot)
		if err != nil {
			t.Fatal(err)
		}
		values, _ := columns.Append(nil, nil)
		return values
	}
	sources := []string{"count()", "argmin(a, b)", "argmax(c, a)", "argmax(b, c)"}
	for _, function := range []string{"count", "sum", "min", "max", "avg", "median", "stddev", "first", "last", "distinct", "collect"} {
		sources = append(sources, function+"(a)", function+"(b)", function+"(c)")
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		random.Shuffle(len(sources), func(i, j int) { sources[i], sources[j] = sources[j], sources[i] })
		chosen := sources[:1+random.IntN(8)]
		var want []typesys.Value
		for _, source := range chosen {
			want = append(want, fold(false, source)...)
		}
		if got := fold(true, chosen...); !slices.Equal(got, want) {
			t.Fatalf("%v: got %v, want %v", chosen, got, want)
		}
	}
}

func TestASumThatOverflowsBothWaysIsAnOrdinaryMissingValue(t *testing.T) {
	a := NewAggregates(new(Scope))
	if err := errors.Join(a.Add("sum", "sum(x)"), a.Add("orZero", "sum(x) ?? 0")); err != nil {
		t.Fatal(err)
	}
	table, extractor := Fold[struct{}](a).NewTable(), NewExtractor[struct{}](a)
	var slots []int32
	for _, row := range []string{`{"x":1e308}`, `{"x":-1e308}`} {
		var tuple testTuple
		slot := table.New()
		if err := errors.Join(extractor.Extract(a.scope.Values(rowOf(t, row)), &tuple), table.Add(slot, tuple, 0), table.Add(slot, tuple, 1)); err != nil {
			t.Fatal(err)
		}
		slots = append(slots, slot)
	}
	if got, err := table.Result(slots...); err != nil || !slices.Equal(got, []typesys.Value{typesys.NullValue(), intOf(0).Value()}) {
		t.Fatalf("got %v, %v", got, err)
	}
}

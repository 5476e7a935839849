package expr

import (
	"errors"
	"strings"
	"testing"

	"github.com/weir/weir/typesys"
)

type testTuple = Tuple[struct{}]

// outcome is a value as JSON, or an error after an exclamation mark.
func outcome(v typesys.Value, err error) string {
	if err != nil {
		return "!" + err.Error()
	}
	return string(v.AppendJSON(nil))
}

func fits(got, want string) bool {
	return got == want || got[0] == '!' && want[0] == '!' && strings.Contains(got, want[1:])
}

// expectValues evaluates each source in a copy of an unused scope.
func expectValues(t *testing.T, scope *Scope, rowText string, wanted map[string]string) {
	t.Helper()
	for source, want := range wanted {
		var v typesys.Value
		e, err := new(*scope).Compile(source)
		if err == nil {
			v, err = e.Eval(rowOf(t, rowText))
		}
		if got := outcome(v, err); !fits(got, want) {
			t.Errorf("%s = %s, want %s", source, got, want)
		}
	}
}

// tuplesOf makes a tuple of each cell, as the field v beside its index in row. Each goes through a checkpoint.
func tuplesOf(a *Aggregates, cells string) (tuples []testTuple, _ error) {
	extractor := NewExtractor[struct{}](a)
	for i, cell := range strings.Split(cells, "|") {
		var tuple, restored testTuple
		row := typesys.NewRow([]string{"v", "row"}, []typesys.Value{typesys.TextValue(cell), typesys.IntValue(int64(i))})
		if err := extractor.Extract(a.scope.Values(row), &tuple); err != nil {
			return nil, err
		}
		saved, err := tuple.MarshalBinary()
		if err = errors.Join(err, restored.UnmarshalBinary(saved)); err != nil {
			return nil, err
		}
		tuples = append(tuples, restored)
	}
	return tuples, nil
}

// foldCells gives the result of source as JSON. Each cell has a slot of its own, which is saved and restored.
func foldCells(scope *Scope, source, cells string) (string, error) {
	a := NewAggregates(scope)
	if err := a.Add("x", source); err != nil {
		return "", err
	}
	tuples, err := tuplesOf(a, cells)
	if err != nil {
		return "", err
	}
	table, resumed := FoldColumns[struct{}](a).NewTable(), FoldColumns[struct{}](a).NewTable()
	slots, times := make([]int32, len(tuples)), make([]int64, len(tuples))
	for i := range slots {
		slots[i], times[i] = table.New(), int64(i)
	}
	if _, err := table.Stage(tuples); err != nil {
		return "", err
	}
	table.Commit(slots, times)
	saved, err := table.Snapshot(slots)
	if err == nil {
		slots, err = resumed.Restore(saved)
	}
	if err != nil {
		return "", err
	}
	columns, err := resumed.Result(slots...)
	if err != nil {
		return "", err
	}
	first, _ := columns.Append(nil, nil)
	return outcome(first[0], nil), nil
}

type foldCase struct{ cells, source, want string }

func expectFolds(t *testing.T, scope *Scope, cases []foldCase) {
	t.Helper()
	for _, c := range cases {
		got, err := foldCells(new(*scope), c.source, c.cells)
		if err != nil {
			got = "!" + err.Error()
		}
		if !fits(got, c.want) {
			t.Errorf("%s of %s = %s, want %s", c.source, c.cells, got, c.want)
		}
	}
}

// plainNumberOf reads a value as a number, and drops any unit. A missing value is no error.
func plainNumberOf(v typesys.Value) (Number, error) {
	n, _, err := amountOf(v)
	if err != nil && (v.Missing() || standsForNoNumber(v)) {
		return Number{}, nil
	}
	return n, quoting(v, err)
}

package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/typesys"
)

func TestFoldColumnsGivesAndSavesWhatFoldDoes(t *testing.T) {
	random, inline := rand.New(rand.NewPCG(1, 2)), 0
	sources := []string{"count()", "count()", "count(a)", "sum(a)", "min(a)", "max(a)", "sum(b)", "max(b)", "min(c)", "avg(a)", "sum(a)+1"}
	cells := []string{"1", "-250", "0.5", "-0.0", "", "9000000000000000000", "1e30", "0.0000001", "123456789012345678901234.5"}
	for range 500 {
		scope := new(Scope)
		a := NewAggregates(scope)
		for i := range 1 + random.IntN(5) {
			if err := a.Add(fmt.Sprint("x", i), sources[random.IntN(len(sources))]); err != nil {
				t.Fatal(err)
			}
		}
		plain, compact, extractor := Fold[struct{}](a).NewTable(), FoldColumns[struct{}](a).NewTable(), NewExtractor[struct{}](a)
		slots := []int32{plain.New()}
		compact.New()
		for range random.IntN(4) {
			var tuple Tuple[struct{}]
			var values []typesys.Value
			for range scope.Fields() {
				values = append(values, typesys.TextValue(cells[random.IntN(len(cells))]))
			}
			if err := errors.Join(extractor.Extract(values, &tuple), plain.Add(slots[0], tuple, 0), compact.Add(slots[0], tuple, 0)); err != nil {
				t.Fatal(err)
			}
		}
		want, wantErr := plain.Result(slots...)
		columns, err := compact.Result(slots...)
		if got, _ := columns.Append(nil, nil); !slices.Equal(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Fatalf("%v: got %v, %v; want %v, %v", a.calls.spellings, got, err, want, wantErr)
		}
		wantSaved, wantErr := plain.Snapshot(slots)
		if saved, err := compact.Snapshot(slots); err != nil || wantErr != nil || !bytes.Equal(saved, wantSaved) {
			t.Fatalf("%v: the saved states differ: %v, %v", a.calls.spellings, err, wantErr)
		}
		inline += min(int(columns.numbers), 1)
	}
	if inline < 50 {
		t.Errorf("only %d results were inline", inline)
	}
}

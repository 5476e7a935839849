package expr

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/typesys"
)

// BenchmarkSumAndMax takes a row from its text to its key's accumulators.
func BenchmarkSumAndMax(b *testing.B) {
	const batch, batches, keys = 512, 64, 100
	for _, format := range []string{"%d%02d", "%d.%02d"} {
		b.Run(fmt.Sprintf(format, 4, 25), func(b *testing.B) {
			a, random := NewAggregates(new(Scope)), rand.New(rand.NewPCG(1, 2))
			if err := errors.Join(a.Add("s", "sum(price)"), a.Add("m", "max(price)")); err != nil {
				b.Fatal(err)
			}
			table, extractor := FoldColumns[struct{}](a).NewTable(), NewExtractor[struct{}](a)
			for range keys {
				table.New()
			}
			cells, slots := make([]typesys.Value, batch*batches), make([]int32, batch*batches)
			for i := range cells {
				cells[i] = typesys.TextValue(fmt.Sprintf(format, 1+random.IntN(99), random.IntN(100))).WithDecimal(typesys.DecimalPoint)
				slots[i] = random.Int32N(keys)
			}
			tuples := make([]testTuple, batch)
			for start := 0; b.Loop(); start = (start + batch) % len(cells) {
				for i := range tuples {
					if err := extractor.Extract(cells[start+i:][:1], &tuples[i]); err != nil {
						b.Fatal(err)
					}
				}
				if _, err := table.Stage(tuples); err != nil {
					b.Fatal(err)
				}
				table.Commit(slots[start:][:batch], nil)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*batch), "ns/row")
		})
	}
}

package window

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

func TestABatchAtBothEndsOfTime(t *testing.T) {
	a := newSums(t, Interval(5).Every(1), true)
	times := []int64{math.MinInt64 + 2, math.MaxInt64 - 1, math.MinInt64 + 1, 0}
	if n, err := a.AddAll(make([]int, 4), []int64{1, 10, 100, 1000}, times, make([]Placement, 4)); n != 4 || err != nil {
		t.Fatalf("added %d: %v", n, err)
	}
	var sums []int64
	for _, row := range fireAll(t, punctuation.EndOfTime, reshard(t, []*sumAggregator{a}, 1, func() *sumAggregator { return newSums(t, a.spec, true) })...) {
		sums = append(sums, row.Sum)
	}
	if want := []int64{101, 1, 1000, 10}; !slices.Equal(slices.Compact(sums), want) {
		t.Errorf("the sums are %v, want runs of %v", sums, want)
	}
}

func BenchmarkTextKeys(b *testing.B) {
	benchmarkFolding(b, func(r *rand.Rand) string { return fmt.Sprintf("%016x-%019x", r.Uint64(), r.Uint64()) })
}

func BenchmarkIntegerKeys(b *testing.B) { benchmarkFolding(b, (*rand.Rand).Int64) }

// benchmarkFolding folds one tuple for each millisecond in batches, as the operator does. An op is a tuple.
func benchmarkFolding[K comparable](b *testing.B, drawKey func(*rand.Rand) K) {
	type totals struct{ Count, Sum, Max int64 }
	itself := func(v int64) int64 { return v }
	aggregate := agg.Into(
		agg.Field(func(t *totals) *int64 { return &t.Count }, agg.Count[int64]()),
		agg.Field(func(t *totals) *int64 { return &t.Sum }, agg.Sum(itself)),
		agg.Field(func(t *totals) *int64 { return &t.Max }, agg.Max(itself)))
	for _, c := range []struct {
		name     string
		spec     Spec
		keys     int
		disorder time.Duration
	}{
		{"minute", Interval(time.Minute), 1000, 20 * time.Millisecond},
		{"hour", Interval(time.Hour), 1_000_000, 20 * time.Millisecond},
		{"hopping", Interval(5 * time.Minute).Every(time.Minute), 10_000, 20 * time.Millisecond},
		{"hopping-wide", Interval(5 * time.Minute).Every(time.Minute), 300_000, 20 * time.Millisecond},
		{"second", Interval(time.Second), 100, 20 * time.Millisecond},
		{"100ms", Interval(100 * time.Millisecond), 10, 20 * time.Millisecond},
		{"10ms", Interval(10 * time.Millisecond), 1000, 20 * time.Millisecond},
		{"disorder", Interval(time.Second), 100, 5 * time.Second},
		{"shuffled", Interval(time.Second), 10, 1000 * time.Second},
	} {
		b.Run(c.name, func(b *testing.B) {
			r, names := rand.New(rand.NewPCG(1, 2)), make([]K, c.keys)
			for i := range names {
				names[i] = drawKey(r)
			}
			a, err := NewAggregator[K](c.spec, aggregate)
			const batch = 4096
			keys, values, times, placements := make([]K, batch), make([]int64, batch), make([]int64, batch), make([]Placement, batch)
			var spent time.Duration // stopping the benchmark's own timer would empty the caches
			for now := int64(0); now < int64(b.N)*1e6 && err == nil; {
				for i := range batch {
					now += 1e6
					keys[i], values[i], times[i] = names[r.IntN(len(names))], r.Int64N(1000), now-r.Int64N(int64(c.disorder))
				}
				began := time.Now()
				_, err = a.AddAll(keys, values, times, placements)
				a.Advance(now - int64(c.disorder))
				for _, more := a.Next(); more && err == nil; _, more = a.Next() {
					_, err = a.Result()
				}
				spent += time.Since(began)
			}
			b.ReportMetric(float64(spent)/float64(b.N), "ns/op")
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}

package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// operatorCase gives a number for each result. A key with so many events must give a total of want.
type operatorCase struct {
	name  string
	build func(ops.Keyed[string, textEvent]) weir.Stream[int64]
	want  func(events int64) int64
}

func windowCase(name string, spec window.Spec, count agg.Aggregate[textEvent, int64], want func(int64) int64) operatorCase {
	return operatorCase{name, func(events ops.Keyed[string, textEvent]) weir.Stream[int64] {
		results, _ := ops.Aggregate(events, spec, count)
		return ops.Map(results, func(r ops.Result[string, int64]) int64 { return r.Value })
	}, want}
}

func operatorCases() []operatorCase {
	type countedMedian struct {
		count  int64
		median float64
	}
	count, tenMinutes := agg.Count[textEvent](), window.Interval(10*time.Minute)
	custom := agg.Custom(func(n int64, _ textEvent) int64 { return n + 1 }, func(a, b int64) int64 { return a + b }, itself)
	median := agg.Map(agg.Into(
		agg.Field(func(c *countedMedian) *int64 { return &c.count }, count),
		agg.Field(func(c *countedMedian) *float64 { return &c.median }, agg.Quantile(func(e textEvent) int64 { return e.Value }, 0.5)),
	), func(c countedMedian) (int64, error) { return c.count, nil })
	return []operatorCase{
		windowCase("count", tenMinutes, count, itself),
		windowCase("custom", tenMinutes, custom, itself),
		windowCase("quantile", tenMinutes, median, itself),
		windowCase("tumbling", window.Tumbling(window.Count(100)), count, itself),
		windowCase("sliding", window.Sliding(window.Count(10), window.Count(5)), agg.Sum(func(textEvent) int64 { return 1 }),
			func(events int64) int64 { return 10 * max(events/5-1, 0) }),
		{"deduplicate", func(events ops.Keyed[string, textEvent]) weir.Stream[int64] {
			unique, _ := ops.DeDuplicate(events, ops.WithinDelta(func(e textEvent) int64 { return e.Time }, time.Hour.Milliseconds()))
			return ops.Map(unique, func(textEvent) int64 { return 1 })
		}, func(int64) int64 { return 1 }},
	}
}

// checked returns a run of the case on the ordinary stream, which fails unless its total is right.
func (c operatorCase) checked(keys uint32, job Job) func(testing.TB) {
	in, events, byKey := ordinary.withText(keys), make([]textEvent, job.Events), map[string]int64{}
	in.fill(events, 0)
	for _, e := range events {
		byKey[e.Key]++
	}
	var want int64
	for _, count := range byKey {
		want += c.want(count)
	}
	return func(t testing.TB) {
		var got int64
		_, err := runGenerated(t.Context(), job, in.fill, func(events weir.Stream[textEvent], _ *Digest) {
			weir.ToFunc(c.build(in.keyedByTime(events)), func(_ context.Context, n int64) error {
				got += n
				return nil
			})
		})
		if err != nil || got != want {
			t.Fatalf("%s: got %d, %v; want %d", c.name, got, err, want)
		}
	}
}

// With so many keys, the operators fetch their state ahead.
func TestOperatorsCountManyKeys(t *testing.T) {
	for _, c := range operatorCases() {
		c.checked(6000, Job{Events: 80_000})(t)
	}
}

// BenchmarkOperators compares other operators with a plain count.
func BenchmarkOperators(b *testing.B) {
	job := Job{Events: 3_000_000}
	for _, keys := range []uint32{1000, 100_000} {
		for _, c := range operatorCases() {
			b.Run(fmt.Sprint(c.name, "/", keys), func(b *testing.B) {
				run := c.checked(keys, job)
				for b.Loop() {
					run(b)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(job.Events), "ns/event")
			})
		}
	}
}

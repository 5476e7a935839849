package agg_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/window/agg"
)

type event struct {
	id, n, time int64
	x           float64
}

func id(e event) int64     { return e.id }
func num(e event) int64    { return e.n }
func frac(e event) float64 { return e.x }
func text(e event) string  { return fmt.Sprint(e.n) }
func pair(e event) []int64 { return []int64{e.n, e.id} }
func even(e event) bool    { return e.n%2 == 0 }

func randomEvent(rng *rand.Rand) event {
	return event{id: rng.Int64N(1e6), n: rng.Int64N(14) - 7, time: rng.Int64N(6) - 3, x: rng.NormFloat64() * 100}
}

// twin is an aggregate and a naive version of it, which gets at least one event, oldest first.
type twin struct {
	name      string
	aggregate agg.Aggregate[event, any]
	naive     func([]event) any
}

func twinOf[R any](name string, a agg.Aggregate[event, R], naive func([]event) R) twin {
	return twin{name, agg.Map(a, func(r R) (any, error) { return r, nil }), func(events []event) any {
		var none R
		if len(events) == 0 {
			return none
		}
		return naive(events)
	}}
}

func column[V any](events []event, get func(event) V) (values []V) {
	for _, e := range events {
		values = append(values, get(e))
	}
	return values
}

func filter(events []event, keep func(event) bool) []event {
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool { return !keep(e) })
}

func total[N int64 | float64](values []N) (sum N) {
	for _, v := range values {
		sum += v
	}
	return sum
}

func average[N int64 | float64](values []N) float64 {
	return float64(total(values)) / float64(len(values))
}

func deviation[N int64 | float64](values []N, correction int) float64 {
	squares := 0.0
	for _, v := range values {
		squares += math.Pow(float64(v)-average(values), 2)
	}
	return math.Sqrt(squares / float64(max(len(values)-correction, 1)))
}

func having(events []event, n int64) []event {
	return filter(events, func(e event) bool { return e.n == n })
}
func lowest(events []event) []event  { return having(events, slices.Min(column(events, num))) }
func highest(events []event) []event { return having(events, slices.Max(column(events, num))) }

func unique(events []event) (values []int64) {
	for _, e := range events {
		if !slices.Contains(values, e.n) {
			values = append(values, e.n)
		}
	}
	return values
}

func both[R any](f func([]int64) R) func([]event) []R {
	return func(es []event) []R { return []R{f(column(es, num)), f(column(es, id))} }
}

func histogram() agg.Aggregate[event, map[int64]int] {
	add := func(m map[int64]int, n int64, count int) map[int64]int {
		if m == nil {
			m = map[int64]int{}
		}
		m[n] += count
		return m
	}
	return agg.Custom(
		func(m map[int64]int, e event) map[int64]int { return add(m, e.n, 1) },
		func(a, b map[int64]int) map[int64]int {
			for n, count := range b {
				a = add(a, n, count)
			}
			return a
		},
		func(m map[int64]int) map[int64]int { defer clear(m); return maps.Clone(m) },
	)
}

func customSum(value func(event) int64) agg.Aggregate[event, int64] {
	return agg.Custom(func(a int64, e event) int64 { return a + value(e) },
		func(a, b int64) int64 { return a + b }, func(a int64) int64 { return a })
}

func builtInTwins() []twin {
	type es = []event
	return []twin{
		twinOf("Count", agg.Count[event](), func(e es) int64 { return int64(len(e)) }),
		twinOf("Sum", agg.Sum(num), func(e es) int64 { return total(column(e, num)) }),
		twinOf("Sum of floats", agg.Sum(frac), func(e es) float64 { return total(column(e, frac)) }),
		twinOf("Concat", agg.Concat(text), func(e es) string { return strings.Join(column(e, text), "") }),
		twinOf("Mean", agg.Mean(num), func(e es) float64 { return average(column(e, num)) }),
		twinOf("Mean of floats", agg.Mean(frac), func(e es) float64 { return average(column(e, frac)) }),
		twinOf("Min", agg.Min(frac), func(e es) float64 { return slices.Min(column(e, frac)) }),
		twinOf("Max", agg.Max(num), func(e es) int64 { return slices.Max(column(e, num)) }),
		twinOf("Min of strings", agg.Min(text), func(e es) string { return slices.Min(column(e, text)) }),
		twinOf("MinCount", agg.MinCount(num), func(e es) int64 { return int64(len(lowest(e))) }),
		twinOf("MaxCount", agg.MaxCount(num), func(e es) int64 { return int64(len(highest(e))) }),
		twinOf("First", agg.First(id), func(e es) int64 { return e[0].id }),
		twinOf("Last", agg.Last(id), func(e es) int64 { return e[len(e)-1].id }),
		twinOf("Any", agg.Any(id), func(e es) int64 { return e[len(e)-1].id }),
		twinOf("ArgMin", agg.ArgMin(num, id), func(e es) int64 { return lowest(e)[0].id }),
		twinOf("ArgMax", agg.ArgMax(num, id), func(e es) int64 { return highest(e)[0].id }),
		twinOf("CollectArgMin", agg.CollectArgMin(num, id), func(e es) []int64 { return column(lowest(e), id) }),
		twinOf("CollectArgMax", agg.CollectArgMax(num, id), func(e es) []int64 { return column(highest(e), id) }),
		twinOf("Collect", agg.Collect(text), func(e es) []string { return column(e, text) }),
		twinOf("CollectDistinct", agg.CollectDistinct(num), unique),
		twinOf("CountDistinct", agg.CountDistinct(text), func(e es) int64 { return int64(len(unique(e))) }),
		twinOf("ApproxCountDistinct", agg.ApproxCountDistinct(num), func(e es) int64 { return int64(len(unique(e))) }),
		twinOf("CountByDistinct", agg.CountByDistinct(num), func(e es) (counts []int64) {
			for _, n := range unique(e) {
				counts = append(counts, int64(len(having(e, n))))
			}
			return counts
		}),
		twinOf("SampleStdDev", agg.SampleStdDev(frac), func(e es) float64 { return deviation(column(e, frac), 1) }),
		twinOf("PopulationStdDev", agg.PopulationStdDev(num), func(e es) float64 { return deviation(column(e, num), 0) }),
		twinOf("SumEach", agg.SumEach(pair), both(total[int64])),
		twinOf("MeanEach", agg.MeanEach(pair), both(average[int64])),
		twinOf("MinEach", agg.MinEach(pair), both(slices.Min[[]int64])),
		twinOf("MaxEach", agg.MaxEach(pair), both(slices.Max[[]int64])),
		twinOf("ExactQuantile", agg.ExactQuantile(frac, 0.5), func(e es) float64 {
			sorted := slices.Sorted(slices.Values(column(e, frac)))
			return (sorted[len(e)/2] + sorted[(len(e)-1)/2]) / 2
		}),
		twinOf("Quantile", agg.Quantile(frac, 0.25), func(e es) float64 {
			return slices.Sorted(slices.Values(column(e, frac)))[(len(e)-1)/4]
		}),
		twinOf("Where", agg.Where(even, agg.Sum(frac)), func(e es) float64 { return total(column(filter(e, even), frac)) }),
		twinOf("nested Present", agg.Where(even, agg.Present(func(e event) (int64, bool) { return e.id, e.n > 0 },
			agg.Optional(agg.First(func(id int64) int64 { return id })))), func(e es) (m agg.Maybe[int64]) {
			if e = filter(e, func(e event) bool { return even(e) && e.n > 0 }); len(e) > 0 {
				m = agg.Maybe[int64]{Value: e[0].id, Valid: true}
			}
			return m
		}),
	}
}

func allTwins() []twin {
	return append(builtInTwins(),
		twinOf("Custom", agg.Where(even, customSum(id)), func(e []event) int64 { return total(column(filter(e, even), id)) }),
		twinOf("Custom map", histogram(), func(events []event) map[int64]int {
			counts := map[int64]int{}
			for _, e := range events {
				counts[e.n]++
			}
			return counts
		}))
}

func combined(twins []twin) agg.Aggregate[event, []any] {
	var all []agg.Aggregate[event, any]
	for _, tw := range twins {
		all = append(all, tw.aggregate)
	}
	return agg.All(all...)
}

// checkTwins compares results with the naive ones over events in order of arrival.
func checkTwins(t *testing.T, twins []twin, results []any, events []event) {
	t.Helper()
	events = slices.Clone(events)
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.time, b.time) })
	for i, tw := range twins {
		got, want := results[i], tw.naive(events)
		equal := reflect.DeepEqual(got, want)
		if f, ok := want.(float64); ok {
			tolerance := 1e-9
			if tw.name == "Quantile" {
				tolerance += 0.01 * math.Abs(f)
			}
			equal = math.Abs(got.(float64)-f) <= tolerance
		}
		if !equal {
			t.Fatalf("%s = %v, want %v, over %v", tw.name, got, want, events)
		}
	}
}

func must[V any](v V, err error) V {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// TestTableMatchesNaive also runs a second table, which gets values one at a
// time and is restored again and again, and must agree to the last bit.
func TestTableMatchesNaive(t *testing.T) {
	for seed := range uint64(12) {
		rng, twins := rand.New(rand.NewPCG(seed, 1)), builtInTwins()
		if seed%3 == 0 {
			twins = allTwins()
		}
		a := combined(twins)
		check(a.CheckPersistent())
		const width = 6
		table, other := a.NewTable(), a.NewTable()
		var slots, otherSlots []agg.Slot
		for range width {
			slots, otherSlots = append(slots, table.New()), append(otherSlots, other.New())
		}
		var model [width][]event
		for range 120 {
			i := rng.IntN(width)
			j := (i + 1 + rng.IntN(width-1)) % width
			switch op := rng.IntN(10); {
			case op == 0 || len(model[i]) > 60:
				table.Free(slots[i])
				other.Free(otherSlots[i])
				slots[i], otherSlots[i], model[i] = table.New(), other.New(), nil
			case op == 1:
				check(table.Merge(slots[i], slots[j]))
				check(other.Merge(otherSlots[i], otherSlots[j]))
				model[i] = append(model[i], model[j]...)
			case op == 2:
				data := must(other.Snapshot(otherSlots))
				other = a.NewTable()
				otherSlots = must(other.Restore(data))
			default:
				var batch []event
				var targets []agg.Slot
				for range rng.IntN(12) {
					e, k := randomEvent(rng), rng.IntN(width+1)
					batch, targets = append(batch, e), append(targets, -1)
					if k < width {
						targets[len(targets)-1], model[k] = slots[k], append(model[k], e)
						check(other.Add(otherSlots[k], e, e.time))
						if !table.Staging() {
							check(table.Add(slots[k], e, e.time))
						}
					}
				}
				if table.Staging() {
					must(table.Stage(append(batch, randomEvent(rng))))
					table.Commit(targets, column(batch, func(e event) int64 { return e.time }))
				}
			}
			checkTwins(t, twins, must(table.Result(slots[i])), model[i])
			got := must(table.Result(slots[i], slots[j]))
			checkTwins(t, twins, got, slices.Concat(model[i], model[j]))
			if want := must(other.Result(otherSlots[i], otherSlots[j])); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d: %v, but %v after restores", seed, got, want)
			}
			// A restored list has less room to spare.
			if table.Bytes() > 2*other.Bytes() || other.Bytes() > 2*table.Bytes() {
				t.Fatalf("seed %d: %d bytes, but %d after restores", seed, table.Bytes(), other.Bytes())
			}
		}
		checkTwins(t, twins, must(table.Result()), nil)
		for _, slot := range slots {
			table.Free(slot)
		}
		if table.Len() != 0 || agg.PointedBytes(table) != 0 {
			t.Fatalf("an emptied table has %d slots and %d bytes", table.Len(), agg.PointedBytes(table))
		}
	}
}

// TestSlidingMatchesNaive also runs a second queue, which is seldom read and
// often restored, and must agree to the last bit.
func TestSlidingMatchesNaive(t *testing.T) {
	twins := allTwins()
	a := combined(twins)
	for seed := range uint64(6) {
		rng := rand.New(rand.NewPCG(seed, 2))
		queue, other := a.NewSliding(), a.NewSliding()
		var model []event
		for step := range 500 {
			pushChance := 75 - 50*(step/100%2)
			switch {
			case rng.IntN(100) < pushChance:
				e := randomEvent(rng)
				e.time = 0
				check(queue.Push(e))
				check(other.Push(e))
				model = append(model, e)
			case len(model) > 0 && rng.IntN(6) == 0:
				i := rng.IntN(len(model))
				check(queue.RemoveAt(i))
				check(other.RemoveAt(i))
				model = slices.Delete(model, i, i+1)
			default:
				queue.PopOldest()
				other.PopOldest()
				model = model[min(1, len(model)):]
			}
			got := must(queue.Result())
			checkTwins(t, twins, got, model)
			if rng.IntN(20) == 0 {
				data := must(other.Snapshot())
				other.Release()
				check(other.Restore(data))
			}
			if rng.IntN(5) == 0 && (!reflect.DeepEqual(got, must(other.Result())) || other.Len() != len(model)) {
				t.Fatalf("seed %d: %v, but %v after restores", seed, got, must(other.Result()))
			}
		}
	}
}

// A window that has moved to disk relies on this: it folds one value apart, and merges that later.
func TestMergingOneValueIsAddingIt(t *testing.T) {
	odd := []float64{0, math.Copysign(0, -1), 1e300, -1e300, 1e-300, math.MaxFloat64, 1e-40, 1e40, math.Inf(1), math.Inf(-1), math.NaN()}
	all := combined(builtInTwins())
	for _, a := range []agg.Aggregate[event, []any]{all, agg.Map(agg.GroupBy(num, all), func(groups []agg.Group[int64, []any]) ([]any, error) { return []any{groups}, nil })} {
		for seed := range uint64(60) {
			rng, table := rand.New(rand.NewPCG(seed, 7)), a.NewTable()
			added, merged, oddOnes := table.New(), table.New(), rng.IntN(len(odd)+1)
			for range 1 + rng.IntN(60) {
				e, one := randomEvent(rng), table.New()
				if oddOnes > 0 && rng.IntN(4) == 0 {
					e.x = odd[rng.IntN(oddOnes)]
				}
				check(table.Add(added, e, e.time))
				check(table.Add(one, e, e.time))
				check(table.Merge(merged, one))
				table.Free(one)
			}
			if got, want := fmt.Sprint(table.Result(merged)), fmt.Sprint(table.Result(added)); got != want {
				t.Fatalf("seed %d: merging gives\n%s, and adding\n%s", seed, got, want)
			}
		}
	}
}

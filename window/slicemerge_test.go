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

// traced is an accumulator that tells what was merged in which order, and how the merges were bracketed.
type traced struct{ Hash, Scale, Brackets uint64 }

func (a traced) then(b traced) traced {
	if a.Scale == 0 {
		return b
	}
	return traced{a.Hash*b.Scale + b.Hash, a.Scale * b.Scale, (a.Brackets*31+b.Brackets)*0x9E3779B97F4A7C15 + 1}
}

func tracedValue(v uint64) traced { return traced{v, 1_000_003, v} }

func newTracing(t *testing.T, spec Spec, merge func(a, b traced) traced) *Aggregator[int, uint64, traced] {
	add := func(a traced, v uint64) traced { return a.then(tracedValue(v)) }
	a, err := NewAggregator[int](spec, agg.Custom(add, merge, func(a traced) traced { return a }))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

type tracedTuple struct {
	key   int
	at    int64
	value uint64
}

// mergeInTurn is the naive twin of a firing: it merges a key's slices from left to right, and counts them.
func mergeInTurn(g paneGeometry, tuples []tracedTuple, f Firing[int]) (result traced, count int) {
	bySlice := map[int64]traced{}
	var starts []int64
	for _, tuple := range tuples {
		if tuple.key == f.Key && f.Start <= tuple.at && tuple.at < f.End {
			from, _ := g.between(g.panes(tuple.at))
			if bySlice[from].Scale == 0 {
				starts = append(starts, from)
			}
			bySlice[from] = bySlice[from].then(tracedValue(tuple.value))
		}
	}
	slices.Sort(starts)
	for _, from := range starts {
		result = result.then(bySlice[from])
	}
	return result, len(starts)
}

// A result has the naive twin's values in its order. Its brackets are those of a
// live query, which starts with nothing cached, whatever was restored, failed or skipped before.
func TestLongPanesMergeAlikeWhateverIsCached(t *testing.T) {
	long := 0
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 2))
		unit, step := int64(1), 1+r.Int64N(3)
		size := 30 + r.Int64N(40<<r.IntN(6))
		spec := Interval(time.Duration(size)).Every(time.Duration(step)).Offset(time.Duration(r.IntN(9)))
		if seed%10 == 0 {
			unit, spec = int64(24*time.Hour), Calendar(int(size), Day, time.UTC).EveryUnits(int(step))
		}
		spec = spec.DiscardAge(time.Duration(unit * r.Int64N(3) * r.Int64N(20)))
		failing := false
		a := newTracing(t, spec, func(a, b traced) traced {
			if failing && r.IntN(20) == 0 {
				panic("merge")
			}
			return a.then(b)
		})
		var tuples []tracedTuple
		now := -size
		for round := range 25 {
			for range r.Int64N(size / 4) {
				now += r.Int64N(2)
				// Key 0 is dense, and the others are ever sparser.
				tuple := tracedTuple{r.IntN(1 + r.IntN(3)), unit * (now - r.Int64N(1<<r.IntN(1+r.IntN(9)))), r.Uint64()}
				placement, err := a.Add(tuple.key, tuple.value, tuple.at)
				if err != nil {
					t.Fatal(err)
				}
				if placement.joins() {
					tuples = append(tuples, tuple)
				}
			}
			if r.IntN(8) == 0 {
				if snapshot, err := a.Snapshot(); err != nil || a.Restore(nil, snapshot) != nil {
					t.Fatalf("seed %d: the snapshot did not come back: %v", seed, err)
				}
			}
			live := map[[2]int64]traced{}
			for key := range 3 {
				if err := a.Live(key, func(f Firing[int], v traced) { live[[2]int64{int64(key), f.Start}] = v }); err != nil {
					t.Fatal(err)
				}
			}
			if a.Advance(unit * now); round == 24 {
				a.Advance(punctuation.EndOfTime)
			}
			for f, more := a.Next(); more; f, more = a.Next() {
				if failing = r.IntN(10) == 0; failing {
					func() {
						defer func() { _ = recover() }()
						_, _ = a.Result()
					}()
					if failing = false; r.IntN(2) == 0 {
						continue
					}
				}
				got, err := a.Result()
				if want := live[[2]int64{int64(f.Key), f.Start}]; err != nil || got != want {
					t.Fatalf("seed %d: %+v gives %v, %v, and gave %v live", seed, f, got, err, want)
				}
				if r.IntN(20) > 0 {
					continue
				}
				want, count := mergeInTurn(newPaneGeometry(spec), tuples, f)
				if count > fewSlices {
					long, want.Brackets = long+1, got.Brackets
				}
				if got != want {
					t.Fatalf("seed %d: %+v, of %d slices, gives %v; want %v", seed, f, count, got, want)
				}
			}
		}
		if size := a.Size(); size.Panes != 0 || a.table.Len() != 0 || a.keys.Len() != 0 {
			t.Fatalf("seed %d: %+v and %d slots are left", seed, size, a.table.Len())
		}
	}
	if long < 1000 {
		t.Errorf("only %d long panes were compared", long)
	}
}

// Batches take another path than single tuples, which must forget the same merges.
func TestBatchesChangeNoBitOfALongPane(t *testing.T) {
	type result struct {
		Firing[int]
		value float64
	}
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 3))
		spec := Interval(time.Duration(40 + r.IntN(300))).Every(time.Duration(1 + r.IntN(3))).DiscardAge(time.Duration(r.IntN(30)))
		if seed%3 == 0 {
			spec = spec.DropBehindWatermark()
		}
		var twins [2]*Aggregator[int, float64, float64]
		for i := range twins {
			var err error
			if twins[i], err = NewAggregator[int](spec, agg.PopulationStdDev(math.Sqrt)); err != nil {
				t.Fatal(err)
			}
		}
		for now := int64(0); now < 1000; now += r.Int64N(60) {
			n := r.IntN(400)
			keys, values, times, placements := make([]int, n), make([]float64, n), make([]int64, n), make([]Placement, n)
			for i := range n {
				keys[i], values[i], times[i] = r.IntN(1+r.IntN(6)), r.Float64(), now-r.Int64N(1<<r.IntN(10))
			}
			if _, err := twins[0].AddAll(keys, values, times, placements); err != nil {
				t.Fatal(err)
			}
			for i := range n {
				if placement, err := twins[1].Add(keys[i], values[i], times[i]); err != nil || placement != placements[i] {
					t.Fatalf("seed %d: a tuple at %d has placement %d, %v alone and %d in a batch", seed, times[i], placement, err, placements[i])
				}
			}
			if snapshot, err := twins[1].Snapshot(); err != nil || seed%2 == 0 && twins[1].Restore(nil, snapshot) != nil {
				t.Fatalf("seed %d: the snapshot did not come back: %v", seed, err)
			}
			var results [2][]result
			for i, a := range twins {
				a.Advance(now)
				for f, more := a.Next(); more; f, more = a.Next() {
					value, err := a.Result()
					if results[i] = append(results[i], result{f, value}); err != nil {
						t.Fatal(err)
					}
				}
			}
			if !slices.Equal(results[0], results[1]) {
				t.Fatalf("seed %d, at %d: batches give\n%v, and single tuples\n%v", seed, now, results[0], results[1])
			}
		}
	}
}

// hop adds a tuple to each of so many slices, and takes the results as they come.
// With lateBy, each is followed by one for an earlier slice.
func hop[R any](t testing.TB, a *Aggregator[int, uint64, R], from, to, lateBy int64) {
	for at := from; at < to; at++ {
		_, err := a.Add(0, uint64(at), at)
		if lateBy > 0 && err == nil {
			_, err = a.Add(0, uint64(at), at-lateBy)
		}
		a.Advance(at)
		for _, more := a.Next(); more && err == nil; _, more = a.Next() {
			_, err = a.Result()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestMergesPerResultDoNotGrowWithTheWindow(t *testing.T) {
	for _, lateBy := range []int64{0, 3} {
		for _, size := range []int64{300, 3000, 30_000} {
			merges := 0
			a := newTracing(t, Interval(time.Duration(size)).Every(1), func(a, b traced) traced { merges++; return a.then(b) })
			hop(t, a, 0, size, lateBy)
			merges = 0
			hop(t, a, size, 2*size, lateBy)
			if each := float64(merges) / float64(size); each > 20 || a.table.Len() > int(size+size/6+10) {
				t.Errorf("%d slices, late by %d: %.1f merges for a result, and %d accumulators", size, lateBy, each, a.table.Len())
			}
		}
	}
}

func TestGrowingAccumulatorsStayNearTheSizeOfTheirValues(t *testing.T) {
	const size = 1000
	itself := func(v uint64) uint64 { return v }
	length := func(values []uint64) (int64, error) { return int64(len(values)), nil }
	for name, c := range map[string]struct {
		aggregate agg.Aggregate[uint64, int64]
		copies    int64
	}{"list": {agg.Map(agg.Collect(itself), length), 1}, "set": {agg.CountDistinct(itself), 6}} {
		var bytes [2]int64
		for i, spec := range []Spec{Interval(size).Every(1), Interval(1).DiscardAge(size)} {
			a, err := NewAggregator[int](spec, c.aggregate)
			if err != nil {
				t.Fatal(err)
			}
			hop(t, a, 0, size+100, 0)
			bytes[i] = a.table.Bytes()
		}
		if bytes[0] > c.copies*bytes[1] {
			t.Errorf("a %s takes %d bytes, and its slices alone %d", name, bytes[0], bytes[1])
		}
	}
}

func BenchmarkHoppingResult(b *testing.B) {
	root := func(v uint64) float64 { return math.Sqrt(float64(v % 1000)) }
	few := func(v uint64) uint64 { return v % 10 }
	float := func(n int64) (float64, error) { return float64(n), nil }
	for name, aggregate := range map[string]agg.Aggregate[uint64, float64]{
		"sum": agg.Sum(root), "quantile": agg.Quantile(root, 0.9), "distinct": agg.Map(agg.CountDistinct(few), float),
	} {
		for _, size := range []int64{fewSlices, 2 * fewSlices, 1000, 10_000} {
			b.Run(fmt.Sprintf("%s/slices=%d", name, size), func(b *testing.B) {
				a, err := NewAggregator[int](Interval(time.Duration(size)).Every(1), aggregate)
				if err != nil {
					b.Fatal(err)
				}
				hop(b, a, 0, size, 0)
				for at := size; b.Loop(); at++ {
					hop(b, a, at, at+1, 0)
				}
			})
		}
	}
}

package window

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window/agg"
)

type sumAggregator = Aggregator[int, int64, int64]

// refuseNegative makes negative values stand for tuples whose fold fails.
func refuseNegative(v int64) int64 {
	if v < 0 {
		panic("negative")
	}
	return v
}

func newSums(t testing.TB, spec Spec, staged bool) *sumAggregator {
	t.Helper()
	sum := agg.Sum(refuseNegative)
	if !staged {
		sum = agg.Custom(func(a, v int64) int64 { return a + refuseNegative(v) }, func(a, b int64) int64 { return a + b }, refuseNegative)
	}
	a, err := NewAggregator[int](spec, sum)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// fireAll advances aggregators that split the keys, and merges their rows.
func fireAll(t testing.TB, watermark int64, shards ...*sumAggregator) (rows []eventRow) {
	t.Helper()
	var firings []Firing[int]
	for _, a := range shards {
		from := len(rows)
		a.Advance(watermark)
		for owners := a.NextOwners(nil); len(owners) > 0; owners = a.NextOwners(nil) {
			f, ok := a.Next()
			sum, err := a.Result()
			if !ok || err != nil || (a.acquire != nil || a.acquireKey != nil) && owners[0] != int32(f.Key+1) {
				t.Fatalf("%+v has owner %d: %v", f, owners[0], err)
			}
			rows, firings = append(rows, eventRow{f.End, f.Start, f.Key, f.Index, sum}), append(firings, f)
		}
		if !slices.IsSortedFunc(rows[from:], compareEventRows) {
			t.Fatalf("firings out of order: %v", rows[from:])
		}
	}
	for _, a := range shards {
		for _, f := range firings {
			a.Echo(f)
		}
	}
	slices.SortFunc(rows, compareEventRows)
	return rows
}

func randomEventSpec(r *rand.Rand) Spec {
	draw := func(n int) time.Duration { return time.Duration(1 + r.IntN(n)) }
	spec := Interval(draw(40))
	switch r.IntN(3) {
	case 0:
		spec = Session(draw(20))
	case 1:
		spec = spec.Every(draw(30)).Offset(draw(100) - 50)
	}
	if spec.kind != KindSession && r.IntN(2) == 0 {
		spec = spec.DiscardAge(draw(40))
	}
	if r.IntN(5) == 0 {
		spec = spec.DropBehindWatermark()
	}
	return spec
}

func reshard(t *testing.T, old []*sumAggregator, n int, fresh func() *sumAggregator) (shards []*sumAggregator) {
	var snapshots [][]byte
	for _, a := range old {
		data, err := a.Snapshot()
		if err != nil {
			t.Fatal(err)
		}
		snapshots = append(snapshots, data)
	}
	for i := range n {
		shards = append(shards, fresh())
		if err := shards[i].Restore(func(key int) bool { return key%n == i }, snapshots...); err != nil {
			t.Fatal(err)
		}
	}
	return shards
}

// feedBoth gives a run of tuples to an aggregator and to the model.
func feedBoth(t *testing.T, a *sumAggregator, model *eventModel, keys []int, values, times []int64) {
	placements := slices.Repeat([]Placement{InGap}, len(keys))
	for from := 0; from < len(keys); from++ {
		n, err := a.AddAll(keys[from:], values[from:], times[from:], placements[from:])
		for end := from + n; from < end; from++ {
			if want := model.add(keys[from], values[from], times[from], true); placements[from] != want || values[from] < 0 && want.joins() {
				t.Fatalf("%s: %d at %d has placement %d, want %d", a.spec.describeEventTime(), values[from], times[from], placements[from], want)
			}
		}
		if (err != nil) != (from < len(keys)) || err != nil && (values[from] >= 0 || !model.add(keys[from], 0, times[from], false).joins()) {
			t.Fatalf("stopped at %d of %d with %v", from, len(keys), err)
		}
	}
}

func TestAggregatorAgainstModel(t *testing.T) {
	for seed := range uint64(600) {
		r := rand.New(rand.NewPCG(seed, 0))
		spec, staged := randomEventSpec(r), r.IntN(4) > 0
		holds := map[*sumAggregator]int{}
		fresh := func() *sumAggregator {
			a := newSums(t, spec, staged)
			acquire, release := func(key int) int32 { holds[a]++; return int32(key + 1) }, func(int32) { holds[a]-- }
			if seed%2 == 0 {
				a.Owners(acquire, release)
			} else {
				state.Held(a).OwnKeys(func(key int, _ int32) int32 { return acquire(key) }, func(owners []int32) { holds[a] -= len(owners) })
			}
			return a
		}
		model := &eventModel{spec: spec, watermark: punctuation.BeginningOfTime, firings: map[int64]int{}}
		shards := reshard(t, nil, 1+r.IntN(3), fresh)
		now, spread, lag, keyCount := int64(-200), 1+r.Int64N(1<<r.IntN(10)), r.Int64N(1<<r.IntN(10)), 1+r.IntN(5)
		for step := range 30 {
			for i, a := range shards {
				var keys []int
				var values, times []int64
				for range r.IntN(1 << r.IntN(6)) {
					keys = append(keys, r.IntN(keyCount)*len(shards)+i)
					values, times = append(values, r.Int64N(1000)-20), append(times, now-r.Int64N(spread))
				}
				feedBoth(t, a, model, keys, values, times)
			}
			if r.IntN(10) == 0 {
				shards = reshard(t, shards, 1+r.IntN(3), fresh)
			}
			var live []eventRow
			err := shards[0].Live(0, func(f Firing[int], sum int64) { live = append(live, eventRow{f.End, f.Start, f.Key, f.Index, sum}) })
			if want := model.live(0); err != nil || !slices.Equal(live, want) {
				t.Fatalf("seed %d: live windows %v, %v; want %v", seed, live, err, want)
			}
			now += r.Int64N(1 << r.IntN(7))
			watermark := now - lag
			if step == 29 {
				watermark = punctuation.EndOfTime
			}
			if got, want := fireAll(t, watermark, shards...), model.advance(watermark); !slices.Equal(got, want) {
				t.Fatalf("seed %d, %s, watermark %d:\n got %v\nwant %v", seed, spec.describeEventTime(), watermark, got, want)
			}
		}
		for _, a := range shards {
			if size := a.Size(); size.Keys != 0 || size.Panes != 0 || a.table.Len() > 1 || holds[a] != 0 {
				t.Fatalf("seed %d: %+v and %d slots are left", seed, size, a.table.Len())
			}
		}
	}
}

func TestAddAllStopsAtAKeyThatCannotBeCompared(t *testing.T) {
	add := func(sum, v int64) int64 { return sum + v }
	for _, sum := range []agg.Aggregate[int64, int64]{agg.Sum(refuseNegative), agg.Custom(add, add, refuseNegative)} {
		a, err := NewAggregator[any](Interval(10), sum)
		if err != nil {
			t.Fatal(err)
		}
		n, err := a.AddAll([]any{1, "two", []int{3}, 4}, []int64{1, 2, 3, 4}, make([]int64, 4), make([]Placement, 4))
		if n != 2 || err == nil || a.Size().Panes != 2 {
			t.Errorf("stopped at %d with %v, and holds %+v", n, err, a.Size())
		}
	}
}

// Long runs of punctual tuples take the fast paths.
func TestLongRunsAgainstModel(t *testing.T) {
	for seed, spec := range []Spec{Interval(20), Interval(60).Every(20), Session(7)} {
		for _, stride := range []int{1, 1_000_003} {
			r := rand.New(rand.NewPCG(uint64(seed), 1))
			a, model := newSums(t, spec, true), &eventModel{spec: spec, watermark: punctuation.BeginningOfTime, firings: map[int64]int{}}
			for now := int64(0); now < 100; now += 4 {
				var keys []int
				var values, times []int64
				for range 300 {
					keys, values, times = append(keys, stride*r.IntN(70+int(now))), append(values, r.Int64N(1000)), append(times, now-r.Int64N(15))
				}
				feedBoth(t, a, model, keys, values, times)
				if got, want := fireAll(t, now-15, a), model.advance(now-15); !slices.Equal(got, want) {
					t.Fatalf("%s, stride %d, at %d:\n got %v\nwant %v", spec.describeEventTime(), stride, now, got, want)
				}
			}
		}
	}
}

func TestAggregatorAtTheEndsOfTime(t *testing.T) {
	for _, c := range []struct {
		spec Spec
		rows int
	}{
		{Interval(1), 3},
		{Interval(time.Hour).Every(20 * time.Minute).DiscardAge(time.Hour), 9},
		{Calendar(2, Month, time.UTC).EveryUnits(1), 6},
		{Session(time.Hour), 3},
	} {
		a := newSums(t, c.spec, true)
		for _, at := range []int64{math.MaxInt64 - 1, 0, math.MinInt64 + 1} {
			if placement, err := a.Add(0, 1, at); placement != Placed || err != nil {
				t.Errorf("%s at %d: %v, %v", c.spec.describeEventTime(), at, placement, err)
			}
		}
		if _, err := a.AddAll([]int{0}, []int64{1}, []int64{punctuation.BeginningOfTime}, make([]Placement, 1)); err == nil {
			t.Error("an infinite time was accepted")
		}
		if rows := append(fireAll(t, 1, a), fireAll(t, punctuation.EndOfTime, a)...); len(rows) != c.rows {
			t.Errorf("%s: %v", c.spec.describeEventTime(), rows)
		}
	}
}

func TestRestoreNamesAChangedWindow(t *testing.T) {
	data, err := newSums(t, Interval(time.Minute), true).Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	a := newSums(t, Interval(time.Hour), true)
	if _, err := a.Add(1, 1, 1); err != nil {
		t.Fatal(err)
	}
	if err := a.Restore(nil, data); err == nil || !strings.Contains(err.Error(), `"interval 1m0s" and is now "interval 1h0m0s"`) || a.Size().Panes != 1 {
		t.Errorf("got %v, with %+v left", err, a.Size())
	}
}

func TestPassingKeysLeaveNoMemory(t *testing.T) {
	for _, spec := range []Spec{Session(5 * time.Second), Interval(5 * time.Second).DiscardAge(time.Second)} {
		a := newSums(t, spec, true)
		var heap [2]runtime.MemStats
		for key := range 200_000 {
			at := int64(key) * int64(time.Second)
			if _, err := a.Add(key, 1, at); err != nil {
				t.Fatal(err)
			}
			if fireAll(t, at, a); key%100_000 == 99_999 {
				runtime.GC()
				runtime.ReadMemStats(&heap[key/100_000])
			}
		}
		if grown := int64(heap[1].HeapAlloc - heap[0].HeapAlloc); grown > 100_000 || a.Size().Panes > 10 {
			t.Errorf("%s: the heap grew by %d bytes, with %+v", spec.describeEventTime(), grown, a.Size())
		}
	}
}

func millionKeys(b *testing.B, spec Spec) *sumAggregator {
	a := newSums(b, spec, true)
	for key := range 1_000_000 {
		if _, err := a.Add(key, 1, int64(key)*1000); err != nil {
			b.Fatal(err)
		}
	}
	return a
}

func BenchmarkMillionKeyCheckpoint(b *testing.B) {
	for name, spec := range map[string]Spec{"interval": Interval(time.Hour), "session": Session(time.Hour)} {
		a := millionKeys(b, spec)
		var data []byte
		var err error
		b.Run(name+"/save", func(b *testing.B) {
			for b.Loop() {
				data, err = a.Snapshot()
			}
		})
		b.Run(name+"/restore", func(b *testing.B) {
			for b.Loop() {
				err = a.Restore(nil, data)
			}
		})
		if err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkWatermarkPerTupleWithMillionSessions(b *testing.B) {
	a, key := millionKeys(b, Session(time.Second)), 1_000_000
	for ; b.Loop(); key++ {
		if _, err := a.Add(key, 1, int64(key)*1000); err != nil {
			b.Fatal(err)
		}
		a.Advance(int64(key) * 1000)
		for _, ok := a.Next(); ok; {
			_, ok = a.Next()
		}
	}
}

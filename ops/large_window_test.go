package ops_test

import (
	"context"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/state/statetest"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// touchy changes with the order of its clicks, and with how they are grouped.
func touchy() agg.Aggregate[click, []string] {
	wide := func(v click) float64 { return math.Pow(-7.3, float64(v.ID*7%40)) }
	text := func(value float64) (string, error) { return fmt.Sprint(value), nil }
	return agg.All(agg.Map(agg.Sum(wide), text), agg.Map(agg.SampleStdDev(wide), text), agg.Concat(func(v click) string { return fmt.Sprint(v.ID, " ") }))
}

// resultsOf runs a pipeline with one output.
func resultsOf(t *testing.T, build func(*weir.Pipeline) []weir.Stream[int64], options ...weir.Option) (got []int64) {
	t.Helper()
	p := weir.New("test", options...)
	weir.ToFunc(build(p)[0], func(_ context.Context, v int64) error {
		got = append(got, v)
		return nil
	})
	if _, err := p.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	return got
}

func TestWindowsSaveAndSpillWithoutATrace(t *testing.T) {
	specs := []window.Spec{window.Interval(time.Hour), window.Interval(90 * time.Millisecond).DiscardAge(50 * time.Millisecond), window.Interval(200 * time.Millisecond).Every(50 * time.Millisecond).DiscardAge(30 * time.Millisecond)}
	for seed := range uint64(largeStateSeeds) {
		dice := rand.New(rand.NewPCG(seed, 3))
		clicks := randomClicks(dice, 700, 1+dice.IntN(1<<(3+dice.IntN(6))), 0)
		for i := range clicks {
			clicks[i].At -= 60 * int64(dice.IntN(20)/19)
		}
		// The keys 0 and -0 are one, and a result has the first that it saw.
		number := func(v click) float64 {
			n, _ := strconv.ParseFloat(v.Key, 64)
			return math.Copysign(math.Abs(n-1), math.Abs(n-1)-float64(v.ID%2)/2)
		}
		build := func(p *weir.Pipeline) []weir.Stream[int64] {
			timed := weir.EventTimeUnix(weir.FromSlice(p, clicks).Named("clicks"), func(v click) int64 { return v.At }, time.Millisecond, weir.Lag(3*time.Millisecond))
			results, _ := ops.Aggregate(ops.KeyBy(timed.Named("time"), number), specs[seed%3], touchy())
			return []weir.Stream[int64]{ops.Map(results.Named("windows"), func(r ops.Result[float64, []string]) int64 {
				return int64(crc32.ChecksumIEEE(fmt.Append(nil, r.Key, r.End.UnixMilli(), r.Value)))
			})}
		}
		whileSaving(t, seed, build, resultsOf(t, build))
	}
}

func TestAWindowDoesNotReadAKeyForOneTuple(t *testing.T) {
	const keys, passes = 20_000, 3
	var clicks []click
	for i := range int64(keys * passes) {
		clicks = append(clicks, click{fmt.Sprint(i % keys), i, 1})
	}
	var uses atomic.Int64
	counts := resultsOf(t, func(p *weir.Pipeline) []weir.Stream[int64] {
		results, _ := ops.Aggregate(timedClicks(weir.FromSlice(p, clicks), "clicks"), window.Interval(time.Hour), agg.Sum(clickID))
		return []weir.Stream[int64]{ops.Map(results, func(r ops.Result[string, int64]) int64 { return r.Value })}
	}, weir.WithShards(1), weir.WithStateMemory(1<<20, statetest.Scratch(func() error { uses.Add(1); return nil })))
	for _, count := range counts {
		if count != passes {
			t.Fatalf("a key has %d clicks", count)
		}
	}
	if len(counts) != keys || uses.Load() == 0 || uses.Load() > keys/10 {
		t.Errorf("%d keys used the disk %d times", len(counts), uses.Load())
	}
}

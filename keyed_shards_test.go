package weir_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/supervisor"
	wt "github.com/weir/weir/weirtest"
)

type visit struct {
	Key       string
	Value, At int64
}

func randomVisits(seed uint64, count int) []visit {
	dice := rand.New(rand.NewPCG(seed, 1))
	visits := make([]visit, count)
	for i := range visits {
		visits[i] = visit{fmt.Sprint("k", dice.IntN(400)), int64(i), int64(i/3 - dice.IntN(12))}
	}
	return visits
}

// keyedTotals has timers that set, move and cancel timers, state that expires, and tuples and timers that always fail.
func keyedTotals(stream weir.Stream[visit], sharded bool) (weir.Stream[string], weir.Stream[weir.Failure[visit]]) {
	op, in, out := oneToOne[visit, string](stream, "totals")
	submit, now := func(_, text string) { out.Submit(text) }, func(string) int64 { return op.EventTime() }
	sums := weir.NewKeyedState[string, int64](op, "sums").ExpireAfter(90*time.Second, weir.InEventTime, func(key string, sum int64) error {
		submit(key, fmt.Sprint("expired ", key, sum))
		return nil
	})
	var timers *weir.Timers[string]
	timers = weir.NewTimers(op, "timers", weir.InEventTime, func(key string, at time.Time) error {
		sum, _ := sums.Get(key)
		submit(key, fmt.Sprint("timer ", key, sum, at.Unix(), now(key)))
		if sums.Set(key, sum+1); sum%3 == 0 {
			timers.Set(key, at.Add(7*time.Second))
		}
		if sum%211 == 0 {
			panic("bad timer")
		}
		return nil
	}).FireAfterEnd(time.Minute)
	handle := func(key string, v visit) error {
		sum, _ := sums.Get(key)
		sums.Set(key, sum+v.Value)
		switch v.Value % 5 {
		case 0:
			timers.Cancel(key)
		case 1:
			submit(key, fmt.Sprint("tuple ", key, sum, now(key)))
		default:
			timers.SetAfter(key, time.Duration(v.Value%40)*time.Second)
		}
		if v.Value%501 == 1 {
			return errBoom
		}
		return nil
	}
	if sharded {
		shards := weir.ShardByKey(in, out, func(v visit) string { return v.Key }, handle)
		submit, now = shards.Submit, shards.EventTime
	} else {
		in.OnTuple(func(v visit) error { return handle(v.Key, v) })
	}
	return out.Stream(), weir.Errors[visit](op)
}

// traceTotals adds the results and failures of keyedTotals to two lists. Each result is given with its time and the watermark before it.
func traceTotals(visits weir.Stream[visit], sharded bool, results, failures *[]string) {
	timed := weir.EventTimeUnix(visits.Named("visits"), func(v visit) int64 { return v.At }, time.Second, weir.Lag(5*time.Second)).Named("time")
	out, failed := keyedTotals(timed, sharded)
	sink := weir.NewOperator(visits.Pipeline(), "sink")
	weir.NewInput(sink, "in", out).OnTuple(func(text string) error {
		*results = append(*results, fmt.Sprint(text, " at ", sink.EventTime(), " after ", sink.Watermark()))
		return nil
	})
	weir.ToFunc(failed, func(_ context.Context, f weir.Failure[visit]) error {
		*failures = append(*failures, fmt.Sprint(f.Tuple, f.Key, f.End.Unix(), f.Reason))
		return nil
	})
}

func TestShardsAndBatchesChangeNoKeyedResult(t *testing.T) {
	for seed := range uint64(3) {
		visits := randomVisits(seed, 5000)
		run := func(sharded bool, options ...weir.Option) (results, failures []string) {
			p := newPipeline(options...)
			traceTotals(weir.FromSlice(p, visits), sharded, &results, &failures)
			runToEnd(t, p)
			return results, failures
		}
		// A fault injector makes each tuple and watermark a step of its own.
		want, wantFailures := run(false, weir.WithFaults(func(weir.FaultSite) error { return nil }))
		if len(want) < 2000 || len(wantFailures) < 12 {
			t.Fatalf("only %d results and %d failures", len(want), len(wantFailures))
		}
		for _, shards := range []int{0, 1, 2, 5} {
			for _, batch := range []int{1, 37, 4096} {
				got, failures := run(shards > 0, weir.WithShards(max(shards, 1)), weir.WithBatchSize(batch), weir.WithResidentCap(batch))
				if !slices.Equal(got, want) || !slices.Equal(failures, wantFailures) {
					t.Fatalf("seed %d, %d shards, batches of %d: %d results and %d failures differ from %d and %d",
						seed, shards, batch, len(got), len(failures), len(want), len(wantFailures))
				}
			}
		}
	}
}

func TestKeyedStateResumesOnAnyNumberOfShards(t *testing.T) {
	visits := randomVisits(7, 4000)
	var want, got, failures []string
	whole := newPipeline()
	traceTotals(weir.FromSlice(whole, visits), false, &want, &failures)
	runToEnd(t, whole)

	store := supervisor.Memory()
	for i, shards := range []int{0, 3, 2, 0} {
		p := newPipeline(weir.WithCheckpoints(store, 0), weir.WithShards(max(shards, 1)))
		feed := weir.NewFeed[visit](p)
		traceTotals(feed.Stream(), shards > 0, &got, &failures)
		run := startRun(t, p)
		for _, v := range visits[i*1000:][:1000] {
			noError(t, feed.Send(t.Context(), v))
		}
		if i == 3 {
			drainRun(t, run)
		} else {
			_, err := run.Suspend(t.Context())
			noError(t, err)
		}
	}
	same(t, got, want)
}

func TestShardedOperatorSurvivesCrashes(t *testing.T) {
	wt.CheckCrashes(t, 6, func(h *wt.Harness) {
		in, out := wt.NewTimedInput[visit](h, "in"), wt.NewRecorder[string](h, "out")
		h.Start(func(p *weir.Pipeline) {
			results, failed := keyedTotals(in.Stream(p), true)
			out.Record(results)
			weir.ToFunc(failed, discard).ToleratesReplay()
		})
		for i, v := range randomVisits(3, 60) {
			in.SendAt(wt.Second(3*i), v)
			in.Watermark(wt.Second(3 * i))
		}
		h.Drain()
	}, weir.WithShards(3))
}

func TestShardedHandlerMayUseOnlyItsOwnKey(t *testing.T) {
	for _, shards := range []int{1, 8} {
		p := newPipeline(weir.WithShards(shards))
		op, in, out := oneToOne[int, int](weir.FromSlice(p, []int{1, 2}), "neighbours")
		seen := weir.NewKeyedState[int, bool](op, "seen")
		weir.ShardByKey(in, out, func(n int) int { return n }, func(int, int) error {
			seen.Set(1, true)
			return nil
		})
		if _, err := p.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "only its own key") {
			t.Errorf("with %d shards the run gave %v", shards, err)
		}
	}
}

func TestShardedOperatorRefusesWhatItCannotDivide(t *testing.T) {
	for name, declare := range map[string]func(*weir.Operator){
		"other keys": func(op *weir.Operator) { weir.NewKeyedState[string, int](op, "state") },
		"stateless":  func(op *weir.Operator) { op.Stateless() },
		"wall clock": func(op *weir.Operator) {
			weir.NewTimers(op, "timers", weir.InWallClock, func(int, time.Time) error { return nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPipeline()
			op, in, out := oneToOne[int, int](weir.FromSlice(p, upTo(3)), "sharded")
			weir.ShardByKey(in, out, func(n int) int { return n }, func(int, int) error { return nil })
			declare(op)
			wantError(t, p.Check(), weir.ErrInvalid, "it is sharded", "keys of type int")
		})
	}
}

func TestAnOperatorIsDividedOnce(t *testing.T) {
	p := newPipeline()
	op, in, out := oneToOne[int, int](weir.FromSlice(p, upTo(3)), "twice")
	weir.ShardByKey(in, out, func(n int) int { return n }, func(int, int) error { return nil })
	weir.NewShards[string](op, func(int) error { return nil })
	weir.ShardByKey[int, int](nil, out, nil, nil)
	wantError(t, p.Check(), weir.ErrInvalid, "divided into shards twice", "an input and an output")
}

func TestAKeyIsStoredAsItWasSet(t *testing.T) {
	p := newPipeline()
	op, in, out := oneToOne[int, string](weir.FromSlice(p, upTo(1)), "zeros")
	values := weir.NewKeyedState[float64, int](op, "values")
	in.OnTuple(func(int) error {
		values.Get(math.Copysign(0, -1))
		values.Set(0, 1)
		for key := range values.All() {
			out.Submit(fmt.Sprint(key))
		}
		return nil
	})
	var keys []string
	weir.ToSlice(out.Stream(), &keys)
	runToEnd(t, p)
	same(t, keys, []string{"0"})
}

func TestFireAfterEndReachesTheHorizon(t *testing.T) {
	for horizon, want := range map[time.Duration][]int64{0: {10}, 25 * time.Second: {10, 20, 30}, 30 * time.Second: {10, 20, 30, 40}} {
		p := newPipeline()
		timed := weir.EventTimeUnix(weir.FromSlice(p, []int64{0}), func(at int64) int64 { return at }, time.Second)
		op, in, out := oneToOne[int64, int64](timed, "repeat")
		var timers *weir.Timers[string]
		timers = weir.NewTimers(op, "timers", weir.InEventTime, func(key string, at time.Time) error {
			out.Submit(at.Unix())
			timers.SetAfter(key, 10*time.Second)
			return nil
		})
		if horizon > 0 {
			timers.FireAfterEnd(horizon)
		}
		in.OnTuple(func(int64) error {
			timers.SetAfter("a", 10*time.Second)
			return nil
		})
		var got []int64
		weir.ToSlice(out.Stream(), &got)
		report := runToEnd(t, p)
		same(t, got, want)
		same(t, report.Operator("repeat").Dropped, map[string]int64{"timer never fired": 1})
	}
}

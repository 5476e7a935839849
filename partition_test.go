package weir_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	wt "github.com/weir/weir/weirtest"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

func TestAKeyKeepsItsOwnRestarts(t *testing.T) {
	failOnce := func() func(string) {
		var failed atomic.Bool
		return func(key string) {
			if key == "bad" && !failed.Swap(true) {
				panic(errBoom)
			}
		}
	}
	identity := func(key string) string { return key }
	aggregate := func(spec window.Spec) func(weir.Stream[string]) *weir.Operator {
		return func(in weir.Stream[string]) *weir.Operator {
			check := failOnce()
			results, _ := ops.Aggregate(ops.KeyBy(in, identity), spec, agg.Sum(func(key string) int64 { check(key); return 1 }))
			return results.Operator()
		}
	}
	for name, build := range map[string]func(weir.Stream[string]) *weir.Operator{
		"timers": func(in weir.Stream[string]) *weir.Operator {
			check := failOnce()
			return remind(in, weir.InEventTime, func(_ *weir.Timers[string], key string, _ time.Time) error { check(key); return nil }).Operator()
		},
		"interval window": aggregate(window.Interval(time.Second)),
		"session window":  aggregate(window.Session(time.Second)),
		"count window":    aggregate(window.Tumbling(window.Count(5))),
	} {
		for _, residentCap := range []int{0, 100} {
			t.Run(fmt.Sprint(name, residentCap), func(t *testing.T) {
				h := newHarness(t, weir.WithResidentCap(residentCap), weir.WithShards(2))
				in := wt.NewTimedInput[string](h, "in")
				var op *weir.Operator
				h.Start(func(p *weir.Pipeline) { op = build(in.Stream(p)) })
				in.SendAt(wt.Second(1), "good", "bad")
				in.Watermark(wt.Second(10))
				// These take over the actors of the keys that have gone.
				in.SendAt(wt.Second(11), "new", "newer")
				in.Watermark(wt.Second(20))
				for key, want := range map[string]int{"good": 0, "bad": 1, "new": 0, "newer": 0, "never seen": 0} {
					restarts, err := weir.KeyRestarts(t.Context(), op, key)
					noError(t, err)
					if len(restarts) != want || want > 0 && (!errors.Is(restarts[0].Err, errBoom) || restarts[0].Place != `key "bad"`) {
						t.Errorf("%s has the restarts %+v", key, restarts)
					}
				}
				_, err := weir.KeyRestarts(t.Context(), op, 7)
				wantError(t, err, err, "no partitions with keys of type int")
			})
		}
	}
}

func TestAReleasedPartitionDoesNotReachTheNextKey(t *testing.T) {
	p := newPipeline()
	op, in, _ := oneToOne[int, int](weir.FromSlice(p, upTo(1)), "keys")
	partitions := weir.NewPartitions[string](op)
	in.OnTuple(func(int) error {
		gone := partitions.Acquire("gone")
		partitions.Release(gone)
		next := partitions.Acquire("next")
		check := failTimes("gone", 1)
		noError(t, partitions.Call(gone, "gone", func() error { return check("gone") }))
		partitions.Release(gone)
		if again := partitions.Acquire("next"); next == gone || again != next {
			t.Errorf("the partitions are %d, %d and %d", gone, next, again)
		}
		return nil
	})
	weir.NewFeed[int](p) // keeps the run going
	run := startRun(t, p)
	noError(t, run.Flush(t.Context()))
	for key, want := range map[string]int{"gone": 1, "next": 0} {
		restarts, err := weir.KeyRestarts(t.Context(), op, key)
		noError(t, err)
		same(t, len(restarts), want)
	}
	drainRun(t, run)
}

func TestATaskMayCallAnotherKeysPartition(t *testing.T) {
	p := newPipeline()
	op, in, _ := oneToOne[int, int](weir.FromSlice(p, upTo(1)), "keys")
	partitions := weir.NewPartitions[string](op)
	var outer, inner int
	in.OnTuple(func(int) error {
		a, b, check := partitions.Acquire("a"), partitions.Acquire("b"), failTimes("a", 1)
		return partitions.Call(a, "a", func() error {
			outer++
			return errors.Join(partitions.Call(b, "b", func() error {
				inner++
				return nil
			}), check("a"))
		})
	})
	_, err := p.Run(t.Context())
	noError(t, err)
	same(t, []int{outer, inner}, []int{2, 2})
}

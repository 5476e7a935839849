package ops_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// stalling is a sink that stands still at its first result until all that feeds it does too, and then resets the pipeline.
type stalling struct {
	resetting
	stalled bool
}

func (s *stalling) Write(_ context.Context, v int64) error {
	if v >= 0 && !s.stalled {
		s.stalled = true
		time.Sleep(time.Nanosecond) // a bubble's clock moves only when every goroutine waits
		return weir.ErrReset
	}
	s.got = append(s.got, v)
	return nil
}

// withMarks gives a number for each result, and a negative one for each window marker and watermark.
func withMarks[T any](results weir.Stream[T], number func(T) int64) weir.Stream[int64] {
	op := weir.NewOperator(results.Pipeline(), "marks")
	in, out := weir.NewInput(op, "in", results.Named("it")), weir.NewOutput[int64](op, "out", weir.Free)
	send := func(v int64) error {
		out.Submit(v)
		return nil
	}
	in.OnTuple(func(result T) error { return send(number(result)) })
	in.OnMarker(func(weir.Marker) error { return send(-1) })
	op.OnWatermark(func(int64) error { return send(-2) })
	return out.Stream()
}

func TestAResetLeavesNothingOfAHandlerThatWaitedForCredit(t *testing.T) {
	// One call of the handler must submit more than its connection holds.
	clicks := make([]click, 30_000)
	for i := range clicks {
		clicks[i] = click{Key: fmt.Sprint(i), At: int64(i / 100), ID: int64(i)}
	}
	timed := func(p *weir.Pipeline) weir.Stream[click] { return clicksIn(p, "in", clicks, 0) }
	for name, build := range map[string]func(*weir.Pipeline) weir.Stream[int64]{
		"event-time window": func(p *weir.Pipeline) weir.Stream[int64] {
			results, _ := ops.Aggregate(ops.KeyBy(timed(p), clickKey), window.Interval(time.Hour), agg.Sum(clickID))
			return withMarks(results, func(r ops.Result[string, int64]) int64 { return r.Value })
		},
		"early results": func(p *weir.Pipeline) weir.Stream[int64] {
			results, _ := ops.AggregateEarly(ops.KeyBy(timed(p), clickKey), window.Interval(time.Hour), 299*time.Millisecond, agg.Sum(clickID))
			return withMarks(results, func(r ops.Early[string, int64]) int64 { return r.Value })
		},
		"count window": func(p *weir.Pipeline) weir.Stream[int64] {
			results, _ := ops.AggregateGroups(ops.KeyBy(timed(p), idModulo(1)), window.Tumbling(window.Count(len(clicks))), clickKey, agg.Sum(clickID))
			return withMarks(results, func(r ops.Result[int64, ops.Group[string, int64]]) int64 { return r.Value.Value })
		},
		"top n": func(p *weir.Pipeline) weir.Stream[int64] {
			sums, _ := ops.Aggregate(ops.KeyBy(timed(p), clickKey), window.Interval(time.Hour), agg.Sum(clickID))
			ranked := ops.TopN(sums.Named("sums"), len(clicks), func(sum int64) int64 { return sum })
			return withMarks(ranked, func(r ops.Ranked[string, int64]) int64 { return r.Value })
		},
		"sort": func(p *weir.Pipeline) weir.Stream[int64] {
			sorted, _ := ops.Sort(ops.KeyBy(timed(p), idModulo(1)), window.Interval(time.Hour), func(a, b click) int { return cmp.Compare(b.ID, a.ID) })
			return withMarks(sorted, clickID)
		},
		"in order": func(p *weir.Pipeline) weir.Stream[int64] {
			ordered, _ := ops.InOrder(clicksIn(p, "in", clicks, 1000))
			return withMarks(ordered, clickID)
		},
		"keyed timers": func(p *weir.Pipeline) weir.Stream[int64] {
			changes := ops.Running(ops.KeyBy(timed(p), clickKey), time.Hour, agg.Sum(clickID))
			return withMarks(changes, func(c ops.Change[string, int64]) int64 { return c.Value })
		},
		"interval join": func(p *weir.Pipeline) weir.Stream[int64] {
			side := func(name string) ops.Keyed[string, click] {
				return ops.KeyBy(clicksIn(p, name, clicks, 1000), clickKey)
			}
			joined := ops.IntervalJoin(side("left"), side("right"), 0, 0, func(left, _ click) click { return left })
			return withMarks(joined.Matches, clickID)
		},
		"outer join": func(p *weir.Pipeline) weir.Stream[int64] {
			side := func(name string, clicks []click) ops.JoinSide[int64, click] {
				all := ops.KeyBy(weir.FromSlice(p, clicks).Named(name), idModulo(1))
				return ops.Side(all, window.Sliding(window.Count(len(clicks)+1), window.Count(1)), clickID)
			}
			pairs := ops.Join(side("left", clicks).Outer(), side("right", nil), nil)
			return withMarks(pairs, func(pair ops.Joined[click, click]) int64 { return pair.Left.ID })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				run := func(sink *stalling) []int64 {
					p := weir.New("test", weir.WithBatchSize(512), weir.WithCredits(1), weir.WithCheckpoints(supervisor.Memory(), 0))
					weir.To(build(p), sink).Named("sink")
					if _, err := p.Run(t.Context()); err != nil || len(sink.got) < len(clicks) {
						t.Fatalf("%d values: %v", len(sink.got), err)
					}
					return sink.got
				}
				if got, want := run(&stalling{}), run(&stalling{stalled: true}); !slices.Equal(got, want) {
					t.Errorf("its %d values differ from the %d without a reset", len(got), len(want))
				}
			})
		})
	}
}

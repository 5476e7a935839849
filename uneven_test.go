package weir_test

import (
	"context"
	"io"
	"iter"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// The tuples of these tests are their own event times, in milliseconds.
const (
	unevenTuples = 100_000
	hoursAhead   = 5 * 3600 * 1000
	// heldBack is the most that a source reads while it is ahead: two strides, and what fills the lanes.
	heldBack = 25_000
	// inLanes is the most that is still queued when a source ends. Nobody waits for a source that has ended.
	inLanes = 12_000
)

// ramp is a source of rising times. With stay, it falls silent instead of ending.
type ramp struct {
	next, end int64
	stay      bool
}

func (*ramp) Open(context.Context) error { return nil }
func (*ramp) Close() error               { return nil }

func (r *ramp) Read(ctx context.Context, fetch *weir.Fetch[int64]) error {
	for ; r.next < r.end && len(fetch.Values) < cap(fetch.Values); r.next++ {
		fetch.Values = append(fetch.Values, r.next)
	}
	switch {
	case len(fetch.Values) > 0:
		return nil
	case r.stay:
		<-ctx.Done()
		return ctx.Err()
	default:
		return io.EOF
	}
}

func rampFrom(first int64) *ramp { return &ramp{next: first, end: first + unevenTuples} }

func timesFrom(first int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for at := first; at < first+unevenTuples && yield(at); at++ {
		}
	}
}

func sliceFrom(first int64) (times []int64) {
	for at := range timesFrom(first) {
		times = append(times, at)
	}
	return times
}

func stamped(stream weir.Stream[int64], name string, options ...weir.TimeOption) weir.Stream[int64] {
	return weir.EventTimeUnix(stream.Named(name), func(at int64) int64 { return at }, time.Millisecond, options...).Named(name + " time")
}

// unevenRun counts the tuples of two streams in windows.
type unevenRun struct {
	// early is how many tuples from hours ahead have passed the union while the other source was still reading.
	ahead, early, counted atomic.Int64
	// perWindow is how long the sink takes.
	perWindow time.Duration
}

func (u *unevenRun) count(first, second weir.Stream[int64]) {
	merged := ops.Map(ops.Union(first, second), func(at int64) int64 {
		if at >= hoursAhead {
			u.ahead.Add(1)
		} else if at < unevenTuples-inLanes {
			u.early.Store(u.ahead.Load())
		}
		return at
	})
	windows, _ := ops.Aggregate(ops.KeyBy(merged, func(int64) bool { return true }), window.Interval(100*time.Millisecond), agg.Count[int64]())
	weir.ToFunc(windows.Named("windows"), func(_ context.Context, r ops.Result[bool, int64]) error {
		time.Sleep(u.perWindow)
		u.counted.Add(r.Value)
		return nil
	})
}

func (u *unevenRun) wantHeldBack(t *testing.T) {
	t.Helper()
	same(t, u.counted.Load(), 2*unevenTuples)
	if early := u.early.Load(); early > heldBack {
		t.Errorf("%d tuples came early, want at most %d", early, heldBack)
	}
}

func unevenCase(t *testing.T, name string, test func(*testing.T, *unevenRun)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, &unevenRun{}) }) })
}

func unevenPipeline(options ...weir.Option) *weir.Pipeline {
	return weir.New("uneven", append([]weir.Option{weir.WithBatchSize(512)}, options...)...)
}

// wantWaited checks the time on the bubble's clock, which passes only while nothing can run.
func wantWaited(t *testing.T, began time.Time, most time.Duration) {
	t.Helper()
	if waited := time.Since(began); waited > most {
		t.Errorf("the pipeline stood still for %v, want at most %v", waited, most)
	}
}

func TestSourceThatIsAheadWaits(t *testing.T) {
	unevenCase(t, "sources", func(t *testing.T, u *unevenRun) {
		p, began := unevenPipeline(), time.Now()
		u.count(stamped(weir.From(p, rampFrom(hoursAhead)), "ahead"), stamped(weir.From(p, rampFrom(0)), "behind"))
		runToEnd(t, p)
		u.wantHeldBack(t)
		wantWaited(t, began, 0)
	})
	unevenCase(t, "slices", func(t *testing.T, u *unevenRun) {
		p := unevenPipeline()
		u.count(stamped(weir.FromSlice(p, sliceFrom(0)), "behind"), stamped(weir.FromSlice(p, sliceFrom(hoursAhead)), "ahead"))
		runToEnd(t, p)
		u.wantHeldBack(t)
	})
	unevenCase(t, "behind an iterator", func(t *testing.T, u *unevenRun) {
		p := unevenPipeline()
		later := func(yield func(int64) bool) {
			time.Sleep(time.Millisecond)
			timesFrom(hoursAhead)(yield)
		}
		fast := func(yield func(int64) bool) {
			for at := range timesFrom(0) {
				if at%200 == 199 {
					time.Sleep(100 * time.Microsecond)
				}
				yield(at)
			}
		}
		u.count(stamped(weir.FromSeq(p, fast), "behind"), stamped(weir.FromSeq(p, later), "ahead"))
		runToEnd(t, p)
		u.wantHeldBack(t)
	})
	unevenCase(t, "before a slow sink, with checkpoints", func(t *testing.T, u *unevenRun) {
		p := unevenPipeline(weir.WithCheckpoints(supervisor.Memory(), 200*time.Millisecond))
		u.perWindow = 50 * time.Millisecond
		u.count(stamped(weir.From(p, rampFrom(0)), "behind"), stamped(weir.From(p, rampFrom(hoursAhead)), "ahead"))
		runToEnd(t, p)
		u.wantHeldBack(t)
	})
	unevenCase(t, "before a slow sink, and is not idle", func(t *testing.T, u *unevenRun) {
		p, idle := unevenPipeline(), weir.IdleTimeout(time.Second)
		u.perWindow = 50 * time.Millisecond
		u.count(stamped(weir.From(p, rampFrom(0)), "behind", idle), stamped(weir.From(p, rampFrom(hoursAhead)), "ahead", idle))
		runToEnd(t, p)
		u.wantHeldBack(t)
	})
	unevenCase(t, "at an interval join", func(t *testing.T, _ *unevenRun) {
		p, key := unevenPipeline(weir.WithStateBudget(heldBack*200)), func(at int64) int64 { return at }
		left, right := stamped(weir.From(p, rampFrom(0)), "behind"), stamped(weir.From(p, rampFrom(unevenTuples-10)), "ahead")
		joined := ops.IntervalJoin(ops.KeyBy(left, key), ops.KeyBy(right, key), 0, time.Second, func(l, _ int64) int64 { return l })
		var matches []int64
		weir.ToSlice(joined.Matches, &matches)
		runToEnd(t, p)
		same(t, len(matches), 10)
	})
}

func TestWaitingSourceStallsNothing(t *testing.T) {
	for name, order := range map[string]func(i int64) (ahead bool){
		"feeds, the one ahead first":  func(i int64) bool { return i < unevenTuples },
		"feeds, the one behind first": func(i int64) bool { return i >= unevenTuples },
		"feeds by turns":              func(i int64) bool { return i%2 == 0 },
		"feeds by long turns":         func(i int64) bool { return i/5000%2 == 0 },
	} {
		unevenCase(t, name, func(t *testing.T, u *unevenRun) {
			p, began := unevenPipeline(), time.Now()
			feeds, next := map[bool]*weir.Feed[int64]{false: weir.NewFeed[int64](p), true: weir.NewFeed[int64](p)}, map[bool]int64{true: hoursAhead}
			u.count(stamped(feeds[false].Stream(), "behind"), stamped(feeds[true].Stream(), "ahead"))
			run := startRun(t, p)
			for i := range int64(2 * unevenTuples) {
				noError(t, feeds[order(i)].Send(t.Context(), next[order(i)]))
				next[order(i)]++
			}
			drainRun(t, run)
			same(t, u.counted.Load(), 2*unevenTuples)
			wantWaited(t, began, 200*time.Millisecond)
		})
	}
	unevenCase(t, "a silent source", func(t *testing.T, u *unevenRun) {
		p := unevenPipeline()
		u.count(stamped(weir.From(p, &ramp{end: 1024, stay: true}), "behind"), stamped(weir.From(p, rampFrom(hoursAhead)), "ahead"))
		run := startRun(t, p)
		time.Sleep(time.Second)
		same(t, u.ahead.Load(), unevenTuples)
		drainRun(t, run)
	})
	unevenCase(t, "a live source", func(t *testing.T, u *unevenRun) {
		p := unevenPipeline()
		live := weir.NewFeed[int64](p)
		u.count(stamped(live.Stream(), "behind"), stamped(weir.From(p, rampFrom(hoursAhead)), "ahead"))
		run := startRun(t, p)
		for at := range int64(20) {
			noError(t, live.Send(t.Context(), at))
			time.Sleep(time.Millisecond)
		}
		same(t, u.ahead.Load(), unevenTuples)
		drainRun(t, run)
	})
	unevenCase(t, "one source for both", func(t *testing.T, u *unevenRun) {
		p, began := unevenPipeline(), time.Now()
		source := weir.From(p, rampFrom(0))
		u.count(stamped(source, "behind"), stamped(ops.Map(source, func(at int64) int64 { return at + hoursAhead }), "ahead"))
		runToEnd(t, p)
		same(t, u.counted.Load(), 2*unevenTuples)
		wantWaited(t, began, 0)
	})
	unevenCase(t, "a barrier between them", func(t *testing.T, u *unevenRun) {
		p, began := unevenPipeline(), time.Now()
		behind, ahead := stamped(weir.From(p, rampFrom(0)), "behind"), stamped(weir.From(p, rampFrom(hoursAhead)), "ahead")
		u.count(behind, ahead)
		weir.ToFunc(ops.Barrier2(behind, ahead, func(a, _ int64) int64 { return a }, ops.BufferSize(100)), discard)
		runToEnd(t, p)
		same(t, u.counted.Load(), 2*unevenTuples)
		wantWaited(t, began, 0)
	})
	unevenCase(t, "sinks that wait for each other", func(t *testing.T, u *unevenRun) {
		p, began, pairs := unevenPipeline(), time.Now(), make(chan int64, 100)
		behind, ahead := stamped(weir.From(p, rampFrom(0)), "behind"), stamped(weir.From(p, rampFrom(hoursAhead)), "ahead")
		u.count(behind, ahead)
		weir.ToFunc(ahead, func(_ context.Context, at int64) error { pairs <- at; return nil })
		weir.ToFunc(behind, func(context.Context, int64) error { <-pairs; return nil })
		runToEnd(t, p)
		same(t, u.counted.Load(), 2*unevenTuples)
		wantWaited(t, began, 2*time.Second)
	})
	unevenCase(t, "flush, checkpoint and drain", func(t *testing.T, u *unevenRun) {
		p, began := unevenPipeline(withStore()), time.Now()
		feed := weir.NewFeed[int64](p)
		ahead := ops.Union(stamped(weir.FromSlice(p, sliceFrom(hoursAhead)), "slice"), stamped(feed.Stream(), "feed"))
		u.count(stamped(weir.From(p, &ramp{end: 1024, stay: true}), "behind"), ahead)
		run := startRun(t, p)
		for _, at := range sliceFrom(hoursAhead)[:8192+100] {
			noError(t, feed.Send(t.Context(), at))
		}
		noError(t, run.Checkpoint(t.Context()))
		noError(t, run.Flush(t.Context()))
		same(t, u.ahead.Load(), unevenTuples+8192+100)
		drainRun(t, run)
		same(t, u.counted.Load(), unevenTuples+8192+100+1024)
		wantWaited(t, began, 0)
	})
}

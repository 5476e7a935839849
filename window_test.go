package weir_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/windowtrace"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/weirtest"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

func TestIBMTracesThroughActors(t *testing.T) {
	traces, skipped, err := windowtrace.Load("window/testdata/ibm")
	if err != nil {
		t.Fatal(err)
	}
	passed := 0
	for i, trace := range traces {
		if t.Run(trace.Name, func(t *testing.T) { replayThroughActors(t, trace, uint64(i)) }) {
			passed++
		}
	}
	t.Logf("%d traces passed, %d skipped", passed, skipped)
}

// replayThroughActors also crashes actors at random, which must change no event.
func replayThroughActors(t *testing.T, trace windowtrace.Trace, seed uint64) {
	t.Helper()
	var faults weirtest.Faults
	faults.CrashRandomly(seed, 0.01)
	h := newHarness(t, weir.WithFaults(faults.Inject))
	start, spec := h.Now(), trace.Window.Spec()
	recorder := &windowtrace.Recorder{Window: trace.Window, Now: func() int64 { return h.Now().Sub(start).Milliseconds() }}
	newInput := weirtest.NewInput[windowtrace.Tuple]
	if spec.EventTime() {
		newInput = weirtest.NewTimedInput[windowtrace.Tuple]
	}
	in := newInput(h, "in")
	h.Start(func(p *weir.Pipeline) {
		port := weir.NewInput(weir.NewOperator(p, "recorder"), "in", in.Stream(p))
		weir.NewWindow(port, spec, weir.WindowConfig[string, windowtrace.Tuple, []int64]{
			Key: trace.Window.Key(), Summarized: trace.Window.Summarizer, Handlers: recorder.Handlers(),
		})
	})
	var watermark time.Time
	for i, step := range trace.Steps {
		switch at := time.UnixMilli(step.TS); {
		case step.Op == "tuple" && spec.EventTime():
			in.SendAt(at, step.Tuple)
		case step.Op == "tuple":
			in.Send(step.Tuple)
		case step.Op == "advance":
			h.Advance(start.Add(windowtrace.Millis(step.To)).Sub(h.Now()))
		case step.Op == "watermark":
			// A connection never carries a watermark that does not rise.
			if at.After(watermark) {
				watermark = at
				in.Watermark(at)
			}
		case step.Op == "punct" || spec.Eviction() == window.Punct():
			in.Marker() // the recorded operator passed its final on to such a window
		case !spec.EventTime(): // in a pipeline, a final also closes every pane
			in.Final()
		}
		if err := recorder.Check(step); err != nil {
			t.Fatalf("step %d: %v", i, err)
		}
	}
}

type sumPartition = window.Partition[int, int, int]

// windowSums sums each window of numbers, keyed by their tens, in the partition's state.
func windowSums(stream weir.Stream[int], spec window.Spec, check func(int) error) (*weir.Window[int, int, int], weir.Stream[int]) {
	op := weir.NewOperator(stream.Pipeline(), "sums").Named("sums")
	out := weir.NewOutput[int](op, "out", weir.Generating)
	config := weir.WindowConfig[int, int, int]{Key: func(v int) int { return v / 10 }}
	config.BeforeInsert = func(p *sumPartition, v int) error {
		p.State += v
		return check(v)
	}
	config.BeforeFlush = func(p *sumPartition) error {
		out.Submit(p.State)
		return check(p.State)
	}
	return weir.NewWindow(weir.NewInput(op, "in", stream), spec, config), out.Stream()
}

func TestWindowHandlersFailInTheirPartition(t *testing.T) {
	h := weirtest.New(t)
	in, out, failures := weirtest.NewInput[int](h, "in"), weirtest.NewRecorder[int](h, "out"), weirtest.NewRecorder[weir.Failure[int]](h, "failures")
	failuresLeft := map[int]int{2: 2, 13: 99, 43: 99}
	h.Start(func(p *weir.Pipeline) {
		_, sums := windowSums(in.Stream(p), window.Tumbling(window.Count(2)), func(v int) error {
			if failuresLeft[v]--; failuresLeft[v] >= 0 {
				panic("unlucky")
			}
			return nil
		})
		out.Record(sums)
		failures.Record(weir.Errors[int](sums.Operator()))
	})
	in.Send(1, 11, 2, 13, 14, 21, 22, 23)
	out.ExpectTuples(3, 25)
	if got := failures.Tuples(); len(got) != 2 || got[0].Tuple != 13 || got[1].Key != "2" {
		t.Errorf("failures: %+v", got)
	}
	report := h.Drain()
	if dropped := report.Operator("sums").Dropped["incomplete window"]; dropped != 1 {
		t.Errorf("%d tuples were left over", dropped)
	}
	for _, restart := range report.Restarts {
		if !strings.HasPrefix(restart.Place, "key ") {
			t.Errorf("more than a partition restarted: %+v", restart)
		}
	}
}

func TestWindowQueryAndRecovery(t *testing.T) {
	weirtest.CheckCrashes(t, 10, func(h *weirtest.Harness) {
		in, out := weirtest.NewInput[int](h, "in"), weirtest.NewRecorder[int](h, "out")
		var live *weir.Window[int, int, int]
		h.Start(func(p *weir.Pipeline) {
			var sums weir.Stream[int]
			live, sums = windowSums(in.Stream(p), window.Tumbling(window.Count(3)), func(int) error { return nil })
			out.Record(sums)
		})
		for _, v := range []int{1, 11, 2, 12, 3, 4} {
			in.Send(v)
		}
		out.ExpectTuples(6)
		var seen string
		err := live.Query(t.Context(), func(partitions iter.Seq[*sumPartition]) error {
			for p := range partitions {
				seen += fmt.Sprint(p.Key(), slices.Collect(p.All()), p.State, ";")
			}
			return nil
		})
		if err != nil || seen != "1 [11 12] 23;0 [4] 4;" {
			t.Errorf("saw %q, %v", seen, err)
		}
	})
}

func TestWindowsAreExplained(t *testing.T) {
	for want, spec := range map[string]window.Spec{
		"wall clock; a delta policy": window.Tumbling(window.Time(time.Hour)).PartitionCount(5),
		"nothing limits the keys":    window.Tumbling(window.Count(5)),
		"about 160.0 MB":             window.Interval(time.Minute).DiscardAge(15 * time.Second),
	} {
		p := weir.New("explained")
		timed := weir.EventTimeUnix(weir.FromSlice(p, []int{1}), func(v int) int64 { return int64(v) }, time.Second, weir.Lag(5*time.Second))
		_, sums := windowSums(timed, spec, nil)
		weir.ToSlice(sums, new([]int))
		explanation, err := p.Explain(weir.Load{TuplesPerSecond: 10_000, TupleBytes: 200})
		if err != nil || !strings.Contains(explanation.String(), want) || !spec.EventTime() && len(explanation.Notes) != 1 {
			t.Errorf("%v: want only %q, got %v, %v", spec, want, explanation, err)
		}
	}
}

func TestWindowsCountAgainstTheStateBudget(t *testing.T) {
	p := weir.New("budget", weir.WithStateBudget(10_000))
	_, sums := windowSums(weir.FromSlice(p, make([]int, 5000)), window.Tumbling(window.Count(1e6)), func(int) error { return nil })
	weir.ToSlice(sums, new([]int))
	if _, err := p.Run(t.Context()); !errors.Is(err, weir.ErrOverBudget) {
		t.Errorf("got %v", err)
	}
}

func ExampleNewWindow() {
	p := weir.New("medians")
	op := weir.NewOperator(p, "median")
	in := weir.NewInput(op, "in", weir.FromSlice(p, []int{5, 1, 9, 2, 8}))
	out := weir.NewOutput[int](op, "out", weir.Generating)

	var config weir.WindowConfig[struct{}, int, struct{}]
	config.Trigger = func(w *window.Partition[struct{}, int, struct{}]) error {
		if w.Full() {
			out.Submit(slices.Sorted(w.All())[w.Len()/2])
		}
		return nil
	}
	weir.NewWindow(in, window.Sliding(window.Count(3), window.Count(1)), config)

	var medians []int
	weir.ToSlice(out.Stream(), &medians)
	_, err := p.Run(context.Background())
	fmt.Println(medians, err)
	// Output: [5 2 8] <nil>
}

// Batches are so large that results leave in parts while the shards' are merged.
func TestManySessionsLeaveAlikeFromAnyNumberOfShards(t *testing.T) {
	seen := func(options ...weir.Option) (log []string) {
		p := newPipeline(options...)
		numbers := weir.EventTimeUnix(weir.FromSlice(p, upTo(30_000)), func(n int) int64 { return int64(n - n%7) }, time.Millisecond, weir.Lag(10*time.Millisecond))
		failedAt := 0
		keyOf := func(n int) int {
			if n%7000 == 0 && n > failedAt {
				failedAt = n
				panic("once, after a part of the batch's results has left")
			}
			return n * n % 5003
		}
		counts, _ := ops.Aggregate(ops.KeyBy(numbers, keyOf), window.Session(time.Second), agg.Count[int]())
		op := weir.NewOperator(p, "log")
		in := weir.NewInput(op, "in", counts)
		note := func(what ...any) error {
			log = append(log, fmt.Sprint(what...))
			return nil
		}
		in.OnTuple(func(r ops.Result[int, int64]) error { return note(r.Key, r.Start.UnixMilli(), r.Value) })
		in.OnMarker(func(marker weir.Marker) error { return note("marker ", marker) })
		op.OnWatermark(func(watermark int64) error { return note("watermark ", watermark) })
		same(t, len(runToEnd(t, p).Restarts), 4)
		return log
	}
	want := seen(weir.WithShards(1))
	same(t, len(want) > 20_000, true)
	for _, credits := range []int{1, 8} {
		same(t, seen(weir.WithShards(3), weir.WithCredits(credits)), want)
	}
}

package weir_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window"
)

const second = int64(time.Second)

// stepByStep makes each tuple and each mark a step of its own, which is the plain twin of batches.
var stepByStep = weir.WithFaults(func(weir.FaultSite) error { return nil })

// transcribe lists all that a stream carries.
func transcribe(stream weir.Stream[int], lines *[]string) {
	op := weir.NewOperator(stream.Pipeline(), "transcript")
	note := func(parts ...any) error {
		*lines = append(*lines, fmt.Sprint(parts...))
		return nil
	}
	in := weir.NewInput(op, "in", stream)
	in.OnTuple(func(n int) error { return note(n, " at ", op.EventTime()) })
	in.OnMarker(func(weir.Marker) error { return note("marker") })
	op.OnWatermark(func(watermark int64) error { return note("watermark ", watermark) })
}

func disordered(seed uint64, count int) []int {
	random, times := rand.New(rand.NewPCG(seed, 0)), upTo(count)
	for i := range times {
		times[i] -= random.IntN(4)
	}
	return times
}

// doubledInSpans submits each tuple twice, with the watermark that it saw added to the second.
func doubledInSpans(stream weir.Stream[int], check func(int) error) weir.Stream[int] {
	op := weir.NewOperator(stream.Pipeline(), "doubled").Stateless()
	in, out := weir.NewInput(op, "in", stream), weir.NewOutput[int](op, "out", weir.Preserving)
	in.OnSpan(func(tuples []int, times []int64) error {
		for i, n := range tuples {
			out.SubmitAt(n, times[i])
			out.SubmitAt(n+int(op.Watermark()/second), times[i])
			if err := check(n); err != nil {
				return err
			}
			in.Handled(i + 1)
		}
		return nil
	})
	return out.Stream()
}

func TestStatelessStagesKeepEveryMarkInItsPlace(t *testing.T) {
	run := func(seed uint64, options ...weir.Option) (lines []string, failed []weir.Failure[int]) {
		p := newPipeline(options...)
		every := 1 + int(seed%3)
		stream := ops.Punctor(weir.FromSlice(p, disordered(seed, 700)), ops.MarkAfter, func(n int) bool { return n%every == 0 })
		stream = ops.Filter(inSeconds(stream), func(n int) bool { return n%3 > 0 && n/100 != 2 })
		stream = ops.ParallelMap(stream, func(n int) int {
			if n%97 == 0 {
				panic(errBoom)
			}
			return n + 1
		})
		weir.ToSlice(weir.Errors[int](stream.Operator()), &failed)
		stream = ops.ParallelFilterMap(stream, func(n int) (int, bool) { return 2 * n, n%5 > 0 })
		stream = doubledInSpans(stream, failTimes(4*int(seed)+102, 2))
		transcribe(ops.FilterMap(stream, func(n int) (int, bool) { return -n, n%7 > 0 }), &lines)
		runToEnd(t, p)
		return lines, failed
	}
	for seed := range uint64(6) {
		want, wantFailed := run(seed, stepByStep)
		for _, batch := range []int{3, 50, 4096} {
			got, failed := run(seed, weir.WithBatchSize(batch))
			same(t, got, want)
			same(t, slices.EqualFunc(failed, wantFailed, func(a, b weir.Failure[int]) bool { return a.Tuple == b.Tuple }), true)
		}
		same(t, len(wantFailed) > 0, true)
	}
}

func TestABatchIsHeldBackByTheOtherInputs(t *testing.T) {
	p := newPipeline()
	left, right := weir.NewFeed[int](p), weir.NewFeed[int](p)
	var lines []string
	transcribe(ops.Union(inSeconds(left.Stream()), inSeconds(right.Stream())), &lines)
	run := startRun(t, p)
	send := func(feed *weir.Feed[int], times ...int) {
		for _, n := range times {
			noError(t, feed.Send(t.Context(), n))
		}
		noError(t, run.Flush(t.Context()))
	}
	send(left, 3)
	send(right, 1, 2, 5, 6)
	send(left, 4, 9)
	tuple := func(n int64) string { return fmt.Sprint(n, " at ", n*second) }
	watermark := func(n int64) string { return fmt.Sprint("watermark ", n*second) }
	same(t, lines, []string{
		tuple(3), tuple(1), watermark(1), tuple(2), watermark(2), tuple(5), watermark(3), tuple(6),
		tuple(4), watermark(4), tuple(9), watermark(6),
	})
	drainRun(t, run)
}

func TestASinkSeesTheWatermarkOfEachTuple(t *testing.T) {
	p := newPipeline()
	var sink *weir.Operator
	var seen []int64
	sink = weir.ToFunc(inSeconds(weir.FromSlice(p, []int{1, 3, 2, 7, 8})), func(context.Context, int) error {
		seen = append(seen, sink.Watermark())
		return nil
	})
	runToEnd(t, p)
	same(t, seen, []int64{punctuation.BeginningOfTime, second, 3 * second, 3 * second, 7 * second})
}

func TestAHandlerAddedToAStageGetsEveryWatermark(t *testing.T) {
	p := newPipeline()
	var seen []int64
	stage := ops.Map(inSeconds(weir.FromSlice(p, []int{1, 2, 3})), func(n int) int { return n })
	stage.Operator().OnWatermark(func(watermark int64) error {
		seen = append(seen, watermark)
		return nil
	})
	weir.ToFunc(stage, discard)
	runToEnd(t, p)
	same(t, seen, []int64{second, 2 * second, 3 * second, punctuation.EndOfTime})
}

func TestBatchesRunThroughWatermarksThatAreNotDue(t *testing.T) {
	p := newPipeline()
	op := weir.NewOperator(p, "hundreds")
	var lengths []int
	var handled []int64
	due := 100 * second
	weir.NewInput(op, "in", inSeconds(weir.FromSlice(p, upTo(250)))).OnBatch(func(batch *weir.Batch[int]) error {
		lengths = append(lengths, len(batch.Tuples))
		return nil
	})
	op.OnWatermarkFrom(func() int64 { return due }, func(watermark int64) error {
		handled, due = append(handled, watermark), due+100*second
		return nil
	})
	report := runToEnd(t, p)
	same(t, lengths, []int{101, 100, 49})
	same(t, handled, []int64{100 * second, 200 * second, punctuation.EndOfTime})
	same(t, report.Operator("hundreds").In(), 250)
}

func TestABatchThatFailsAfterItsLastTupleFailsTheRun(t *testing.T) {
	p := newPipeline()
	weir.NewInput(weir.NewOperator(p, "custom"), "in", weir.FromSlice(p, upTo(3))).OnBatch(func(batch *weir.Batch[int]) error {
		batch.Done = len(batch.Tuples)
		return errBoom
	})
	_, err := p.Run(t.Context())
	wantError(t, err, errBoom, "custom")
}

func TestFusedStagesKeepTheirOwnCountsAndRestarts(t *testing.T) {
	p := newPipeline(weir.WithBatchSize(16))
	flaky := failTimes(900, 2)
	stream := ops.Map(weir.FromSlice(p, upTo(1000)), func(n int) int { return n }).Named("first")
	stream = ops.Filter(stream, func(n int) bool {
		if err := flaky(n); err != nil {
			panic(err)
		}
		return n%2 == 0
	}).Named("second")
	var got []int
	weir.ToSlice(ops.Map(stream, func(n int) int { return n / 2 }).Named("third"), &got)
	report := runToEnd(t, p)
	same(t, got, upTo(500))
	for name, want := range map[string][3]int64{"first": {1000, 1000, 0}, "second": {1000, 500, 2}, "third": {500, 500, 0}} {
		op := report.Operator(name)
		same(t, [3]int64{op.In(), op.Out("out"), op.Restarts}, want)
	}
}

func TestAStageMayQueryTheStagesBeforeIt(t *testing.T) {
	p := newPipeline(weir.WithBatchSize(16))
	source, mapped := weir.FromSlice(p, upTo(2000)), 0
	first := ops.Map(inSeconds(source), func(n int) int {
		mapped++
		return n
	})
	var behind []bool
	weir.ToSlice(ops.Map(first, func(n int) (ok bool) {
		if n%500 != 499 {
			return true
		}
		read := func() error {
			ok = mapped > n
			return nil
		}
		return source.Operator().Query(t.Context(), func() error { return nil }) == nil && first.Operator().Query(t.Context(), read) == nil && ok
	}), &behind)
	runToEnd(t, p)
	same(t, behind, slices.Repeat([]bool{true}, 2000))
}

func TestFusedStagesKeepTheirCredits(t *testing.T) {
	p := newPipeline(weir.WithBatchSize(16))
	source := weir.FromSlice(p, upTo(2000))
	data := source
	for range 4 {
		data = ops.Map(data, func(n int) int { return n })
	}
	// The input opens only once the chain holds 24 batches.
	op, in, out := oneToOne[int, int](data, "switch")
	in.Pausable().OnTuple(func(n int) error {
		out.Submit(n)
		return nil
	})
	op.OnOpen(func() error {
		in.Pause()
		return nil
	})
	weir.NewInput(op, "open", ops.Filter(source, func(n int) bool { return n == 384 })).Control().OnTuple(func(int) error {
		in.Resume()
		return nil
	})
	var got []int
	weir.ToSlice(out.Stream(), &got)
	runToEnd(t, p)
	same(t, got, upTo(2000))
}

// watermarkSummary fires the watermark that its operator has reached.
type watermarkSummary struct {
	weir.Persistent
	op *weir.Operator
}

func (watermarkSummary) Add(int, int64) error { return nil }
func (watermarkSummary) Remove(int) error     { return nil }
func (watermarkSummary) Bytes() int64         { return 0 }
func (watermarkSummary) Release()             {}

func (s watermarkSummary) Fire(_ *weir.Firing[int], results []int64) ([]int64, error) {
	return append(results, s.op.Watermark()/second), nil
}

func TestASummarySeesTheWatermarkOfItsFiring(t *testing.T) {
	p := newPipeline()
	op := weir.NewOperator(p, "summary")
	in, out := weir.NewInput(op, "in", inSeconds(weir.FromSlice(p, upTo(30)))), weir.NewOutput[int64](op, "out", weir.Generating)
	weir.Summarize(in, out, window.Tumbling(window.Count(10)), weir.SummaryConfig[int, int, int64]{
		New: func() weir.Summary[int, int, int64] { return watermarkSummary{op: op} },
	})
	var got []int64
	weir.ToSlice(out.Stream(), &got)
	runToEnd(t, p)
	same(t, got, []int64{8, 18, 28})
}

package weir_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	wt "github.com/weir/weir/weirtest"
)

// shelf is a source of finished splits, as files are.
type shelf struct {
	names  []string
	splits [][]int
	next   []int
}

func newShelf(splits ...[]int) *shelf {
	s := &shelf{splits: splits, next: make([]int, len(splits))}
	for i := range splits {
		s.names = append(s.names, fmt.Sprint("split", i))
	}
	return s
}

func (s *shelf) Open(context.Context) error    { return nil }
func (s *shelf) Close() error                  { return nil }
func (s *shelf) Splits() []string              { return s.names }
func (s *shelf) Snapshot() ([]byte, error)     { return json.Marshal(s.next) }
func (s *shelf) Restore(snapshot []byte) error { return json.Unmarshal(snapshot, &s.next) }

func (s *shelf) Read(_ context.Context, fetch *weir.Fetch[int]) error {
	if len(fetch.Order) == 0 {
		return io.EOF
	}
	rest := s.splits[fetch.Split][s.next[fetch.Split]:]
	count := min(len(rest), cap(fetch.Values))
	fetch.Values, fetch.SplitEnded = append(fetch.Values, rest[:count]...), count == len(rest)
	s.next[fetch.Split] += count
	return nil
}

func steps(first, step, count int) []int {
	numbers := upTo(count)
	for i := range numbers {
		numbers[i] = first + i*step
	}
	return numbers
}

func TestSplitsHaveTheirOwnWatermarksAndOneInterleaving(t *testing.T) {
	play := func(behindMap bool, options ...weir.Option) []int {
		p, sink := newPipeline(options...), &memorySink[int]{}
		stream := weir.From(p, newShelf(steps(2000, 1, 2048), steps(0, 3, 2500), nil, steps(100, 2, 1100))).Named("shelf")
		if behindMap {
			stream = ops.Map(stream, func(n int) int { return n })
		}
		stream = inSeconds(stream).Named("time")
		weir.To(stream, sink).Named("out")
		countTens(stream)
		report := runToEnd(t, p)
		same(t, []int64{report.Operator("tens").In(), report.Operator("tens").Late, int64(report.Operator("time").SmallestLag)}, []int64{5648, 0, 0})
		return sink.tuples
	}
	want := play(false)
	same(t, []int{want[0], want[1024], want[2048], want[3072]}, []int{2000, 0, 100, 2148})
	for i, batch := range []int{3, 7, 1000, 1024, 5000} {
		var faults wt.Faults
		options := []weir.Option{weir.WithBatchSize(batch), weir.WithCredits(1 + i)}
		if batch >= 1024 {
			faults.CrashRandomly(uint64(batch), 0.01)
			faults.ResetAt(weir.FaultSite{Operator: "out"}, 3000)
			options = append(options, weir.WithFaults(faults.Inject), weir.WithCheckpoints(supervisor.Memory(), time.Millisecond))
		}
		if !slices.Equal(play(i%2 == 0, options...), want) {
			t.Errorf("batch size %d changed the interleaving", batch)
		}
	}
}

func TestAnIdleTimeoutClosesWindows(t *testing.T) {
	for timeout, want := range map[time.Duration][]string{0: nil, 5 * time.Second: {"0s=2"}} {
		h := newHarness(t)
		in, out := wt.NewInput[int](h, "in"), wt.NewRecorder[string](h, "out")
		h.Start(func(p *weir.Pipeline) { out.Record(countTens(inSeconds(in.Stream(p), weir.IdleTimeout(timeout)))) })
		in.Send(1, 2)
		h.Advance(7 * time.Second)
		out.ExpectTuples()
		h.Advance(time.Second)
		out.ExpectTuples(want...)
		h.Advance(22 * time.Second)
		if out.ExpectTuples(); timeout == 0 {
			same(t, h.Run().Report().Operator("tens").WaitingFor, "in script")
		}
	}
}

func TestASilentInputStopsHoldingTheOtherBack(t *testing.T) {
	h := newHarness(t)
	busy, quiet, out := wt.NewInput[int](h, "busy"), wt.NewInput[int](h, "quiet"), wt.NewRecorder[string](h, "out")
	h.Start(func(p *weir.Pipeline) {
		timeout := weir.IdleTimeout(5 * time.Second)
		out.Record(countTens(ops.Union(inSeconds(busy.Stream(p), timeout), inSeconds(quiet.Stream(p), timeout))))
	})
	quiet.Send(1)
	h.Advance(4 * time.Second)
	busy.Send(2, 11)
	out.ExpectTuples()
	h.Advance(time.Second)
	out.ExpectTuples("0s=2")
	// Once it is heard from, it counts again.
	quiet.Send(12)
	busy.Send(25)
	out.ExpectTuples()
}

// When the last input ends, time catches up with the furthest. A silent input has not ended.
func TestTimeDoesNotRunAheadOfASilentInputWhenTheOthersEnd(t *testing.T) {
	h := newHarness(t)
	ahead, behind, quiet := wt.NewInput[int](h, "ahead"), wt.NewInput[int](h, "behind"), wt.NewInput[int](h, "quiet")
	out := wt.NewRecorder[string](h, "out")
	h.Start(func(p *weir.Pipeline) {
		mayIdle := inSeconds(quiet.Stream(p), weir.IdleTimeout(5*time.Second))
		out.Record(countTens(ops.Union(inSeconds(ahead.Stream(p)), inSeconds(behind.Stream(p)), mayIdle)))
	})
	ahead.Send(1000)
	behind.Send(2)
	quiet.Send(1)
	h.Advance(5 * time.Second)
	ahead.Final()
	behind.Final()
	out.ExpectTuples()
	quiet.Send(3)
	quiet.Final()
	out.ExpectTuples("0s=3", "16m40s=1")
}

func TestBackpressureAndOutagesAreNotSilence(t *testing.T) {
	for _, cause := range []string{"backpressure", "outage"} {
		inBubble(t, func(t *testing.T) {
			p := newPipeline(weir.WithBatchSize(1), weir.WithCredits(1))
			tuples, release := make(chan int, 20), make(chan struct{})
			var sourceContext context.Context
			stream := inSeconds(weir.From(p, &funcSource[int]{read: func(ctx context.Context, fetch *weir.Fetch[int]) error {
				sourceContext = ctx
				select {
				case n := <-tuples:
					fetch.Values = append(fetch.Values, n)
				case <-ctx.Done():
				}
				return nil
			}}), weir.IdleTimeout(5*time.Second))
			countTens(stream)
			weir.ToFunc(stream, func(context.Context, int) error {
				if cause == "backpressure" {
					<-release
				}
				return nil
			})
			run := startRun(t, p)
			for range 10 {
				tuples <- 1
			}
			synctest.Wait()
			ctx := sourceContext
			if cause == "outage" {
				weir.SetOutage(ctx, errBoom)
				same(t, run.Report().Operator("source").Outage, "boom")
			}
			time.Sleep(time.Minute + 2*time.Second)
			weir.SetOutage(ctx, nil)
			close(release)
			time.Sleep(4 * time.Second)
			synctest.Wait()
			same(t, run.Report().Operator("tens").Watermark, wt.Second(1))
			time.Sleep(time.Minute)
			synctest.Wait()
			if got := run.Report().Operator("tens").Watermark; got.Before(wt.Second(60)) || got.After(wt.Second(65)) {
				t.Errorf("after %s, 64 s of silence took the watermark to %v", cause, got)
			}
		})
	}
}

func TestATimeOutOfRangeFailsItsTuple(t *testing.T) {
	p := newPipeline()
	stream := weir.EventTime(weir.FromSlice(p, []time.Time{wt.Second(1), {}, wt.Second(-1)}), func(at time.Time) time.Time { return at })
	var got []time.Time
	var failures []weir.Failure[time.Time]
	weir.ToSlice(stream, &got)
	weir.ToSlice(weir.Errors[time.Time](stream.Operator()), &failures)
	runToEnd(t, p)
	same(t, got, []time.Time{wt.Second(1), wt.Second(-1)})
	wantError(t, failures[0].Err, nil, "outside the years")
}

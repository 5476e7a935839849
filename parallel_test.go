package weir_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/supervisor"
	wt "github.com/weir/weir/weirtest"
)

// pages is a source that can replay. Before each tuple it calls check, if that is set.
type pages struct {
	tuples     []int
	page, next int
	check      func(int) error
}

func (s *pages) Open(context.Context) error { return nil }
func (s *pages) Close() error               { return nil }
func (s *pages) Snapshot() ([]byte, error)  { return []byte(strconv.Itoa(s.next)), nil }

func (s *pages) Restore(snapshot []byte) (err error) {
	s.next, err = strconv.Atoi(string(snapshot))
	return err
}

func (s *pages) Read(_ context.Context, fetch *weir.Fetch[int]) error {
	for ; s.next < len(s.tuples); s.next++ {
		if len(fetch.Values) == min(s.page, cap(fetch.Values)) {
			return nil
		}
		if s.check != nil {
			if err := s.check(s.tuples[s.next]); err != nil {
				return err
			}
		}
		fetch.Values = append(fetch.Values, s.tuples[s.next])
	}
	return io.EOF
}

func inParallel(splits [][]int, check func(int) error) weir.Source[int] {
	var parts []weir.Source[int]
	for i, tuples := range splits {
		parts = append(parts, &pages{tuples: tuples, page: 5000 / (1 + 3*(i%4)), check: check})
	}
	return weir.Parallel(parts...)
}

func TestParallelPartsComeInSerialOrderThroughCrashes(t *testing.T) {
	for seed := range uint64(16) {
		splits, timed := randomSplits(seed, 9), seed%4 != 0
		want := slices.Concat(splits...)
		var faults wt.Faults
		faults.CrashRandomly(seed, 0.001)
		for _, step := range []int{700, 2500, 6000} {
			faults.ResetAt(weir.FaultSite{Operator: "out"}, step)
		}
		p := newPipeline(weir.WithBatchSize([]int{90, 1024, 4096}[seed%3]), weir.WithFaults(faults.Inject), weir.WithCheckpoints(supervisor.Memory(), time.Millisecond))
		stream, sink := weir.From(p, inParallel(splits, nil)).Named("parts"), &memorySink[int]{}
		if timed {
			stream, want = inSeconds(stream).Named("time"), interleave(splits)
		}
		weir.To(stream, sink).Named("out")
		if runToEnd(t, p); !slices.Equal(sink.tuples, want) {
			t.Fatalf("seed %d: got %d tuples for %d, or another order", seed, len(sink.tuples), len(want))
		}
	}
}

func TestParallelResumesInTheMiddleOfWhatWasReadAhead(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		splits, store, sink := [][]int{steps(0, 2, 3000), steps(1, 2, 3000)}, supervisor.Memory(), &memorySink[int]{}
		build := func(splits [][]int) *weir.Pipeline {
			p := newPipeline(weir.WithCheckpoints(store, 0), weir.WithBatchSize(70), weir.WithCredits(1))
			stream := inSeconds(weir.From(p, inParallel(splits, nil)).Named("parts")).Named("time")
			weir.To(checked(stream, "slow", func(int) error { time.Sleep(time.Millisecond); return nil }), sink).Named("out")
			return p
		}
		for range 4 {
			run := startRun(t, build(splits))
			time.Sleep(500 * time.Millisecond)
			_, err := run.Suspend(t.Context())
			noError(t, err)
		}
		if len(sink.tuples) < 2000 || len(sink.tuples) == 6000 {
			t.Fatalf("%d tuples came before the last resume", len(sink.tuples))
		}
		_, err := build(splits[:1]).Run(t.Context())
		wantError(t, err, nil, "it had 2 parts")
		runToEnd(t, build(splits))
		same(t, sink.tuples, interleave(splits))
	})
}

func TestAPartFailsAsAnySourceDoes(t *testing.T) {
	splits := [][]int{upTo(2000), steps(2000, 1, 2000)}
	for _, panics := range []bool{false, true} {
		for _, times := range []int{2, 100} {
			fail, calls := failTimes(2500, times), 0
			p := newPipeline()
			var got []int
			weir.ToSlice(weir.From(p, inParallel(splits, func(n int) error {
				if n != 2500 {
					return nil
				}
				calls++
				err := fail(n)
				if err != nil && panics {
					panic(err)
				}
				return err
			})), &got)
			report, err := p.Run(t.Context())
			if times == 2 {
				noError(t, err)
				same(t, got, upTo(4000))
				same(t, len(report.Restarts), 2)
			} else {
				wantError(t, err, errBoom, "part 1")
			}
			same(t, calls, 3)
		}
	}
}

func TestParallelRefusesWhatItCannotReadAhead(t *testing.T) {
	for want, part := range map[string]weir.Source[int]{"part 1: the source is nil": nil, "part 1: it has 2 splits": newShelf(nil, nil)} {
		p, first := newPipeline(), &funcSource[int]{}
		weir.ToFunc(weir.From(p, weir.Parallel(first, part)), discard[int])
		_, err := p.Run(t.Context())
		wantError(t, err, nil, want)
		same(t, []int{first.opens, first.closes}, []int{1, 1})
	}
}

func TestADrainHandsOverTheBoundedReadAhead(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var made atomic.Int64
		waiting := &funcSource[int]{read: func(ctx context.Context, _ *weir.Fetch[int]) error {
			<-ctx.Done()
			return ctx.Err()
		}}
		endless := &funcSource[int]{read: func(_ context.Context, fetch *weir.Fetch[int]) error {
			for len(fetch.Values) < cap(fetch.Values) {
				fetch.Values = append(fetch.Values, int(made.Add(1))-1)
			}
			return nil
		}}
		p := newPipeline()
		var got []int
		weir.ToSlice(inSeconds(weir.From(p, weir.Parallel[int](waiting, endless))), &got)
		run := startRun(t, p)
		synctest.Wait()
		same(t, made.Load(), 65536)
		drainRun(t, run)
		same(t, slices.Equal(got, upTo(int(made.Load()))), true)
		same(t, []int{waiting.closes, endless.closes}, []int{1, 1})
	})
}

func TestAQuietPartIsIdleAfterItsTimeout(t *testing.T) {
	for quiet := range 2 {
		inBubble(t, func(t *testing.T) {
			parts := []*liveSplits{newLiveSplits(1), newLiveSplits(1)}
			delay := watchDelay(t, weir.Parallel[time.Time](parts[0], parts[1]), 4096, weir.IdleTimeout(3*time.Second))
			parts[quiet].send(0, 0)
			for row := range 60 {
				if parts[1-quiet].send(100*time.Millisecond, 0); row > 34 && delay() > 100*time.Millisecond || row == 25 && delay() < 2*time.Second {
					t.Fatalf("after %d rows the watermark is %v behind", row, delay())
				}
			}
		})
	}
}

func TestParallelWithAStoreNeedsPartsThatReplay(t *testing.T) {
	p := newPipeline(withStore())
	weir.ToFunc(weir.From(p, weir.Parallel[int](&funcSource[int]{})).Named("parts"), discard[int])
	wantError(t, p.Check(), nil, "parts", "must be Persistent")
}

func TestManyQuietPartsDoNotMakeAReadyOneSilent(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var parts []weir.Source[int]
		for _, tuples := range append(slices.Repeat([][]int{{0}}, 12), upTo(50)) {
			parts = append(parts, &funcSource[int]{read: func(ctx context.Context, fetch *weir.Fetch[int]) error {
				if len(tuples) == 0 {
					<-ctx.Done()
				}
				fetch.Values, tuples = append(fetch.Values, tuples...), nil
				return ctx.Err()
			}})
		}
		p := newPipeline()
		timed := weir.EventTimeUnix(weir.From(p, weir.Parallel(parts...)), func(n int) int64 { return int64(n) },
			time.Millisecond, weir.IdleTimeout(200*time.Millisecond))
		op, in, _ := oneToOne[int, int](timed, "check")
		onTime := 0
		in.OnTuple(func(int) error {
			if op.EventTime() >= op.Watermark() {
				onTime++
			}
			return nil
		})
		run := startRun(t, p)
		time.Sleep(2 * time.Second)
		drainRun(t, run)
		same(t, onTime, 12+50)
	})
}

// costlyShelf checks each tuple within Read, as pages does.
type costlyShelf struct {
	*shelf
	check func(int) error
}

func (s costlyShelf) Read(ctx context.Context, fetch *weir.Fetch[int]) error {
	err := s.shelf.Read(ctx, fetch)
	for i := 0; i < len(fetch.Values) && err == nil; i++ {
		err = s.check(fetch.Values[i])
	}
	return err
}

// BenchmarkParallel reads four costly splits serially and in parallel.
func BenchmarkParallel(b *testing.B) {
	const each = 100_000
	work := func(n int) error {
		sum := [sha256.Size]byte{byte(n)}
		for range 16 {
			sum = sha256.Sum256(sum[:])
		}
		if sum == [sha256.Size]byte{} {
			return errBoom
		}
		return nil
	}
	splits := [][]int{steps(0, 4, each), steps(1, 4, each), steps(2, 4, each), steps(3, 4, each)}
	for _, timed := range []bool{true, false} {
		read := func(source weir.Source[int]) time.Duration {
			began, p := time.Now(), newPipeline()
			stream := weir.From(p, source)
			if timed {
				stream = inSeconds(stream)
			}
			weir.ToFunc(stream, discard[int]).Named("out")
			if report, err := p.Run(b.Context()); err != nil || report.Operator("out").In() != 4*each {
				b.Fatal(report, err)
			}
			return time.Since(began)
		}
		b.Run(fmt.Sprint("eventTime=", timed), func(b *testing.B) {
			var serial, parallel time.Duration
			for b.Loop() {
				serial += read(costlyShelf{newShelf(splits...), work})
				parallel += read(inParallel(splits, work))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(serial)/float64(b.N*4*each), "serial-ns/tuple")
			b.ReportMetric(float64(serial)/float64(parallel), "x-as-fast")
		})
	}
}

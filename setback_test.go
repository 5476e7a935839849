package weir_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/state/statetest"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

const nextYear = 365 * 24 * 3600

// timedService sends seconds through every kind of operator that follows watermarks, and notes what comes out.
type timedService struct {
	feed *weir.Feed[int]
	run  *weir.Run
	mu   sync.Mutex
	seen map[string][]string
}

func note[T any](s *timedService, name string, stream weir.Stream[T], text func(T) string) {
	weir.ToFunc(stream.Named(name), func(_ context.Context, tuple T) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.seen[name] = append(s.seen[name], text(tuple))
		return nil
	})
}

func describeCount(r ops.Result[int, int64]) string {
	return fmt.Sprintf("%d-%d: %d #%d", r.Start.Unix(), r.End.Unix(), r.Value, r.Index)
}

func startTimed(ctx context.Context, t *testing.T, store supervisor.Store, options ...weir.Option) *timedService {
	p := weir.New("test", append(options, weir.WithCheckpoints(store, 0), weir.WithShards(2))...)
	s := &timedService{feed: weir.NewFeed[int](p), seen: map[string][]string{}}
	seconds := weir.EventTimeUnix(s.feed.Stream().Named("feed"), func(n int) int64 { return int64(n) }, time.Second).Named("times")
	keyed := func(stream weir.Stream[int]) ops.Keyed[int, int] {
		return ops.KeyBy(stream, func(int) int { return 0 })
	}
	ten := window.Interval(10 * time.Second)
	count := func(name string, stream weir.Stream[int], spec window.Spec) weir.Stream[ops.Result[int, int64]] {
		results, _ := ops.Aggregate(keyed(stream), spec, agg.Count[int]())
		note(s, name, results, describeCount)
		return results
	}
	count("second stage", ops.Map(count("interval", seconds, ten), func(ops.Result[int, int64]) int { return 0 }), window.Interval(20*time.Second))
	count("hopping", seconds, window.Interval(20*time.Second).Every(10*time.Second))
	count("kept", seconds, ten.DiscardAge(5*time.Second))
	count("session", seconds, window.Session(5*time.Second))
	// With room for one tuple, marks wait both in the delay and before it.
	count("delayed", ops.Delay(seconds, time.Hour, ops.BufferSize(1)).Named("delay"), ten)
	sorted, _ := ops.Sort(keyed(seconds), ten, func(a, b int) int { return b - a })
	note(s, "sorted", sorted, func(n int) string { return fmt.Sprint(n) })
	joined := ops.IntervalJoin(keyed(seconds), keyed(seconds), time.Second, 2*time.Second, func(l, r int) [2]int { return [2]int{l, r} })
	note(s, "joined", joined.Matches, func(pair [2]int) string { return fmt.Sprint(pair) })

	op, in, out := oneToOne[int, string](seconds, "reminders")
	timers := weir.NewTimers(op, "timers", weir.InEventTime, func(n int, _ time.Time) error {
		out.Submit(fmt.Sprint(n, " for ", op.EventTime()/1e9, " at ", op.Watermark()/1e9))
		return nil
	})
	in.OnTuple(func(n int) error {
		timers.Set(n, time.Unix(int64(n)+3, 0))
		return nil
	})
	note(s, "reminders", out.Stream(), func(text string) string { return text })
	var err error
	s.run, err = p.Start(ctx)
	noError(t, err)
	return s
}

func (s *timedService) send(t *testing.T, seconds ...int) {
	for _, n := range seconds {
		noError(t, s.feed.Send(t.Context(), n))
	}
	noError(t, s.run.Flush(t.Context()))
}

func (s *timedService) suspend(t *testing.T) weir.Report {
	report, err := s.run.Suspend(t.Context())
	noError(t, err)
	return report
}

func TestAWatermarkThatIsSetBackMakesTuplesOnTimeAgain(t *testing.T) {
	t.Run("in memory", func(t *testing.T) { checkSetBack(t, nil) })
	t.Run("on disk", func(t *testing.T) { checkSetBack(t, weir.WithStateMemory(1, statetest.Scratch(nil))) })
}

func checkSetBack(t *testing.T, memory weir.Option) {
	synctest.Test(t, func(t *testing.T) {
		later := []int{101, 102, 115, 116, 131, 160}
		healthy := startTimed(t.Context(), t, supervisor.Memory())
		healthy.send(t, later...)
		time.Sleep(24 * time.Hour)
		healthy.suspend(t)

		store := supervisor.Memory()
		s := startTimed(t.Context(), t, store, memory)
		// This leaves windows in the store that only the watermark says have closed. They must not come back.
		s.send(t, 105)
		noError(t, s.run.Checkpoint(t.Context()))
		s.send(t, nextYear, nextYear+1)
		time.Sleep(150 * time.Minute)
		s.suspend(t)

		// The set-back outlasts a crash, after which the option is not given again.
		ctx, crash := context.WithCancel(t.Context())
		s = startTimed(ctx, t, store, memory, weir.WithWatermarkSetBack(time.Unix(100, 0)))
		synctest.Wait()
		crash()
		<-s.run.Done()

		s = startTimed(t.Context(), t, store, memory)
		s.send(t, later...)
		time.Sleep(24 * time.Hour)
		for _, op := range s.suspend(t).Operators {
			if op.Late > 0 || op.Watermark.Unix() > 160 {
				t.Errorf("%s has %d late tuples, and its watermark at %v", op.Name, op.Late, op.Watermark)
			}
		}
		same(t, len(s.seen), 9)
		same(t, s.seen, healthy.seen)
	})
}

func TestWindowsThatHaveFiredFireAgainAfterASetBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := supervisor.Memory()
		s := startTimed(t.Context(), t, store)
		s.send(t, 1, 2, 12, 3)
		s.suspend(t)
		same(t, s.seen["interval"], []string{"0-10: 2 #0"})
		same(t, s.seen["kept"], []string{"0-10: 2 #0"})

		s = startTimed(t.Context(), t, store, weir.WithWatermarkSetBack(time.Unix(4, 0)))
		s.send(t, 3, 5)
		s.suspend(t)
		s = startTimed(t.Context(), t, store, weir.WithWatermarkSetBack(time.Unix(1000, 0)))
		s.send(t, 12, 30)
		s.suspend(t)
		same(t, s.seen["interval"], []string{"0-10: 2 #0", "10-20: 2 #0"})
		same(t, s.seen["kept"], []string{"0-10: 5 #1", "10-20: 2 #0"})
	})
	wantError(t, newPipeline(weir.WithWatermarkSetBack(time.Unix(1e11, 0))).Check(), weir.ErrInvalid, "set back")
}

package weir_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
)

// liveSplits is a source that reads from the first split that has something, and waits if none has.
type liveSplits struct {
	names []string
	news  chan struct{}
	// cost is how long a Read takes.
	cost time.Duration

	mu     sync.Mutex
	queues [][]time.Time
}

func newLiveSplits(count int) *liveSplits {
	return &liveSplits{names: slices.Repeat([]string{"split"}, count), news: make(chan struct{}, 1), queues: make([][]time.Time, count)}
}

func (s *liveSplits) Open(context.Context) error { return nil }
func (s *liveSplits) Close() error               { return nil }
func (s *liveSplits) Splits() []string           { return s.names }

func (s *liveSplits) Read(ctx context.Context, fetch *weir.Fetch[time.Time]) error {
	for time.Sleep(s.cost); !s.take(fetch); {
		select {
		case <-s.news:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *liveSplits) take(fetch *weir.Fetch[time.Time]) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, split := range fetch.Order {
		if count := min(len(s.queues[split]), cap(fetch.Values)); count > 0 {
			fetch.Split, fetch.Values = split, append(fetch.Values, s.queues[split][:count]...)
			s.queues[split] = s.queues[split][count:]
			return true
		}
	}
	return false
}

// send adds the present time to some splits, and lets a pause pass.
func (s *liveSplits) send(pause time.Duration, splits ...int) {
	s.mu.Lock()
	for _, split := range splits {
		s.queues[split] = append(s.queues[split], time.Now())
	}
	s.mu.Unlock()
	select {
	case s.news <- struct{}{}:
	default:
	}
	time.Sleep(pause)
}

// watchDelay runs a source, and returns a function that says how far its watermark is behind the clock.
func watchDelay(t *testing.T, source weir.Source[time.Time], batchSize int, options ...weir.TimeOption) func() time.Duration {
	p, began := newPipeline(weir.WithBatchSize(batchSize)), time.Now()
	timed := weir.EventTime(weir.From(p, source), func(at time.Time) time.Time { return at }, options...)
	weir.ToFunc(timed, discard[time.Time]).Named("out")
	run := startRun(t, p)
	return func() time.Duration {
		return min(time.Since(began), time.Since(run.Report().Operator("out").Watermark))
	}
}

func TestAQuietSplitOfASlowStreamIsIdleAfterItsTimeout(t *testing.T) {
	const timeout = 3 * time.Second
	for _, pause := range []time.Duration{3 * time.Millisecond, 100 * time.Millisecond, 2500 * time.Millisecond} {
		for variant := range 8 {
			quiet, rowsFirst, batchSize := 2*(variant&1), 4*(variant>>1&1), 1+4095*(variant>>2)
			t.Run(fmt.Sprintf("pause %v, split %d quiet after %d, batch %d", pause, quiet, rowsFirst, batchSize), func(t *testing.T) {
				inBubble(t, func(t *testing.T) {
					source := newLiveSplits(3)
					delay := watchDelay(t, source, batchSize, weir.IdleTimeout(timeout))
					for range rowsFirst {
						source.send(pause, 0, 1, 2)
					}
					lastHeard := time.Now().Add(-pause * time.Duration(min(rowsFirst, 1)))
					for time.Since(lastHeard) < 2*timeout {
						source.send(pause, 1, 2-quiet)
						switch silent := time.Since(lastHeard); {
						case silent < timeout && delay() < silent:
							t.Fatalf("the watermark left a split behind after only %v", silent)
						case silent > timeout+timeout/10 && delay() > pause:
							t.Fatalf("after %v of silence the watermark is %v behind", silent, delay())
						}
					}
				})
			})
		}
	}
}

func TestASplitThatAlwaysHasATupleStarvesNoOther(t *testing.T) {
	for _, timeout := range []time.Duration{0, 3 * time.Second} {
		inBubble(t, func(t *testing.T) {
			source := newLiveSplits(2)
			source.cost = 150 * time.Millisecond
			delay := watchDelay(t, source, 4096, weir.IdleTimeout(timeout))
			source.send(200*time.Millisecond, 1)
			for range 100 {
				if source.send(100*time.Millisecond, 0, 1); delay() > time.Second {
					t.Fatalf("with a timeout of %v the watermark is %v behind", timeout, delay())
				}
			}
		})
	}
}

// slowShelf takes a while over each Read, and stops when it is interrupted.
type slowShelf struct {
	*shelf
	behind bool
}

func (s slowShelf) Read(ctx context.Context, fetch *weir.Fetch[int]) error {
	fetch.Behind = s.behind
	select {
	case <-time.After(100 * time.Millisecond):
		return s.shelf.Read(ctx, fetch)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestFinishedSplitsThatAreSlowToReadKeepTheirOrder(t *testing.T) {
	play := func(wrap func(*shelf) weir.Source[int], timeout time.Duration) (tuples []int) {
		inBubble(t, func(t *testing.T) {
			p := newPipeline(weir.WithBatchSize(200))
			source := wrap(newShelf(steps(0, 1, 9000), steps(9000, 1, 3000), steps(0, 4, 3000)))
			stream := inSeconds(weir.From(p, source), weir.IdleTimeout(timeout))
			weir.ToSlice(stream, &tuples)
			countTens(stream)
			same(t, runToEnd(t, p).Operator("tens").Late, 0)
		})
		return tuples
	}
	want := play(func(s *shelf) weir.Source[int] { return s }, 0)
	same(t, play(func(s *shelf) weir.Source[int] { return slowShelf{s, false} }, 0), want)
	same(t, play(func(s *shelf) weir.Source[int] { return slowShelf{s, true} }, time.Second), want)
	// Without Behind the order is free, but no split that waits its turn is taken for silent.
	same(t, len(play(func(s *shelf) weir.Source[int] { return slowShelf{s, false} }, time.Second)), len(want))
}

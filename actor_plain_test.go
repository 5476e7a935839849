package weir_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.uber.org/goleak"

	"github.com/weir/weir"
)

func TestAPlainActorHasEachTupleOnceWhenTheRunEnds(t *testing.T) {
	for _, batchSize := range []int{1, 7, 4096} {
		var got []int
		p := newPipeline(weir.WithBatchSize(batchSize))
		weir.ToPlainActor(weir.FromSlice(p, upTo(500)), spawnOnInts(t, func(_ actor.Context, n int) { got = append(got, n) })).Named("out")
		report := runToEnd(t, p)
		same(t, got, upTo(500))
		same(t, report.Operator("out").In(), 500)
	}
}

func TestAPlainActorThatPanicsGoesOnWithTheNextTuple(t *testing.T) {
	var got []int
	p := newPipeline()
	weir.ToPlainActor(weir.FromSlice(p, upTo(4)), spawnOnInts(t, func(_ actor.Context, n int) {
		if got = append(got, n); n == 1 {
			panic(errBoom)
		}
	}))
	runToEnd(t, p)
	same(t, got, upTo(4))
}

func TestASlowPlainActorHoldsThePipelineBackAndIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		var handled atomic.Int64
		p := newPipeline(weir.WithBatchSize(10), weir.WithCredits(2), withStore())
		source := weir.FromSlice(p, upTo(1000)).Named("in")
		weir.ToPlainActor(source, spawnOnInts(t, func(actor.Context, int) {
			<-release
			handled.Add(1)
		})).Named("out")
		run := startRun(t, p)
		synctest.Wait()
		waited, cancel := context.WithTimeout(t.Context(), 11*time.Second)
		defer cancel()
		wantError(t, run.Checkpoint(waited), context.DeadlineExceeded)
		if read := run.Report().Operator("in").Out("out"); read > 40 {
			t.Errorf("%d tuples were read for an actor that has handled none", read)
		}
		wantError(t, fmt.Errorf("%s", run.Report().Operator("out").Outage), nil, "has not worked through its mailbox")
		close(release)
		report, err := run.Wait()
		noError(t, err)
		same(t, handled.Load(), 1000)
		same(t, report.Operator("out").Outage, "")
	})
}

func TestADeadPlainActorFailsItsSink(t *testing.T) {
	target := spawnOnInts(t, func(ctx actor.Context, _ int) { ctx.Stop(ctx.Self()) })
	for range 2 {
		p := newPipeline()
		weir.ToPlainActor(weir.FromSlice(p, upTo(1)), target).Named("notify")
		_, err := p.Run(t.Context())
		wantError(t, err, nil, `"notify"`, fmt.Sprintf("actor %s has stopped", target.Id))
	}
}

func TestAnActorFeedTakesWhatAPlainSinkSends(t *testing.T) {
	var got []any
	second := newPipeline()
	feed := weir.NewActorFeed[any](second)
	weir.ToSlice(feed.Stream(), &got)
	run := startRun(t, second)
	first := newPipeline()
	weir.ToPlainActor(weir.FromSlice(first, upTo(2)), feed.PID())
	runToEnd(t, first)
	drainRun(t, run)
	same(t, got, []any{0, 1})
}

func TestAPlainActorGivenToTheReplyingSinkIsToldTheRemedy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipeline()
		weir.ToActor(weir.FromSlice(p, upTo(3)), spawnOnInts(t, func(actor.Context, int) {}), time.Second)
		report, err := p.Run(t.Context())
		wantError(t, err, nil, "no reply", "weir.ToPlainActor")
		wantError(t, report.Restarts[0].Err, nil, "weir.ToPlainActor")
	})
}

func TestARunEndsWhenItsActorSystemShutsDown(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	synctest.Test(t, func(t *testing.T) {
		system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
		idle, blocked := newPipeline(weir.WithActorSystem(system)), newPipeline(weir.WithActorSystem(system))
		feed, sink := weir.NewFeed[int](idle), &memorySink[int]{}
		weir.To(feed.Stream(), sink)
		weir.ToChan(weir.FromSlice(blocked, upTo(3)), make(chan int))
		runs := []*weir.Run{startRun(t, idle), startRun(t, blocked)}
		synctest.Wait()

		began := time.Now()
		system.Shutdown()
		for _, run := range runs {
			_, err := run.Wait()
			wantError(t, err, nil, `pipeline "test": its actor system has shut down`)
		}
		same(t, time.Since(began), 100*time.Millisecond)
		same(t, sink.closes, 1)
		wantError(t, feed.Send(t.Context(), 1), weir.ErrClosed)

		late := newPipeline(weir.WithActorSystem(system), withStore())
		weir.To(weir.FromSlice(late, upTo(3)).Named("in"), sink).Named("out")
		_, err := late.Start(t.Context())
		wantError(t, err, nil, "its actor system has shut down")
		same(t, sink.opens, 1)
	})
}

package weir_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/actor/middleware/propagator"
	"go.uber.org/goleak"

	"github.com/weir/weir"
	wt "github.com/weir/weir/weirtest"
)

func isAlive(pid *actor.PID) bool {
	_, alive := appSystem().ProcessRegistry.Get(pid)
	return alive
}

// spawnOnInts starts an actor of the application's that handles ints.
func spawnOnInts(t *testing.T, handle func(actor.Context, int)) *actor.PID {
	pid := appSystem().Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if n, ok := ctx.Message().(int); ok {
			handle(ctx, n)
		}
	}))
	t.Cleanup(func() {
		if isAlive(pid) {
			noError(t, appSystem().Root.StopFuture(pid).Wait())
		}
	})
	return pid
}

func request(pid *actor.PID, message any) any {
	reply, err := appSystem().Root.RequestFuture(pid, message, time.Minute).Result()
	if err != nil {
		return err
	}
	return reply
}

func TestActorsAsSourceAndSink(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	var got []int
	p := newPipeline()
	feed := weir.NewActorFeed[int](p)
	weir.ToActor(feed.Stream().Named("feed"), spawnOnInts(t, func(ctx actor.Context, n int) {
		got = append(got, n)
		ctx.Respond("done")
	}), time.Minute)
	run := startRun(t, p)
	var senders sync.WaitGroup
	for sender := range 4 {
		senders.Go(func() {
			for i := range 100 {
				if reply := request(feed.PID(), 100*sender+i); reply != (weir.Admitted{}) {
					t.Error(reply)
				}
			}
		})
	}
	senders.Wait()
	refusal, _ := request(feed.PID(), "text").(error)
	wantError(t, refusal, nil, "takes int, not string")
	noError(t, run.Flush(t.Context()))
	same(t, slices.Sorted(slices.Values(got)), upTo(400))

	appSystem().Root.Poison(feed.PID())
	report, err := run.Wait()
	noError(t, err)
	same(t, report.Operator("feed").Dropped, map[string]int64{"refused": 1})
}

func TestAnActorFeedHoldsItsSendersBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipeline(weir.WithBatchSize(1), weir.WithCredits(2))
		feed := weir.NewActorFeed[int](p)
		weir.ToFunc(feed.Stream(), func(ctx context.Context, _ int) error {
			<-ctx.Done()
			return ctx.Err()
		})
		ctx, cancel := context.WithCancel(t.Context())
		run, err := p.Start(ctx)
		noError(t, err)
		var admitted atomic.Int64
		last := make(chan any)
		go func() {
			for ; ; admitted.Add(1) {
				if reply := request(feed.PID(), 1); reply != (weir.Admitted{}) {
					last <- reply
					return
				}
			}
		}()
		synctest.Wait()
		same(t, admitted.Load(), 2)
		cancel()
		refusal, _ := (<-last).(error)
		wantError(t, refusal, weir.ErrClosed)
		<-run.Done()
		same(t, isAlive(feed.PID()), false)
	})
}

func TestAnActorSinkRetriesErrorsAndSilence(t *testing.T) {
	clock := wt.NewClock(wt.Second(0))
	var seen []int
	target := spawnOnInts(t, func(ctx actor.Context, n int) {
		switch seen = append(seen, n); {
		case n == 0:
			ctx.Respond(errBoom)
		case len(seen) == 4:
			clock.Advance(time.Second)
		default:
			ctx.Respond(true)
		}
	})
	p := newPipeline(weir.WithClock(clock))
	var failures []weir.Failure[int]
	weir.ToSlice(weir.Errors[int](weir.ToActor(weir.FromSlice(p, upTo(3)), target, time.Second)), &failures)
	report := runToEnd(t, p)
	same(t, seen, []int{0, 0, 0, 1, 1, 2})
	wantError(t, failures[0].Err, errBoom)
	wantError(t, report.Restarts[3].Err, nil, "no reply")
	same(t, strings.Contains(report.Restarts[3].Err.Error(), "ToPlainActor"), false) // it has replied before
}

func TestADeadActorFailsItsSink(t *testing.T) {
	target := spawnOnInts(t, func(ctx actor.Context, _ int) { ctx.Stop(ctx.Self()) })
	// The first run loses it in the middle of a request, and the second finds it gone.
	for range 2 {
		p := newPipeline()
		weir.ToActor(weir.FromSlice(p, upTo(3)), target, time.Hour).Named("notify")
		_, err := p.Run(t.Context())
		wantError(t, err, nil, `"notify"`, fmt.Sprintf("actor %s has stopped", target.Id))
	}
}

func TestActorConnectorsNeedTheApplicationsSystem(t *testing.T) {
	p := weir.New("test")
	weir.ToActor(weir.NewActorFeed[int](p).Stream(), nil, 0)
	_, err := p.Start(t.Context())
	wantError(t, err, weir.ErrInvalid, `"source": it talks`, `"sink": it talks`, "needs an actor")
}

func TestOperatorsPartitionsAndTimersAreLiveActors(t *testing.T) {
	p := newPipeline()
	feed := weir.NewFeed[string](p)
	op, in, out := oneToOne[string, *actor.PID](feed.Stream(), "keyed")
	partitions := weir.NewPartitions[string](op)
	in.OnTuple(func(key string) error {
		out.Submit(partitions.PID(partitions.Acquire(key)))
		return nil
	})
	var pids []*actor.PID
	sink := weir.ToSlice(out.Stream(), &pids)
	run := startRun(t, p)
	noError(t, feed.Send(t.Context(), "a"))
	noError(t, feed.Send(t.Context(), "b"))
	noError(t, run.Flush(t.Context()))
	same(t, run.Report().Operator("keyed").Partitions, 2)

	pids = append(pids, run.PID(), feed.Stream().Operator().PID(), op.PID(), sink.PID())
	timerPrefix := run.PID().Id + "/timers"
	for _, bucket := range appSystem().ProcessRegistry.LocalPIDs.LocalPIDs {
		for _, id := range bucket.Keys() {
			if len(id) > len(timerPrefix) && id[:len(timerPrefix)] == timerPrefix {
				pids = append(pids, appSystem().NewLocalPID(id))
			}
		}
	}
	living := func() int {
		ids := map[string]bool{}
		for _, pid := range pids {
			if isAlive(pid) {
				ids[pid.Id] = true
			}
		}
		return len(ids)
	}
	same(t, living(), 7)
	drainRun(t, run)
	same(t, living(), 0)
}

func TestStoppingAnActorFromOutsideFailsTheRun(t *testing.T) {
	for _, whole := range []bool{false, true} {
		p := newPipeline()
		sink := weir.ToFunc(weir.NewFeed[int](p).Stream(), discard)
		run := startRun(t, p)
		if whole {
			appSystem().Root.Stop(run.PID())
		} else {
			appSystem().Root.Stop(sink.PID())
		}
		_, err := run.Wait()
		wantError(t, err, nil, "stopped from outside")
	}
}

// onReply is an address that handles mail on its sender's goroutine.
type onReply func(message any)

func (f onReply) SendUserMessage(_ *actor.PID, message any) { f(actor.UnwrapEnvelopeMessage(message)) }
func (onReply) SendSystemMessage(*actor.PID, any)           {}
func (onReply) Stop(*actor.PID)                             {}

func TestStoppingAnActorFeedDoesNotOvertakeATuple(t *testing.T) {
	system, p := appSystem(), newPipeline()
	feed := weir.NewActorFeed[int](p)
	var got []int
	weir.ToSlice(feed.Stream(), &got)
	run := startRun(t, p)
	// The second sender comes and goes while the first is being answered.
	first, _ := system.ProcessRegistry.Add(onReply(func(any) {
		system.Root.Send(feed.PID(), 7)
		system.Root.Stop(feed.PID())
	}), system.ProcessRegistry.NextId())
	defer system.ProcessRegistry.Remove(first)
	system.Root.RequestWithCustomSender(feed.PID(), "text", first)
	_, err := run.Wait()
	noError(t, err)
	same(t, got, []int{7})
}

func TestAnActorFeedCanBeWatched(t *testing.T) {
	for _, stop := range []func(*actor.PID) *actor.Future{appSystem().Root.StopFuture, appSystem().Root.PoisonFuture} {
		p := newPipeline()
		feed := weir.NewActorFeed[any](p)
		var got []any
		weir.ToSlice(feed.Stream(), &got)
		run := startRun(t, p)
		noError(t, stop(feed.PID()).Wait())
		noError(t, stop(feed.PID()).Wait())
		_, err := run.Wait()
		noError(t, err)
		same(t, len(got), 0)
		same(t, isAlive(feed.PID()), false)
	}
}

func TestTheApplicationsSpawnMiddlewareIsNotInherited(t *testing.T) {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	var calls atomic.Int64
	system.Root.WithSpawnMiddleware(propagator.New().WithItselfForwarded().WithReceiverMiddleware(func(next actor.ReceiverFunc) actor.ReceiverFunc {
		return func(ctx actor.ReceiverContext, envelope *actor.MessageEnvelope) {
			calls.Add(1)
			next(ctx, envelope)
		}
	}).SpawnMiddleware)
	p := newPipeline(weir.WithActorSystem(system))
	weir.ToFunc(weir.FromSlice(p, upTo(3)), discard)
	runToEnd(t, p)
	same(t, calls.Load(), 0)
}

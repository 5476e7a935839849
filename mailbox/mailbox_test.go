package mailbox_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.uber.org/goleak"

	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
)

var system = actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is an actor under test. It has an input lane for each config, and one output lane that nothing serves.
type rig struct {
	t        *testing.T
	activity *mailbox.Activity
	box      *mailbox.Mailbox
	in       []*mailbox.Lane
	out      *mailbox.Lane
	consumer *mailbox.Mailbox
	pool     *mailbox.Pool[string]
	pid      *actor.PID
	seen     []string
	// before, if set, sees each note first, and says whether to go on with its message.
	before func(note string, message any) bool
}

func inRig(t *testing.T, configs []mailbox.LaneConfig, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, activity: mailbox.NewActivity(), pool: mailbox.NewPool[string]()}
		r.box = mailbox.New(r.activity, nil)
		for _, config := range configs {
			r.in = append(r.in, mailbox.Connect(mailbox.New(mailbox.NewActivity(), nil), r.box, config))
		}
		r.consumer = mailbox.New(mailbox.NewActivity(), nil)
		r.out = mailbox.Connect(r.box, r.consumer, mailbox.LaneConfig{Credits: 4})
		dispatcher := mailbox.NewDispatcher()
		r.pid = system.Root.Spawn(actor.PropsFromFunc(r.receive, actor.WithDispatcher(dispatcher), actor.WithMailbox(func() actor.Mailbox { return r.box })))
		r.expect("started", "idle")
		defer func() {
			system.Root.Stop(r.pid)
			if err := dispatcher.Wait(t.Context()); err != nil {
				t.Error(err)
			}
		}()
		test(r)
	})
}

func (r *rig) receive(ctx actor.Context) {
	var note string
	switch message := ctx.Message().(type) {
	case *actor.Stopped:
		r.box.Close()
		return
	case *actor.Started:
		note = "started"
	case mailbox.Idle:
		note = "idle"
	case mailbox.Turn:
		note = "turn"
	case string:
		note = message
	case *mailbox.Lane:
		note = message.Head().(*mailbox.Batch[string]).Values[0]
	default:
		return
	}
	if r.seen = append(r.seen, note); r.before != nil && !r.before(note, ctx.Message()) {
		return
	}
	if lane, ok := ctx.Message().(*mailbox.Lane); ok {
		lane.Pop()
	}
}

func (r *rig) send(lane *mailbox.Lane, values ...string) {
	for _, value := range values {
		batch := r.pool.Get()
		batch.Values = append(batch.Values, value)
		batch.Send([]*mailbox.Lane{lane})
	}
}

// meanwhile posts while the actor is in a message, so that all of it is waiting at once.
func (r *rig) meanwhile(post func()) {
	r.before = func(note string, _ any) bool {
		if note == "busy" {
			post()
		}
		return true
	}
	r.box.PostUserMessage("busy")
}

func (r *rig) expect(want ...string) {
	r.t.Helper()
	if synctest.Wait(); !slices.Equal(r.seen, want) {
		r.t.Fatalf("got %q, want %q", r.seen, want)
	}
	r.seen = nil
}

func TestMailComesFirstThenFeedbackThenLanesInRotation(t *testing.T) {
	inRig(t, []mailbox.LaneConfig{{Credits: 9}, {Credits: 9}, {Credits: 1, ClosesCycle: true}}, func(r *rig) {
		r.meanwhile(func() {
			r.send(r.in[0], "a1", "a2", "a3")
			r.send(r.in[1], "b1")
			r.send(r.in[2], "loop1", "loop2")
			r.box.PostUserMessage("mail")
			if r.in[2].Exhausted() {
				t.Error("credit ran out around a cycle")
			}
		})
		r.expect("busy", "mail", "loop1", "loop2", "a1", "b1", "a2", "a3", "idle")
	})
}

func TestOutOfCreditOnlyControlIsServedUntilHalfIsBack(t *testing.T) {
	inRig(t, []mailbox.LaneConfig{{Credits: 9}, {Credits: 9, Control: true}}, func(r *rig) {
		r.send(r.out, "1", "2", "3", "4")
		r.send(r.in[0], "data")
		r.box.RequestTurn()
		r.send(r.in[1], "control")
		r.expect("control", "idle")
		if err := r.activity.Wait(r.t.Context()); err != nil || r.box.UserMessageCount() != 1 {
			t.Errorf("an actor that is held back should be quiet and keep its batch: %v", err)
		}
		r.out.Pop()
		r.expect()
		r.out.Pop()
		if r.expect("turn", "data", "idle"); !r.box.FeltBackpressure() || r.box.FeltBackpressure() {
			t.Error("the wait should be reported once")
		}
	})
}

func TestAConsumerMayReturnCreditsBeforeHalfAreFree(t *testing.T) {
	inRig(t, nil, func(r *rig) {
		r.send(r.out, "1", "2", "3", "4")
		r.box.RequestTurn()
		state.Held(r.consumer).ReturnCredits()
		r.expect()
		r.out.Pop()
		r.expect()
		state.Held(r.consumer).ReturnCredits()
		r.expect("turn", "idle")
	})
}

func TestAPausedLaneWaitsWhileOthersFlow(t *testing.T) {
	inRig(t, []mailbox.LaneConfig{{Credits: 2}, {Credits: 2}}, func(r *rig) {
		r.meanwhile(func() {
			r.in[0].SetPaused(true)
			r.send(r.in[0], "a1", "a2")
			r.send(r.in[1], "b1")
		})
		r.expect("busy", "b1", "idle")
		if !r.in[0].Exhausted() || len(r.in[0].Parcels()) != 2 {
			t.Error("the paused lane should keep its batches and hold its producer back")
		}
		r.meanwhile(func() { r.in[0].SetPaused(false) })
		r.expect("busy", "a1", "a2", "idle")
	})
}

func TestHoldStopsTurnsAndFeedbackOnly(t *testing.T) {
	inRig(t, []mailbox.LaneConfig{{Credits: 9}, {ClosesCycle: true}}, func(r *rig) {
		r.box.Hold(true)
		r.box.RequestTurn()
		r.send(r.in[1], "loop")
		r.send(r.in[0], "data")
		r.expect("data", "idle")
		r.box.PostRead("read")
		r.expect("read")
		r.box.Hold(false)
		r.expect("turn", "loop", "idle")
	})
}

func TestARestartKeepsMailAndRetriesTheFailedMessageFirst(t *testing.T) {
	inRig(t, []mailbox.LaneConfig{{Credits: 9}, {Credits: 9}}, func(r *rig) {
		r.before = func(note string, message any) bool {
			r.before = nil
			r.send(r.in[0], "a2")
			r.send(r.in[1], "b1")
			r.box.PostUserMessage("mail")
			r.box.Fail(errors.New(note), message)
			return false
		}
		r.send(r.in[0], "a1")
		r.expect("a1", "started", "a1", "mail", "b1", "a2", "idle")
	})
}

func TestAQuickConsumerIsServedByItsProducer(t *testing.T) {
	inRig(t, []mailbox.LaneConfig{{Credits: 4}}, func(r *rig) {
		state.Held(r.box).Fuse(r.in[0])
		var fused []string
		r.before = func(note string, _ any) bool {
			if note != "idle" && calledFrom("(*Lane).push") {
				fused = append(fused, note)
			}
			if note == "slow" {
				time.Sleep(time.Second)
			}
			return true
		}
		for _, value := range []string{"first", "second", "slow", "after slow", "again"} {
			r.send(r.in[0], value)
			time.Sleep(2 * time.Second)
			r.expect(value, "idle")
		}
		if want := []string{"second", "slow", "again"}; !slices.Equal(fused, want) {
			t.Errorf("the producer served %q, want %q", fused, want)
		}
		if err := r.activity.Wait(t.Context()); err != nil || r.in[0].Exhausted() {
			t.Errorf("the consumer is still busy: %v", err)
		}
	})
}

func calledFrom(function string) bool { return strings.Contains(string(debug.Stack()), function) }

func TestACallThatOverfillsALaneWaits(t *testing.T) {
	for name, free := range map[string]func(*rig){
		"credit true":    func(r *rig) { r.out.Pop(); r.out.Pop(); r.out.Pop(); r.out.Pop(); r.out.Pop() },
		"overdraft true": func(r *rig) { r.box.GrantOverdraft() },
		"abort false":    func(r *rig) { r.box.Abort() },
	} {
		inRig(t, nil, func(r *rig) {
			outcome := make(chan bool, 1)
			r.meanwhile(func() {
				r.send(r.out, "1", "2", "3", "4", "5", "6", "7")
				outcome <- r.box.AwaitCredit()
			})
			if r.expect("busy"); len(outcome) > 0 {
				t.Error("it did not wait")
			}
			free(r)
			if got := fmt.Sprint(<-outcome); name[len(name)-len(got):] != got {
				t.Errorf("%s: got %s", name, got)
			}
		})
	}
}

func TestASharedBatchIsRecycledByItsLastReader(t *testing.T) {
	activity, pool := mailbox.NewActivity(), mailbox.NewPool[*int]()
	producer := mailbox.New(activity, nil)
	config := mailbox.LaneConfig{Credits: 1}
	lanes := []*mailbox.Lane{mailbox.Connect(producer, mailbox.New(activity, nil), config), mailbox.Connect(producer, mailbox.New(activity, nil), config)}
	batch := pool.Get()
	batch.Values = append(batch.Values, new(int))
	values := batch.Values
	batch.Send(lanes)
	if lanes[0].Pop(); pool.Get() == batch || !producer.OutOfCredit() {
		t.Fatal("the batch was released while a reader had it")
	}
	if lanes[1].Pop(); pool.Get() != batch || !batch.Empty() || values[0] != nil || producer.OutOfCredit() {
		t.Fatal("the batch did not come back empty")
	}
	cancelled, cancel := context.WithCancel(t.Context())
	if cancel(); !errors.Is(activity.Wait(cancelled), context.Canceled) {
		t.Error("Wait ignored its context")
	}
}

func TestAnInlineActorRunsOnItsSendersOneAtATime(t *testing.T) {
	box, starts, sum := &mailbox.Inline{}, 0, 0
	pid := system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch message := ctx.Message().(type) {
		case *actor.Started:
			starts++
		case int:
			sum += message
		case string:
			ctx.Send(ctx.Self(), 1)
			panic(message)
		}
	}, actor.WithMailbox(func() actor.Mailbox { return box })))
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			for range 1000 {
				system.Root.Send(pid, 1)
				box.Deliver(1)
			}
		})
	}
	senders.Wait()
	if system.Root.Send(pid, "crash"); sum != 16_001 || starts != 2 {
		t.Errorf("sum %d after %d starts", sum, starts)
	}
	if system.Root.Stop(pid); box.Deliver(1) {
		t.Error("a stopped actor took a message")
	}
}

func TestAWatchBehindAStopIsAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box, dispatcher := mailbox.New(mailbox.NewActivity(), nil), mailbox.NewDispatcher()
		queued := make(chan *actor.Future, 1)
		system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
			switch ctx.Message().(type) {
			case *actor.Started:
				system.Root.Stop(ctx.Self())
				queued <- system.Root.StopFuture(ctx.Self())
			case *actor.Stopped:
				box.Close()
			}
		}, actor.WithDispatcher(dispatcher), actor.WithMailbox(func() actor.Mailbox { return box })))
		if err := errors.Join((<-queued).Wait(), dispatcher.Wait(t.Context())); err != nil {
			t.Errorf("a watch that was queued: %v", err)
		}

		// A watcher may find the actor just before it stops, and post just after.
		late := actor.NewFuture(system, time.Minute)
		box.PostSystemMessage(&actor.Watch{Watcher: late.PID()})
		if err := late.Wait(); err != nil {
			t.Errorf("a watch that came late: %v", err)
		}
	})
}

func TestNoTupleStaysAliveOnceALaneIsEmpty(t *testing.T) {
	activity, pool := mailbox.NewActivity(), mailbox.NewPool[*int]()
	lane := mailbox.Connect(mailbox.New(activity, nil), mailbox.New(activity, nil), mailbox.LaneConfig{Credits: 8})
	var sent [][]*int
	for range 3 {
		batch := pool.Get()
		batch.Values = append(batch.Values, new(int))
		sent = append(sent, batch.Values)
		batch.Send([]*mailbox.Lane{lane})
	}
	lane.Pop()
	if reused := pool.Get(); !reused.Empty() || sent[0][0] != nil {
		t.Error("a batch that a busy reader released came back with its tuple")
	}
	lane.Pop()
	lane.Pop()
	if sent[1][0] != nil || sent[2][0] != nil {
		t.Error("the pool keeps a tuple alive")
	}
}

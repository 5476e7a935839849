package weir

import (
	"context"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/state"
)

// actorTarget is the application's actor that a sink sends to.
type actorTarget struct {
	system *actor.ActorSystem
	node   *actors.Node
	pid    *actor.PID
	// watcher is where the actor's death is announced, and deaths is what it receives.
	watcher *actor.PID
	deaths  replyBox
}

// replyBox is an address that keeps the first message it gets. Unlike a future,
// it can be waited for together with a context.
type replyBox chan any

func (b replyBox) SendUserMessage(_ *actor.PID, message any) {
	select {
	case b <- actor.UnwrapEnvelopeMessage(message):
	default:
	}
}

func (b replyBox) SendSystemMessage(pid *actor.PID, message any) { b.SendUserMessage(pid, message) }

func (b replyBox) Stop(*actor.PID) {}

func (t *actorTarget) newAddress() (replyBox, *actor.PID) {
	box, registry := make(replyBox, 1), t.system.ProcessRegistry
	pid, _ := registry.Add(box, "reply"+registry.NextId()) // the id is new, so it cannot be taken
	return box, pid
}

// tell sends a system message to the actor, and reports whether it is alive.
func (t *actorTarget) tell(message actor.SystemMessage) bool {
	process, alive := t.system.ProcessRegistry.Get(t.pid)
	if alive {
		process.SendSystemMessage(t.pid, message)
	}
	return alive
}

func (t *actorTarget) errDead() error { return Fatal(fmt.Errorf("actor %s has stopped", t.pid.Id)) }

// checkAlive comes before each message. One to a dead actor would be a dead letter, which leaves a goroutine behind for a while.
func (t *actorTarget) checkAlive() error {
	if _, alive := t.system.ProcessRegistry.Get(t.pid); !alive {
		return t.errDead()
	}
	return nil
}

func (t *actorTarget) Open(context.Context) error {
	t.deaths, t.watcher = t.newAddress()
	if !t.tell(&actor.Watch{Watcher: t.watcher}) {
		t.system.ProcessRegistry.Remove(t.watcher)
		return t.errDead()
	}
	return nil
}

func (t *actorTarget) Close() error {
	t.tell(&actor.Unwatch{Watcher: t.watcher})
	t.system.ProcessRegistry.Remove(t.watcher)
	return nil
}

// request sends a message and returns the reply. If there is none within the
// patience, it calls overdue once, and gives up if that returns an error.
func (t *actorTarget) request(ctx context.Context, message any, patience time.Duration, overdue func() error) (reply any, err error) {
	if err := t.checkAlive(); err != nil {
		return nil, err
	}
	// Each request has its own address, so a late reply cannot pass for the next one's.
	replies, sender := t.newAddress()
	defer t.system.ProcessRegistry.Remove(sender)
	clock, due := state.Held(t.node).Clock(), make(replyBox, 1)
	cancel := clock.At(clock.Now().Add(patience), func() { due.SendUserMessage(nil, struct{}{}) })
	defer cancel()
	t.system.Root.RequestWithCustomSender(t.pid, message, sender)
	for err == nil {
		select {
		case reply := <-replies:
			return t.accept(reply)
		case <-due:
			err = overdue()
		case <-t.deaths:
			t.deaths.SendUserMessage(nil, struct{}{}) // it is announced once, and holds for later requests
			err = t.errDead()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if len(replies) > 0 {
		return t.accept(<-replies)
	}
	return nil, err
}

func (t *actorTarget) accept(reply any) (any, error) {
	if _, dead := reply.(*actor.DeadLetterResponse); dead {
		return nil, t.errDead()
	}
	return reply, nil
}

package weir

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/actors"
)

// ToActor adds a sink that sends each tuple to an actor as a request, and waits
// for the reply before the next. The pipeline must be built [WithActorSystem].
//
// A reply that is an error fails the tuple, which is then tried again like any
// other. So does no reply within the timeout, as when the actor panicked; a slow
// actor may therefore get a tuple twice. If the actor has stopped, the run fails.
func ToActor[T any](stream Stream[T], target *actor.PID, timeout time.Duration) *Operator {
	sink := &actorSink[T]{target: target, timeout: timeout}
	op := To(stream, sink)
	op.Require(target != nil && timeout > 0, "it needs an actor, and a timeout above zero")
	sink.system, sink.node = op.actorSystem(), op.node
	return op
}

type actorSink[T any] struct {
	system  *actor.ActorSystem
	node    *actors.Node
	target  *actor.PID
	timeout time.Duration
	// watcher is where the target's death is announced, and deaths is what it receives.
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

func (s *actorSink[T]) newAddress() (replyBox, *actor.PID) {
	box, registry := make(replyBox, 1), s.system.ProcessRegistry
	pid, _ := registry.Add(box, "reply"+registry.NextId()) // the id is new, so it cannot be taken
	return box, pid
}

// tell sends a system message to the target, and reports whether it is alive.
func (s *actorSink[T]) tell(message actor.SystemMessage) bool {
	process, alive := s.system.ProcessRegistry.Get(s.target)
	if alive {
		process.SendSystemMessage(s.target, message)
	}
	return alive
}

func (s *actorSink[T]) errDead() error { return Fatal(fmt.Errorf("actor %s has stopped", s.target.Id)) }

func (s *actorSink[T]) Open(context.Context) error {
	if s.deaths, s.watcher = s.newAddress(); !s.tell(&actor.Watch{Watcher: s.watcher}) {
		s.system.ProcessRegistry.Remove(s.watcher)
		return s.errDead()
	}
	return nil
}

func (s *actorSink[T]) Close() error {
	s.tell(&actor.Unwatch{Watcher: s.watcher})
	s.system.ProcessRegistry.Remove(s.watcher)
	return nil
}

func (s *actorSink[T]) Write(ctx context.Context, tuple T) error {
	// A request to a dead actor would be a dead letter, which leaves a goroutine behind for a while.
	if _, alive := s.system.ProcessRegistry.Get(s.target); !alive {
		return s.errDead()
	}
	// Each request has its own address, so a late reply cannot pass for the next one's.
	replies, sender := s.newAddress()
	defer s.system.ProcessRegistry.Remove(sender)
	clock := s.node.Clock()
	cancel := clock.At(clock.Now().Add(s.timeout), func() { replies.SendUserMessage(sender, errNoReply) })
	defer cancel()
	s.system.Root.RequestWithCustomSender(s.target, tuple, sender)
	select {
	case reply := <-replies:
		return s.outcome(reply)
	case <-s.deaths:
		if len(replies) > 0 {
			return s.outcome(<-replies)
		}
		return s.errDead()
	case <-ctx.Done():
		return ctx.Err()
	}
}

var errNoReply = errors.New("no reply within the timeout")

func (s *actorSink[T]) outcome(reply any) error {
	switch reply := reply.(type) {
	case *actor.DeadLetterResponse:
		return s.errDead()
	case error:
		return fmt.Errorf("actor %s: %w", s.target.Id, reply)
	default:
		return nil
	}
}

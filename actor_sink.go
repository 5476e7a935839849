package weir

import (
	"context"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// ToActor adds a sink that sends each tuple to an actor as a request, and waits
// for the reply before the next. The pipeline must be built [WithActorSystem].
// For an actor that does not reply, use [ToPlainActor].
//
// A reply that is an error fails the tuple, which is then tried again like any
// other. So does no reply within the timeout, as when the actor panicked; a slow
// actor may therefore get a tuple twice. If the actor has stopped, the run fails.
func ToActor[T any](stream Stream[T], target *actor.PID, timeout time.Duration) *Operator {
	sink := &actorSink[T]{timeout: timeout}
	op := To(stream, sink)
	op.Require(target != nil && timeout > 0, "it needs an actor, and a timeout above zero")
	sink.actorTarget = actorTarget{system: op.actorSystem(), node: op.node, pid: target}
	return op
}

type actorSink[T any] struct {
	actorTarget
	timeout    time.Duration
	hasReplied bool
}

func (s *actorSink[T]) Write(ctx context.Context, tuple T) error {
	reply, err := s.request(ctx, tuple, s.timeout, s.errNoReply)
	if err != nil {
		return err
	}
	s.hasReplied = true
	if refusal, refused := reply.(error); refused {
		return fmt.Errorf("actor %s: %w", s.pid.Id, refusal)
	}
	return nil
}

// errNoReply is not fatal even for an actor that has never replied: it may be slow, or have panicked on its first tuple.
func (s *actorSink[T]) errNoReply() error {
	if s.hasReplied {
		return fmt.Errorf("actor %s: no reply within the timeout", s.pid.Id)
	}
	return fmt.Errorf("actor %s: no reply within the timeout, nor to any tuple before; have it call Respond, or use weir.ToPlainActor, which needs no reply", s.pid.Id)
}

// plainActorPatience is how long a plain actor may take over a batch before the report says so.
const plainActorPatience = 10 * time.Second

// ToPlainActor adds a sink that sends each tuple to an actor once, in order, and
// expects no reply. The pipeline must be built [WithActorSystem].
//
// After each batch it sends an [actor.Touch], which the actor should ignore and
// Proto.Actor answers, and waits for that answer. So a slow actor holds the pipeline
// back, and a flush, a checkpoint or the end of the run covers only what the actor has
// handled. A router does not pass the Touch to all its actors, and needs [ToActor].
//
// A tuple on which the actor panics is not sent again. After a crash or a reset, the actor
// gets again what came since the last checkpoint. If the actor has stopped, the run fails.
func ToPlainActor[T any](stream Stream[T], target *actor.PID) *Operator {
	op := NewOperator(stream.pipeline, "sink")
	op.Require(target != nil, "it needs an actor")
	to := &actorTarget{system: op.actorSystem(), node: op.node, pid: target}
	op.OnOpen(func() error { return to.Open(op.Context()) })
	op.OnClose(to.Close)
	NewInput(op, "in", stream).OnBatch(func(batch *Batch[T]) error {
		if len(batch.Tuples) == 0 {
			return nil
		}
		for i, tuple := range batch.Tuples {
			if err := to.checkAlive(); err != nil {
				return err
			}
			to.system.Root.Send(target, tuple)
			batch.Done = i + 1
		}
		return to.awaitMailbox(op.Context())
	})
	return op
}

// awaitMailbox returns once the actor has handled all that it was sent.
func (t *actorTarget) awaitMailbox(ctx context.Context) error {
	_, err := t.request(ctx, &actor.Touch{}, plainActorPatience, func() error {
		SetOutage(ctx, fmt.Errorf("actor %s has not worked through its mailbox, or does not answer *actor.Touch", t.pid.Id))
		return nil
	})
	if err == nil {
		SetOutage(ctx, nil)
	}
	return err
}

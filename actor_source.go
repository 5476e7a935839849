package weir

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/internal/wait"
)

// Admitted is an [ActorFeed]'s answer to a tuple that the pipeline has taken.
// [Run.Flush] and [Run.Checkpoint] cover the tuple from then on.
type Admitted struct{}

// ActorFeed is a source that the application's actors send tuples to. It answers each
// request with [Admitted] once there is room, or with an error, such as
// [ErrClosed], if the tuple was not taken. A sender that waits for each answer is
// thereby held back; the tuples of one that does not wait pile up without limit.
//
// Stopping its actor ends its stream, after the tuples that wait. Like a [Feed], it cannot replay.
type ActorFeed[T any] struct {
	source *actorSource[T]
	stream Stream[T]
}

// NewActorFeed adds an actor feed to a pipeline that was built [WithActorSystem].
func NewActorFeed[T any](p *Pipeline) *ActorFeed[T] {
	s := &actorSource[T]{arrived: make(chan struct{}, 1)}
	stream := from(p, s, s.backlog)
	op := stream.Operator()
	s.system, s.refused = op.actorSystem(), op.DropCounter("refused")
	op.node.Hooks.Seal, op.node.Hooks.Finish = func() { s.seal(nil) }, s.finish
	return &ActorFeed[T]{s, stream}
}

// actorSystem returns the application's system, and fails the build if there is none.
func (op *Operator) actorSystem() *actor.ActorSystem {
	system := op.pipeline.declared.Config.System
	op.Require(system != nil, "it talks to the application's actors, so the pipeline needs WithActorSystem")
	return system
}

// Stream returns the tuples that are admitted.
func (f *ActorFeed[T]) Stream() Stream[T] { return f.stream }

// PID returns the actor to send requests to, or nil before [Pipeline.Start]. It stops when the run ends.
func (f *ActorFeed[T]) PID() *actor.PID { return f.source.pid.Load() }

// actorSource is the [Source] behind an actor feed, and the process behind its PID. It has
// no mailbox, in which a Stop would overtake tuples, and it never blocks a sender.
type actorSource[T any] struct {
	system  *actor.ActorSystem
	refused Counter
	pid     atomic.Pointer[actor.PID]
	arrived chan struct{}

	mu              sync.Mutex
	waiting         []actorRequest[T]
	watchers        actor.PIDSet
	sealed, stopped bool
	// end is what Read returns after the last tuple.
	end error
}

type actorRequest[T any] struct {
	tuple  T
	sender *actor.PID
}

func (s *actorSource[T]) Open(context.Context) error {
	if registry := s.system.ProcessRegistry; s.pid.Load() == nil {
		pid, _ := registry.Add(s, "feed"+registry.NextId()) // the id is new, so it cannot be taken
		s.pid.Store(pid)
	}
	return nil
}

func (s *actorSource[T]) Close() error { return nil }

func (s *actorSource[T]) SendUserMessage(pid *actor.PID, envelope any) {
	_, message, sender := actor.UnwrapEnvelope(envelope)
	switch message := message.(type) {
	case *actor.PoisonPill:
		s.Stop(pid)
	case *actor.Touch: // every actor answers it
		s.answer(sender, &actor.Touched{Who: pid})
	case T:
		if !s.enqueue(actorRequest[T]{message, sender}) {
			s.refuse(sender, ErrClosed)
		}
	default:
		s.refuse(sender, fmt.Errorf("the actor feed takes %v, not %T", reflect.TypeFor[T](), message))
	}
}

func (s *actorSource[T]) SendSystemMessage(pid *actor.PID, message any) {
	switch message := message.(type) {
	case *actor.Stop:
		s.Stop(pid)
	case *actor.Watch:
		s.mu.Lock()
		s.watchers.Add(message.Watcher)
		s.mu.Unlock()
		s.tellWatchers()
	case *actor.Unwatch:
		s.mu.Lock()
		s.watchers.Remove(message.Watcher)
		s.mu.Unlock()
	}
}

func (s *actorSource[T]) Stop(pid *actor.PID) {
	s.seal(io.EOF)
	s.system.ProcessRegistry.Remove(pid)
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.tellWatchers()
}

// tellWatchers sends each watcher one Terminated, if the process has stopped.
func (s *actorSource[T]) tellWatchers() {
	var watchers actor.PIDSet
	s.mu.Lock()
	if s.stopped {
		watchers, s.watchers = s.watchers, actor.PIDSet{}
	}
	s.mu.Unlock()
	for _, watcher := range watchers.Values() {
		if process, alive := s.system.ProcessRegistry.Get(watcher); alive {
			process.SendSystemMessage(watcher, &actor.Terminated{Who: s.pid.Load()})
		}
	}
}

func (s *actorSource[T]) enqueue(request actorRequest[T]) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.sealed {
		s.waiting = append(s.waiting, request)
		wait.Notify(s.arrived)
	}
	return !s.sealed
}

func (s *actorSource[T]) refuse(sender *actor.PID, cause error) {
	s.refused.Add(1)
	s.answer(sender, cause)
}

func (s *actorSource[T]) answer(sender *actor.PID, message any) {
	if sender != nil {
		s.system.Root.Send(sender, message)
	}
}

func (s *actorSource[T]) seal(end error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.sealed {
		s.sealed, s.end = true, end
	}
	wait.Notify(s.arrived)
}

// take removes up to count requests, and says what follows them if they are the last.
func (s *actorSource[T]) take(count int) (requests []actorRequest[T], end error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if count < len(s.waiting) {
		requests, s.waiting = s.waiting[:count], s.waiting[count:]
		return requests, nil
	}
	requests, s.waiting = s.waiting, nil
	return requests, s.end
}

// backlog admits no one while the pipeline is full, unless no more can come.
func (s *actorSource[T]) backlog(outOfCredit bool) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if outOfCredit && !s.sealed {
		return 0
	}
	return len(s.waiting)
}

func (s *actorSource[T]) Read(ctx context.Context, fetch *Fetch[T]) error {
	for {
		requests, end := s.take(cap(fetch.Values))
		for _, request := range requests {
			fetch.Values = append(fetch.Values, request.tuple)
			s.answer(request.sender, Admitted{})
		}
		if len(requests) > 0 || end != nil {
			return end
		}
		select {
		case <-s.arrived:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *actorSource[T]) finish() {
	s.seal(nil)
	requests, _ := s.take(s.backlog(false))
	for _, request := range requests {
		s.refuse(request.sender, ErrClosed)
	}
	if pid := s.pid.Load(); pid != nil {
		s.Stop(pid)
	}
}

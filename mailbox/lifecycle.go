package mailbox

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/internal/panics"
)

// lifecycle does what Proto.Actor expects of any mailbox: it recovers panics
// and honours suspension. Only the goroutine that serves the actor uses it.
type lifecycle struct {
	invoker   actor.MessageInvoker
	suspended bool
	stopping  bool
}

func (l *lifecycle) invokeSystem(message any) {
	defer func() { l.escalatePanic(recover(), message) }()
	switch message.(type) {
	case *actor.SuspendMailbox:
		l.suspended = true
		return
	case *actor.ResumeMailbox:
		l.suspended = l.stopping
		return
	case *actor.Restart:
		// Proto.Actor would revive an actor that is waiting for its children to stop.
		if l.stopping {
			return
		}
		// It would also give user mail to the old instance during that wait.
		l.suspended = true
	case *actor.Stop:
		l.suspended, l.stopping = true, true
	}
	l.invoker.InvokeSystemMessage(message)
}

func (l *lifecycle) invokeUser(message any) {
	returned := false // recover is slow even without a panic
	defer func() {
		if !returned {
			l.escalatePanic(recover(), message)
		}
	}()
	l.invoker.InvokeUserMessage(message)
	returned = true
}

func (l *lifecycle) escalatePanic(recovered, message any) {
	if recovered != nil {
		l.invoker.EscalateFailure(panics.Capture(recovered), message)
	}
}

// supervise handles the children's failures in system, which mu guards. This is
// safe in the middle of a message: handling a failure leaves the context alone.
func (l *lifecycle) supervise(mu *sync.Mutex, system *queue[any]) {
	for {
		mu.Lock()
		failure, found := system.take(func(message any) bool {
			_, isFailure := message.(*actor.Failure)
			return isFailure
		})
		mu.Unlock()
		if !found {
			return
		}
		l.invokeSystem(failure)
	}
}

// answerWatch has a stopped actor answer message with Terminated if it is a Watch.
// That changes nothing in the actor, so any goroutine may do it.
func answerWatch(stopped actor.MessageInvoker, message any) {
	if _, ok := message.(*actor.Watch); ok {
		stopped.InvokeSystemMessage(message)
	}
}

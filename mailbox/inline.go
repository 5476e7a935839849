package mailbox

import (
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
)

// Inline is a mailbox with no goroutine: the actor runs on the goroutine of
// whoever gives it a message, one message at a time. That makes a message
// nearly as cheap as a call. The zero value is ready.
type Inline struct {
	serving sync.Mutex // held while the actor runs; guards life
	life    lifecycle
	// unseen is set by each post, and cleared by whoever is about to look at the queues.
	unseen atomic.Bool

	mu           sync.Mutex
	system, user queue[any]
}

// RegisterHandlers implements actor.Mailbox.
func (m *Inline) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	m.life.invoker = invoker
}

// Start implements actor.Mailbox.
func (m *Inline) Start() {}

// UserMessageCount implements actor.Mailbox.
func (m *Inline) UserMessageCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.user.size
}

// HasMail reports whether something was posted that nobody has looked at yet.
func (m *Inline) HasMail() bool { return m.unseen.Load() }

// PostUserMessage implements actor.Mailbox.
func (m *Inline) PostUserMessage(message any) { m.post(&m.user, message) }

// PostSystemMessage implements actor.Mailbox.
func (m *Inline) PostSystemMessage(message any) { m.post(&m.system, message) }

func (m *Inline) post(to *queue[any], message any) {
	m.mu.Lock()
	to.push(message)
	m.mu.Unlock()
	m.unseen.Store(true)
	m.serve()
}

// Deliver runs the actor on message and returns when it is done. It reports
// false, having done nothing, if the actor is suspended or has stopped.
func (m *Inline) Deliver(message any) bool {
	m.serving.Lock()
	ready := !m.life.suspended
	if ready {
		m.life.invokeUser(message)
	}
	m.serving.Unlock()
	if m.unseen.Load() {
		m.serve()
	}
	return ready
}

// Fail reports to its supervisor that the actor failed. The actor calls it.
func (m *Inline) Fail(reason error) { m.life.invoker.EscalateFailure(reason, nil) }

// Supervise is [Mailbox.Supervise] for an inline actor.
func (m *Inline) Supervise() { m.life.supervise(&m.mu, &m.system) }

// serve empties the queues, unless the actor is running: then whoever runs it does.
func (m *Inline) serve() {
	for m.unseen.Load() && m.serving.TryLock() {
		m.unseen.Store(false)
		for m.serveOne() {
		}
		m.serving.Unlock()
	}
}

func (m *Inline) serveOne() bool {
	m.mu.Lock()
	switch {
	case m.system.size > 0:
		message := m.system.pop()
		m.mu.Unlock()
		m.life.invokeSystem(message)
	case m.user.size > 0 && !m.life.suspended:
		message := m.user.pop()
		m.mu.Unlock()
		m.life.invokeUser(message)
	default:
		m.mu.Unlock()
		return false
	}
	return true
}

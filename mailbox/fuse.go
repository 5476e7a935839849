package mailbox

import "time"

// cheapBatch is how long a consumer may take over a batch and still be served on
// its producer's goroutine. Beyond it a core of its own is worth the handover.
const cheapBatch = 250 * time.Microsecond

// Fuse lets the producer of one of the mailbox's lanes serve it, whenever it is idle and its last batch
// was quick. The producer must send only between calls of user code, since it is then open to ReadWhileHosting.
func (innerMailbox) Fuse(lane *Lane) { lane.fusable = true }

// Hosting reports whether the actor's goroutine is serving one of its consumers. Any goroutine may call it.
func (m innerMailbox) Hosting() bool { return m.box.hosting.Load() }

// ReadWhileHosting runs read on the caller's goroutine if the actor is hosting, and
// reports whether it did. The actor stands still meanwhile. A read that waited
// in the mailbox would wait for ever if it came from that very consumer.
func (m innerMailbox) ReadWhileHosting(read func()) bool {
	m.box.standstill.Lock()
	defer m.box.standstill.Unlock()
	if !m.box.hosting.Load() {
		return false
	}
	read()
	return true
}

func (m *Mailbox) endHosting() {
	m.standstill.Lock()
	m.hosting.Store(false)
	m.standstill.Unlock()
}

// canLend reports whether the mailbox's own goroutine is waiting between two messages.
func (m *Mailbox) canLend() bool { return m.parked && !m.waitsInCall && !m.needsOwnGoroutine() }

// needsOwnGoroutine is true of all that belongs to the actor's supervision.
func (m *Mailbox) needsOwnGoroutine() bool {
	return m.stopped || m.aborted || m.departures.size > 0 || m.system.size > 0 || m.life.suspended
}

// serveHere does the actor's work on the caller's goroutine, while its own stays
// parked. So a batch passes a chain of stages in one core's cache, and each stage
// is still an actor with its own mailbox and supervisor. The lock is held.
func (m *Mailbox) serveHere() {
	m.parked, m.lent = false, true
	m.endBlocked()
	m.wakeForWork()
	for !m.needsOwnGoroutine() {
		message := m.pick()
		if message == nil {
			break
		}
		m.mu.Unlock()
		m.invoke(message)
		m.mu.Lock()
	}
	m.parked, m.lent = true, false
	if m.needsOwnGoroutine() || m.reads.size > 0 || m.chore != nil {
		m.unpark()
		return
	}
	m.uncount()
	if m.OutOfCredit() {
		m.blockedSince = time.Now()
	}
}

// invoke runs the actor on user mail, and notes what a batch from a fusable lane cost.
func (m *Mailbox) invoke(message any) {
	if lane, ok := message.(*Lane); !ok || !lane.fusable {
		m.life.invokeUser(message)
		return
	}
	began := time.Now()
	m.life.invokeUser(message)
	cheap := time.Since(began) < cheapBatch
	m.mu.Lock()
	m.cheap = cheap
	m.mu.Unlock()
}

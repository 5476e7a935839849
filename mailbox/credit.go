package mailbox

import "time"

// creditSlack is how far one step may overfill a lane before it must wait. An
// ordinary step ends within it, and so never waits with a call half done.
const creditSlack = 2

// OutOfCredit reports whether any lane that the actor feeds is full.
func (m *Mailbox) OutOfCredit() bool {
	for _, lane := range m.outgoing {
		if lane.exhausted.Load() {
			return true
		}
	}
	return false
}

func (m *Mailbox) overfills() bool {
	for _, lane := range m.outgoing {
		if lane.exhausted.Load() && lane.Len() > lane.Credits+creditSlack {
			return true
		}
	}
	return false
}

// AwaitCredit keeps memory bounded while a single call submits without end: it
// waits while the actor has overfilled a lane. It returns false once aborted.
// On its producer's goroutine it does not wait, as that would stop the producer's mail too.
func (m *Mailbox) AwaitCredit() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for !m.aborted && !m.overdraft && !m.lent && m.overfills() {
		m.waitsInCall = true
		m.uncount()
		m.park(true)
		m.runChore()
		m.waitsInCall = false
	}
	m.wakeForWork()
	return !m.aborted
}

// GrantOverdraft lets an actor that waits in [Mailbox.AwaitCredit] finish its
// call, as it must before its state can be saved. It reports whether one waited.
func (m *Mailbox) GrantOverdraft() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waitsInCall {
		m.overdraft = true
		m.wakeForWork()
	}
	return m.waitsInCall
}

// FeltBackpressure reports whether the actor has waited for credit since the last call.
func (m *Mailbox) FeltBackpressure() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	felt := m.feltBackpressure
	m.feltBackpressure = false
	return felt
}

// Blocked returns how long the actor has waited for credit, a wait in progress included.
func (m *Mailbox) Blocked() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.blockedSince.IsZero() {
		return m.blocked
	}
	return m.blocked + time.Since(m.blockedSince)
}

// ReturnCredits wakes each producer that has any credit, without waiting for half of its lane to be free. Any goroutine may call it.
func (m innerMailbox) ReturnCredits() {
	for _, lane := range m.box.incoming {
		m.box.mu.Lock()
		replenished := lane.replenish(lane.Credits - 1)
		m.box.mu.Unlock()
		if replenished {
			lane.wakeProducer(false)
		}
	}
}

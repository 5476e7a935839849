package mailbox

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/internal/state"
)

// Turn is the message that answers [Mailbox.RequestTurn].
type Turn struct{}

// Idle is the message that an actor gets once each time it runs out of work.
type Idle struct{}

// Mailbox serves one actor on one long-lived goroutine. In order of priority it
// delivers system mail, a message to be retried, user mail, and then turns and
// lanes in rotation. Turns and data lanes wait while the actor is out of credit.
//
// It outlives restarts of its actor, and after [Mailbox.Reset] can serve a new one.
type Mailbox struct {
	activity *Activity
	// interrupt, if set, is called after mail is posted, to end a wait inside the actor.
	interrupt          func()
	incoming, outgoing []*Lane
	wake               chan struct{}

	// hosting ends only under standstill.
	hosting    atomic.Bool
	standstill sync.Mutex

	mu           sync.Mutex
	life         lifecycle
	dispatcher   actor.Dispatcher
	system, user queue[any]
	reads        queue[any]
	// departures tell of stopped children. They go first, or a second restart or a
	// stop would stop those children again, and each such message is a dead letter.
	departures queue[any]
	// afterHold is user mail that waits for the hold to end.
	afterHold []any
	retry     any
	// chore is what RunSoon was given.
	chore    func()
	nextLane int
	// departed is the actor once the goroutine has ended. It still answers watchers.
	departed actor.MessageInvoker

	wantsTurn, tookTurn bool
	tookRead            bool
	owesIdle            bool
	held, overdraft     bool
	aborted, stopped    bool
	waitsInCall         bool
	feltBackpressure    bool

	// blocked sums the finished waits for credit; blockedSince is zero outside one.
	blocked      time.Duration
	blockedSince time.Time

	// cheap says that the last batch from a fusable lane was quick, and lent that its producer is serving the actor.
	cheap, lent bool

	parked  bool
	counted bool // whether activity counts this mailbox as busy

	innerHolder //nolint:unused // package state calls its promoted method
}

// innerMailbox has the methods that only package actors uses; see [state.Holder].
type innerMailbox struct{ box *Mailbox }

type innerHolder = state.Holder[innerMailbox] //nolint:unused // as in Mailbox

// New returns a mailbox that reports to activity. If interrupt is not nil it is
// called whenever there is mail for an actor that may be waiting on something else.
func New(activity *Activity, interrupt func()) *Mailbox {
	if interrupt == nil {
		interrupt = func() {}
	}
	m := &Mailbox{activity: activity, interrupt: interrupt, wake: make(chan struct{}, 1), owesIdle: true}
	*state.Held(m) = innerMailbox{m}
	return m
}

// RegisterHandlers implements actor.Mailbox.
func (m *Mailbox) RegisterHandlers(invoker actor.MessageInvoker, dispatcher actor.Dispatcher) {
	m.life.invoker, m.dispatcher = invoker, dispatcher
}

// Start implements actor.Mailbox. It schedules one function, which returns once [Mailbox.Close] is called.
func (m *Mailbox) Start() { m.dispatcher.Schedule(m.run) }

// UserMessageCount implements actor.Mailbox.
func (m *Mailbox) UserMessageCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	count := m.user.size + m.reads.size
	for _, lane := range m.incoming {
		count += lane.parcels.size
	}
	return count
}

// PostUserMessage implements actor.Mailbox.
func (m *Mailbox) PostUserMessage(message any) { m.change(func() { m.user.push(message) }) }

// PostSystemMessage implements actor.Mailbox.
func (m *Mailbox) PostSystemMessage(message any) {
	to := &m.system
	if _, ok := message.(*actor.Terminated); ok {
		to = &m.departures
	}
	var departed actor.MessageInvoker
	m.change(func() {
		departed = m.departed
		if departed == nil {
			to.push(message)
		}
	})
	if departed != nil {
		answerWatch(departed, message)
	}
}

// PostRead posts a message that changes nothing. It does not count as activity,
// so no number of readers keeps a pipeline from falling quiet.
func (m *Mailbox) PostRead(message any) {
	m.mu.Lock()
	m.reads.push(message)
	m.unpark()
	m.mu.Unlock()
	m.interrupt()
}

// RunSoon runs a function on the actor's goroutine: between two messages, or while a call waits
// for credit. It does not count as activity. There is one at a time, and none runs once aborted.
func (m innerMailbox) RunSoon(chore func()) {
	m.box.mu.Lock()
	m.box.chore = chore
	m.box.unpark()
	m.box.mu.Unlock()
	m.box.interrupt()
}

// runChore reports whether there was one. It lets go of the lock meanwhile.
func (m *Mailbox) runChore() bool {
	chore := m.chore
	if chore == nil || m.aborted {
		return false
	}
	m.chore = nil
	m.mu.Unlock()
	defer m.mu.Lock()
	chore()
	return true
}

// Hold stops or resumes turns and the lanes that feed data back, which are what
// could keep the actor busy without outside input. Resuming ends an overdraft.
func (m *Mailbox) Hold(held bool) {
	m.change(func() {
		m.held, m.overdraft = held, false
		if !held {
			for _, message := range m.afterHold {
				m.user.push(message)
			}
			m.afterHold = nil
		}
	})
}

// PostAfterHold posts user mail that is not delivered before a current [Mailbox.Hold] has ended.
func (m *Mailbox) PostAfterHold(message any) {
	m.change(func() {
		if m.held {
			m.afterHold = append(m.afterHold, message)
		} else {
			m.user.push(message)
		}
	})
}

// Abort stops all delivery but that of system mail, and ends [Mailbox.AwaitCredit].
func (m *Mailbox) Abort() { m.change(func() { m.aborted = true }) }

// Close ends the goroutine. The actor calls it when it has stopped.
func (m *Mailbox) Close() { m.change(func() { m.stopped = true }) }

func (m *Mailbox) change(apply func()) {
	m.mu.Lock()
	apply()
	m.wakeForWork()
	m.mu.Unlock()
	m.interrupt()
}

// RequestTurn asks for one [Turn], to be delivered when there is credit for its output.
func (m *Mailbox) RequestTurn() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wantsTurn = true
	m.wakeForWork()
}

// Fail reports that the actor failed on message. Its supervisor is told, and
// the same message is the first that the restarted actor gets.
func (m *Mailbox) Fail(reason error, message any) {
	m.mu.Lock()
	m.retry = message
	m.mu.Unlock()
	m.life.invoker.EscalateFailure(reason, message)
}

// Supervise handles the failures that the actor's inline children have just
// reported, without waiting for the actor's current message to end.
func (m *Mailbox) Supervise() { m.life.supervise(&m.mu, &m.system) }

// Reset empties a closed mailbox and its lanes for a new actor. Reads stay queued.
func (m *Mailbox) Reset() {
	for _, lane := range m.incoming {
		for lane.Len() > 0 {
			lane.Pop()
		}
		lane.SetPaused(false)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.life, m.departed, m.afterHold, m.retry, m.chore = lifecycle{}, nil, nil, nil, nil
	m.departures, m.system, m.user = queue[any]{}, queue[any]{}, queue[any]{}
	m.wantsTurn, m.held, m.overdraft, m.aborted, m.stopped, m.owesIdle = false, false, false, false, false, true
}

func (m *Mailbox) run() {
	for {
		message, system := m.next()
		switch {
		case message == nil:
			m.depart()
			return
		case system:
			m.life.invokeSystem(message)
		default:
			m.invoke(message)
		}
	}
}

// depart answers the watchers whose mail was behind the Stop.
func (m *Mailbox) depart() {
	m.mu.Lock()
	departed, unread := m.life.invoker, m.system
	m.departed, m.system = departed, queue[any]{}
	m.mu.Unlock()
	for unread.size > 0 {
		answerWatch(departed, unread.pop())
	}
}

// next waits for the next message, and returns nil once the mailbox is closed.
func (m *Mailbox) next() (message any, system bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.runChore(); !m.stopped; m.runChore() {
		if m.departures.size > 0 {
			return m.departures.pop(), true
		}
		if m.system.size > 0 {
			return m.system.pop(), true
		}
		if m.life.suspended || m.aborted {
			// A restart is unfinished work, so the mailbox stays counted.
			m.park(false)
			continue
		}
		if message := m.pick(); message != nil {
			// A turn may wait for input, and the reads behind it have used up their interrupts.
			if _, turn := message.(Turn); turn && (m.reads.size > 0 || m.chore != nil) {
				m.interrupt()
			}
			return message, false
		}
		m.uncount()
		if m.reads.size > 0 {
			return m.reads.pop(), false
		}
		m.park(m.OutOfCredit())
	}
	m.uncount()
	return nil, false
}

func (m *Mailbox) pick() any {
	if message := m.retry; message != nil {
		m.retry = nil
		return message
	}
	m.tookRead = m.reads.size > 0 && !m.tookRead
	if m.tookRead {
		return m.reads.pop()
	}
	if message := m.pickWork(); message != nil {
		m.owesIdle = true
		return message
	}
	if m.owesIdle {
		m.owesIdle = false
		return Idle{}
	}
	return nil
}

func (m *Mailbox) pickWork() any {
	if m.user.size > 0 {
		return m.user.pop()
	}
	outOfCredit := m.OutOfCredit()
	turnDue := m.wantsTurn && !m.held && !outOfCredit
	if !turnDue || m.tookTurn {
		if lane := m.pickLane(outOfCredit); lane != nil {
			m.tookTurn = false
			return lane
		}
	}
	if turnDue {
		m.wantsTurn, m.tookTurn = false, true
		return Turn{}
	}
	return nil
}

func (m *Mailbox) pickLane(outOfCredit bool) *Lane {
	for _, lane := range m.incoming {
		if lane.ClosesCycle && m.canServe(lane, outOfCredit) {
			return lane
		}
	}
	for range m.incoming {
		lane := m.incoming[m.nextLane]
		m.nextLane++
		if m.nextLane == len(m.incoming) {
			m.nextLane = 0
		}
		if m.canServe(lane, outOfCredit) {
			return lane
		}
	}
	return nil
}

func (m *Mailbox) canServe(lane *Lane, outOfCredit bool) bool {
	if lane.parcels.size == 0 || lane.paused {
		return false
	}
	return lane.Control || !outOfCredit && (!m.held || !lane.ClosesCycle)
}

// park releases the lock until someone unparks the mailbox.
func (m *Mailbox) park(backpressure bool) {
	if m.chore != nil && !m.aborted {
		return // it came while the last one ran
	}
	m.parked = true
	if backpressure {
		m.blockedSince = time.Now()
	}
	m.mu.Unlock()
	<-m.wake
	m.mu.Lock()
	m.endBlocked()
}

func (m *Mailbox) endBlocked() {
	if !m.blockedSince.IsZero() {
		m.blocked += time.Since(m.blockedSince)
		m.blockedSince, m.feltBackpressure = time.Time{}, true
	}
}

func (m *Mailbox) unpark() {
	if m.parked {
		m.parked = false
		m.wake <- struct{}{}
	}
}

func (m *Mailbox) wakeForWork() {
	if !m.counted && !m.stopped {
		m.counted = true
		m.activity.Begin()
	}
	m.unpark()
}

// wakeBeside is wakeForWork from the other end of a lane. After a large batch the caller is likely to go on
// working, so the actor should start on another core. Go saves the goroutine that became ready last for the
// caller's core, and an idle core sleeps about 50 µs before it takes that one. So an empty goroutine becomes the last.
func (m *Mailbox) wakeBeside(large bool) {
	parked := m.parked
	m.wakeForWork()
	if parked && large {
		go func() {}()
	}
}

func (m *Mailbox) uncount() {
	if m.counted {
		m.counted = false
		m.activity.End()
	}
}

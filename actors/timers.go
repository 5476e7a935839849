package actors

import (
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mailbox"
)

// Clock is the source of wall-clock time.
type Clock interface {
	Now() time.Time
	// At calls fire, which does not block, once the clock reaches the time.
	At(at time.Time, fire func()) (cancel func())
}

// TimersName is the name of the timer actor, which no operator may have.
const TimersName = "timers"

// timers is the state of the timer actor, the only part of a pipeline that
// waits on the clock. It turns deadlines into messages.
type timers struct {
	launch *launch
	box    *mailbox.Mailbox
	// pending is ordered by deadline. It holds about one entry for each operator.
	pending []timer
	armed   int64
	cancel  func()
	// retry says that the next message is one on which the actor failed.
	retry bool
}

type timer struct {
	owner *Node // if not nil, a newer timer of the same owner replaces this one
	at    int64
	fire  func()
}

// clockRang tells the timer actor to look at the clock.
type clockRang struct{}

func newTimers(l *launch) *timers {
	return &timers{launch: l, box: mailbox.New(l.tree.activity, nil), armed: never, cancel: func() {}}
}

func (t *timers) set(owner *Node, at int64, fire func()) {
	t.box.PostUserMessage(timer{owner, at, fire})
}

func (t *timers) after(delay time.Duration, fire func()) {
	if delay <= 0 {
		fire()
		return
	}
	now := t.launch.tree.config.Clock.Now().UnixNano()
	t.set(nil, now+min(int64(delay), never-1-max(now, 0)), fire)
}

// timerActor is one incarnation of the timer actor.
type timerActor struct{ *timers }

// Receive implements actor.Actor.
func (a timerActor) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case timer, clockRang:
		if err := a.handle(message); err != nil {
			failure := &Failure{Operator: TimersName, Err: err, Attempts: 1}
			if a.retry {
				failure.Err = Fatal(err)
			}
			a.retry = true
			a.box.Fail(&timerFailure{failure}, message)
		}
	case *actor.Stopped:
		a.launch.end(a.launch.tree.describe(&Failure{Operator: TimersName, Err: errStoppedFromOutside}))
		a.cancel()
		a.box.Close()
	}
}

func (t *timers) handle(message any) (err error) {
	defer fault.Into(&err)
	tree := t.launch.tree
	if !t.retry {
		tree.injectFault(TimersName, roleTimer)
	}
	now := tree.config.Clock.Now().UnixNano()
	if added, ok := message.(timer); ok {
		t.pending = slices.DeleteFunc(t.pending, func(old timer) bool { return old.owner != nil && old.owner == added.owner })
		place := len(t.pending)
		for place > 0 && t.pending[place-1].at > added.at {
			place--
		}
		t.pending = slices.Insert(t.pending, place, added)
	} else {
		t.armed = never
	}
	for len(t.pending) > 0 && t.pending[0].at <= now {
		t.pending[0].fire()
		t.pending = slices.Delete(t.pending, 0, 1)
	}
	if len(t.pending) > 0 && t.pending[0].at < t.armed {
		t.cancel()
		t.cancel = tree.config.Clock.At(time.Unix(0, t.pending[0].at), func() { t.box.PostUserMessage(clockRang{}) })
		t.armed = t.pending[0].at
	}
	t.retry = false
	return nil
}

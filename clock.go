package weir

import (
	"time"

	"github.com/weir/weir/actors"
)

// Clock is a pipeline's source of wall-clock time. Package weirtest has one that a test moves.
// A panic in a clock, or in the pipeline's logger, fails the run.
type Clock interface {
	// Now returns the current time.
	Now() time.Time
	// At calls fire, which does not block, once the clock reaches the time; at
	// once if it already has. The returned function withdraws the request.
	At(at time.Time, fire func()) (cancel func())
}

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) At(at time.Time, fire func()) func() {
	timer := time.AfterFunc(time.Until(at), fire)
	return func() { timer.Stop() }
}

// Alarm is a wall-clock timer of an operator. The pipeline's timer actor sends
// it as a message, so its handler never overlaps another. It keeps its time
// across restarts and checkpoints, and waits while the operator's outputs are full.
type Alarm struct{ alarm *actors.Alarm }

// NewAlarm adds an alarm, not yet set, to the operator.
func NewAlarm(op *Operator, handler func(now time.Time) error) *Alarm {
	op.Require(handler != nil, "the alarm's handler is nil")
	return &Alarm{op.declared.NewAlarm(handler)}
}

// Set makes the alarm ring once, at or after the given time, instead of when it was due.
func (a *Alarm) Set(at time.Time) { a.alarm.Set(at) }

// Ring makes the alarm due now. Unlike Set, any goroutine may call it, from
// [Operator.OnOpen] to [Operator.OnClose]. It is how a goroutine that may wait for
// ever wakes its operator, where [Operator.Go] would hold up checkpoints and flushes.
func (a *Alarm) Ring() { a.alarm.Ring() }

// Stop keeps the alarm from ringing.
func (a *Alarm) Stop() { a.alarm.Stop() }

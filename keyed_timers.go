package weir

import (
	"fmt"
	"time"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/keyedop"
)

// TimeDomain says which time a deadline is in.
type TimeDomain = keyedop.TimeDomain

// The time domains.
const (
	// InEventTime deadlines fall due when the operator's watermark reaches them.
	InEventTime = keyedop.InEventTime
	// InWallClock deadlines fall due on the pipeline's [Clock].
	InWallClock = keyedop.InWallClock
)

// Timers holds at most one timer for each key. Setting and cancelling are taken
// back if their handler fails, and timers are saved in checkpoints.
//
// An operator's timers fire in order of time, then of their declaration, then of
// key. An event-time timer fires when the watermark next rises to or past its
// time. What it submits has the timer's time, or the last watermark's if that is
// later, and so is never late.
//
// At the end of input each pending event-time timer fires once; its handler finds
// [Operator.Watermark] at punctuation.EndOfTime. Wall-clock timers do not fire, nor do
// those that are added then, unless [Timers.FireAfterEnd] lets them. Reports count them as
// dropped, "timer never fired".
type Timers[K comparable] struct{ part *keyedop.Part[K, struct{}] }

// NewTimers declares timers of the operator, under a name unique within it.
//
// Each call of handler is a step of its own. It runs in the key's partition actor. If it fails,
// that actor restarts and tries again; after the last attempt the key goes to the
// error output, with the timer's time as [Failure.End].
func NewTimers[K comparable](op *Operator, name string, domain TimeDomain, handler func(key K, at time.Time) error) *Timers[K] {
	op.Require(handler != nil, "the handler of timers %q is nil", name)
	p := keyedop.NewPart[K, struct{}](op.declared, name)
	p.Schedule(domain, keyedop.Expiry[K, struct{}]{Handler: func(key K, _ struct{}, due int64) error { return handler(key, time.Unix(0, due).UTC()) }})
	unfired := op.DropCounter("timer never fired")
	op.OnEnd(func() error {
		unfired.Add(p.Len())
		p.Clear()
		return nil
	})
	return &Timers[K]{p}
}

// FireAfterEnd lets event-time timers that other timers set at the end of input fire too, as
// the second step of an alert needs. They fire if they are due no later than horizon after the
// operator's last deadline that was pending when the input ended.
func (t *Timers[K]) FireAfterEnd(horizon time.Duration) *Timers[K] {
	t.part.Op.Require(horizon > 0 && t.part.Domain() == InEventTime, "FireAfterEnd needs timers in event time, and a horizon above zero")
	t.part.Horizon = horizon
	return t
}

// Set makes the key's timer fire at a time, instead of when it was due. It is
// for handlers. A timer's own handler must set it to a later time, or the run fails.
func (t *Timers[K]) Set(key K, at time.Time) { t.set(key, keyedop.Nanos(at)) }

// SetAfter is [Timers.Set] for a delay after [Operator.EventTime] or [Operator.Now].
func (t *Timers[K]) SetAfter(key K, delay time.Duration) { t.set(key, t.part.After(key, delay)) }

func (t *Timers[K]) set(key K, due int64) {
	if firing, is := t.part.Firing(key); is && due <= firing {
		actors.Raise(Fatal(fmt.Errorf("a timer for %v set itself for %v, and would fire for ever",
			time.Unix(0, firing).UTC(), time.Unix(0, due).UTC())))
	}
	t.part.Put(key, struct{}{}, due)
}

// Cancel removes the key's timer, if it has one. It is for handlers.
func (t *Timers[K]) Cancel(key K) { t.part.Remove(key) }

// Due returns when the key's timer fires, if it has one that will.
func (t *Timers[K]) Due(key K) (at time.Time, pending bool) {
	if due := t.part.Deadline(key); due != keyedop.NoDeadline {
		return time.Unix(0, due).UTC(), true
	}
	return at, false
}

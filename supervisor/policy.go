package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Policy says what happens when an operator or one of its partitions fails.
// The zero value is the default: three attempts, a backoff from 1 ms to 1 s,
// one-for-one, and no budget.
type Policy struct {
	// Attempts is how often one tuple or firing is tried before it goes to the
	// error output. Zero means 3.
	Attempts int
	// Backoff is the wait before the second attempt; it doubles with each further
	// one. Zero means 1 ms, and [NoBackoff] none.
	Backoff time.Duration
	// MaxBackoff caps the wait. Zero means 1 s, or Backoff if that is longer.
	MaxBackoff time.Duration

	// Budget is how many restarts are allowed within Period. Zero means any
	// number, and [NoRestarts] none.
	Budget int
	// Period is the span over which Budget counts. Zero means a minute.
	Period time.Duration
	// WhenSpent says what a failure beyond the budget leads to.
	WhenSpent Escalation

	// AllForOne restarts every operator of the group when one of them fails.
	AllForOne bool

	// Patience is for how long a step is tried again during an outage, which
	// uses up neither Attempts nor Budget. Zero means that an outage is a failure like any other.
	//
	// An outage is an error that matches weir.ErrUnavailable, a timeout, or a known error of
	// the network or a database. If it outlasts the patience, the run fails. Any other error that a
	// source or sink returns is waited out too, unless it matches weir.ErrBadTuple or a database
	// blames the data; if that one outlasts the patience, its step is given up.
	Patience time.Duration
}

// Service returns a policy for a pipeline that must stay up. A bad tuple is tried three times.
// An outage is waited out for 15 minutes, with tries up to 5 s apart, while the sources are held back.
func Service() Policy { return Policy{MaxBackoff: 5 * time.Second, Patience: 15 * time.Minute} }

const (
	// NoBackoff as [Policy.Backoff] retries at once.
	NoBackoff time.Duration = -1
	// NoRestarts as [Policy.Budget] escalates every failure. With [Reset], it
	// suits an operator that changes its state through pointers or maps, which a
	// restart in place cannot undo.
	NoRestarts = -1
)

// Escalation is what follows when restarting in place is no longer allowed.
type Escalation uint8

// The escalations.
const (
	// Fail ends the run with an error.
	Fail Escalation = iota
	// Reset takes the whole pipeline back to its last checkpoint. It needs a
	// store and replayable sources.
	Reset
)

// Validate reports every setting that is out of range.
func (p Policy) Validate() error {
	var faults []error
	check := func(ok bool, setting string, value any) {
		if !ok {
			faults = append(faults, fmt.Errorf("restart policy: %s cannot be %v", setting, value))
		}
	}
	check(p.Attempts >= 0, "Attempts", p.Attempts)
	check(p.Backoff >= NoBackoff, "Backoff", p.Backoff)
	check(p.MaxBackoff >= 0, "MaxBackoff", p.MaxBackoff)
	check(p.Budget >= NoRestarts, "Budget", p.Budget)
	check(p.Period >= 0, "Period", p.Period)
	check(p.Patience >= 0, "Patience", p.Patience)
	check(p.WhenSpent <= Reset, "WhenSpent", p.WhenSpent)
	return errors.Join(faults...)
}

// GivesUp reports whether a step that has failed so many times is tried no more.
func (p Policy) GivesUp(failures int) bool { return failures >= cmp.Or(p.Attempts, 3) }

// Delay returns the wait after a step has failed so many times.
func (p Policy) Delay(failures int) time.Duration {
	if p.Backoff == NoBackoff {
		return 0
	}
	delay := cmp.Or(p.Backoff, time.Millisecond)
	limit := cmp.Or(p.MaxBackoff, max(time.Second, delay))
	for ; failures > 1 && delay < limit; failures-- {
		delay += min(delay, limit-delay)
	}
	return min(delay, limit)
}

// Ledger counts the restarts that share one budget. The zero value is ready.
type Ledger struct {
	restarts []time.Time // within the period, oldest first
}

// Spend records a restart at now, or reports false if the policy's budget has none left.
func (l *Ledger) Spend(p Policy, now time.Time) bool {
	if p.Budget == 0 {
		return true
	}
	for len(l.restarts) > 0 && now.Sub(l.restarts[0]) >= cmp.Or(p.Period, time.Minute) {
		l.restarts = l.restarts[1:]
	}
	if len(l.restarts) >= p.Budget {
		return false
	}
	l.restarts = append(l.restarts, now)
	return true
}

package actors

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/fault"
)

// streak is the failures in a row of one step, or of one piece of a child's work.
type streak struct {
	// strikes counts those of the failures that were not put down to an outage.
	failures, strikes int
	// outage says that the last one was, and began when the first such came.
	outage bool
	began  time.Time
}

// judge adds a retriable failure to a streak, and reports whether the work is tried no more.
// It makes the failure fatal if an outage has outlasted the policy's patience.
func (n *Node) judge(s *streak, failure *Failure, essential bool) (givesUp bool) {
	cause := fault.Tuple
	if n.Policy.Patience > 0 && !errors.As(failure.Err, new(*spentError)) {
		cause = fault.CauseOf(failure.Err)
	}
	// Sources and sinks are there to call other systems, so an error of theirs gets the benefit of the doubt.
	isSink := !slices.ContainsFunc(n.outlets, func(out *sender) bool { return !out.Errors })
	if cause == fault.Tuple || cause == fault.Unknown && !essential && !isSink {
		n.endOutage(s)
		s.strikes++
		return n.Policy.GivesUp(s.strikes)
	}
	now := n.Now()
	if s.began.IsZero() {
		s.began = now
	}
	lasted := now.Sub(s.began)
	if lasted < n.Policy.Patience {
		s.outage, failure.outage = true, true
		n.SetOutage(failure.Err)
		return false
	}
	s.outage = false
	n.Stats.Outage.Store(nil) // given up, not over
	failure.Err = fmt.Errorf("still failing after %v: %w", lasted.Round(time.Second), failure.Err)
	if cause == fault.Outage {
		failure.Err = Fatal(failure.Err) // the tuple is good, so the error output is no place for it
	}
	return cause != fault.Outage
}

func (n *Node) endOutage(s *streak) {
	if s.outage {
		s.outage = false
		n.SetOutage(nil)
	}
}

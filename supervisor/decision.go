package supervisor

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/fault"
)

// Decision is a supervisor's answer to a failed actor. The zero value restarts it in place.
type Decision struct {
	// Reset takes the whole pipeline back to its last checkpoint.
	Reset bool
	// Err, if not nil, ends the run.
	Err error
}

// Decide says what follows an actor's failure, and counts a restart against the policy's budget.
func (l *Ledger) Decide(p Policy, failure error, now time.Time) Decision {
	switch {
	case errors.Is(failure, fault.ErrReset):
		return Decision{Reset: true}
	case !fault.Retriable(failure):
		return Decision{Err: failure}
	}
	withinBudget := l.Spend(p, now)
	if withinBudget || p.WhenSpent == Reset {
		return Decision{Reset: !withinBudget}
	}
	return Decision{Err: fmt.Errorf("its restart budget is spent: %w", failure)}
}

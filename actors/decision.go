package actors

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/supervisor"
)

// decision is a supervisor's answer to a failed actor. The zero value restarts it in place.
type decision struct {
	// reset takes the whole pipeline back to its last checkpoint.
	reset bool
	// err, if not nil, ends the run.
	err error
}

// decide says what follows an actor's failure, and counts a restart against the policy's budget.
func decide(l *supervisor.Ledger, p supervisor.Policy, failure error, now time.Time) decision {
	switch {
	case errors.Is(failure, fault.ErrReset):
		return decision{reset: true}
	case !fault.Retriable(failure):
		return decision{err: failure}
	}
	withinBudget := l.Spend(p, now)
	if withinBudget || p.WhenSpent == supervisor.Reset {
		return decision{reset: !withinBudget}
	}
	return decision{err: fmt.Errorf("its restart budget is spent: %w", failure)}
}

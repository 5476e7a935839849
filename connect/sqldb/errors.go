package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/fault"
)

// ErrFenced says that another run has gone on from a copy of this one's checkpoint.
var ErrFenced = errors.New("another run has taken over the sink")

// states has the SQLSTATEs that their class misjudges, or that [fault.CauseOf] leaves open.
var states = map[string]fault.Cause{
	"21000": fault.Tuple,   // two keys that the database takes for one
	"44000": fault.Tuple,   // a view's check option
	"54000": fault.Tuple,   // too large for a row or an index
	"P0001": fault.Tuple,   // a trigger raised an exception
	"25006": fault.Outage,  // a standby that is yet to be promoted
	"25P03": fault.Outage,  // the session was ended for idling
	"55000": fault.Unknown, // the table cannot take such a statement
}

// phrases has the errors that are known only by their text: SQLite's, and those of a value that the driver cannot send.
var phrases = map[string]fault.Cause{
	"datatype mismatch":        fault.Tuple,
	"string or blob too big":   fault.Tuple,
	"sql: converting argument": fault.Tuple,
	"failed to encode args":    fault.Tuple,
	"message body too large":   fault.Tuple,
	"table is locked":          fault.Outage,
	"database or disk is full": fault.Outage,
}

// causeOf says whether a row or an outage is at fault. Any other error ends the run.
func causeOf(err error) fault.Cause {
	if err == nil || broker.IsPermanent(err) {
		return fault.Unknown
	}
	// What a server has said counts for more than the other addresses that could not be reached.
	if answer, ok := errors.AsType[stateError](err); ok {
		if cause, listed := states[answer.SQLState()]; listed {
			return cause
		}
		return fault.CauseOf(answer)
	}
	for phrase, cause := range phrases {
		if strings.Contains(err.Error(), phrase) {
			return cause
		}
	}
	var unsent interface{ SafeToRetry() bool }
	lost := slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, sql.ErrConnDone}, func(target error) bool { return errors.Is(err, target) })
	if lost || errors.As(err, &unsent) && unsent.SafeToRetry() {
		return fault.Outage
	}
	return fault.CauseOf(err)
}

type stateError interface {
	error
	SQLState() string
}

var (
	policy  = broker.Policy{System: "database"}
	errSlow = errors.New("it is slow to answer, or waits for a lock")
)

// waiter rides out outages, and tells the report and the log of them.
type waiter struct{ outages broker.Outages }

// retry calls attempt until that ends with something else than an outage. It gives up once it has
// been failing for patience, unless that is zero. Attempts have no time limit, as a lock may be held for long.
func (w *waiter) retry(ctx context.Context, patience time.Duration, attempt func() error) error {
	streak := w.outages.Streak(policy)
	defer streak.End(ctx)
	for began := time.Now(); ; {
		err := attempt()
		switch {
		case causeOf(err) != fault.Outage:
			return err
		case patience > 0 && time.Since(began) > patience:
			return fmt.Errorf("still failing after %v: %w", patience, err)
		case !streak.Fail(ctx, err):
			return fmt.Errorf("%w; the last attempt: %w", context.Cause(ctx), err)
		}
	}
}

// watch reports an outage unless done is called soon.
func (w *waiter) watch(ctx context.Context) (done func()) {
	return w.outages.Watch(ctx, policy, errSlow)
}

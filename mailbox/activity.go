package mailbox

import (
	"context"
	"sync/atomic"

	"github.com/weir/weir/internal/wait"
)

// Activity counts what is busy in one pipeline. A mailbox counts from the
// moment it is given work, which is before the giver stops counting, so zero
// means that nothing is in flight that could be served.
type Activity struct {
	busy  atomic.Int64
	quiet chan struct{}
}

// NewActivity returns a count of zero.
func NewActivity() *Activity { return &Activity{quiet: make(chan struct{}, 1)} }

// Begin counts one more busy party.
func (a *Activity) Begin() { a.busy.Add(1) }

// End undoes a Begin.
func (a *Activity) End() {
	if a.busy.Add(-1) == 0 {
		wait.Notify(a.quiet)
	}
}

// Wait returns once nothing is busy. One goroutine may wait at a time.
func (a *Activity) Wait(ctx context.Context) error {
	for a.busy.Load() != 0 {
		select {
		case <-a.quiet:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return context.Cause(ctx)
}

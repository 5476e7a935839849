// Package broker holds what the connectors to message brokers share: retrying
// through an outage, holding output until a checkpoint, and decoding messages.
package broker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/wait"
)

const (
	// FirstBackoff is the pause after one failure. It doubles up to a second.
	FirstBackoff   = 20 * time.Millisecond
	longestBackoff = time.Second
	// FirstTimeout is how long a broker may take over a request before it counts as slow.
	FirstTimeout   = 2 * time.Second
	longestTimeout = 30 * time.Second
	// OpenPatience is how long a call that prepares something waits for the broker.
	OpenPatience = 30 * time.Second
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that trying again cannot mend.
func Permanent(err error) error { return permanentError{err} }

// Permanentf is [Permanent] for a formatted error.
func Permanentf(format string, args ...any) error { return Permanent(fmt.Errorf(format, args...)) }

// IsPermanent reports whether err was marked by [Permanent].
func IsPermanent(err error) bool { return errors.As(err, new(permanentError)) }

// Policy says how to retry requests to one kind of broker.
type Policy struct {
	// System names the broker in reports.
	System string
	// Timeout limits the first attempts. It grows, so that a slow broker is told from a dead one.
	Timeout time.Duration
	// Permanent picks the errors that end the retrying.
	Permanent func(error) bool
}

// Outages merges the troubles of a connector's goroutines into the one that its report shows.
type Outages struct {
	mu     sync.Mutex
	active int
}

// Streak is one goroutine's failures since its last success.
type Streak struct {
	outages  *Outages
	policy   Policy
	failures int
}

// Streak returns one without failures. [Streak.End] must follow the last.
func (o *Outages) Streak(policy Policy) Streak { return Streak{outages: o, policy: policy} }

// Fail backs off, and reports whether that ended before ctx did. From the
// second failure on, the connector that ctx belongs to is reported as cut off.
func (s *Streak) Fail(ctx context.Context, cause error) bool {
	backoff := min(FirstBackoff<<min(s.failures, 10), longestBackoff)
	if s.failures++; s.failures == 2 {
		s.outages.change(ctx, s.policy, 1, cause)
	} else if s.failures > 2 {
		s.outages.change(ctx, s.policy, 0, cause)
	}
	return wait.Sleep(ctx, backoff/2+rand.N(backoff/2))
}

// End takes back what Fail has reported.
func (s *Streak) End(ctx context.Context) {
	if s.failures >= 2 {
		s.outages.change(ctx, s.policy, -1, nil)
	}
	s.failures = 0
}

// Retry calls attempt until it succeeds, fails for good or ctx ends. Its failures make a [Streak].
func (o *Outages) Retry(ctx context.Context, policy Policy, attempt func(context.Context) error) error {
	streak := o.Streak(policy)
	defer streak.End(ctx)
	for {
		limited, cancel := context.WithTimeout(ctx, min(policy.Timeout*time.Duration(1+streak.failures/2), longestTimeout))
		err := attempt(limited)
		if cancel(); err == nil || policy.Permanent(err) {
			return err
		}
		if !streak.Fail(ctx, err) {
			return fmt.Errorf("%w; the last attempt: %w", context.Cause(ctx), err)
		}
	}
}

// Watch reports an outage if done is not called within [FirstTimeout]. It is
// for work whose attempts are too long to wait for a second failure.
func (o *Outages) Watch(ctx context.Context, policy Policy, cause error) (done func()) {
	return o.WatchFor(ctx, policy, FirstTimeout, cause)
}

// WatchFor is [Outages.Watch] with another patience.
func (o *Outages) WatchFor(ctx context.Context, policy Policy, patience time.Duration, cause error) (done func()) {
	stop := wait.AfterFunc(patience, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		// A failure that is already shown says more.
		if o.active++; o.active == 1 {
			weir.SetOutage(ctx, fmt.Errorf("%s: %w", policy.System, cause))
		}
	})
	return func() {
		reported := stop()
		if reported {
			o.change(ctx, policy, -1, nil)
		}
	}
}

func (o *Outages) change(ctx context.Context, policy Policy, by int, cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.active += by; cause != nil {
		weir.SetOutage(ctx, fmt.Errorf("%s: %w", policy.System, cause))
	} else if o.active == 0 {
		weir.SetOutage(ctx, nil)
	}
}

// MissingError says that a stream or a topic does not exist. It matches [fs.ErrNotExist].
type MissingError struct{ Kind, Name string }

func (e MissingError) Error() string { return fmt.Sprintf("%s %q does not exist", e.Kind, e.Name) }

func (MissingError) Unwrap() error { return fs.ErrNotExist }

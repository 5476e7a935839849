// Package outage takes word of a wait for an outside system to whoever a context belongs to.
package outage

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/wait"
)

// Notice is how long a wait that shows no error may last before it is reported.
const Notice = 8 * time.Second

type trackerKey struct{}

// Set says why an outside system is waited for, or with nil that it is no longer.
func Set(ctx context.Context, cause error) {
	if to, ok := ctx.Value(trackerKey{}).(*Tracker); ok {
		to.Set(cause)
	}
}

// Warn logs something that an outside system refuses, and that the work goes on without.
func Warn(ctx context.Context, message string, cause error) {
	if to, ok := ctx.Value(trackerKey{}).(*Tracker); ok {
		to.logger().Warn(message, zap.Error(cause))
	}
}

// Tracker keeps and logs the outage of an operator, a checkpoint store or the like. It is safe for concurrent use.
type Tracker struct {
	cause        *atomic.Pointer[error]
	now          func() time.Time
	owner        func() (log *zap.Logger, name string)
	began, ended atomic.Int64
}

// NewTracker returns a tracker whose log lines have who in place of an operator's name.
func NewTracker(log *zap.Logger, who string) *Tracker {
	return Track(new(atomic.Pointer[error]), time.Now, func() (*zap.Logger, string) { return log, who })
}

// Track is [NewTracker] for an operator, which shows the cause among its figures and has a clock. It gets its log and name later.
func Track(cause *atomic.Pointer[error], now func() time.Time, owner func() (log *zap.Logger, name string)) *Tracker {
	return &Tracker{cause: cause, now: now, owner: owner}
}

func (t *Tracker) logger() *zap.Logger {
	log, name := t.owner()
	return log.Named("outage").With(zap.String("operator", name))
}

// Context returns a context whose outages go to the tracker.
func (t *Tracker) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, trackerKey{}, t)
}

// Set is the package's [Set] for this tracker.
func (t *Tracker) Set(cause error) {
	if cause == nil {
		t.end()
		return
	}
	was := t.cause.Swap(&cause)
	if was == nil {
		t.began.Store(t.now().UnixNano())
		t.logger().Warn("waiting for an outside system", zap.Error(cause))
	}
}

func (t *Tracker) end() {
	if t.cause.Load() == nil {
		return
	}
	now := t.now().UnixNano()
	t.ended.Store(now) // first, so that ReachableSince never gives the end of an earlier outage
	was := t.cause.Swap(nil)
	if was != nil {
		t.logger().Info("the outage is over", zap.Duration("lasted", time.Duration(now-t.began.Load())))
	}
}

// Cause returns why the outage goes on, or nil if there is none.
func (t *Tracker) Cause() error {
	if cause := t.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// ReachableSince returns when the last outage ended; during one, now.
func (t *Tracker) ReachableSince() time.Time {
	if t.cause.Load() != nil {
		return t.now()
	}
	return time.Unix(0, t.ended.Load())
}

// Watch reports cause if done is not called within [Notice], unless another is shown by then. Done ends any outage.
func (t *Tracker) Watch(cause error) (done func()) {
	stop := wait.AfterFunc(Notice, func() {
		if t.Cause() == nil {
			t.Set(cause)
		}
	})
	return func() {
		stop()
		t.Set(nil)
	}
}

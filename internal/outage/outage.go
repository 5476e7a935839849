// Package outage takes word of a wait for an outside system to whoever a context belongs to.
package outage

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
)

// Notice is how long a wait that shows no error may last before it is reported.
const Notice = 8 * time.Second

type listenerKey struct{}

type listener struct {
	set func(cause error)
	log func() *zap.Logger
}

// With returns a context whose outages go to set, and whose warnings to the logger that log returns.
func With(ctx context.Context, set func(cause error), log func() *zap.Logger) context.Context {
	return context.WithValue(ctx, listenerKey{}, listener{set, log})
}

// Set says why an outside system is waited for, or with nil that it is no longer.
func Set(ctx context.Context, cause error) {
	if to, ok := ctx.Value(listenerKey{}).(listener); ok {
		to.set(cause)
	}
}

// Warn logs something that an outside system refuses, and that the work goes on without.
func Warn(ctx context.Context, message string, cause error) {
	if to, ok := ctx.Value(listenerKey{}).(listener); ok {
		to.log().Warn(message, zap.Error(cause))
	}
}

// Tracker keeps the outage of something that is not an operator, such as a
// checkpoint store, and logs it as an operator's is. It is safe for concurrent use.
type Tracker struct {
	log *zap.Logger
	who string

	mu    sync.Mutex
	cause error
	began time.Time
}

// NewTracker returns a tracker whose log lines have who in place of an operator's name.
func NewTracker(log *zap.Logger, who string) *Tracker { return &Tracker{log: log, who: who} }

func (t *Tracker) logger() *zap.Logger {
	return t.log.Named("outage").With(zap.String("operator", t.who))
}

// Context returns a context whose outages go to the tracker.
func (t *Tracker) Context(ctx context.Context) context.Context { return With(ctx, t.Set, t.logger) }

// Set is the package's [Set] for this tracker.
func (t *Tracker) Set(cause error) {
	t.mu.Lock()
	was := t.cause
	if t.cause = cause; was == nil {
		t.began = time.Now()
	}
	lasted := time.Since(t.began)
	t.mu.Unlock()
	if was == nil && cause != nil {
		t.logger().Warn("waiting for an outside system", zap.Error(cause))
	} else if was != nil && cause == nil {
		t.logger().Info("the outage is over", zap.Duration("lasted", lasted))
	}
}

// Cause returns why the outage goes on, or nil if there is none.
func (t *Tracker) Cause() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.cause
}

// Watch reports cause if done is not called within [Notice], unless another is shown by then. Done ends any outage.
func (t *Tracker) Watch(cause error) (done func()) {
	reported := make(chan struct{})
	timer := time.AfterFunc(Notice, func() {
		defer close(reported)
		if t.Cause() == nil {
			t.Set(cause)
		}
	})
	return func() {
		if !timer.Stop() {
			<-reported
		}
		t.Set(nil)
	}
}

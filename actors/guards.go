package actors

import (
	"fmt"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/weir/weir/internal/panics"
)

// A clock and a logger are called from everywhere, also outside any step. So their panics fail the run.

func failOnPanic(fail func(error), what string) {
	if recovered := recover(); recovered != nil {
		p := panics.Capture(recovered)
		fail(fmt.Errorf("the pipeline's %s failed: %w\n%s", what, p, p.Stack))
	}
}

type guardedClock struct {
	Clock
	fail func(error)
}

// Now gives the zero time after a panic, at which nothing is due.
func (c guardedClock) Now() (now time.Time) {
	defer failOnPanic(c.fail, "clock")
	return c.Clock.Now()
}

func (c guardedClock) At(at time.Time, fire func()) (cancel func()) {
	var withdraw func()
	cancel = func() {
		defer failOnPanic(c.fail, "clock")
		if withdraw != nil {
			withdraw()
		}
	}
	defer failOnPanic(c.fail, "clock")
	withdraw = c.Clock.At(at, fire)
	return cancel
}

// guardLogger wraps the core, which is all of a logger that user code supplies.
func guardLogger(log *zap.Logger, fail func(error)) *zap.Logger {
	return log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return guardedCore{core, fail} }))
}

type guardedCore struct {
	zapcore.Core
	fail func(error)
}

func (c guardedCore) Enabled(level zapcore.Level) bool {
	defer failOnPanic(c.fail, "logger")
	return c.Core.Enabled(level)
}

func (c guardedCore) With(fields []zapcore.Field) (core zapcore.Core) {
	defer failOnPanic(c.fail, "logger")
	core = c
	return guardedCore{c.Core.With(fields), c.fail}
}

func (c guardedCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

// Write leaves it to the wrapped core's Check to sample the entry and choose who writes it.
func (c guardedCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	defer failOnPanic(c.fail, "logger")
	c.Core.Check(entry, nil).Write(fields...)
	return nil
}

// Clock returns the run's clock, whose panics fail the run.
func (n innerNode) Clock() Clock { return n.node.tree.config.Clock }

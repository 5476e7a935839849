package weir_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
)

// fuse panics at its nth use, and ever after.
type fuse struct{ left atomic.Int64 }

func (f *fuse) use() {
	if f.left.Add(-1) < 0 {
		panic("blown")
	}
}

type fusedClock struct{ *fuse }

func (c fusedClock) Now() time.Time {
	c.use()
	return time.Now()
}

func (c fusedClock) At(at time.Time, fire func()) func() {
	c.use()
	timer := time.AfterFunc(time.Until(at), fire)
	return func() {
		timer.Stop()
		c.use()
	}
}

type fusedCore struct{ *fuse }

func (c fusedCore) Enabled(zapcore.Level) bool                 { c.use(); return true }
func (c fusedCore) With([]zapcore.Field) zapcore.Core          { c.use(); return c }
func (c fusedCore) Write(zapcore.Entry, []zapcore.Field) error { c.use(); return nil }
func (c fusedCore) Sync() error                                { return nil }

func (c fusedCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	c.use()
	return checked.AddCore(entry, c)
}

func TestAPanicInTheClockOrLoggerFailsTheRun(t *testing.T) {
	for what, option := range map[string]func(*fuse) weir.Option{
		"clock":  func(f *fuse) weir.Option { return weir.WithClock(fusedClock{f}) },
		"logger": func(f *fuse) weir.Option { return weir.WithLogger(zap.New(fusedCore{f})) },
	} {
		failures := 0
		for uses := range int64(60) {
			synctest.Test(t, func(t *testing.T) {
				f := &fuse{}
				f.left.Store(uses)
				p := weir.New("fused", option(f), weir.WithCheckpoints(supervisor.Memory(), time.Second))
				words := checked(weir.FromSlice(p, []string{"a", "b"}).Named("words"), "check", failTimes("b", 2))
				weir.ToFunc(ops.Delay(remind(words, weir.InWallClock, nil), time.Minute).Named("delay"), discard)
				if _, err := p.Run(t.Context()); err != nil {
					wantError(t, err, err, "the pipeline's "+what+" failed", "blown")
					failures++
				}
			})
		}
		if failures < 5 {
			t.Errorf("the %s failed only %d runs", what, failures)
		}
	}
}

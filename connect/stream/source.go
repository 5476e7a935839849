package stream

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/pump"
)

// From adds a source of one tuple: a reader of what r holds. The source stays
// open until that has been read to its end or closed. A drain ends the stream
// after what has been read from r, and a cancelled run fails it, even while r is blocked.
//
// From does not close r. Unless r has read deadlines, as sockets do, a goroutine
// outlives the run until r's Read returns.
func From(p *weir.Pipeline, r io.Reader) weir.Stream[io.Reader] {
	op := weir.NewOperator(p, "readStream")
	op.Require(r != nil, "the reader is nil")
	op.Persist("position", unsavable{})
	out := weir.NewOutput[io.Reader](op, "out", weir.Free)
	finished := weir.NewAlarm(op, func(time.Time) error {
		op.End()
		return nil
	})
	var sent *interruptible
	ended := false
	start := weir.NewAlarm(op, func(time.Time) error {
		if ended || !out.Connected() {
			op.End()
			return nil
		}
		sent = &interruptible{ctx: op.Context(), pump: pump.Start(r, func() {})}
		sent.finish = sync.OnceFunc(func() {
			sent.pump.Close()
			finished.Ring()
		})
		// For a consumer that neither reads to the end nor closes.
		context.AfterFunc(op.Context(), sent.finish)
		out.Submit(sent)
		return nil
	})
	op.OnOpen(func() error {
		start.Set(op.Now())
		return nil
	})
	op.OnEnd(func() error {
		if ended = true; sent != nil {
			sent.pump.Stop()
		}
		return nil
	})
	return out.Stream()
}

// interruptible is a reader whose wait ends with a drain or with the run.
type interruptible struct {
	ctx    context.Context
	pump   *pump.Pump
	finish func()
	mu     sync.Mutex
}

func (r *interruptible) Read(into []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(into) == 0 {
		return 0, nil
	}
	if !r.pump.Wait(r.ctx, nil) {
		return 0, context.Cause(r.ctx)
	}
	data, err := r.pump.Take(len(into))
	if err != nil {
		r.finish()
	}
	// A cancelled run stops the pump, which must not pass for the reader's end.
	if errors.Is(err, io.EOF) && r.ctx.Err() != nil {
		err = context.Cause(r.ctx)
	}
	return copy(into, data), err
}

// Close says that the consumer wants no more, which ends the source.
func (r *interruptible) Close() error {
	r.finish()
	return nil
}

// unsavable makes a pipeline with checkpoints refuse an operator, and say why.
type unsavable struct{}

func (unsavable) CheckPersistent() error {
	return errors.New("a stream cannot go back to a checkpoint; read and write files with package connect/file")
}

func (u unsavable) Snapshot() ([]byte, error) { return nil, u.CheckPersistent() }

func (u unsavable) Restore([]byte) error { return u.CheckPersistent() }

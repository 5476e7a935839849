package ops

import (
	"context"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/ring"
	"github.com/weir/weir/internal/state"
)

// slowCall is a call, or a marker or watermark that waits behind one.
type slowCall[T, U any] struct {
	kind   queuedKind
	time   int64
	tuple  T
	result U
	err    error
	busy   bool
}

// concurrentMap has nothing to save: a checkpoint waits for its calls, and so finds the queue empty.
type concurrentMap[T, U any] struct {
	op     *weir.Operator
	in     *weir.Input[T]
	out    *weir.Output[U]
	calls  attempts[string, T, U]
	refill *weir.Alarm
	limit  int

	queue ring.Ring[*slowCall[T, U]]
	// taken counts the queue's tuples and markers.
	taken int
	size  state.Sampler[T]
}

// MapConcurrently is [Map] for slow calls, such as to another service: up to limit
// run at once, each on a goroutine of its own. Results, markers and watermarks
// leave in the order that they came. A call that fails is tried again as the
// operator's policy says, one such call at a time, and then its tuple goes to the
// error output. The context ends with the run.
func MapConcurrently[T, U any](stream weir.Stream[T], limit int, call func(context.Context, T) (U, error)) weir.Stream[U] {
	op := weir.NewOperator(stream.Pipeline(), "mapConcurrently")
	op.Require(call != nil, "the function is nil")
	op.Require(limit >= 1, "the limit must be at least 1, not %d", limit)
	c := &concurrentMap[T, U]{op: op, limit: limit}
	c.in, c.out = weir.NewInput(op, "in", stream).Pausable(), weir.NewOutput[U](op, "out", weir.Preserving).ClosesWith()
	var ctx context.Context
	c.calls = newAttempts[string](op, func(tuple T) (U, error) { return call(ctx, tuple) })
	// Alarms rest during a checkpoint, so resuming by one lets it save the waiting input rather than wait for all of it.
	c.refill = weir.NewAlarm(op, func(time.Time) error {
		if c.taken < limit {
			c.in.Resume()
		}
		return nil
	})
	op.HoldWatermarks()
	op.OnOpen(func() error {
		ctx, c.queue, c.taken = op.Context(), ring.Ring[*slowCall[T, U]]{}, 0
		c.in.Resume()
		return nil
	})
	c.in.OnTuple(c.start)
	c.in.OnMarker(func(weir.Marker) error {
		c.take(&slowCall[T, U]{kind: queuedMarker})
		return c.release()
	})
	op.OnWatermark(func(watermark int64) error {
		if last := c.queue.Len() - 1; last >= 0 && (*c.queue.At(last)).kind == queuedWatermark {
			c.queue.PopBack()
		}
		c.queue.PushBack(&slowCall[T, U]{kind: queuedWatermark, time: watermark})
		return c.release()
	})
	op.OnEnd(c.release)
	return c.out.Stream()
}

func (c *concurrentMap[T, U]) take(item *slowCall[T, U]) {
	c.queue.PushBack(item)
	c.taken++
	if c.taken >= c.limit {
		c.in.Pause()
	}
}

func (c *concurrentMap[T, U]) start(tuple T) error {
	c.size.Observe(tuple)
	item := &slowCall[T, U]{kind: queuedTuple, time: c.op.EventTime(), tuple: tuple, busy: true}
	c.take(item)
	c.op.Go(func(context.Context) (err error) {
		item.result, err = c.calls.once(tuple)
		return err
	}, func(failure error) error {
		if failure != nil {
			item.result, item.err = c.calls.retry(c.op.Name(), tuple, failure)
		}
		item.busy = false
		return c.release()
	})
	return c.report()
}

func (c *concurrentMap[T, U]) release() error {
	wasFull := c.taken >= c.limit
	for c.queue.Len() > 0 && !(*c.queue.At(0)).busy {
		if err := c.send(c.queue.PopFront()); err != nil {
			return err
		}
	}
	if c.queue.Len() == 0 && c.in.Closed() {
		c.out.Close()
	} else if wasFull && c.taken < c.limit {
		c.refill.Set(c.op.Now())
	}
	return c.report()
}

func (c *concurrentMap[T, U]) send(item *slowCall[T, U]) error {
	if item.kind == queuedWatermark {
		c.op.SubmitWatermark(item.time)
		return nil
	}
	switch c.taken--; {
	case item.kind == queuedMarker:
		return c.out.Forward(weir.Marker{Input: "in"})
	case item.err != nil:
		return c.in.Reject(item.tuple, item.err)
	}
	c.out.SubmitAt(item.result, item.time)
	return nil
}

func (c *concurrentMap[T, U]) report() error { return c.op.SetStateSize(0, 0, c.size.Bytes(c.taken)) }

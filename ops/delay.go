package ops

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/ring"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/punctuation"
)

// queuedKind says what waits in an operator that keeps everything in order. The values are saved.
type queuedKind uint8

const (
	queuedTuple queuedKind = iota
	queuedMarker
	queuedWatermark
)

type delayed[T any] struct {
	Kind  queuedKind
	Tuple T
	// Time is the tuple's event time or the watermark, and Arrived the wall-clock time.
	Time, Arrived int64
}

type delayLine[T any] struct {
	op    *weir.Operator
	in    *weir.Input[T]
	out   *weir.Output[T]
	alarm *weir.Alarm
	delay time.Duration
	limit int

	queue      ring.Ring[delayed[T]]
	watermarks int // how many of the queue's items
	size       state.Sampler[T]
}

// Delay shifts tuples, markers and watermarks by a time on the wall clock, and
// keeps their spacing. It holds 1000 tuples and markers unless given a
// [BufferSize]; beyond that its input waits. It closes once it is empty.
func Delay[T any](stream weir.Stream[T], delay time.Duration, options ...BufferOption) weir.Stream[T] {
	op := weir.NewOperator(stream.Pipeline(), "delay")
	op.Require(delay >= 0, "the delay cannot be %v", delay)
	caveat(op, weir.NoteNotRepeatable, "when its tuples leave depends on the wall clock; which they are, and their order, does not")
	d := &delayLine[T]{op: op, delay: delay, limit: bufferSize(op, 1000, options)}
	d.in = weir.NewInput(op, "in", stream).Pausable()
	d.out = weir.NewOutput[T](op, "out", weir.Preserving).ClosesWith()
	d.alarm = weir.NewAlarm(op, d.release)
	op.HoldWatermarks()
	op.Persist("queue", savedAs[[]delayed[T]]{save: d.queue.Slice, load: d.load, rules: upgrade.Of(op)})
	op.OnOpen(d.adjust)
	d.in.OnTuple(func(tuple T) error {
		return d.take(delayed[T]{Kind: queuedTuple, Tuple: tuple, Time: op.EventTime()})
	})
	d.in.OnMarker(func(weir.Marker) error { return d.take(delayed[T]{Kind: queuedMarker}) })
	op.OnWatermark(func(watermark int64) error {
		if watermark == punctuation.EndOfTime {
			return nil // it leaves with the final
		}
		return d.take(delayed[T]{Kind: queuedWatermark, Time: watermark})
	})
	op.OnEnd(func() error { return d.release(op.Now()) })
	return d.out.Stream()
}

func (d *delayLine[T]) take(item delayed[T]) error {
	item.Arrived = d.op.Now().UnixNano()
	d.push(item)
	return d.adjust()
}

func (d *delayLine[T]) push(item delayed[T]) {
	switch item.Kind {
	case queuedTuple:
		d.size.Observe(item.Tuple)
	case queuedWatermark:
		d.watermarks++
	}
	d.queue.PushBack(item)
}

func (d *delayLine[T]) load(items []delayed[T]) error {
	d.queue, d.watermarks = ring.Ring[delayed[T]]{}, 0
	for _, item := range items {
		if item.Kind == queuedWatermark {
			item.Time = min(item.Time, d.op.WatermarkLimit())
		}
		d.push(item)
	}
	return nil
}

func (d *delayLine[T]) due() time.Time { return time.Unix(0, d.queue.At(0).Arrived).Add(d.delay) }

func (d *delayLine[T]) release(now time.Time) error {
	for d.queue.Len() > 0 && !d.due().After(now) {
		switch item := d.queue.PopFront(); item.Kind {
		case queuedTuple:
			d.out.SubmitAt(item.Tuple, item.Time)
		case queuedWatermark:
			d.watermarks--
			d.op.SubmitWatermark(item.Time)
		case queuedMarker:
			if err := d.out.Forward(weir.Marker{Input: "in"}); err != nil {
				return err
			}
		}
	}
	if d.queue.Len() == 0 && d.in.Closed() {
		d.op.SubmitWatermark(punctuation.EndOfTime)
		d.out.Close()
	}
	return d.adjust()
}

func (d *delayLine[T]) adjust() error {
	switch {
	case d.watermarks > d.limit:
		d.in.PauseAll()
	case d.queue.Len()-d.watermarks >= d.limit:
		d.in.Pause()
	default:
		d.in.Resume()
	}
	if d.queue.Len() > 0 {
		d.alarm.Set(d.due())
	}
	// As in [state.Arrays], there is room for the queue to grow.
	return d.op.SetStateSize(0, 0, d.queue.Bytes()*3/2+d.size.Pointed(d.queue.Len()-d.watermarks))
}

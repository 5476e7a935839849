package ops

import (
	"github.com/weir/weir"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/windowop"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
)

// InOrder passes tuples on in the order of their event times, and those of one time as they arrived.
// Each waits until the watermark reaches it. A watermark precedes each new time, so the timers of
// the next operator fire in order with its tuples. Tuples behind the watermark leave on the port "late".
func InOrder[T any](stream weir.Stream[T]) (ordered, late weir.Stream[T]) {
	o := newOrderer[T](stream.Pipeline(), windowop.Steps(0))
	o.late, o.lateCount = weir.NewOutput[T](o.op, "late", weir.Free), o.op.LateCounter()
	o.take("in", stream)
	return o.out.Stream(), o.late.Stream()
}

// inCells holds each tuple until the watermark reaches its cell of a grid. It lets those behind the watermark pass.
func inCells[T any](stream weir.Stream[T], grid windowop.Grid) weir.Stream[T] {
	o := newOrderer[T](stream.Pipeline(), grid)
	o.take("in", stream)
	return o.out.Stream()
}

// caughtUp converts tuples, and gives each that is behind the watermark the watermark's time. Convert gets its own time.
// The operator that it feeds must need event time, so that a lack of that is reported under a name that the user knows.
//
// An orderer of several streams that have caught up gives an order that does not depend on how they interleave, unless one was idle.
func caughtUp[A, B any](stream weir.Stream[A], convert func(tuple A, time int64) B) weir.Stream[B] {
	op, in, out := stateless[A, B](stream, "catchUp")
	in.OnBatch(func(batch *weir.Batch[A]) error {
		results, times := out.Reserve(len(batch.Tuples))
		defer out.FillFor(nil)
		marks, watermark := batch.Marks, op.Watermark()
		for i, own := range batch.Times {
			for ; len(marks) > 0 && marks[0].At <= i; marks = marks[1:] {
				if marks[0].Kind == punctuation.Watermark {
					watermark = marks[0].Value
				}
			}
			results[i], times[i] = convert(batch.Tuples[i], own), own
			if watermark != punctuation.EndOfTime {
				times[i] = max(own, watermark)
			}
			batch.Done = i + 1
		}
		return nil
	})
	return out.Stream()
}

func declared(op *weir.Operator) *graph.Operator { return *state.Held(op) }

// stageInput adds the input "in" to an operator, and makes the orderer that feeds it a stage of that operator.
func stageInput[T any](op *weir.Operator, ordered weir.Stream[T]) *weir.Input[T] {
	declared(ordered.Operator()).Main = declared(op)
	return weir.NewInput(op, "in", ordered)
}

// orderer holds tuples back until the watermark is ready for them. It passes on only the watermarks at which a cell begins.
type orderer[T any] struct {
	op   *weir.Operator
	out  *weir.Output[T]
	grid windowop.Grid
	// byTime makes a tuple wait until the watermark has passed its own time, and not only until it has
	// reached its cell. Those of one time leave input by input. Each input must have [caughtUp].
	byTime bool
	// late is nil if tuples behind the watermark pass.
	late      *weir.Output[T]
	lateCount weir.Counter

	waiting *waitingRoom[T]
	// announced is the last watermark sent, and ready the time before which no tuple need wait.
	announced, ready int64
	inputs           int64
}

func newOrderer[T any](p *weir.Pipeline, grid windowop.Grid) *orderer[T] {
	op := weir.NewOperator(p, "order")
	o := &orderer[T]{op: op, out: weir.NewOutput[T](op, "out", weir.Free), grid: grid, waiting: newWaitingRoom[T](op)}
	op.HoldWatermarks()
	op.OnOpen(func() error {
		o.announced, o.ready = punctuation.BeginningOfTime, o.readyAt(op.Watermark())
		return o.report()
	})
	op.OnWatermarkFrom(func() int64 { return punctuation.EndOfTime }, func(watermark int64) error {
		o.advance(watermark) // the inputs deal with those in their batches
		return o.report()
	})
	return o
}

func (o *orderer[T]) take(port string, stream weir.Stream[T]) {
	feedOrderer(o, port, stream, func(tuple, into *T) { *into = *tuple })
}

func feedOrderer[A, T any](o *orderer[T], port string, stream weir.Stream[A], convert func(tuple *A, into *T)) {
	input := o.inputs
	o.inputs++
	weir.NewInput(o.op, port, stream).NeedsEventTime().OnBatch(func(batch *weir.Batch[A]) error {
		marks, watermark := batch.Marks, o.op.Watermark()
		if o.byTime && len(marks) > 0 {
			// No tuple is behind a watermark, so all can be sorted at once, which is much faster.
			marks = []mailbox.Mark{marks[len(marks)-1]}
			marks[0].At = len(batch.Tuples)
		}
		for i := 0; ; {
			for ; len(marks) > 0 && marks[0].At <= i; marks = marks[1:] {
				watermark = marks[0].Value
				o.advance(watermark)
			}
			if i == len(batch.Tuples) {
				batch.Done = i
				return o.report()
			}
			time, end := batch.Times[i], i+1
			switch {
			case time >= o.ready:
				o.waiting.add(o.due(time), input, time, func(into *T) { convert(&batch.Tuples[i], into) })
			case time < watermark && o.late != nil:
				var tuple T
				convert(&batch.Tuples[i], &tuple)
				o.late.SubmitAt(tuple, time)
				countLate(o.op, o.lateCount, tuple, time, watermark)
			default:
				if o.late == nil {
					end, marks = o.runEnd(batch.Times, i, marks)
				}
				tuples, times := o.out.Reserve(end - i)
				clear(tuples)
				for j := range tuples {
					convert(&batch.Tuples[i+j], &tuples[j])
				}
				copy(times, batch.Times[i:end])
				o.out.Fill(end - i)
			}
			i = end
		}
	})
}

// runEnd returns the end of the tuples from first on that need not wait, and the marks without those among them, which change nothing.
func (o *orderer[T]) runEnd(times []int64, first int, marks []mailbox.Mark) (int, []mailbox.Mark) {
	end := first + 1
	for end < len(times) && times[end] < o.ready {
		end++
	}
	for len(marks) > 0 && marks[0].At < end && marks[0].Value < o.ready {
		marks = marks[1:]
	}
	if len(marks) > 0 {
		end = min(end, marks[0].At)
	}
	return end, marks
}

func (o *orderer[T]) due(time int64) int64 {
	if o.byTime {
		return time + 1
	}
	return o.grid.At(time).From
}

func (o *orderer[T]) readyAt(watermark int64) int64 {
	if o.byTime || watermark == punctuation.BeginningOfTime || watermark == punctuation.EndOfTime {
		return watermark
	}
	return o.grid.At(watermark).To
}

func (o *orderer[T]) advance(watermark int64) {
	if watermark < o.ready {
		return
	}
	for next := o.waiting.first(watermark); next != nil; next = o.waiting.first(watermark) {
		o.announce(next.time)
		o.out.SubmitAt(next.tuple, next.time)
		o.waiting.pop()
	}
	o.announce(watermark)
	o.ready = o.readyAt(watermark)
}

func (o *orderer[T]) announce(time int64) {
	if time != punctuation.EndOfTime {
		time = o.grid.At(time).From
	}
	if time > o.announced {
		o.announced = time
		o.op.SubmitWatermark(time)
	}
}

func (o *orderer[T]) report() error { return o.op.SetStateSize(0, 0, o.waiting.bytes()) }

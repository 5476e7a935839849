package weir

import (
	"github.com/weir/weir/actors"
	"github.com/weir/weir/mailbox"
)

// Batch is a run of tuples with the marks among them; see [Input.OnBatch]. Its
// slices are read-only, and valid during the handler's call.
type Batch[T any] struct {
	// Tuples may be empty.
	Tuples []T
	// Times holds the tuples' event times, or is nil outside an event-time graph.
	Times []int64
	// Marks lists the watermarks, and in a stateless operator the window markers,
	// each with the place of the tuple that follows it. Most handlers can ignore them.
	Marks []mailbox.Mark
	// Done is for the handler to set: how many of the tuples it has dealt with.
	Done int
}

// OnBatch sets a handler for many tuples at once. Unlike a span, a batch runs
// through every mark that no handler needs, so it stays long on a stream with a
// watermark or a marker after each tuple; see [Operator.OnWatermarkFrom].
//
// The marks are passed on when the handler returns. To keep them in their places
// among its results, it submits those with [Output.Reserve] and [Output.FillFor].
//
// A failure takes nothing back. The tuple after the first Done is the one that
// failed, and is retried alone, so the handler must have submitted nothing for it.
func (in *Input[T]) OnBatch(handler func(batch *Batch[T]) error) {
	if handler == nil {
		in.port.OnBatch(nil)
		return
	}
	in.port.OnBatch(func(batch *actors.Batch[T]) error { return handler((*Batch[T])(batch)) })
}

// FillFor is [Output.Fill] for a handler of batches, which calls it once for each. It
// submits the results of the tuples that are Done, and the batch's marks in their places.
// Before has, for each of those tuples and for the next, the number of
// results that precede its own. If it is nil, each tuple has one result.
func (out *Output[T]) FillFor(before []int32) { out.port.Typed.FillFor(before) }

// Stateless declares that the operator only turns tuples into others. Its
// Preserving outputs then get their window markers without a handler. If it takes
// batches and alone follows another such operator, both run on one goroutine while
// they are quick. A batch must then give a bounded number of results, by [Output.FillFor].
func (op *Operator) Stateless() *Operator {
	op.declared.Stateless = true
	return op
}

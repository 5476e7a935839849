package weir

import (
	"context"
	"time"

	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/outage"
)

// Context returns the run's context, for use in handlers. It ends when the run does.
func (op *Operator) Context() context.Context { return op.node.Context() }

// Now returns the time on the pipeline's clock, for use in handlers.
func (op *Operator) Now() time.Time { return op.node.Now() }

// EventTime returns the event time of the tuple being handled, in nanoseconds since the Unix
// epoch. It is also the time of what [Output.Submit] sends. In other handlers it is the later of
// the last tuple's time and the last watermark passed on.
func (op *Operator) EventTime() int64 { return op.node.Time() }

// Time is [Operator.EventTime] as a time in UTC.
func (op *Operator) Time() time.Time { return time.Unix(0, op.EventTime()).UTC() }

// HasEventTime reports, in handlers, whether the operator is in an event-time graph.
func (op *Operator) HasEventTime() bool { return op.node.Timed }

// Watermark returns the input watermark: the least over the connections, and
// punctuation.BeginningOfTime until each has sent one.
func (op *Operator) Watermark() int64 { return op.node.Watermark() }

// SubmitWatermark raises the outputs' watermark, in an operator that has called
// [Operator.HoldWatermarks] or [Operator.StartEventTime]. A lower one is ignored.
func (op *Operator) SubmitWatermark(watermark int64) { op.node.SubmitWatermark(watermark) }

// SubmitSilence says, in an operator that has called [Operator.StartEventTime],
// that its input has been silent for so long. Until its next tuple or watermark
// it holds no one back; see [IdleTimeout].
func (op *Operator) SubmitSilence(length time.Duration) { op.node.SubmitSilence(length) }

// End ends an operator that has no inputs, after the current handler.
func (op *Operator) End() { op.node.End() }

// ForwardMarker passes a window marker to every Preserving output whose source
// is the marker's input. It suits [Input.OnMarker] as it is.
func (op *Operator) ForwardMarker(marker Marker) error {
	for _, out := range op.declared.Outputs {
		if source := out.MarkerSource(); source != nil && source.Name == marker.Input {
			if err := out.Forward(marker.Input); err != nil {
				return err
			}
		}
	}
	return nil
}

// Go runs work on a goroutine of its own, and then done, with work's error or
// panic, as a handler. Work must not touch the operator. Checkpoints and the end
// of the run wait for it. A failing handler does not take it back, so call it last.
func (op *Operator) Go(work func(context.Context) error, done func(error) error) {
	op.node.Go(work, done)
}

// SetOutage is how a source, a sink or a store says why it cannot reach its outside system,
// or with nil that it can again. The cause shows in the report and the log, and the
// outage does not count as silence. The context is one that the connector was given.
func SetOutage(ctx context.Context, cause error) { outage.Set(ctx, cause) }

// Counter counts tuples for the run's report with its method Add, and is saved in checkpoints.
// A failing handler does not take a count back, so add to it last.
type Counter = graph.Counter

// DropCounter declares the count of tuples that the operator drops for a reason, such as "filtered".
func (op *Operator) DropCounter(reason string) Counter { return op.declared.DropCounter(reason) }

// LateCounter declares the count of tuples that came too late for the operator.
func (op *Operator) LateCounter() Counter { return op.declared.LateCounter() }

package weir

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/state"
)

// Run is a pipeline that has been started. Its methods are safe from any
// goroutine, but those that wait must not be called from the pipeline's own handlers.
type Run struct {
	runningHolder //nolint:unused // package state calls its promoted method
	graph         *graph.Graph
	tree          *actors.Tree
}

type runningHolder = state.Holder[graph.Running] //nolint:unused // as in Run

// Wait returns when the run is over: every source has ended and every tuple has
// been handled, or it was suspended or cancelled, or it failed.
func (r *Run) Wait() (Report, error) {
	err := r.tree.Wait()
	return r.Report(), err
}

// Done is closed when the run is over.
func (r *Run) Done() <-chan struct{} { return r.tree.Done() }

// Drain ends the input, flushes the open windows and waits for the run to
// finish. If ctx ends first, it cancels the run and returns an [ErrStuck] that
// names the operators that were holding it up.
//
// With checkpoints, a drained pipeline is saved as finished and does nothing
// when resumed. To stop for now and go on later, use [Run.Suspend].
func (r *Run) Drain(ctx context.Context) (Report, error) {
	err := r.tree.Drain(ctx)
	return r.Report(), err
}

// Suspend takes a checkpoint and stops, flushing no window. The same pipeline,
// built again on the same store, carries on from there. A ctx that ends first
// acts as in [Run.Drain].
func (r *Run) Suspend(ctx context.Context) (Report, error) {
	err := r.tree.Suspend(ctx)
	return r.Report(), err
}

// Checkpoint returns once everything sent before the call is durable, so that a
// service can acknowledge it. Concurrent calls share a checkpoint.
func (r *Run) Checkpoint(ctx context.Context) error { return r.tree.Checkpoint(ctx) }

// Flush returns once everything sent before the call has gone as far as it can:
// to a sink, into a window, or up to a paused input. A query then sees it.
func (r *Run) Flush(ctx context.Context) error { return r.tree.Flush(ctx) }

// PID returns the actor that supervises the operators.
func (r *Run) PID() *actor.PID { return r.tree.PID() }

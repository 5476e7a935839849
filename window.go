package weir

import (
	"context"
	"iter"

	"github.com/weir/weir/internal/windowop"
	"github.com/weir/weir/window"
)

// WindowConfig says what an operator does with the window on one of its inputs.
// K is the key, T the tuple, and S what the operator keeps with each partition.
type WindowConfig[K comparable, T, S any] struct {
	// Key partitions the window. If it is nil, there is one partition.
	Key func(T) K
	// Accept refuses, at build, the windows that the operator cannot work with.
	// If it is nil, any tumbling, sliding, interval or calendar window will do.
	Accept func(window.Spec) error
	// Summarized keeps no tuples; see [window.BufferConfig].
	Summarized bool
	// FlushAtEnd flushes the partitions of a tumbling or sliding window, marked
	// partial, when the input closes. Otherwise a tumbling window's are counted as dropped.
	FlushAtEnd bool
	// Late, if not nil, gets the tuples that missed a pane.
	Late *Output[T]

	// Handlers run in the actor of the partition that they are given, and may
	// submit. If one fails, its submissions and its assignments to the partition's
	// State are taken back and it runs again. When its attempts are used up, the
	// tuple or the firing goes to the error output and the step goes on, except that
	// a tuple refused by Arrive or BeforeInsert is not stored. Release must not fail.
	window.Handlers[K, T, S]
	// Settled runs after all the events of one tuple, marker, watermark or round of timers.
	Settled func() error

	// Save and Load, if set, put a State in a checkpoint and take it out. By default it is saved as it is.
	Save func(S) ([]byte, error)
	Load func([]byte) (S, error)
	// CheckPersistent, if set, says why Save cannot work. The build calls it when the pipeline has a store.
	CheckPersistent func() error
	// TupleBytes estimates how much memory a State takes for each tuple of its partition.
	TupleBytes int
	// Bytes, if set, estimates any further memory that the States hold. It must be quick.
	Bytes func() int64
}

// Window is the window on an input port.
type Window[K comparable, T, S any] struct {
	op     *Operator
	window *windowop.Window[K, T, S]
}

// NewWindow puts a window on an input, which then needs no tuple handler. The
// input becomes WindowBound. The window's timers, checkpoints, counts of
// dropped tuples and notes in [Pipeline.Explain] need no more code.
//
// A discard age holds the operator's output watermark back by that age, so that
// a late firing is on time further down.
func NewWindow[K comparable, T, S any](in *Input[T], spec window.Spec, config WindowConfig[K, T, S]) *Window[K, T, S] {
	return &Window[K, T, S]{in.op, windowop.NewWindow(in.port, spec, windowop.Config[K, T, S]{
		Options: windowop.Options[K, T]{
			Key: config.Key, Accept: config.Accept, FlushAtEnd: config.FlushAtEnd, Late: declaredPort(config.Late), CheckState: config.CheckPersistent,
		},
		Handlers: config.Handlers, Summarized: config.Summarized, AfterStep: config.Settled,
		Save: config.Save, Load: config.Load, TupleBytes: config.TupleBytes, Bytes: config.Bytes,
	})}
}

// Partitions yields the window's partitions, to be read and not kept. It is for
// the operator's handlers; elsewhere use [Window.Query].
func (w *Window[K, T, S]) Partitions() iter.Seq[*window.Partition[K, T, S]] {
	return w.window.Partitions()
}

// Query shows read the live window, through the operator's mailbox; see [Operator.Query].
func (w *Window[K, T, S]) Query(ctx context.Context, read func(partitions iter.Seq[*window.Partition[K, T, S]]) error) error {
	return w.op.Query(ctx, func() error { return read(w.Partitions()) })
}

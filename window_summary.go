package weir

import (
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/windowop"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// Summary stands in for the tuples of one partition; see [Summarize]. It is a [Persistent] with these methods:
//
//	Add(tuple T, eventTime int64) error                  // eventTime is 0 unless the window follows event time
//	Remove(index int) error                              // in sliding windows; the oldest tuple is 0
//	Fire(firing *Firing[K], results []R) ([]R, error)    // appends; not called without tuples
//	Bytes() int64                                        // estimates its memory
//	Release()                                            // the last call
//
// They may not submit. One that fails must have changed nothing, as it is called again.
type Summary[K comparable, T, R any] = windowop.Summary[K, T, R]

// Firing describes a flush or a trigger of a Key. Start and End bound a pane, and Index counts
// its earlier firings; they are 0 in other windows. Partial says that a tumbling window was
// cut short, that a sliding one has not yet been full, or that the window was read while open.
type Firing[K comparable] = windowop.Firing[K]

// KeyRun is the tuples of one Key in a span; see [SummaryConfig]. Span holds the tuples of
// all keys, and Places says where this key's are. Its first Partial firings come before the window is full.
type KeyRun[K comparable, T any] = windowop.KeyRun[K, T]

// SummaryConfig sets up [Summarize].
type SummaryConfig[K comparable, T, R any] struct {
	// Key, Accept, FlushAtEnd, Late and CheckPersistent are as in
	// [WindowConfig]. FlushAtEnd does nothing to a sliding window.
	Key             func(T) K
	Accept          func(window.Spec) error
	FlushAtEnd      bool
	Late            *Output[T]
	CheckPersistent func() error
	// Bytes, if set, estimates memory that the summaries share.
	Bytes func() int64
	// New returns an empty summary.
	New func() Summary[K, T, R]
	// Slide, if set, is a short cut for a window that has a [window.Spec.LastN]. For
	// each tuple of the run it does the work of Remove(0) if the window is full, Add and
	// Fire, and puts the firing's one result in results, which start as zero, at the tuple's
	// place. It returns how many tuples it took; the others come one event at a time. An
	// error says that adding the next one failed. Slide must not panic once it has changed the summary.
	Slide func(summary Summary[K, T, R], run *KeyRun[K, T], results []R) (done int, err error)
	// IgnoresWatermark says that no function here or in a summary calls
	// [Operator.Watermark]. Batches then run through watermarks, which is much faster.
	IgnoresWatermark bool
	// FireIncomplete lets a sliding window fire before it has been full.
	FireIncomplete bool
	// FireEvicted fires a partition before partition eviction drops it.
	FireEvicted bool
}

// Summarize puts a window on an input, keeps a [Summary] of each partition in
// place of its tuples, and submits the results of each firing to out, followed
// by a window marker. Out must be Generating.
//
// It is faster than [NewWindow]: a partition's actor gets one message for all
// its events in a batch. Results still leave in firing order. A tuple whose Add
// keeps failing goes to the error output, but keeps its place in the window.
func Summarize[K comparable, T, R any](in *Input[T], out *Output[R], spec window.Spec, config SummaryConfig[K, T, R]) *Summaries[K, R] {
	valid := config.New != nil && out != nil && out.port.Mode == Generating
	if !portsOfOne(in, out, valid, "Summarize needs a New function and a Generating output of the same operator") {
		return &Summaries[K, R]{}
	}
	return &Summaries[K, R]{windowop.Summarize(in.port, declaredPort(out), spec, windowop.SummaryConfig[K, T, R]{
		Options: windowop.Options[K, T]{
			Key: config.Key, Accept: config.Accept, FlushAtEnd: config.FlushAtEnd, Late: declaredPort(config.Late), CheckState: config.CheckPersistent,
		},
		Bytes: config.Bytes, New: config.New, Slide: config.Slide,
		IgnoresWatermark: config.IgnoresWatermark, FireIncomplete: config.FireIncomplete, FireEvicted: config.FireEvicted,
	})}
}

// FoldConfig sets up [Fold]. V is what the aggregate gives, and R what the operator submits.
type FoldConfig[K comparable, T, V, R any] struct {
	// Key and Late are as in [WindowConfig].
	Key  func(T) K
	Late *Output[T]
	// Aggregate folds a key's tuples.
	Aggregate agg.Aggregate[T, V]
	// Results appends what is to be submitted for a key's window. A panic
	// in it, or a message that the port refuses, is not retried and ends the run.
	Results func(firing *Firing[K], value V, results []R) []R

	foldHolder //nolint:unused // package state calls its promoted method
}

// innerFold has the settings that only package ops uses.
type innerFold struct { //nolint:unused // as in FoldConfig
	// Early is nil unless open windows report too.
	Early *windowop.Early
	// AsSummaries lets Fold take the place of [Summarize]. A marker follows each key's firing, even one that
	// fails. Outside sessions, a tuple that fails keeps its place in the window. Checkpoints of
	// Summarize resume, if each summary was saved as something that [agg.Table.Restore] reads as one slot.
	AsSummaries bool
}

type foldHolder = state.Holder[innerFold] //nolint:unused // as in FoldConfig

// Fold is [Summarize] for an event-time window and an aggregate, as ops.Aggregate has them.
// Overlapping windows share their slices of time, and the keys are spread over [WithShards].
// Results leave by window end, then start, then key, with a window marker after each window's.
func Fold[K comparable, T, V, R any](in *Input[T], out *Output[R], spec window.Spec, config FoldConfig[K, T, V, R]) *Summaries[K, R] {
	valid := config.Results != nil && out != nil && out.port.Mode == Generating
	if !portsOfOne(in, out, valid, "Fold needs a Results function, and an input and a Generating output of one operator") {
		return &Summaries[K, R]{}
	}
	return &Summaries[K, R]{windowop.Fold(in.port, declaredPort(out), spec, windowop.FoldConfig[K, T, V, R]{
		Key: config.Key, Late: declaredPort(config.Late), Aggregate: config.Aggregate, Results: config.Results,
		Early: state.Held(&config).Early, AsSummaries: state.Held(&config).AsSummaries,
	})}
}

// Summaries reads a window made by [Summarize] or [Fold].
type Summaries[K comparable, R any] struct{ peek func(K) ([]R, error) }

// Peek returns what the key's partitions would give if they fired now, as
// partial firings. It asks the key's actor, and is for [Operator.Query].
func (s *Summaries[K, R]) Peek(key K) ([]R, error) { return s.peek(key) }

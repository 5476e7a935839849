package weir

import (
	"context"

	"github.com/weir/weir/internal/source"
)

// Source brings tuples into a pipeline; see [From]. Its methods are called one
// at a time. It may also implement [Splitter], [Backlogged], [Persistent] to be
// replayable, and [Committer] to hear when its position is durable.
type Source[T any] interface {
	// Open prepares the source. Its context lasts for the run.
	Open(ctx context.Context) error
	// Read adds what is available to fetch, and waits if nothing is. It returns
	// io.EOF once the whole source has ended; what it added still counts, as it
	// does with any other error.
	//
	// The runtime cancels ctx whenever it needs the source's attention, for a
	// checkpoint say. Read must then return promptly, lose nothing, and be ready
	// to be called again. Any other error restarts the source's actor, which
	// calls Read again. A [Fatal] error, or as many in a row as the restart policy
	// has attempts, fails the run.
	Read(ctx context.Context, fetch *Fetch[T]) error
	// Close releases what a successful Open took.
	Close() error
}

// Fetch is what one call of [Source.Read] hands over. All of it comes from one split.
//
//   - Values starts empty. Append to it, but not beyond its capacity.
//   - Unreadable lists input that could not be made into a tuple, for the source's error output.
//   - Marker asks for a window marker after Values.
//   - Order lists the open splits, the one furthest behind in event time first. Read from the
//     first that has something, set Split to its index, and set SplitEnded after its last tuple.
//   - Behind says that input may be on its way, so the wait was not silence; see [IdleTimeout].
type Fetch[T any] = source.Fetch[T]

// Unreadable is a piece of input that a source could not make into a tuple. Input names the
// file, subject or topic, and Position the line, offset or sequence. Text is the input as
// it was found, and Err says what is wrong with it.
type Unreadable = source.Unreadable

// Splitter is a source made of parts, such as files or broker partitions, each
// with a watermark of its own.
type Splitter interface {
	// Splits names the splits; a split's index is its place in the list. It is
	// called after Open and after each Read, so it must be cheap. The list may grow.
	Splits() []string
}

// Backlogged is a source that accepts tuples before Read hands them over.
// [Run.Flush], [Run.Checkpoint] and [Run.Drain] then cover those too.
type Backlogged interface {
	// Backlog returns how many tuples Read has ready. They are read with a
	// context that has already ended, even if the pipeline is full.
	Backlog() int
}

// Sink takes tuples out of a pipeline; see [To]. Its methods are called one at
// a time. It may also implement [Flusher], and [Persistent] or [Committer] for
// exactly-once output.
type Sink[T any] interface {
	// Open prepares the sink. Its context lasts for the run.
	Open(ctx context.Context) error
	// Write takes one tuple. An error restarts the sink's actor, which offers
	// the same tuple again, unless the error is [Fatal].
	Write(ctx context.Context, value T) error
	// Close writes out what is buffered and releases what a successful Open took.
	Close() error
}

// Flusher is a sink that buffers.
type Flusher interface {
	// Flush is called when the sink has nothing more to do for now.
	Flush(ctx context.Context) error
}

// Persistent is a source, a sink or a part of an operator that is saved in
// checkpoints. A source saves its position. A sink makes its output durable and
// saves how far it goes, so that it can roll back to there.
//
// One that cannot be saved in every configuration also has a method
// CheckPersistent() error, which the build calls when the pipeline has a store.
type Persistent interface {
	// Snapshot returns the state as of now.
	Snapshot() ([]byte, error)
	// Restore replaces the whole state with a snapshot, or says what has changed
	// so that it cannot. For a source or sink it comes before Open, also after a
	// Close, and must change nothing outside the process: another part may still
	// refuse. Rolling back is left to Open.
	Restore(snapshot []byte) error
}

// Committer is a sink that cannot take output back. It holds its output in its
// snapshots, and publishes it once the checkpoint is durable. After Restore,
// Open publishes whatever part of the snapshot's output is not yet out.
//
// A source may be one too, to tell its outside system how far it has safely read.
type Committer interface {
	Persistent
	// Commit says that the latest snapshot is durable.
	Commit(ctx context.Context) error
}

// Endless is a [Source] that can say whether it reads on until it is stopped.
// The build then refuses an operator that would wait for its end.
type Endless interface{ Endless() bool }

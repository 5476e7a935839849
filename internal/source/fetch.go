// Package source runs a source in an operator's actor, and gives its tuples event times, with a watermark for each of its splits.
package source

import (
	"context"

	"github.com/weir/weir/internal/graph"
)

// Source and the interfaces after it are those of package weir, which documents them.
type Source[T any] interface {
	Open(ctx context.Context) error
	Read(ctx context.Context, fetch *Fetch[T]) error
	Close() error
}

type (
	splitter   interface{ Splits() []string }
	backlogged interface{ Backlog() int }
	committer  interface {
		graph.Persistent
		Commit(ctx context.Context) error
	}
)

// Fetch is what one call of [Source.Read] hands over. All of it comes from one split.
type Fetch[T any] struct {
	// Values starts empty. Append to it, but not beyond its capacity.
	Values []T
	// Unreadable lists input that could not be made into a tuple. It goes to
	// the source's error output, or fails the run if nothing is connected there.
	Unreadable []Unreadable
	// Marker asks for a window marker after Values.
	Marker bool

	// Order lists the open splits, the one furthest behind in event time first.
	// A source reads from the first that has something. One that always waits
	// for Order[0], as finished files can, interleaves the same way in every run.
	// Once a source has passed over a split, or if there is an idle timeout, the
	// splits of a slow stream take turns at the front. Read must not change the list.
	Order []int
	// Split is the index of the split that was read. It starts as Order[0].
	Split int
	// SplitEnded says that Split has nothing after Values.
	SplitEnded bool
	// Behind says that input is known or feared to be on its way, so the time
	// that Read spent waiting was not silence.
	Behind bool
}

// heard reports whether the Read brought anything.
func (f *Fetch[T]) heard() bool {
	return len(f.Values) > 0 || len(f.Unreadable) > 0 || f.Marker || f.SplitEnded
}

// Unreadable is a piece of input that a source could not make into a tuple.
type Unreadable struct {
	// Input names the file, subject or topic.
	Input string
	// Position is the line in a file, or the offset or sequence in a broker.
	Position int64
	// Text is the input as it was found.
	Text string
	// Err says what is wrong with it.
	Err error
}

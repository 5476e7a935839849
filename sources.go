package weir

import (
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/source"
)

// From adds a source to the pipeline. Its port is named "out", and is Generating.
func From[T any](p *Pipeline, input Source[T]) Stream[T] { return from(p, input, nil) }

func from[T any](p *Pipeline, input Source[T], backlog source.Backlog) Stream[T] {
	out := NewOutput[T](NewOperator(p, "source"), "out", Generating)
	source.Run(out.port, input, backlog)
	if endless, ok := input.(Endless); ok {
		out.op.declared.Endless = endless.Endless
	}
	return out.Stream()
}

// Parallel makes one source out of several, each a split that is read ahead on a
// goroutine of its own. The tuples come in the order that reading Order[0] of the [Fetch]
// each time would give: by turns if [EventTime] follows, and otherwise part after
// part. About 130,000 tuples are read ahead in all, and at least a few thousand of each part.
//
// A part's methods are called one at a time, and its errors and panics count as
// those of any source. It cannot have several splits, or be [Backlogged] or a
// [Committer]. A part with nothing to give holds up the others, unless there is an [IdleTimeout].
//
// The source can replay if every part is [Persistent], which a store requires. Each part's
// Snapshot is then called after each Read, so it should be cheap.
func Parallel[T any](parts ...Source[T]) Source[T] {
	converted := make([]source.Source[T], len(parts))
	for i, part := range parts {
		converted[i] = part
	}
	return source.Parallel(converted...)
}

// FromSlice adds a source of the given tuples. It can replay, and [Run.Flush] covers all of them.
func FromSlice[T any](p *Pipeline, tuples []T) Stream[T] {
	stream := From(p, &sliceSource[T]{tuples: tuples})
	stream.Operator().node.NeverWaits = true
	return stream
}

type sliceSource[T any] struct {
	tuples []T
	next   int
}

func (s *sliceSource[T]) Open(context.Context) error { return nil }

func (s *sliceSource[T]) Close() error { return nil }

func (s *sliceSource[T]) Read(_ context.Context, fetch *Fetch[T]) error {
	end := min(s.next+cap(fetch.Values), len(s.tuples))
	fetch.Values = append(fetch.Values, s.tuples[s.next:end]...)
	s.next = end
	if end == len(s.tuples) {
		return io.EOF
	}
	return nil
}

func (s *sliceSource[T]) Snapshot() ([]byte, error) { return codec.Marshal(s.next) }

func (s *sliceSource[T]) Restore(snapshot []byte) error {
	if err := codec.Unmarshal(snapshot, &s.next); err != nil {
		return err
	}
	if s.next < 0 || s.next > len(s.tuples) {
		return fmt.Errorf("%d tuples had been read, and the slice now has only %d", s.next, len(s.tuples))
	}
	return nil
}

// FromChan adds a source that receives from a channel until it is closed. It cannot replay.
//
// [Run.Drain] covers what is in the channel's buffer. So do [Run.Flush] and
// [Run.Checkpoint], unless a paused input has filled the pipeline; a [Feed] is covered even then.
func FromChan[T any](p *Pipeline, tuples <-chan T) Stream[T] {
	stream := from(p, chanSource[T](tuples), chanSource[T](tuples).backlog)
	stream.Operator().Require(tuples != nil, "the channel is nil")
	return stream
}

type chanSource[T any] <-chan T

func (s chanSource[T]) Open(context.Context) error { return nil }

func (s chanSource[T]) Close() error { return nil }

// backlog leaves the channel alone while the pipeline is full, since nothing else would bound its senders.
func (s chanSource[T]) backlog(outOfCredit bool) int {
	if outOfCredit {
		return 0
	}
	return len(s)
}

func (s chanSource[T]) Read(ctx context.Context, fetch *Fetch[T]) error {
	for len(fetch.Values) < cap(fetch.Values) {
		var tuple T
		var open bool
		select {
		case tuple, open = <-s:
		default:
			if len(fetch.Values) > 0 {
				return nil
			}
			select {
			case tuple, open = <-s:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if !open {
			return io.EOF
		}
		fetch.Values = append(fetch.Values, tuple)
	}
	return nil
}

// FromSeq adds a source that ranges over an iterator, on a goroutine of its own.
// The run cannot end while the iterator is blocked. It cannot replay, and a
// panic in it fails the run.
func FromSeq[T any](p *Pipeline, tuples iter.Seq[T]) Stream[T] {
	seq := &seqSource[T]{feedQueue: newFeedQueue[T](), tuples: tuples, stopped: make(chan struct{})}
	stream := fromQueue(p, seq, seq.feedQueue)
	seq.refused = stream.Operator().DropCounter("yielded after the end")
	stream.Operator().Require(tuples != nil, "the iterator is nil")
	return stream
}

type seqSource[T any] struct {
	*feedQueue[T]
	tuples  iter.Seq[T]
	refused Counter
	stopped chan struct{}
}

func (s *seqSource[T]) Open(ctx context.Context) error {
	go func() {
		defer close(s.stopped)
		defer func() {
			if recovered := recover(); recovered != nil {
				s.seal(Fatal(panics.Capture(recovered)))
			}
		}()
		for tuple := range s.tuples {
			if s.send(ctx, tuple) != nil {
				s.refused.Add(1)
				return
			}
		}
		s.seal(io.EOF)
	}()
	return nil
}

func (s *seqSource[T]) Close() error {
	s.seal(nil)
	<-s.stopped
	return nil
}

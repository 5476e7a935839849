package weir

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/internal/wait"
	"github.com/weir/weir/internal/wal"
	"github.com/weir/weir/typesys"
)

// maxSendBytes limits what one durable send writes to the log.
const maxSendBytes = 10_000_000

// FeedOption changes a [DurableFeed].
type FeedOption func(*feedSettings)

type feedSettings struct {
	ahead, remember time.Duration
	storeOptional   bool
}

// AcceptAhead sets how far a tuple's time may be ahead of the wall clock. The default is an hour.
func AcceptAhead(limit time.Duration) FeedOption { return func(s *feedSettings) { s.ahead = limit } }

// RememberIDs sets for how long [DurableFeed.SendOnce] knows an id, on the wall clock. The default is an hour.
func RememberIDs(period time.Duration) FeedOption {
	return func(s *feedSettings) { s.remember = period }
}

// AllowNoCheckpoints lets the feed be part of a pipeline without [WithCheckpoints], in which nothing
// outlasts the run. Its log is then in a temporary folder, and the path is not used.
func AllowNoCheckpoints() FeedOption { return func(s *feedSettings) { s.storeOptional = true } }

// DurableFeed is a [Feed] with a write-ahead log. Once a send has returned, its
// tuples count exactly once whatever becomes of the process, so a service can
// acknowledge a request without waiting for a checkpoint.
type DurableFeed[T any] struct {
	source  *logSource[T]
	stream  Stream[T]
	times   timeCheck[T]
	sealing sync.Once
}

// NewDurableFeed adds a feed whose log is in the folder at path, which it creates
// and locks. The pipeline needs [WithCheckpoints], as checkpoints trim the log.
//
// The feed refuses a tuple for which timeOf returns the zero time, or one further ahead than
// [AcceptAhead]. TimeOf runs on the senders' goroutines. It is nil for tuples without a time.
func NewDurableFeed[T any](p *Pipeline, path string, timeOf func(T) time.Time, options ...FeedOption) *DurableFeed[T] {
	settings := option.Apply(feedSettings{ahead: time.Hour, remember: time.Hour}, options)
	s := &logSource[T]{path: path}
	upgrade.Guard(s, s.checkUnused)
	f := &DurableFeed[T]{source: s, stream: from(p, s, s.backlog), times: timeCheck[T]{timeOf, settings.ahead}}
	op := f.stream.Operator()
	s.config = &op.declared.Pipeline.Config
	s.temporary = settings.storeOptional && s.config.Store == nil
	if s.temporary {
		s.path = filepath.Join(os.TempDir(), "weir-log-"+rand.Text())
		op.OnExplain(func(Load) []Note {
			return []Note{{Kind: NoteWarning, Text: "without checkpoints, a crash loses what it has acknowledged but no sink has written, and a new run takes a retry as new input"}}
		})
	}
	s.queue = wal.New(s.path, settings.remember, s.config.Clock.Now)
	op.Require(s.path != "", "the path of its log is empty")
	op.Require(s.config.Store != nil || s.temporary, "a durable feed needs WithCheckpoints, or its log would grow for ever")
	op.Require(settings.ahead >= 0 && settings.remember > 0, "AcceptAhead cannot be negative, and RememberIDs must be above zero")
	op.node.Hooks.Seal = func() { f.seal(false) }
	// The log stays open through resets, so senders do not notice them.
	op.node.Hooks.Finish = s.finish
	p.dryRuns = append(p.dryRuns, s.dryRun)
	return f
}

// Stream returns what is sent.
func (f *DurableFeed[T]) Stream() Stream[T] { return f.stream }

// Send returns once the tuples are synced to the log, all of them or none. It is
// safe from many goroutines, which share syncs. It waits, for as long as ctx
// lasts, while the pipeline has 16 MiB of the log to catch up on.
//
// After [ErrBadTuple], [ErrClosed], the context's error, or [ErrNotRunning] before
// [Pipeline.Start] has returned, nothing was taken. [ErrUnavailable] says that the disk
// failed. The feed goes on, and the tuples count only if the process dies before the disk works again.
func (f *DurableFeed[T]) Send(ctx context.Context, tuples ...T) error {
	_, err := f.SendOnce(ctx, "", tuples...)
	return err
}

// SendOnce is [DurableFeed.Send] for a request that a client may repeat. If tuples were taken
// under the same id within [RememberIDs], in this run or an earlier one, it takes
// nothing and reports true. It does not compare the tuples. The empty id is never a repeat.
func (f *DurableFeed[T]) SendOnce(ctx context.Context, id string, tuples ...T) (repeated bool, err error) {
	op := f.stream.op
	if op.pipeline.run.Load() == nil {
		return false, ErrNotRunning
	}
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	payload, err := f.encode(tuples, op.Now())
	if err != nil {
		return false, err
	}
	repeated, err = f.source.queue.Put(ctx, id, payload)
	switch {
	case errors.Is(err, wal.ErrSealed):
		return false, ErrClosed
	case err != nil && !errors.Is(err, ctx.Err()):
		err = fmt.Errorf("%w: %w", ErrUnavailable, f.source.describe(err))
		op.node.SetOutage(err)
	case err == nil && !repeated:
		op.node.SetOutage(nil)
	}
	return repeated, err
}

// encode lets nothing into the log that could not be read back, as that would fail every later run.
func (f *DurableFeed[T]) encode(tuples []T, now time.Time) (payload []byte, err error) {
	for i, tuple := range tuples {
		if err := f.times.check(tuple, now); err != nil {
			return nil, refusedTuple{err, i, len(tuples)}
		}
	}
	err = fault.Guard(func() (err error) {
		if payload, err = codec.Marshal(tuples); err != nil {
			return err
		}
		if len(payload) > maxSendBytes {
			return fmt.Errorf("%w: the send takes %d bytes, and the limit is %d", typesys.ErrTooLarge, len(payload), maxSendBytes)
		}
		return codec.Unmarshal(payload, new([]T))
	})
	return payload, fault.BadTuple(err)
}

// refusedTuple lets a connector find where in its input the tuple was.
type refusedTuple struct {
	cause        error
	index, count int
}

func (e refusedTuple) Error() string {
	if e.count == 1 {
		return e.cause.Error()
	}
	return fmt.Sprintf("tuple %d of %d: %v", e.index+1, e.count, e.cause)
}

func (e refusedTuple) Unwrap() error   { return e.cause }
func (e refusedTuple) TupleIndex() int { return e.index }

// Close ends the feed's stream for good, as [Feed.Close] does.
func (f *DurableFeed[T]) Close() { f.seal(true) }

func (f *DurableFeed[T]) seal(ends bool) {
	f.sealing.Do(func() {
		f.source.queue.Seal()
		f.source.ends.Store(ends)
		wait.Notify(f.source.queue.Filled)
	})
}

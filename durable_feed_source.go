package weir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/internal/wal"
	"github.com/weir/weir/supervisor"
)

// maxFallbacks is for how many stored checkpoints a log is kept, where the store keeps more.
const maxFallbacks = 100

// logSource is the [Source] behind a durable feed. It reads every tuple from the log, so a replay is no special case.
type logSource[T any] struct {
	path        string
	config      *actors.Config
	queue       *wal.Queue
	rulesHolder //nolint:unused // package upgrade calls its promoted method
	// temporary says that there are no checkpoints, so the log is needed only until it has been read.
	temporary bool
	// ends says that the stream ends where the log does.
	ends atomic.Bool

	logProgress
	// unread is the rest of the frame at Position, and next the offset after it.
	unread []T
	next   int64
	// saved is the offset in the latest snapshot, and goal the one to catch up to.
	saved, goal int64
}

// logProgress is the stored part of a logSource.
type logProgress struct {
	Position wal.Position
	// Taken counts the tuples of that frame that have been handed over.
	Taken int
	// Earlier has the offsets of the checkpoints that the store may still hold, oldest first.
	Earlier []int64
	// Kept has an offset that is early enough for each checkpoint that was put aside.
	Kept map[uint64]int64
}

func (s *logSource[T]) describe(err error) error {
	return fmt.Errorf("the log in %q: %w", s.path, err)
}

func (s *logSource[T]) warn(message string, err error) {
	if err != nil {
		// It may run outside any actor, where nothing else would catch a logger's panic.
		_ = fault.Guard(func() error {
			s.config.Logger.Warn(message, zap.Error(s.describe(err)))
			return nil
		})
	}
}

func (s *logSource[T]) CheckPersistent() error { return codec.Check[T]() }

// checkUnused keeps an upgrade from reading tuples again that the feed gave under another name.
func (s *logSource[T]) checkUnused() error {
	if wal.Used(s.path) {
		return s.describe(errors.New("it has been written to, and a feed that starts empty would give its tuples again; give the feed its old name, or a new folder"))
	}
	return nil
}

// noteKept can wait for the next start, as checkpoints are put aside and removed only between runs.
func (s *logSource[T]) noteKept(ctx context.Context) error {
	if s.temporary {
		return nil
	}
	ids, err := supervisor.Kept(ctx, s.config.Store)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("listing the kept checkpoints: %w", err)
	}
	kept := map[uint64]int64{}
	for _, id := range ids {
		offset, known := s.Kept[id]
		if !known {
			offset = slices.Min(append(s.Earlier, s.Position.Offset))
		}
		kept[id] = offset
	}
	s.Kept = kept
	for _, id := range ids {
		s.warn("the feed's log keeps growing", fmt.Errorf("checkpoint %d, from before an upgrade, needs it; remove that with supervisor.RemoveKept once you will not roll back", id))
	}
	return nil
}

func (s *logSource[T]) Open(ctx context.Context) (err error) {
	if err := s.noteKept(ctx); err != nil {
		return err
	}
	s.unread, s.goal = nil, 0
	s.Position, err = s.queue.Open(s.Position, s.checkUnread)
	return s.refusal(err)
}

// dryRun refuses what Open would.
func (s *logSource[T]) dryRun() error { return s.refusal(wal.Check(s.path, s.Position, s.checkUnread)) }

func (s *logSource[T]) checkUnread(payload []byte) error {
	if err := codec.Upgrade(payload, new([]T), upgrade.Of(s)); err != nil {
		return fmt.Errorf("%w: it has unread tuples of another type; use an upgrade, or let the program that wrote them run and suspend first: %w", ErrIncompatible, err)
	}
	return nil
}

func (s *logSource[T]) refusal(err error) error {
	if errors.Is(err, wal.ErrPosition) {
		err = fmt.Errorf("%w: %w; restore both from one backup, or empty both to start over", ErrIncompatible, err)
	}
	if err != nil {
		return s.describe(err)
	}
	return nil
}

func (s *logSource[T]) Close() error { return nil }

func (s *logSource[T]) finish() {
	s.warn("the feed's log did not close cleanly", s.queue.Close())
	if s.temporary {
		s.warn("the feed's log could not be removed", os.RemoveAll(s.path))
	}
}

// backlog leaves the log alone while the pipeline is full: what is in it is durable already.
func (s *logSource[T]) backlog(outOfCredit bool) int {
	if outOfCredit {
		return 0
	}
	s.goal = s.queue.End()
	return math.MaxInt
}

func (s *logSource[T]) Read(ctx context.Context, fetch *Fetch[T]) error {
	for {
		ends, end := s.ends.Load(), s.queue.End()
		limit := end
		if ctx.Err() != nil {
			limit = s.goal // or busy senders would keep a checkpoint waiting
		}
		for s.Position.Offset < limit && len(fetch.Values) < cap(fetch.Values) {
			if err := s.take(fetch); err != nil {
				return err
			}
		}
		if ends && s.Position.Offset == end {
			return io.EOF
		}
		if len(fetch.Values) > 0 || ctx.Err() != nil && s.Position.Offset >= limit {
			return nil
		}
		select {
		case <-s.queue.Filled:
		case <-ctx.Done():
		}
	}
}

func (s *logSource[T]) take(fetch *Fetch[T]) error {
	if s.unread == nil {
		payloads, next, err := s.queue.Get(s.Position.Offset)
		if errors.Is(err, wal.ErrDamaged) {
			return Fatal(s.describe(err))
		} else if err != nil {
			return s.describe(err)
		}
		var frame, sent []T
		for _, payload := range payloads {
			if err := codec.Upgrade(payload, &sent, upgrade.Of(s)); err != nil {
				return Fatal(s.describe(err))
			}
			frame = append(frame, sent...)
		}
		s.unread, s.next = frame[s.Taken:], next
	}
	count := min(len(s.unread), cap(fetch.Values)-len(fetch.Values))
	fetch.Values, s.unread, s.Taken = append(fetch.Values, s.unread[:count]...), s.unread[count:], s.Taken+count
	if len(s.unread) == 0 {
		s.Position.Offset, s.Taken, s.unread = s.next, 0, nil
		if s.temporary {
			s.warn("the feed's log could not be trimmed", s.queue.Trim(s.Position.Offset))
		}
	}
	return nil
}

func (s *logSource[T]) Snapshot() ([]byte, error) {
	s.saved = s.Position.Offset
	return codec.Marshal(s.logProgress)
}

func (s *logSource[T]) Restore(snapshot []byte) error {
	err := codec.Unmarshal(snapshot, &s.logProgress)
	s.Earlier = append(s.Earlier, s.Position.Offset)
	return err
}

// Commit trims the log to the oldest checkpoint in the store. A failure only leaves that to the next one.
func (s *logSource[T]) Commit(ctx context.Context) error {
	var stored []uint64
	err := fault.Guard(func() (err error) {
		stored, err = s.config.Store.List(ctx)
		return err
	})
	s.Earlier = append(s.Earlier, s.saved)
	if err == nil {
		s.Earlier = s.Earlier[max(len(s.Earlier)-min(max(len(stored), 1), maxFallbacks), 0):]
		err = s.queue.Trim(slices.Min(slices.AppendSeq([]int64{s.Earlier[0]}, maps.Values(s.Kept))))
	}
	s.warn("the feed's log could not be trimmed", err)
	return nil
}

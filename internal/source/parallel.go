package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/graph"
)

// Parallel is weir.Parallel.
func Parallel[T any](parts ...Source[T]) Source[T] {
	s, replayable := &parallelSource[T]{}, true
	for i, source := range parts {
		position, ok := source.(graph.Persistent)
		replayable = replayable && ok
		s.parts, s.names = append(s.parts, &part[T]{source: source, position: position}), append(s.names, fmt.Sprint("part ", i))
	}
	if !replayable {
		return s
	}
	s.replayable = true
	return replayableParallel[T]{s}
}

type parallelSource[T any] struct {
	parts      []*part[T]
	names      []string
	replayable bool
	// silence is that of the source's operator, or nil outside a pipeline.
	silence *silenceWatch

	stop    context.CancelFunc
	reading sync.WaitGroup
	// news holds a token when a part may have a new chunk.
	news chan struct{}
	// opened counts the parts that have to be closed, and ended those with nothing left.
	opened, ended int
}

// driven is a source of this package that needs more of its driver than a call of Read.
type driven[T any] interface{ drivenBy(*driver[T]) }

func (s *parallelSource[T]) drivenBy(d *driver[T]) {
	s.silence = &d.splits.silence
	d.op.Require(s.replayable || d.op.Pipeline.Config.Store == nil,
		"with checkpoints, every part of a Parallel source must be Persistent, or what was read ahead of it would be lost")
	// What has been read ahead may be gone from where it came from, so a drain hands it over.
	d.op.OnEnd(func() error {
		s.stopReading()
		for slices.ContainsFunc(s.parts, (*part[T]).ready) {
			if _, err := d.read(d.op.Node.Context()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *parallelSource[T]) Splits() []string { return s.names }

func (s *parallelSource[T]) Open(ctx context.Context) error {
	node := actors.NodeOf(ctx)
	saving, opened := s.replayable && node != nil && node.HasStore(), false
	defer func() {
		if !opened {
			_ = s.Close() // the failure to open is the one to report
		}
	}()
	for i, p := range s.parts {
		err := p.check()
		if err == nil {
			err = p.source.Open(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.names[i], err)
		}
		s.opened++
		if err := p.prepare(saving, len(s.parts)); err != nil {
			return fmt.Errorf("%s: %w", s.names[i], err)
		}
	}
	ctx, s.stop = context.WithCancel(ctx)
	s.news, s.ended, opened = make(chan struct{}, 1), 0, true
	for _, p := range s.parts {
		if p.Ended {
			s.ended++
		} else {
			s.reading.Go(func() { p.readAhead(ctx, s.news) })
		}
	}
	return nil
}

func (s *parallelSource[T]) Read(ctx context.Context, fetch *Fetch[T]) error {
	for s.ended < len(s.parts) && len(fetch.Order) > 0 {
		index, impatient := s.choose(fetch.Order)
		p := s.parts[index]
		if p.ready() {
			fetch.Split = index
			err := p.take(fetch)
			if fetch.SplitEnded {
				s.ended++
			}
			if err != nil {
				return fmt.Errorf("%s: %w", s.names[index], err)
			}
			return nil
		}
		p.retry()
		select {
		case <-s.news:
		case <-impatient:
		case <-ctx.Done():
			fetch.Behind = slices.ContainsFunc(s.parts, (*part[T]).ready)
			return ctx.Err()
		}
	}
	return io.EOF
}

// choose returns the part to read or wait for, and a signal to choose again, which may be nil.
func (s *parallelSource[T]) choose(order []int) (index int, again <-chan time.Time) {
	for _, index := range order {
		switch p := s.parts[index]; {
		case p.ready():
			return index, nil
		case s.stop == nil:
		case s.silence == nil || s.silence.timeout == 0:
			return index, nil
		default:
			if p.awaitedSince.IsZero() {
				s.awaitAll(order)
			}
			if left := s.silence.patience() - time.Since(p.awaitedSince); left > 0 {
				return index, time.After(left)
			}
			p.retry()
		}
	}
	return order[0], nil
}

// awaitAll starts waiting for every part that has nothing, so that their waits overlap.
func (s *parallelSource[T]) awaitAll(order []int) {
	now := time.Now()
	for _, index := range order {
		if p := s.parts[index]; p.awaitedSince.IsZero() && !p.ready() {
			p.awaitedSince = now
		}
	}
}

func (s *parallelSource[T]) stopReading() {
	if s.stop != nil {
		s.stop()
		s.reading.Wait()
		s.stop = nil
	}
}

func (s *parallelSource[T]) Close() (err error) {
	s.stopReading()
	for _, p := range s.parts[:s.opened] {
		err = errors.Join(err, p.close())
	}
	s.opened = 0
	return err
}

type replayableParallel[T any] struct{ *parallelSource[T] }

func (s replayableParallel[T]) CheckPersistent() (err error) {
	for _, p := range s.parts {
		if checker, ok := p.source.(interface{ CheckPersistent() error }); ok {
			err = errors.Join(err, checker.CheckPersistent())
		}
	}
	return err
}

func (s replayableParallel[T]) Snapshot() ([]byte, error) {
	saved := make([]partProgress, len(s.parts))
	for i, p := range s.parts {
		saved[i] = p.partProgress
		if !p.saving {
			return nil, errors.New("a parallel source can be saved only in a pipeline with a store")
		}
	}
	return codec.Marshal(saved)
}

func (s replayableParallel[T]) Restore(snapshot []byte) error {
	var saved []partProgress
	if err := codec.Unmarshal(snapshot, &saved); err != nil {
		return err
	}
	if len(saved) != len(s.parts) {
		return fmt.Errorf("it had %d parts, and now has %d", len(saved), len(s.parts))
	}
	for i, p := range s.parts {
		if saved[i].Taken < 0 {
			return fmt.Errorf("the saved position of %s is damaged", s.names[i])
		}
		if err := p.position.Restore(saved[i].Position); err != nil {
			return fmt.Errorf("%s: %w", s.names[i], err)
		}
		p.partProgress = saved[i]
	}
	return nil
}

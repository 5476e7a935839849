package simulation

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/state/statetest"
	"github.com/weir/weir/supervisor"
)

// watchedStore calls a function just before and just after each change that it makes.
type watchedStore struct {
	supervisor.Store
	around func(change string)
}

func (s watchedStore) Save(ctx context.Context, id uint64, data []byte) error {
	s.around("a save")
	defer s.around("a save")
	return s.Store.Save(ctx, id, data)
}

// watchedSegments is a watchedStore with segments, so small that a few keys fill many.
type watchedSegments struct {
	supervisor.SegmentStore
	watched watchedStore
	sizes   state.Sizes
}

func (s watchedSegments) StateSizes() state.Sizes { return s.sizes }

func (s watchedSegments) Save(ctx context.Context, id uint64, data []byte) error {
	return s.watched.Save(ctx, id, data)
}

func (s watchedSegments) SaveSegment(ctx context.Context, name string, data []byte) error {
	defer s.watched.around("a segment's write")
	return s.SegmentStore.SaveSegment(ctx, name, data)
}

func (s watchedSegments) DeleteSegment(ctx context.Context, name string) error {
	defer s.watched.around("a segment's deletion")
	return s.SegmentStore.DeleteSegment(ctx, name)
}

// drawStore returns a store that mostly has segments.
func drawStore(d dice, store supervisor.Store, around func(change string)) (_ supervisor.Store, description string) {
	watched := watchedStore{store, around}
	if d.oneIn(5) {
		return watched, "whole checkpoints"
	}
	sizes := state.Sizes{Block: pick(d, 1, 60, 500), Segment: pick(d, 1, 200, 2000), Inline: pick(d, 1, 100)}
	return watchedSegments{store.(supervisor.SegmentStore), watched, sizes}, fmt.Sprintf("%+v", sizes)
}

var errDiskFull = errors.New("the disk is full")

// drawMemory returns a limit on memory, or nil. Its disk may fill up. Used is called for each use of that.
func drawMemory(d dice, mayFill bool, used func()) (_ weir.Option, description string) {
	limit := pick[int64](d, 0, 0, 1, 4000, 40000)
	if limit == 0 {
		return nil, "no limit"
	}
	var left atomic.Int64
	if mayFill && d.oneIn(4) {
		left.Store(1 + d.Int64N(pick[int64](d, 10, 300)))
	}
	description = fmt.Sprintf("a limit of %d, full at use %d", limit, left.Load())
	return weir.WithStateMemory(limit, statetest.Scratch(func() error {
		used()
		if left.Add(-1) == 0 {
			return errDiskFull
		}
		return nil
	})), description
}

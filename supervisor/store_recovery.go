package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
)

// A Recovery is what a store offers a run to resume from.
type Recovery struct {
	// Checkpoint is the newest intact checkpoint, or nil if the store is empty.
	Checkpoint *Checkpoint
	// Damaged has an error, naming its id, for each newer checkpoint that was passed over, newest first.
	Damaged []error
	// NextID is above every stored id, damaged ones included.
	NextID uint64
	// Extents are the rest of the checkpoint's parts. Only [LatestManifest] leaves any.
	Extents []Extent
}

// Latest finds the newest intact checkpoint, and changes nothing. It fails if
// there are checkpoints but none is intact ([ErrDamaged]), if it meets one in a
// newer format ([ErrNewerFormat]), or if the store cannot be read: a checkpoint
// that is out of reach may be sound, so it is never passed over.
func Latest(ctx context.Context, store Store) (Recovery, error) { return latest(ctx, store, true) }

// LatestManifest is [Latest] for state that may not fit in memory. It checks the segments, but leaves them in the store.
func LatestManifest(ctx context.Context, store Store) (Recovery, error) {
	return latest(ctx, store, false)
}

func latest(ctx context.Context, store Store, whole bool) (Recovery, error) {
	var listed []uint64
	var vanished error
	for {
		ids, err := store.List(ctx)
		if err != nil {
			return Recovery{}, err
		}
		ids = slices.Sorted(slices.Values(ids))
		// A running job may drop a checkpoint between List and Load, but only for a newer one.
		if vanished != nil && (len(ids) == 0 || ids[len(ids)-1] <= listed[len(listed)-1]) {
			return Recovery{}, vanished
		}
		recovery, err := newestIntact(ctx, store, ids, whole)
		if !errors.Is(err, fs.ErrNotExist) {
			return recovery, err
		}
		listed, vanished = ids, err
	}
}

func newestIntact(ctx context.Context, store Store, ids []uint64, whole bool) (Recovery, error) {
	if len(ids) == 0 {
		return Recovery{NextID: 1}, nil
	}
	newest := ids[len(ids)-1]
	if newest == math.MaxUint64 {
		return Recovery{}, fmt.Errorf("checkpoint %d leaves no id for the next one", newest)
	}
	var damaged []error
	for _, id := range slices.Backward(ids) {
		m, err := loadCheckpoint(ctx, store, id, whole)
		if err == nil {
			return Recovery{Checkpoint: &m.Checkpoint, Extents: m.Extents, Damaged: damaged, NextID: newest + 1}, nil
		}
		err = fmt.Errorf("checkpoint %d: %w", id, err)
		if !errors.Is(err, ErrDamaged) {
			return Recovery{}, err
		}
		damaged = append(damaged, err)
	}
	return Recovery{}, fmt.Errorf("no stored checkpoint is intact; restore one, or empty the store to start over: %w", errors.Join(damaged...))
}

func loadCheckpoint(ctx context.Context, store Store, id uint64, whole bool) (*Manifest, error) {
	load := store.Load
	segments, hasSegments := store.(SegmentStore)
	if hasSegments {
		load = segments.LoadManifest
	}
	data, err := load(ctx, id)
	if err != nil {
		return nil, err
	}
	m, err := DecodeManifest(data)
	switch {
	case err != nil:
		return nil, err
	case m.ID != id:
		return nil, fmt.Errorf("%w: it holds checkpoint %d instead", ErrDamaged, m.ID)
	case len(m.Extents) > 0 && !hasSegments:
		return nil, errOnlyManifest
	}
	return m, m.readExtents(ctx, segments, whole)
}

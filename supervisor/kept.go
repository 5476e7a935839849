package supervisor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

func keptName(id uint64) string { return "kept-" + strconv.FormatUint(id, 10) }

func segmentsOf(store Store) (SegmentStore, error) {
	segments, ok := store.(SegmentStore)
	if !ok {
		return nil, fmt.Errorf("%w: only a SegmentStore keeps checkpoints aside", errors.ErrUnsupported)
	}
	return segments, nil
}

// KeepCheckpoint puts a checkpoint of an open store aside until [RemoveKept], as an upgrade does with the
// one that it starts from. Unless the store is a [SegmentStore], the error matches [errors.ErrUnsupported].
func KeepCheckpoint(ctx context.Context, store Store, id uint64) error {
	segments, err := segmentsOf(store)
	if err != nil {
		return err
	}
	data, err := segments.LoadManifest(ctx, id)
	if err != nil {
		return err
	}
	// A run that crashed may have written it, or some of it.
	switch old, err := segments.LoadSegment(ctx, keptName(id)); {
	case err == nil && bytes.Equal(old, data):
		return nil
	case !errors.Is(err, fs.ErrNotExist):
		if err := segments.DeleteSegment(ctx, keptName(id)); err != nil {
			return err
		}
	}
	return segments.SaveSegment(ctx, keptName(id), data)
}

// Kept lists the checkpoints that have been put aside, oldest first. A store that must be opened to be read, such as JetStream's, must be open.
func Kept(ctx context.Context, store Store) (ids []uint64, err error) {
	segments, err := segmentsOf(store)
	if err != nil {
		return nil, err
	}
	names, err := segments.ListSegments(ctx)
	for _, name := range names {
		if id, err := strconv.ParseUint(strings.TrimPrefix(name, "kept-"), 10, 64); err == nil && name == keptName(id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

// RollBack makes a copy of a kept checkpoint the newest, so that the pipeline which saved it resumes from there. No run may have
// the store open. Sources read again what came since, so use it only if every sink can take its output back or tolerates repeats.
func RollBack(ctx context.Context, store Store, id uint64) error {
	return withKept(ctx, store, id, func(segments SegmentStore) error {
		data, err := segments.LoadSegment(ctx, keptName(id))
		if err != nil {
			return err
		}
		m, err := DecodeManifest(data)
		for i := 0; err == nil && i < len(m.Extents); i++ {
			_, err = m.Extents[i].Read(ctx, segments)
		}
		if err != nil {
			return err
		}
		stored, err := store.List(ctx)
		if err != nil {
			return err
		}
		m.ID = slices.Max(append(stored, id)) + 1
		renumbered, err := m.Encode()
		if err != nil {
			return err
		}
		if bytes.HasPrefix(data, appendHeader(nil, 1)) {
			renumbered = inFormat1(renumbered) // the program that saved it reads no other
		}
		return store.Save(ctx, m.ID, renumbered)
	})
}

// inFormat1 takes the empty list of extents, which is one byte, off the end of a manifest's body.
func inFormat1(data []byte) []byte {
	fields := data[headerLen+1 : len(data)-wordLen-1]
	return appendSum(append(append(appendHeader(nil, 1), msgpcode.FixedArrayLow|(bodyFields-1)), fields...))
}

// RemoveKept removes a kept checkpoint. No run may have the store open; the next one frees the space.
func RemoveKept(ctx context.Context, store Store, id uint64) error {
	return withKept(ctx, store, id, func(segments SegmentStore) error { return segments.DeleteSegment(ctx, keptName(id)) })
}

func withKept(ctx context.Context, store Store, id uint64, do func(SegmentStore) error) error {
	segments, err := segmentsOf(store)
	if err != nil {
		return err
	}
	if err := store.Open(ctx); err != nil {
		return err
	}
	kept, err := Kept(ctx, store)
	if err == nil && !slices.Contains(kept, id) {
		err = fmt.Errorf("%w; the store keeps %v", fs.ErrNotExist, kept)
	}
	if err == nil {
		err = do(segments)
	}
	if err != nil {
		err = fmt.Errorf("kept checkpoint %d: %w", id, err)
	}
	return errors.Join(err, store.Close())
}

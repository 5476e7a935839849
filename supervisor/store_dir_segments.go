package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
)

func (s *dirStore) segmentPath(name string) string {
	return filepath.Join(s.path, segmentPrefix+name+checkpointSuffix)
}

// SaveSegment needs no temporary name: no manifest names a segment until it is whole.
func (s *dirStore) SaveSegment(ctx context.Context, name string, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.mayChange(ctx, name); err != nil {
		return err
	}
	s.unsynced = true
	if err := s.writeSynced(s.segmentPath(name), data); err != nil {
		_ = s.files.remove(s.segmentPath(name)) // frees a full disk; the next run removes it anyway
		return fmt.Errorf("save segment %s in %q: %w", name, s.path, err)
	}
	return nil
}

func (s *dirStore) mayChange(ctx context.Context, name string) error {
	if s.lock == nil {
		return errNotOpen
	}
	return cmp.Or(ctx.Err(), checkSegmentName(name))
}

func checkSegmentName(name string) error {
	if !isSegmentName(name) {
		return fmt.Errorf("%q is not the name of a segment", name)
	}
	return nil
}

func (s *dirStore) LoadSegment(ctx context.Context, name string) ([]byte, error) {
	if err := cmp.Or(ctx.Err(), checkSegmentName(name)); err != nil {
		return nil, err
	}
	return s.files.read(s.segmentPath(name))
}

func (s *dirStore) ListSegments(ctx context.Context) (segments []string, _ error) {
	files, err := s.files.names(s.path)
	if err != nil {
		return nil, fmt.Errorf("list segments: %w", err)
	}
	for _, file := range files {
		name := strings.TrimSuffix(strings.TrimPrefix(file, segmentPrefix), checkpointSuffix)
		if isSegmentName(name) && file == segmentPrefix+name+checkpointSuffix {
			segments = append(segments, name)
		}
	}
	return segments, ctx.Err()
}

func (s *dirStore) DeleteSegment(ctx context.Context, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.mayChange(ctx, name); err != nil {
		return err
	}
	if err := s.files.remove(s.segmentPath(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Exclusive lets a run delete what a crash has left before it writes, as the disk may be full of that.
func (*dirStore) Exclusive() {}

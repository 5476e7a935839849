package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
)

// Memory returns a [SegmentStore] that lasts as long as the process. Its checkpoints
// survive Close, so a later run can resume from them. List and Load need no Open.
func Memory(opts ...StoreOption) Store {
	return &memoryStore{retention: newRetention(opts), saved: map[uint64][]byte{}, segments: map[string][]byte{}}
}

type memoryStore struct {
	retention retention

	mu       sync.Mutex
	open     bool
	saved    map[uint64][]byte
	segments map[string][]byte
}

func (s *memoryStore) Open(ctx context.Context) error {
	if err := cmp.Or(s.retention.check(), ctx.Err()); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open {
		return ErrLocked
	}
	s.open = true
	return nil
}

func (s *memoryStore) List(ctx context.Context) ([]uint64, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.saved)), nil
}

func (s *memoryStore) Load(ctx context.Context, id uint64) ([]byte, error) {
	return Assemble(ctx, s, id)
}

func (s *memoryStore) LoadManifest(ctx context.Context, id uint64) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	data, ok := s.saved[id]
	if !ok {
		return nil, fmt.Errorf("load checkpoint %d from memory: %w", id, fs.ErrNotExist)
	}
	return bytes.Clone(data), nil
}

func (s *memoryStore) Save(ctx context.Context, id uint64, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	expired, err := s.retention.expiredBy(id, slices.Sorted(maps.Keys(s.saved)))
	if !s.open {
		err = errNotOpen
	}
	if err != nil {
		return fmt.Errorf("save checkpoint %d in memory: %w", id, err)
	}
	s.saved[id] = bytes.Clone(data)
	for _, old := range expired {
		delete(s.saved, old)
	}
	return nil
}

func (s *memoryStore) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = false
	return nil
}

func (s *memoryStore) SaveSegment(ctx context.Context, name string, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.open {
		return errNotOpen
	}
	s.segments[name] = bytes.Clone(data)
	return ctx.Err()
}

func (s *memoryStore) LoadSegment(ctx context.Context, name string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, ok := s.segments[name]
	if !ok {
		return nil, fmt.Errorf("load segment %s from memory: %w", name, fs.ErrNotExist)
	}
	return bytes.Clone(data), ctx.Err()
}

func (s *memoryStore) ListSegments(ctx context.Context) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.segments)), ctx.Err()
}

func (s *memoryStore) DeleteSegment(ctx context.Context, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.segments, name)
	return ctx.Err()
}

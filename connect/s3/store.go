package s3

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/supervisor"
)

var errNotOpen = errors.New("the store is not open")

// NewStore returns a checkpoint store on the server at endpoint, such as
// "https://s3.eu-west-1.amazonaws.com". There is no default address. The location is a bucket
// that exists and a prefix for this pipeline alone, as in "s3://state/fares". NewStore
// checks its arguments and sends nothing.
//
// One run at a time holds the store, by a lease. Open waits for the lease of a dead
// process to run out, and fails with [supervisor.ErrLocked] if the holder is alive. It refuses
// a server that ignores conditional writes. A run that was paused for longer than the
// lease, and replaced, fails with [ErrFenced]. Reading needs no Open, and disturbs no run.
func NewStore(endpoint, location string, options ...Option) (supervisor.SegmentStore, error) {
	s := &store{location: location, settings: option.Apply(defaults, options)}
	path, ok := strings.CutPrefix(location, "s3://")
	if !ok {
		return nil, fmt.Errorf("store %q: the location is not of the form s3://bucket/prefix", location)
	}
	var err error
	s.bucket, err = newBucket(endpoint, path, s.settings)
	if err = cmp.Or(err, s.settings.check()); err != nil {
		return nil, fmt.Errorf("store %q: %w", location, err)
	}
	return s, nil
}

type store struct {
	location string
	settings settings
	bucket   *bucket

	mu    sync.Mutex // orders Open, Save and Close
	lease *lease     // nil unless open
	// stored has the manifests that Open found or Save wrote. Once a later commit has
	// left one out, no run can name it again, so even a replaced run may delete it.
	stored []string
}

func (s *store) Open(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.open(ctx); err != nil {
		s.bucket.hangUp()
		return fmt.Errorf("store %q: %w", s.location, err)
	}
	return nil
}

func (s *store) open(ctx context.Context) error {
	if s.lease != nil {
		return supervisor.ErrLocked
	}
	if err := s.bucket.checkConditions(ctx); err != nil {
		return err
	}
	held, err := s.bucket.claim(ctx, s.settings.lease)
	if err != nil {
		return err
	}
	if s.stored, err = s.list(ctx, manifests); err != nil {
		held.release()
		return err
	}
	s.lease = held
	return nil
}

func (s *store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lease != nil {
		s.lease.release()
		s.lease = nil
	}
	s.bucket.hangUp()
	return nil
}

func (s *store) List(ctx context.Context) (ids []uint64, err error) {
	h, err := s.bucket.currentHead(ctx)
	for _, p := range h.Checkpoints {
		ids = append(ids, p.ID)
	}
	return ids, err
}

func (s *store) Load(ctx context.Context, id uint64) ([]byte, error) {
	return supervisor.Assemble(ctx, s, id)
}

func (s *store) LoadManifest(ctx context.Context, id uint64) ([]byte, error) {
	// A manifest that is missing was dropped just now, unless the head still names it.
	for missing := ""; ; {
		h, err := s.bucket.currentHead(ctx)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(h.Checkpoints, func(p pointer) bool { return p.ID == id })
		if i < 0 {
			return nil, fmt.Errorf("load checkpoint %d from %q: %w", id, s.location, fs.ErrNotExist)
		}
		key := manifests + h.Checkpoints[i].Manifest
		if key == missing {
			return nil, fmt.Errorf("%w: %s is gone from %q", supervisor.ErrDamaged, key, s.location)
		}
		data, err := s.read(ctx, key)
		if !errors.Is(err, fs.ErrNotExist) {
			return data, err
		}
		missing = key
	}
}

func (s *store) Save(ctx context.Context, id uint64, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.save(ctx, id, data); err != nil {
		return fmt.Errorf("save checkpoint %d in %q: %w", id, s.location, err)
	}
	return nil
}

func (s *store) save(ctx context.Context, id uint64, data []byte) error {
	if s.lease == nil {
		return errNotOpen
	}
	// The name is new, so a replaced run cannot write over its successor's checkpoint of the same id.
	saved := pointer{ID: id, Manifest: fmt.Sprintf("%020d-%s", id, strings.ToLower(rand.Text()))}
	s.stored = append(s.stored, saved.Manifest)
	if err := s.write(ctx, manifests+saved.Manifest, data); err != nil {
		return err
	}
	var kept []pointer
	err := s.lease.update(ctx, func(h *head) error {
		if n := len(h.Checkpoints); n > 0 && h.Checkpoints[n-1].ID > id {
			return fmt.Errorf("the store already holds the later checkpoint %d", h.Checkpoints[n-1].ID)
		}
		kept = append(slices.DeleteFunc(h.Checkpoints, func(p pointer) bool { return p.ID == id }), saved)
		kept = kept[max(len(kept)-s.settings.keep, 0):]
		h.Checkpoints = kept
		return nil
	})
	if err != nil {
		return err
	}
	// The save has succeeded. What cannot be deleted now is left to the next.
	var failed error
	s.stored = slices.DeleteFunc(s.stored, func(name string) bool {
		if failed != nil || slices.ContainsFunc(kept, func(p pointer) bool { return p.Manifest == name }) {
			return false
		}
		failed = s.bucket.remove(ctx, manifests+name)
		return failed == nil
	})
	return nil
}

func (s *store) SaveSegment(ctx context.Context, name string, data []byte) error {
	if err := broker.CheckSegmentName(name); err != nil {
		return err
	}
	return s.write(ctx, segments+name, data)
}

func (s *store) LoadSegment(ctx context.Context, name string) ([]byte, error) {
	if err := broker.CheckSegmentName(name); err != nil {
		return nil, err
	}
	return s.read(ctx, segments+name)
}

func (s *store) ListSegments(ctx context.Context) ([]string, error) { return s.list(ctx, segments) }

func (s *store) DeleteSegment(ctx context.Context, name string) error {
	if err := broker.CheckSegmentName(name); err != nil {
		return err
	}
	return s.bucket.retry(ctx, func() error { return s.bucket.remove(ctx, segments+name) })
}

func (s *store) read(ctx context.Context, key string) (data []byte, err error) {
	err = s.bucket.retry(ctx, func() (err error) {
		data, _, err = s.bucket.get(ctx, key)
		return err
	})
	return data, err
}

func (s *store) write(ctx context.Context, key string, data []byte) error {
	return s.bucket.retry(ctx, func() error { return s.bucket.put(ctx, key, data, always) })
}

func (s *store) list(ctx context.Context, folder string) (names []string, err error) {
	err = s.bucket.retry(ctx, func() (err error) {
		names, err = s.bucket.list(ctx, folder)
		return err
	})
	return names, err
}

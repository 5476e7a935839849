package actors

import (
	"context"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/supervisor"
)

// guardedStore turns the panics of a user's store into errors, as the coordinator has no supervisor.
type guardedStore struct{ store supervisor.Store }

func (s guardedStore) Open(ctx context.Context) error {
	return fault.Guard(func() error { return s.store.Open(ctx) })
}

func (s guardedStore) List(ctx context.Context) (ids []uint64, err error) {
	defer fault.Into(&err)
	return s.store.List(ctx)
}

func (s guardedStore) Load(ctx context.Context, id uint64) (data []byte, err error) {
	defer fault.Into(&err)
	return s.store.Load(ctx, id)
}

func (s guardedStore) Save(ctx context.Context, id uint64, data []byte) error {
	return fault.Guard(func() error { return s.store.Save(ctx, id, data) })
}

func (s guardedStore) Close() error { return fault.Guard(s.store.Close) }

func guardStore(store supervisor.Store) supervisor.Store {
	if segments, ok := store.(supervisor.SegmentStore); ok {
		return guardedSegments{guardedStore{store}, segments}
	}
	return guardedStore{store}
}

type guardedSegments struct {
	guardedStore
	segments supervisor.SegmentStore
}

func (s guardedSegments) LoadManifest(ctx context.Context, id uint64) (data []byte, err error) {
	defer fault.Into(&err)
	return s.segments.LoadManifest(ctx, id)
}

func (s guardedSegments) SaveSegment(ctx context.Context, name string, data []byte) error {
	return fault.Guard(func() error { return s.segments.SaveSegment(ctx, name, data) })
}

func (s guardedSegments) LoadSegment(ctx context.Context, name string) (data []byte, err error) {
	defer fault.Into(&err)
	return s.segments.LoadSegment(ctx, name)
}

func (s guardedSegments) ListSegments(ctx context.Context) (names []string, err error) {
	defer fault.Into(&err)
	return s.segments.ListSegments(ctx)
}

func (s guardedSegments) DeleteSegment(ctx context.Context, name string) error {
	return fault.Guard(func() error { return s.segments.DeleteSegment(ctx, name) })
}

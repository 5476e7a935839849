package actors

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/outage"
	"github.com/weir/weir/supervisor"
)

// storeName stands for the store where a log line would name an operator.
const storeName = "checkpoint store"

var (
	errSlowOpen = errors.New("it is slow to open, or waits for the lease of an earlier run to run out")
	errSlowCall = errors.New("it is slow to answer")
)

// guardedStore turns the panics of a user's store into errors, as the coordinator
// has no supervisor. It also hears of the store's outages, and takes a long call for one.
type guardedStore struct {
	store   supervisor.Store
	outages *outage.Tracker
}

func (s guardedStore) call(ctx context.Context, slow error, method func(context.Context) error) error {
	defer s.outages.Watch(slow)()
	return fault.Guard(func() error { return method(s.outages.Context(ctx)) })
}

func askStore[R any](ctx context.Context, s guardedStore, method func(context.Context) (R, error)) (result R, err error) {
	err = s.call(ctx, errSlowCall, func(ctx context.Context) (err error) {
		result, err = method(ctx)
		return err
	})
	return result, err
}

func (s guardedStore) Open(ctx context.Context) error { return s.call(ctx, errSlowOpen, s.store.Open) }

func (s guardedStore) List(ctx context.Context) ([]uint64, error) {
	return askStore(ctx, s, s.store.List)
}

func (s guardedStore) Load(ctx context.Context, id uint64) ([]byte, error) {
	return askStore(ctx, s, func(ctx context.Context) ([]byte, error) { return s.store.Load(ctx, id) })
}

func (s guardedStore) Save(ctx context.Context, id uint64, data []byte) error {
	return s.call(ctx, errSlowCall, func(ctx context.Context) error { return s.store.Save(ctx, id, data) })
}

func (s guardedStore) Close() error {
	defer s.outages.Watch(errSlowCall)()
	return fault.Guard(s.store.Close)
}

func guardStore(store supervisor.Store, outages *outage.Tracker) supervisor.Store {
	if segments, ok := store.(supervisor.SegmentStore); ok {
		return guardedSegments{guardedStore{store, outages}, segments}
	}
	return guardedStore{store, outages}
}

type guardedSegments struct {
	guardedStore
	segments supervisor.SegmentStore
}

func (s guardedSegments) LoadManifest(ctx context.Context, id uint64) ([]byte, error) {
	return askStore(ctx, s.guardedStore, func(ctx context.Context) ([]byte, error) { return s.segments.LoadManifest(ctx, id) })
}

func (s guardedSegments) SaveSegment(ctx context.Context, name string, data []byte) error {
	return s.call(ctx, errSlowCall, func(ctx context.Context) error { return s.segments.SaveSegment(ctx, name, data) })
}

func (s guardedSegments) LoadSegment(ctx context.Context, name string) ([]byte, error) {
	return askStore(ctx, s.guardedStore, func(ctx context.Context) ([]byte, error) { return s.segments.LoadSegment(ctx, name) })
}

func (s guardedSegments) ListSegments(ctx context.Context) ([]string, error) {
	return askStore(ctx, s.guardedStore, s.segments.ListSegments)
}

func (s guardedSegments) DeleteSegment(ctx context.Context, name string) error {
	return s.call(ctx, errSlowCall, func(ctx context.Context) error { return s.segments.DeleteSegment(ctx, name) })
}

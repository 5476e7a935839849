package jetstream

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/wait"
	"github.com/weir/weir/supervisor"
)

const (
	keptCheckpoints = 2
	chunkBytes      = 512 << 10
	// sweepAfter is how many chunks are written between removals of those that no record lists.
	sweepAfter = 8
)

var errNotOpen = errors.New("the store is not open")

// The run looks for this interface, and without it would save whole checkpoints unannounced.
var _, _ supervisor.SegmentStore = (*soleStore)(nil), (*leasedStore)(nil)

// NewStore returns a checkpoint store that keeps the last two checkpoints on the server.
// It is a [supervisor.SegmentStore], so a run writes only what has changed.
//
// One run at a time holds it, by a lease. Open waits for the lease of a dead
// process to run out, and fails with [supervisor.ErrLocked] if the holder is alive.
// A run that was paused for longer than the lease, and replaced, fails with [ErrFenced].
func NewStore(client *Client, name string, options ...StoreOption) supervisor.Store {
	return &soleStore{client: client, name: name, settings: applied(storeSettings{lease: defaultLease}, options, StoreOption.applyToStore)}
}

func checkLease(length time.Duration) error {
	if length < shortestLease {
		return fmt.Errorf("a lease must be at least %v, not %v", shortestLease, length)
	}
	return nil
}

// soleStore takes the lease itself, where a worker takes it for its instances.
type soleStore struct {
	client   *Client
	name     string
	settings storeSettings
	leasedStore
}

func (s *soleStore) Open(ctx context.Context) error {
	if s.lease != nil {
		return supervisor.ErrLocked
	}
	length := s.settings.lease
	if err := checkLease(length); err != nil {
		return err
	}
	g, err := s.client.openLedger(ctx, s.name, streamSettings{partitions: 1, replicas: s.settings.replicas})
	if err != nil {
		return err
	}
	held, revision, err := s.read(ctx, g)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(held.Lease); held.Claim != "" && time.Now().Before(deadline); {
		wait.Sleep(ctx, shortestLease/2)
		before := revision
		if held, revision, err = s.read(ctx, g); err != nil {
			return err
		}
		if revision != before && held.Claim != "" {
			return fmt.Errorf("store %q: %w", s.name, supervisor.ErrLocked)
		}
	}
	if s.lease, err = g.claim(ctx, 0, "store", length, revision); errors.Is(err, ErrFenced) {
		return fmt.Errorf("store %q: %w", s.name, supervisor.ErrLocked)
	} else if err != nil {
		return err
	}
	// The next Save is what tells the run.
	s.lease.keep(length, func(error) {})
	return nil
}

func (s *soleStore) read(ctx context.Context, g *ledger) (r record, revision uint64, err error) {
	err = g.client.prepare(ctx, func(ctx context.Context) (err error) {
		r, revision, err = g.read(ctx, 0)
		return err
	})
	return r, revision, err
}

func (s *soleStore) Close() error {
	if s.lease != nil {
		// Nothing is lost if this fails: the next run waits for the lease to run out.
		_ = s.lease.release(false)
		s.lease = nil
	}
	return nil
}

// leasedStore keeps the checkpoints of a partition whose lease is held.
//
// A manifest is a run of messages, which counts once the lease's record lists
// them. All that lies before the oldest listed one is garbage, whoever wrote it,
// so one purge clears it. An object store would leave a marker for every name
// ever used, and the chunks of every upload that a crash cut short.
type leasedStore struct {
	lease   *lease
	unswept int
}

func (s *leasedStore) Open(context.Context) error { return nil }

func (s *leasedStore) Close() error { return nil }

func (s *leasedStore) pointers(ctx context.Context) ([]pointer, error) {
	if s.lease == nil {
		return nil, errNotOpen
	}
	r, err := s.lease.current(ctx)
	return r.Checkpoints, err
}

func (s *leasedStore) List(ctx context.Context) (ids []uint64, err error) {
	pointers, err := s.pointers(ctx)
	for _, p := range pointers {
		ids = append(ids, p.ID)
	}
	return ids, err
}

func (s *leasedStore) Load(ctx context.Context, id uint64) ([]byte, error) {
	return supervisor.Assemble(ctx, s, id)
}

func (s *leasedStore) LoadManifest(ctx context.Context, id uint64) (data []byte, err error) {
	pointers, err := s.pointers(ctx)
	if err != nil {
		return nil, err
	}
	g := s.lease.ledger
	i := slices.IndexFunc(pointers, func(p pointer) bool { return p.ID == id })
	if i < 0 {
		return nil, fmt.Errorf("load checkpoint %d of %q: %w", id, g.name, fs.ErrNotExist)
	}
	for _, sequence := range pointers[i].Chunks {
		err := g.client.retry(ctx, func(ctx context.Context) error {
			chunk, err := g.client.get(ctx, g.chunks.Config.Name, query{Sequence: sequence})
			if err == nil && chunk == nil {
				return broker.Permanentf("%w: message %d of stream %q is gone", supervisor.ErrDamaged, sequence, g.chunks.Config.Name)
			} else if err == nil {
				data = append(data, chunk.Data...)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return data, nil
}

func (s *leasedStore) Save(ctx context.Context, id uint64, data []byte) error {
	if s.lease == nil {
		return errNotOpen
	}
	g, saved := s.lease.ledger, pointer{ID: id}
	subject := subjectOf(g.chunks.Config.Name, s.lease.partition, strconv.FormatUint(s.lease.since, 10))
	for chunk := range slices.Chunk(data, g.client.chunkSize()) {
		sequence, err := g.publish(ctx, &nats.Msg{Subject: subject, Data: chunk})
		if err != nil {
			return err
		}
		saved.Chunks = append(saved.Chunks, sequence)
	}
	r, err := s.lease.update(ctx, func(r *record) { r.Checkpoints = withPointer(r.Checkpoints, saved) })
	if err != nil {
		return err
	}
	if newest := r.Checkpoints[len(r.Checkpoints)-1].ID; newest != id {
		return fmt.Errorf("the store already holds the later checkpoint %d", newest)
	}
	if s.unswept += len(saved.Chunks); s.unswept >= sweepAfter && len(r.Checkpoints[0].Chunks) > 0 {
		if trim(ctx, g.chunks.handle, g.chunks.filter(s.lease.partition), r.Checkpoints[0].Chunks[0]) {
			s.unswept = 0
		}
	}
	return nil
}

func (c *Client) chunkSize() int { return max(min(chunkBytes, c.maxSmall()), 1) }

// withPointer returns the list with p as its newest, or unchanged if it has a later one.
func withPointer(list []pointer, p pointer) []pointer {
	if len(list) > 0 && list[len(list)-1].ID > p.ID {
		return list
	}
	list = append(slices.DeleteFunc(slices.Clone(list), func(old pointer) bool { return old.ID == p.ID }), p)
	return list[max(len(list)-keptCheckpoints, 0):]
}

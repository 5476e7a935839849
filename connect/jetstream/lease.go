package jetstream

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/wait"
)

// ErrFenced says that a run's lease has passed to another, so it can commit nothing more.
var ErrFenced = errors.New("the lease has passed to another run")

const (
	defaultLease, shortestLease = 5 * time.Second, 100 * time.Millisecond
	renewalsPerLease            = 4
)

// record is the value of a partition's key. The lease and the list of
// checkpoints share it, so one compare-and-set proves the first and commits to the second.
//
// It has no expiry. A lease has run out when another process has seen its
// revision stand still for Lease on its own clock, so no two clocks are compared.
type record struct {
	// Owner names the holder, and Claim this one holding of the lease. Both are empty if it is free.
	Owner string        `json:"owner,omitempty"`
	Claim string        `json:"claim,omitempty"`
	Lease time.Duration `json:"lease,omitempty"`
	// Finished says that the partition's input has ended and all its output is out.
	Finished    bool      `json:"finished,omitempty"`
	Checkpoints []pointer `json:"checkpoints,omitempty"`
}

// pointer lists the sequences of a checkpoint's chunks.
type pointer struct {
	ID     uint64   `json:"id"`
	Chunks []uint64 `json:"chunks"`
}

func parseRecord(data []byte) (r record, err error) {
	if err := json.Unmarshal(data, &r); err != nil {
		return r, broker.Permanentf("a lease was deleted or damaged, and with it the list of checkpoints: %w", err)
	}
	return r, nil
}

// lease is one process's hold on a partition.
type lease struct {
	ledger    *ledger
	partition int
	claim     string
	// since is the revision that granted it.
	since uint64

	// writing lets one change of the record be in flight. It guards what follows.
	writing  chan struct{}
	record   record
	revision uint64
	// doubtful says that a change may have been stored without an answer.
	doubtful bool

	stopRenewing context.CancelFunc
	renewing     sync.WaitGroup
}

// claim takes a partition whose record still has the given revision, or fails with [ErrFenced].
func (g *ledger) claim(ctx context.Context, partition int, owner string, length time.Duration, revision uint64) (*lease, error) {
	l := &lease{ledger: g, partition: partition, claim: rand.Text()[:13], writing: make(chan struct{}, 1)}
	err := g.client.retry(ctx, func(ctx context.Context) (err error) {
		if l.record, l.revision, err = g.read(ctx, partition); err != nil || l.record.Claim == l.claim {
			return err
		}
		if l.revision != revision {
			return broker.Permanent(ErrFenced)
		}
		l.record.Owner, l.record.Claim, l.record.Lease = owner, l.claim, length
		l.revision, err = g.swap(ctx, partition, l.record, revision)
		return err
	})
	if err != nil {
		return nil, err
	}
	l.since = l.revision
	return l, nil
}

// update changes the record if the lease still holds. The change may be applied twice.
func (l *lease) update(ctx context.Context, change func(*record)) (record, error) {
	return l.inTurn(ctx, func(ctx context.Context) error {
		if l.doubtful {
			if err := l.reread(ctx); err != nil {
				return err
			}
		}
		next := l.record
		change(&next)
		revision, err := l.ledger.swap(ctx, l.partition, next, l.revision)
		if l.doubtful = err != nil; err == nil {
			l.record, l.revision = next, revision
		}
		return err
	})
}

// current returns the record if the lease still holds. It makes no write, which every worker would be sent.
func (l *lease) current(ctx context.Context) (record, error) { return l.inTurn(ctx, l.reread) }

func (l *lease) reread(ctx context.Context) error {
	stored, revision, err := l.ledger.read(ctx, l.partition)
	switch {
	case err != nil:
		return err
	case revision != 0 && revision < l.revision:
		return errors.New("the server's copy of the lease is out of date")
	case stored.Claim != l.claim:
		return broker.Permanent(ErrFenced)
	}
	l.record, l.revision = stored, revision
	return nil
}

// inTurn retries an attempt that has the record to itself, and returns what that leaves.
// The turn is for one attempt, so that a commit meets an outage itself rather than waiting behind a renewal.
func (l *lease) inTurn(ctx context.Context, attempt func(context.Context) error) (left record, err error) {
	err = l.ledger.client.retry(ctx, func(ctx context.Context) error {
		select {
		case l.writing <- struct{}{}:
			defer func() { <-l.writing }()
		case <-ctx.Done():
			return ctx.Err()
		}
		err := attempt(ctx)
		left = l.record
		return err
	})
	if err != nil {
		return record{}, fmt.Errorf("lease %d of %q: %w", l.partition, l.ledger.name, err)
	}
	return left, nil
}

// renew proves the lease, and returns the record.
func (l *lease) renew(ctx context.Context) (record, error) { return l.update(ctx, func(*record) {}) }

// keep renews the lease until release, and calls lost if it cannot.
func (l *lease) keep(length time.Duration, lost func(error)) {
	ctx, cancel := context.WithCancel(context.Background())
	l.stopRenewing = cancel
	l.renewing.Go(func() {
		for wait.Sleep(ctx, length/renewalsPerLease) {
			if _, err := l.renew(ctx); err != nil && ctx.Err() == nil {
				lost(err)
				return
			}
		}
	})
}

// release frees the lease. If the server is out of reach, it runs out instead.
func (l *lease) release(finished bool) error {
	l.stopRenewing()
	l.renewing.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 2*broker.FirstTimeout)
	defer cancel()
	_, err := l.update(ctx, func(r *record) { *r = record{Finished: finished, Checkpoints: r.Checkpoints} })
	return err
}

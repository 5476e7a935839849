package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/wait"
	"github.com/weir/weir/supervisor"
)

// ErrFenced says that a run's lease has passed to another, so it can commit nothing more.
var ErrFenced = errors.New("the lease has passed to another run")

const (
	renewalsPerLease = 4
	releasePatience  = 5 * time.Second
)

// lease is one run's hold on a store. Time only decides when another run may take
// it. What keeps the former holder out is that the head no longer has its claim.
type lease struct {
	bucket *bucket
	claim  string
	// writing keeps renewals from starving a commit.
	writing chan struct{}

	stopRenewing context.CancelFunc
	renewing     sync.WaitGroup
}

// checkConditions makes two writes that must be refused. They go to an object of
// their own, since a server that took them would destroy the head.
func (b *bucket) checkConditions(ctx context.Context) error {
	for _, condition := range []string{always, ifAbsent, "00000000000000000000000000000000"} {
		err := b.retry(ctx, func() error {
			err := b.put(ctx, probeKey, []byte("Weir checks here that the server honours conditional writes.\n"), condition)
			switch status := refusalIn(err).StatusCode; {
			case condition == always:
				return err
			case status == http.StatusPreconditionFailed:
				return nil
			case err == nil || status == http.StatusNotImplemented:
				return broker.Permanentf("the server does not honour conditional writes (If-Match and If-None-Match), so it could not keep a second run out")
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// claim takes the lease if it is free, or once the head has stood still for the
// holder's length of lease. That is on this clock, so no two clocks are compared.
func (b *bucket) claim(ctx context.Context, length time.Duration) (*lease, error) {
	seen, err := b.currentHead(ctx)
	for deadline := time.Now().Add(seen.Lease); err == nil && seen.Claim != "" && time.Now().Before(deadline); {
		wait.Sleep(ctx, seen.Lease/(4*renewalsPerLease))
		before := seen.unchanged
		if seen, err = b.currentHead(ctx); seen.Claim != "" && seen.unchanged != before {
			return nil, supervisor.ErrLocked
		}
	}
	if err != nil {
		return nil, err
	}
	l := &lease{bucket: b, claim: strings.ToLower(rand.Text()), writing: make(chan struct{}, 1)}
	err = b.retry(ctx, func() error {
		h, err := b.readHead(ctx)
		if err != nil || h.Claim == l.claim { // an earlier attempt took it, and the answer was lost
			return err
		}
		if h.Claim != "" && h.unchanged != seen.unchanged {
			return broker.Permanent(supervisor.ErrLocked)
		}
		h.Claim, h.Lease = l.claim, length
		return b.swapHead(ctx, h)
	})
	if err != nil {
		return nil, err
	}
	l.keep(length)
	return l, nil
}

// update changes the head if the lease still holds. Each attempt starts from what the server has,
// so one whose answer was lost needs no special care, but the change may be applied twice.
func (l *lease) update(ctx context.Context, change func(*head) error) error {
	return l.bucket.retry(ctx, func() error {
		select {
		case l.writing <- struct{}{}:
			defer func() { <-l.writing }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		h, err := l.bucket.readHead(ctx)
		if err != nil {
			return err
		}
		if h.Claim != l.claim {
			return broker.Permanent(ErrFenced)
		}
		if err := change(&h); err != nil {
			return broker.Permanent(err)
		}
		return l.bucket.swapHead(ctx, h)
	})
}

// keep renews the lease until release. If that fails, the next Save is what tells the run.
func (l *lease) keep(length time.Duration) {
	ctx, cancel := context.WithCancel(context.Background())
	l.stopRenewing = cancel
	l.renewing.Go(func() {
		for wait.Sleep(ctx, length/renewalsPerLease) {
			if err := l.update(ctx, func(*head) error { return nil }); errors.Is(err, ErrFenced) {
				return
			}
		}
	})
}

// release frees the lease. If the server is out of reach, it runs out instead.
func (l *lease) release() {
	l.stopRenewing()
	l.renewing.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), releasePatience)
	defer cancel()
	_ = l.update(ctx, func(h *head) error {
		h.Claim, h.Lease = "", 0
		return nil
	})
}

package jetstream

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/outage"
	"github.com/weir/weir/internal/wait"
)

const workerPrefix = "worker."

// roster is one worker's view of its group: who is there, and who holds what.
// It only guides the worker. Safety rests on compare-and-set alone.
type roster struct {
	lease   time.Duration
	leases  []sighting
	records []record
	workers map[string]*sighting
	// complete says that every key has been seen since the watch began.
	complete bool
	heardAt  time.Time
}

// sighting is a key's revision, and how long it has stood while the view was sound.
type sighting struct {
	revision uint64
	age      time.Duration
	gone     bool
}

func newRoster(partitions int, lease time.Duration) *roster {
	return &roster{lease: lease, leases: make([]sighting, partitions), records: make([]record, partitions), workers: map[string]*sighting{}}
}

// note takes in one entry of a watch; nil ends its first pass.
func (r *roster) note(entry natsjs.KeyValueEntry) error {
	if r.heardAt = time.Now(); entry == nil {
		r.complete = true
		return nil
	}
	seen := sighting{revision: entry.Revision(), gone: entry.Operation() != natsjs.KeyValuePut}
	if name, ok := strings.CutPrefix(entry.Key(), workerPrefix); ok {
		if known := r.workers[name]; known == nil || known.revision < seen.revision {
			r.workers[name] = &seen
		}
		return nil
	}
	partition, err := strconv.Atoi(strings.TrimPrefix(entry.Key(), "lease."))
	if err == nil && partition >= 0 && partition < len(r.leases) && r.leases[partition].revision < seen.revision {
		r.leases[partition] = seen
		r.records[partition], err = parseRecord(entry.Value())
		return err
	}
	return nil
}

// sound reports whether the view is current. The worker's own heartbeats come back, so a sound one is never still for long.
func (r *roster) sound() bool { return r.complete && time.Since(r.heardAt) < r.lease/2 }

// age counts time against every key. Time in which this worker was cut off or paused says nothing about the others.
func (r *roster) age(by time.Duration) {
	if !r.sound() {
		return
	}
	for i := range r.leases {
		r.leases[i].age += by
	}
	for _, seen := range r.workers {
		seen.age += by
	}
}

func (r *roster) free(partition int) bool {
	held := r.records[partition]
	return held.Claim == "" || r.leases[partition].age >= held.Lease
}

func (r *roster) finished() bool {
	return !slices.ContainsFunc(r.records, func(held record) bool { return !held.Finished })
}

// plan returns the worker that each unfinished partition should have.
func (r *roster) plan() map[int]string {
	var partitions []int
	var owners, workers []string
	for partition, held := range r.records {
		if !held.Finished {
			partitions, owners = append(partitions, partition), append(owners, held.Owner)
		}
	}
	for name, seen := range r.workers {
		if !seen.gone && seen.age < r.lease {
			workers = append(workers, name)
		}
	}
	plan := map[int]string{}
	for i, worker := range spread(owners, workers) {
		plan[partitions[i]] = worker
	}
	return plan
}

// forget drops workers that are long gone, and calls remove for each.
func (r *roster) forget(remove func(key string, revision uint64)) {
	for name, seen := range r.workers {
		if seen.age > 3*r.lease {
			delete(r.workers, name)
			remove(workerPrefix+name, seen.revision)
		}
	}
}

// watch sends the bucket's entries until ctx ends. A watch that goes still is
// replaced, since nats.go takes far longer than a lease to notice a dead one.
func (g *ledger) watch(ctx context.Context, lease time.Duration, entries chan<- natsjs.KeyValueEntry) {
	failures := new(outages).Streak(policy)
	defer failures.End(ctx)
	for patience := lease / 2; ctx.Err() == nil; wait.Sleep(ctx, broker.FirstBackoff) {
		err := g.watchOnce(ctx, patience, entries)
		if err == nil {
			patience = lease / 2
			failures.End(ctx)
		} else if ctx.Err() == nil {
			patience = min(2*patience, max(lease/2, broker.FirstTimeout))
			failures.Fail(ctx, fmt.Errorf("watch bucket %q: %w", bucketName(g.name), g.client.explain(err)))
		}
	}
}

// watchOnce fails if it ends before it has seen every key.
func (g *ledger) watchOnce(ctx context.Context, patience time.Duration, entries chan<- natsjs.KeyValueEntry) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(patience, cancel)
	defer stalled.Stop()
	incomplete := context.DeadlineExceeded
	watcher, err := g.bucket.WatchAll(ctx)
	if err != nil && ctx.Err() != nil {
		return incomplete
	} else if err != nil {
		return err
	}
	for {
		select {
		case entry, open := <-watcher.Updates():
			if !open {
				return incomplete
			}
			if stalled.Reset(patience); entry == nil {
				incomplete = nil
				outage.Set(ctx, nil)
			}
			select {
			case entries <- entry:
			case <-ctx.Done():
			}
		case <-ctx.Done():
			drain(watcher)
			return incomplete
		}
	}
}

// drain frees the goroutine of a watcher whose context has ended. That closes
// the channel once it has been emptied, but not if it ended while the watch began.
func drain(watcher natsjs.KeyWatcher) {
	updates, overdue := watcher.Updates(), time.After(broker.FirstTimeout/4)
	for open := true; open; {
		select {
		case _, open = <-updates:
		case <-overdue:
			_ = watcher.Stop()
			for len(updates) > 0 {
				<-updates
			}
			return
		}
	}
}

package jetstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/wait"
)

// Worker is one member of a group. Its methods are safe from any goroutine.
type Worker struct {
	group    groupSettings
	name     string
	build    func(*weir.Pipeline) error
	ledger   *ledger
	log      *zap.Logger
	cancel   context.CancelCauseFunc
	leave    func()
	leaving  chan struct{}
	done     chan struct{}
	err      error
	building sync.Mutex

	mu      sync.Mutex
	runs    map[int]*weir.Run
	reports map[int]weir.Report
}

// Join makes this process a worker of a group, which it creates if need be.
// The workers share the partitions of the input stream evenly. For each that it
// holds, a worker runs one instance of the pipeline, resumed from that
// partition's last checkpoint.
//
// The group's name is also that of its pipeline, and of what it keeps on the
// server, which gets as many replicas as the input. Other streams that the
// pipeline reads must have as many partitions as the input.
//
// Build adds the operators to an empty pipeline, as it would for a single
// process, with new sources and sinks each time. Calls of it never overlap; the
// first only checks the pipeline. Ending ctx stops the worker without a last checkpoint.
func (c *Client) Join(ctx context.Context, group, input string, build func(*weir.Pipeline) error, options ...GroupOption) (*Worker, error) {
	defaults := groupSettings{name: group, input: input, worker: "worker", lease: defaultLease, checkpointEvery: time.Second}
	w, err := c.newWorker(ctx, applied(defaults, options, GroupOption.applyToGroup), build)
	if err != nil {
		return nil, fmt.Errorf("join group %.80q: %w", group, err)
	}
	ctx, w.cancel = context.WithCancelCause(ctx)
	go func() {
		defer close(w.done)
		defer w.cancel(nil)
		w.err = w.work(ctx)
	}()
	return w, nil
}

func (c *Client) newWorker(ctx context.Context, group groupSettings, build func(*weir.Pipeline) error) (w *Worker, err error) {
	if err = errors.Join(checkLease(group.lease), checkName("group", group.name), checkName("worker", group.worker)); err != nil {
		return nil, err
	}
	// Output waits for checkpoints, and nothing else in a worker would ask for one.
	if group.checkpointEvery <= 0 {
		return nil, fmt.Errorf("the time between checkpoints must be above zero, not %v", group.checkpointEvery)
	}
	if build == nil {
		return nil, errors.New("the build function is nil")
	}
	w = &Worker{
		group: group, name: group.worker + "-" + rand.Text()[:6], build: build,
		leaving: make(chan struct{}), done: make(chan struct{}), runs: map[int]*weir.Run{}, reports: map[int]weir.Report{},
	}
	w.leave = sync.OnceFunc(func() { close(w.leaving) })
	w.log = cmp.Or(group.log, zap.NewNop()).With(zap.String("worker", w.name))
	ctx = logOutages(ctx, w.log)
	input, err := c.open(ctx, group.input)
	if err != nil {
		return nil, err
	}
	p, err := w.pipeline(&instance{client: c, group: group.name, partitions: input.partitions}, &leasedStore{})
	if err == nil {
		err = p.Check()
	}
	if err != nil {
		return nil, err
	}
	w.ledger, err = c.openLedger(ctx, group.name, streamSettings{partitions: input.partitions, replicas: input.Config.Replicas})
	return w, err
}

// Wait returns when the worker has stopped. The error is nil if it left, or if
// the input has ended and the whole group's output is out. If one of its
// pipelines fails, the worker hands over the others and returns that error.
func (w *Worker) Wait() error {
	<-w.done
	return w.err
}

// Done is closed when the worker has stopped.
func (w *Worker) Done() <-chan struct{} { return w.done }

// Leave checkpoints each partition, frees it for the other workers, and stops.
// If ctx ends first it stops at once, and the others resume from earlier checkpoints.
func (w *Worker) Leave(ctx context.Context) error {
	w.leave()
	defer context.AfterFunc(ctx, func() { w.cancel(context.Cause(ctx)) })()
	return w.Wait()
}

// Reports returns, by partition, a report of each pipeline that the worker is
// running, has run to its end, or was running when it stopped.
func (w *Worker) Reports() map[int]weir.Report {
	w.mu.Lock()
	defer w.mu.Unlock()
	reports := maps.Clone(w.reports)
	for partition, run := range w.runs {
		reports[partition] = run.Report()
	}
	return reports
}

// shift is the state of a worker's loop.
type shift struct {
	*Worker
	roster *roster
	// tenures holds the partitions that the worker has or is claiming. Closing one's channel hands it over.
	tenures map[int]chan struct{}
	ended   chan tenureEnd
	// tried is the revision of each partition's last claim, plus one, so that none is made twice.
	tried    []uint64
	helpers  sync.WaitGroup
	stopping bool
	failure  error
}

func (w *Worker) work(ctx context.Context) error {
	partitions, lease := w.ledger.chunks.partitions, w.group.lease
	s := &shift{Worker: w, roster: newRoster(partitions, lease), tenures: map[int]chan struct{}{}, ended: make(chan tenureEnd), tried: make([]uint64, partitions)}
	helping, dismiss := context.WithCancel(ctx)
	present, depart := context.WithCancel(ctx)
	defer s.helpers.Wait()
	defer dismiss()
	defer depart()
	entries := make(chan natsjs.KeyValueEntry)
	s.helpers.Go(func() { w.ledger.watch(logOutages(helping, w.log), lease, entries) })
	s.helpers.Go(func() { w.attend(logOutages(present, w.log)) })

	step := min(lease/10, 100*time.Millisecond)
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	leaving, cancelled, began, ticked := w.leaving, ctx.Done(), time.Now(), time.Now()
	for !s.stopping || len(s.tenures) > 0 {
		select {
		case entry := <-entries:
			s.fail(s.roster.note(entry))
		case end := <-s.ended:
			delete(s.tenures, end.partition)
			s.fail(end.err)
		case <-leaving:
			leaving, s.stopping = nil, true
		case <-cancelled:
			cancelled = nil
			s.fail(context.Cause(ctx))
		case <-ticker.C:
			s.roster.age(min(time.Since(ticked), lease/renewalsPerLease))
			ticked = time.Now()
			s.roster.forget(func(key string, revision uint64) {
				s.helpers.Go(func() { trim(helping, w.ledger.keys.handle, w.ledger.keySubject(key), revision+1) })
			})
			if w.ledger.client.conn.IsClosed() {
				s.fail(w.ledger.client.explain(nats.ErrConnectionClosed))
			}
			// Workers that start together get a moment to see each other.
			if s.roster.sound() && !s.stopping && time.Since(began) > 2*step {
				s.rebalance(ctx)
			}
		}
		if s.stopping {
			depart()
			for partition := range s.tenures {
				s.handOver(partition)
			}
		}
	}
	return s.failure
}

func (s *shift) fail(err error) {
	if err != nil {
		s.failure, s.stopping = cmp.Or(s.failure, err), true
	}
}

func (s *shift) rebalance(ctx context.Context) {
	s.stopping = s.roster.finished()
	for partition, worker := range s.roster.plan() {
		_, mine := s.tenures[partition]
		revision := s.roster.leases[partition].revision
		switch {
		case mine && worker != s.name && worker != "" && s.roster.records[partition].Owner == s.name:
			s.handOver(partition)
		case !mine && worker == s.name && s.roster.free(partition) && s.tried[partition] != revision+1:
			handOver := make(chan struct{})
			s.tenures[partition], s.tried[partition] = handOver, revision+1
			go func() { s.ended <- tenureEnd{partition, s.serve(ctx, partition, revision, handOver)} }()
		}
	}
}

func (s *shift) handOver(partition int) {
	if signal := s.tenures[partition]; signal != nil {
		close(signal)
		s.tenures[partition] = nil
	}
}

// attend tells the group that the worker is there, and when ctx ends that it has gone.
func (w *Worker) attend(ctx context.Context) {
	bucket, key := w.ledger.bucket, workerPrefix+w.name
	for again := true; again; again = wait.Sleep(ctx, w.group.lease/renewalsPerLease) {
		// It fails for good only with the connection, which the worker's loop sees.
		_ = w.ledger.client.retry(ctx, func(ctx context.Context) error {
			_, err := bucket.Put(ctx, key, nil)
			return err
		})
	}
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), broker.FirstTimeout)
	defer cancel()
	// If this fails, the others notice when the heartbeats stay away.
	_ = bucket.Delete(parting, key)
}

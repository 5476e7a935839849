package jetstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/outage"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/wait"
	"github.com/weir/weir/supervisor"
)

// The whole group's later stages have been waiting for an instance that starts,
// so its first checkpoints, which release its output, do not wait for the interval.
const (
	earlyCheckpoints     = 3
	earlyCheckpointEvery = 250 * time.Millisecond
)

// tenureEnd says that a worker no longer has a partition. Its error ends the worker.
type tenureEnd struct {
	partition int
	err       error
}

// logOutages returns a context for one of a worker's own tasks, which no report covers.
func logOutages(ctx context.Context, log *zap.Logger) context.Context {
	return outage.NewTracker(log, "worker").Context(ctx)
}

// pipeline builds one instance.
func (w *Worker) pipeline(in *instance, store supervisor.Store) (_ *weir.Pipeline, err error) {
	w.building.Lock()
	defer w.building.Unlock()
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("building the pipeline: %w", panics.Capture(recovered))
		}
	}()
	p := weir.New(w.group.name, append(slices.Clip(w.group.pipeline),
		weir.WithLogger(w.log.With(zap.Int("partition", in.partition))),
		weir.WithCheckpoints(store, w.group.checkpointEvery),
		weir.WithShare(in))...)
	return p, w.build(p)
}

// serve claims a partition and runs its pipeline until that ends, the lease is lost or handOver is closed.
func (w *Worker) serve(ctx context.Context, partition int, revision uint64, handOver <-chan struct{}) error {
	log := w.log.With(zap.Int("partition", partition))
	held, err := w.ledger.claim(logOutages(ctx, log), partition, w.name, w.group.lease, revision)
	if errors.Is(err, ErrFenced) {
		return nil
	} else if err != nil {
		return err
	}
	log.Info("took a partition")
	running, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	held.keep(w.group.lease, lose)

	report, err := w.runInstance(running, held, handOver)
	if err != nil && ctx.Err() == nil {
		// Whatever fails in a run that has been replaced is of no consequence.
		if _, proof := held.renew(logOutages(ctx, log)); errors.Is(proof, ErrFenced) {
			_ = held.release(false)
			log.Warn("lost a partition: its lease ran out")
			return nil
		}
	}
	finished := err == nil && !report.Checkpoints.Suspended
	if failure := held.release(finished); failure != nil && !errors.Is(failure, ErrFenced) {
		log.Warn("could not free a partition, so its lease will run out", zap.Error(failure))
	}
	w.keepReport(partition, report, finished || err != nil)
	if err != nil {
		return fmt.Errorf("group %q, partition %d: %w", w.group.name, partition, err)
	}
	log.Info("gave up a partition", zap.Bool("finished", finished))
	return nil
}

func (w *Worker) runInstance(ctx context.Context, held *lease, handOver <-chan struct{}) (weir.Report, error) {
	g := w.ledger
	in := &instance{client: g.client, group: g.name, partition: held.partition, partitions: g.chunks.partitions, replicas: g.chunks.Config.Replicas}
	p, err := w.pipeline(in, &leasedStore{lease: held})
	if err != nil {
		return weir.Report{}, err
	}
	run, err := p.Start(context.WithValue(ctx, broker.InstanceKey{}, in))
	if err != nil {
		return weir.Report{}, err
	}
	w.mu.Lock()
	w.runs[in.partition] = run
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.runs, in.partition)
	}()
	early := time.NewTicker(earlyCheckpointEvery)
	defer early.Stop()
	for taken := 0; ; {
		select {
		case <-run.Done():
			return run.Wait()
		case <-handOver:
			return run.Suspend(ctx)
		case <-early.C:
			// Its failure ends the run, which reports it.
			_ = run.Checkpoint(ctx)
			if taken++; taken == earlyCheckpoints {
				early.Stop()
			}
		}
	}
}

// keepReport keeps a run's last report, unless the partition only moved to another worker.
func (w *Worker) keepReport(partition int, report weir.Report, last bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if (last || wait.Closed(w.leaving)) && report.Pipeline != "" {
		w.reports[partition] = report
	}
}

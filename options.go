package weir

import (
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.uber.org/zap"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/supervisor"
)

const (
	maxBatchSize = 1 << 16
	maxShards    = 256
)

// Option changes how a pipeline runs; see [New]. Here and in every other
// package, a nil option is passed over.
type Option func(*settings)

type settings struct {
	declared *graph.Pipeline
	share    Share
}

// WithLogger sends the pipeline's log to log, and Proto.Actor's too unless the
// pipeline is built [WithActorSystem]. The default is silence, even about restarts. See also [WithSlog].
func WithLogger(log *zap.Logger) Option {
	return func(s *settings) {
		if log != nil {
			s.declared.Config.Logger = log
		}
	}
}

// WithActorSystem runs the pipeline in the application's own actor system,
// which it leaves running. That system's logger gets a line at Info for each
// restart, and if it has metrics, it keeps a callback for every actor that was
// ever spawned. By default each run has a system of its own.
//
// Shutting the system down cancels the run with an error that says so, and saves
// nothing. To stop in good order, call [Run.Suspend] or [Run.Drain] first.
func WithActorSystem(system *actor.ActorSystem) Option {
	return func(s *settings) { s.declared.Config.System = system }
}

// WithClock replaces the wall clock behind timers, timeouts and backoff.
func WithClock(clock Clock) Option {
	return func(s *settings) {
		if clock != nil {
			s.declared.Config.Clock, s.declared.SystemClock = clock, false
		}
	}
}

// WithBatchSize sets how many tuples travel together, from 1 to 65,536. The
// default is 4096, and large tuples go in batches of about 4 MiB. A batch never
// waits to fill, and the size changes no result.
func WithBatchSize(tuples int) Option {
	return func(s *settings) { s.setInRange(&s.declared.Config.BatchSize, "batch size", tuples, 1, maxBatchSize) }
}

// WithCredits sets how many batches may wait on a connection before the
// operator that feeds it stops taking input. The default is 8.
func WithCredits(batches int) Option {
	return func(s *settings) { s.setInRange(&s.declared.Config.Credits, "number of credits", batches, 1, 1<<20) }
}

// WithShards sets over how many cores each event-time aggregation, running result, lookup and
// operator with [ShardByKey] spreads its keys, from 1 to 256. It changes no result. The
// default is half the cores, or all of them for sessions and for ShardByKey, from 1 to 8.
func WithShards(count int) Option {
	return func(s *settings) { s.setInRange(&s.declared.Shards, "number of shards", count, 1, maxShards) }
}

// WithResidentCap sets how many keys of one operator may have a partition actor
// to themselves. Further keys keep their state, and borrow a pooled actor when
// they have work. The default is 16,384; an actor takes about 1 KB.
func WithResidentCap(actors int) Option {
	return func(s *settings) { s.declared.Config.ResidentCap = max(actors, 0) }
}

// WithStateBudget fails the run with [ErrOverBudget] once its windows and keyed
// state are estimated to hold more than so many bytes. By default there is no budget.
// The estimate is of the live heap, so allow the process twice as much for the garbage collector.
func WithStateBudget(bytes int64) Option {
	return func(s *settings) {
		s.declared.Config.StateBudget = bytes
		if bytes < 0 {
			s.refuseOption("the state budget cannot be %d", bytes)
		}
	}
}

// Scratch is a place on disk for state that does not fit in memory. Package connect/pebble gives one.
type Scratch = state.Scratch

// WithStateMemory keeps about so many bytes of state in memory, and the rest in scratch. It covers
// event-time windows, [KeyedState], [Timers], interval joins and deduplication, whose types
// must then be ones that a checkpoint can save. It changes no result and no checkpoint.
func WithStateMemory(bytes int64, scratch Scratch) Option {
	return func(s *settings) {
		s.declared.Config.StateMemory, s.declared.Config.Scratch = bytes, scratch
		if bytes <= 0 {
			s.refuseOption("the state memory cannot be %d", bytes)
		}
	}
}

// WithStopTimeout sets how long a run that has failed or been cancelled waits
// for calls in progress before it names them in an [ErrStuck]. The default is 5 s.
func WithStopTimeout(timeout time.Duration) Option {
	return func(s *settings) {
		s.declared.Config.StopTimeout = timeout
		if timeout <= 0 {
			s.refuseOption("the stop timeout cannot be %v", timeout)
		}
	}
}

// WithPolicy sets the restart policy of operators that have none from
// [Operator.Supervised] or [WithGroupPolicy].
func WithPolicy(policy supervisor.Policy) Option {
	return func(s *settings) { s.declared.Policy = policy }
}

// WithGroupPolicy sets the restart policy of the operators in a group; see [Operator.InGroup].
func WithGroupPolicy(group string, policy supervisor.Policy) Option {
	return func(s *settings) { s.declared.GroupPolicies[group] = policy }
}

// WithCheckpoints resumes from the newest checkpoint in store, and saves one
// there whenever the interval has passed since the last. With an interval of
// zero it saves only at the start, at the end and when asked.
//
// State is matched to operators by name, so every source and every operator
// that keeps state, [EventTime] included, needs [Stream.Named] or [Operator.Named].
func WithCheckpoints(store supervisor.Store, interval time.Duration) Option {
	return func(s *settings) {
		s.declared.Config.Store, s.declared.Config.CheckpointEvery = store, interval
		if store == nil || interval < 0 {
			s.refuseOption("checkpoints need a store and an interval that is not negative")
		}
	}
}

// FaultSite is a place where [WithFaults] can make a step fail.
type FaultSite struct {
	// Operator is the operator's name, or "timers" for the timer actor.
	Operator string
	// Actor is "operator", "shard", "partition" or "timer". Sources and sinks are operators.
	Actor string
}

// WithFaults is for tests; package weirtest builds on it. It calls inject, from
// many goroutines, before the first attempt at every step. An error or a panic
// fails that step as one in its handler would.
func WithFaults(inject func(FaultSite) error) Option {
	return func(s *settings) {
		if inject != nil {
			s.declared.Config.Fault = func(operator string, role actors.Role) error { return inject(FaultSite{operator, role.String()}) }
		}
	}
}

func (s *settings) setInRange(setting *int, name string, value, least, most int) {
	if value < least || value > most {
		s.refuseOption("the %s must be from %d to %d, not %d", name, least, most, value)
		return
	}
	*setting = value
}

func (s *settings) refuseOption(format string, args ...any) {
	s.declared.Refuse(&BuildError{Code: "invalid-option", Err: fmt.Errorf(format, args...)})
}

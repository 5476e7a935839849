package ops

import (
	"math"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/option"
)

// BeaconOption changes when a [Beacon] makes tuples.
type BeaconOption func(*beaconSettings)

type beaconSettings struct {
	iterations    int64
	period, delay time.Duration
}

// Iterations ends a [Beacon] after so many tuples. By default it goes on until the run is drained.
func Iterations(count int64) BeaconOption { return func(s *beaconSettings) { s.iterations = count } }

// BeaconPeriod spaces a [Beacon]'s tuples on the wall clock. By default they come as fast as they are taken.
func BeaconPeriod(period time.Duration) BeaconOption {
	return func(s *beaconSettings) { s.period = period }
}

// InitialDelay makes a [Beacon] wait before its first tuple.
func InitialDelay(delay time.Duration) BeaconOption {
	return func(s *beaconSettings) { s.delay = delay }
}

// beaconBurst is how many tuples a Beacon makes before it looks at its credit and its mail.
const beaconBurst = 1024

type beaconProgress struct {
	Started, Ended bool
	Next           int64
	Due            time.Time
}

// Beacon is a source of the tuples that produce makes from 0, 1, 2 and so on.
// After the last it sends one window marker. It can replay.
func Beacon[T any](p *weir.Pipeline, produce func(iteration int64) T, options ...BeaconOption) weir.Stream[T] {
	op := weir.NewOperator(p, "beacon")
	s := option.Apply(beaconSettings{iterations: math.MaxInt64}, options)
	op.Require(produce != nil, "the function is nil")
	op.Require(s.iterations >= 0 && s.period >= 0 && s.delay >= 0, "the iterations, period and initial delay cannot be negative")
	declared(op).Endless = func() bool { return s.iterations == math.MaxInt64 }
	if s.iterations == math.MaxInt64 {
		caveat(op, weir.NoteNotRepeatable, "it has no last iteration, so how many tuples it makes depends on the wall clock")
	}
	out := weir.NewOutput[T](op, "out", weir.Generating)
	progress := weir.NewState(op, "progress", beaconProgress{})
	calls := newAttempts[int64](op, func(iteration int64) (T, error) { return produce(iteration), nil })

	var alarm *weir.Alarm
	alarm = weir.NewAlarm(op, func(now time.Time) error {
		at := progress.Get()
		for range beaconBurst {
			if at.Ended || at.Next >= s.iterations || at.Due.After(now) {
				break
			}
			if tuple, err := calls.run(at.Next, at.Next); err == nil {
				out.Submit(tuple)
			} else if err := weir.RejectFiring(op, at.Next, time.Time{}, time.Time{}, err); err != nil {
				return err
			}
			at.Next, at.Due = at.Next+1, at.Due.Add(s.period)
		}
		progress.Set(at)
		if at.Ended || at.Next >= s.iterations {
			op.End()
		} else {
			alarm.Set(at.Due)
		}
		return nil
	})
	op.OnOpen(func() error {
		at, now := progress.Get(), op.Now().UTC()
		if !at.Started {
			at.Started, at.Due = true, now.Add(s.delay)
		} else if at.Due.Before(now) {
			at.Due = now // downtime is not made up for
		}
		progress.Set(at)
		alarm.Set(at.Due)
		return nil
	})
	op.OnEnd(func() error {
		at := progress.Get()
		at.Ended = true
		progress.Set(at)
		return out.Punctuate()
	})
	return out.Stream()
}

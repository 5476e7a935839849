package weir

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/internal/source"
	"github.com/weir/weir/punctuation"
)

// secondsLimit is how far from the Unix epoch an event time can be.
const secondsLimit = math.MaxInt64/int64(time.Second) - 1

// TimeOption changes how [EventTime] makes watermarks.
type TimeOption func(*timeSettings)

type timeSettings source.TimeSettings

// Lag makes the watermark trail the newest event time, so that tuples may be
// that far out of order without being late. The default is none.
func Lag(lag time.Duration) TimeOption { return func(s *timeSettings) { s.Rule.Lag = lag } }

// UntilEnd makes no watermark before the end of input. Windows then close only
// there, so no tuple is late and their order does not matter, but all windows stay in memory.
func UntilEnd() TimeOption { return Lag(math.MaxInt64) }

// MinimumGap sets the least distance in event time between two watermarks. The default is 1 ms.
func MinimumGap(gap time.Duration) TimeOption {
	return func(s *timeSettings) { s.Rule.MinimumGap = gap }
}

// MaxJump guards against stray timestamps. A tuple further than this ahead of
// the newest accepted time is processed and counted, but does not move the
// watermark. Three in a row are a real jump, to the least of them; a stream's
// first tuples are confirmed the same way. It is off by default.
func MaxJump(jump time.Duration) TimeOption { return func(s *timeSettings) { s.Rule.MaxJump = jump } }

// MaxAhead fails a tuple whose time is further ahead of the wall clock than a limit, with
// [ErrBadTuple]. It goes to the error output and moves no watermark. Zero, the default, is no limit.
// To tell the sender instead, see [Feed.CheckTimes] and [DurableFeed].
func MaxAhead(limit time.Duration) TimeOption { return func(s *timeSettings) { s.MaxAhead = limit } }

// IdleTimeout lets an input that has been silent for so long stop holding the
// watermark back. With all inputs silent, the watermark advances from its last
// value by the time elapsed. Backpressure, downtime and an unreachable broker are
// not silence. It makes results depend on the wall clock, and is off by default.
func IdleTimeout(timeout time.Duration) TimeOption {
	return func(s *timeSettings) { s.IdleTimeout = timeout }
}

// EventTime gives each tuple an event time, and the stream a watermark. Each
// split of the source has its own, as long as no stream is merged in before.
// A time outside the years 1678 to 2261, such as the zero time, fails its tuple.
func EventTime[T any](in Stream[T], timeOf func(T) time.Time, options ...TimeOption) Stream[T] {
	out := stampTimes(in, options, func(tuples []T, times []int64, done *int) error {
		for i := range tuples {
			*done = i
			at := timeOf(tuples[i])
			seconds := at.Unix()
			if seconds < -secondsLimit || seconds > secondsLimit {
				return fmt.Errorf("event time %v is outside the years 1678 to 2261", at)
			}
			times[i] = seconds*int64(time.Second) + int64(at.Nanosecond())
		}
		return nil
	})
	out.Operator().Require(timeOf != nil, "the time function is nil")
	return out
}

// EventTimeUnix is [EventTime] for times that are counts of a unit, such as
// time.Millisecond, since the Unix epoch.
func EventTimeUnix[T any](in Stream[T], timeOf func(T) int64, unit time.Duration, options ...TimeOption) Stream[T] {
	limit := (math.MaxInt64 - 1) / int64(max(unit, 1))
	out := stampTimes(in, options, func(tuples []T, times []int64, done *int) error {
		for i := range tuples {
			*done = i
			count := timeOf(tuples[i])
			if count < -limit || count > limit {
				return fmt.Errorf("event time %d, in units of %v, is outside the years 1678 to 2261", count, unit)
			}
			times[i] = count * int64(unit)
		}
		return nil
	})
	out.Operator().Require(timeOf != nil && unit > 0, "it needs a time function and a unit above zero")
	return out
}

func stampTimes[T any](stream Stream[T], options []TimeOption, timesOf source.TimesFunc[T]) Stream[T] {
	op := NewOperator(stream.pipeline, "eventTime").Stateless()
	in, out := NewInput(op, "in", stream), NewOutput[T](op, "out", Preserving)
	settings := option.Apply(timeSettings{Rule: punctuation.Rule{MinimumGap: time.Millisecond}}, options)
	source.Stamp(in.port, out.port, source.TimeSettings(settings), timesOf)
	return out.Stream()
}

// timeCheck is how a feed refuses, while the sender can still be told, a time that would fail or mislead [EventTime].
type timeCheck[T any] struct {
	timeOf func(T) time.Time
	ahead  time.Duration
}

func (c timeCheck[T]) check(tuple T, now time.Time) error {
	if c.timeOf == nil {
		return nil
	}
	return fault.BadTuple(fault.Guard(func() error {
		switch at := c.timeOf(tuple); {
		case at.IsZero():
			return errors.New("it has no time")
		case at.Unix() < -secondsLimit || at.Unix() > secondsLimit:
			return fmt.Errorf("its time %v is outside the years 1678 to 2261", at)
		case at.Sub(now) > c.ahead:
			return source.TooFarAhead(at, c.ahead)
		}
		return nil
	}))
}

// WithWatermarkSetBack is the way back after a tuple dated far ahead has made all others late.
// On resuming, each stored watermark that is later than to becomes to, in every operator,
// and a checkpoint saves that. The zero time changes nothing.
//
// Results that have left stay out. A window that has fired and ends after to
// opens again, and gives a second result if it gets more tuples or was kept for its discard age.
// Timers that have fired and state that has expired stay gone. It is not for worker groups.
func WithWatermarkSetBack(to time.Time) Option {
	return func(s *settings) {
		s.declared.Config.SetBackTo = to
		if !to.IsZero() && (to.Unix() < -secondsLimit || to.Unix() > secondsLimit) {
			s.refuseOption("a watermark cannot be set back to %v, which is outside the years 1678 to 2261", to)
		}
	}
}

// WatermarkLimit is for an operator that saves a watermark of its own. When it is restored or
// opened, it lowers that to the limit, which is punctuation.EndOfTime without [WithWatermarkSetBack].
func (op *Operator) WatermarkLimit() int64 { return op.node.WatermarkLimit() }

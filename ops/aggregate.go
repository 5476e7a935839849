package ops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// Keyed is a stream with a key for each tuple. It is only a description: the
// operator that takes it calls the key function.
type Keyed[K comparable, T any] struct {
	stream weir.Stream[T]
	key    func(T) K
	// unkeyed says that every tuple has the same key.
	unkeyed bool
}

// KeyBy partitions a stream, so that each key has windows of its own. All NaNs are one key.
// In a worker group, a key that belongs to another instance fails the run; see [weir.CheckKeys].
func KeyBy[K comparable, T any](stream weir.Stream[T], key func(T) K) Keyed[K, T] {
	return Keyed[K, T]{stream: weir.CheckKeys(stream, func(tuple T) string { return keyed.Text(key(tuple)) }), key: key}
}

// NoKey is the key of an [Unkeyed] stream.
type NoKey struct{}

// Unkeyed puts all tuples of a stream in the same windows.
func Unkeyed[T any](stream weir.Stream[T]) Keyed[NoKey, T] {
	all := KeyBy(stream, func(T) NoKey { return NoKey{} })
	all.unkeyed = true
	return all
}

// Result is the aggregate of one key in one window.
type Result[K comparable, R any] struct {
	Key K `json:"key"`
	// Start and End bound an event-time window, which contains Start but not
	// End. They are in a calendar window's zone, and otherwise in UTC. They are zero for [window.All].
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	Value R         `json:"value"`
	// Index counts the window's earlier firings, for any key. It rises only in
	// a window with a discard age.
	Index int `json:"index,omitzero"`
	// Late says that the window has fired before, so Index is above zero. Value
	// covers all the key's tuples, and replaces any earlier result.
	Late bool `json:"late,omitzero"`
	// Partial says that the window was not complete: it was read while live, was
	// cut short by the end of input or partition eviction, or slides and has not yet been full.
	// After an upgrade it also marks a window that the operator, or one of its aggregates, came too late for.
	Partial bool `json:"partial,omitzero"`
}

// AggregateOption changes what [Aggregate] does.
type AggregateOption func(*aggregateSettings)

type aggregateSettings struct {
	live                any // a *Live of the operator's key and result types
	incomplete, evicted bool
}

// aggregation is what every kind of window needs to build its operator.
type aggregation[K comparable, T, R any] struct {
	op        *weir.Operator
	in        *weir.Input[T]
	out       *weir.Output[Result[K, R]]
	late      *weir.Output[T]
	input     Keyed[K, T]
	spec      window.Spec
	aggregate agg.Aggregate[T, R]
	settings  aggregateSettings
}

// Aggregate computes an aggregate for each key and window. Its ports are "in",
// "out" and "late".
//
// Results of event-time windows leave by window end, then start, then key, with
// a window marker after each window's. A result's event time is the last instant
// of its window. Tuples that missed a window leave on late, and are counted
// whether or not anything reads that.
//
// Results of tumbling and sliding windows leave in firing order, each followed
// by a window marker; a firing without tuples gives only the marker. The end of
// input flushes part-filled tumbling windows, unless [window.Spec.DropAtEnd] says not to.
func Aggregate[K comparable, T, R any](
	input Keyed[K, T], spec window.Spec, aggregate agg.Aggregate[T, R], options ...AggregateOption,
) (results weir.Stream[Result[K, R]], late weir.Stream[T]) {
	a := newAggregation[K, T, R](input, spec, options)
	upgrade.Give(&aggregate, upgrade.Of(a.op))
	a.aggregate = aggregate
	if spec.EventTime() {
		bounds := resultBounds[K, R]{zone: spec.Zone()}
		fold(a, weir.FoldConfig[K, T, R, Result[K, R]]{
			Aggregate: aggregate,
			Results: func(firing *weir.Firing[K], value R, results []Result[K, R]) []Result[K, R] {
				results = append(results, Result[K, R]{})
				result := &results[len(results)-1]
				bounds.describe(result, firing)
				result.Value = value
				return results
			},
		})
	} else {
		aggregateByPolicy(a)
	}
	return a.out.Stream(), a.late.Stream()
}

// fold puts an event-time window on the operator. V is what the aggregate gives, and R what a result holds.
func fold[K comparable, T, V, R any](a aggregation[K, T, R], config weir.FoldConfig[K, T, V, Result[K, R]]) {
	config.Key, config.Late = a.input.partitionKey(), a.late
	a.op.Refuse("", a.answerQueries(weir.Fold(a.in, a.out, a.spec, config).Peek))
}

// resultBounds fills in all of a result but its value. It keeps the times of the last window, as all its keys share them.
type resultBounds[K comparable, R any] struct {
	zone       *time.Location
	start, end int64
	from, to   time.Time
}

func (b *resultBounds[K, R]) describe(r *Result[K, R], firing *weir.Firing[K]) {
	if firing.Start != b.start || firing.End != b.end {
		b.start, b.end = firing.Start, firing.End
		b.from, b.to = time.Unix(0, b.start).In(b.zone), time.Unix(0, b.end).In(b.zone)
		if b.start == punctuation.BeginningOfTime && b.end == punctuation.EndOfTime {
			b.from, b.to = time.Time{}, time.Time{}
		}
	}
	r.Key, r.Start, r.End, r.Index, r.Late, r.Partial = firing.Key, b.from, b.to, firing.Index, firing.Index > 0, firing.Partial
}

// newAggregation adds the operator and its ports, and applies the options.
func newAggregation[K comparable, T, R any](input Keyed[K, T], spec window.Spec, options []AggregateOption) aggregation[K, T, R] {
	op := weir.NewOperator(input.stream.Pipeline(), "aggregate")
	a := aggregation[K, T, R]{
		op: op, input: input, spec: spec,
		in:   weir.NewInput(op, "in", input.stream),
		out:  weir.NewOutput[Result[K, R]](op, "out", weir.Generating),
		late: weir.NewOutput[T](op, "late", weir.Free),
	}
	a.settings = option.Apply(a.settings, options)
	op.Require(input.key != nil, "the key function is nil")
	op.Refuse("", a.settings.accept(spec))
	return a
}

// Live reads the open windows of a running [Aggregate]. Pass the address of a
// zero Live to [Queryable].
type Live[K comparable, R any] struct {
	op   *weir.Operator
	read func(K) ([]Result[K, R], error)
}

// Queryable lets live read the operator's open windows.
func Queryable[K comparable, R any](live *Live[K, R]) AggregateOption {
	return func(s *aggregateSettings) { s.live = live }
}

// Windows returns the results so far of a key's open windows, in order. The
// query goes through the operator's mailbox, so any goroutine may call it.
func (l *Live[K, R]) Windows(ctx context.Context, key K) ([]Result[K, R], error) {
	if l.op == nil {
		return nil, errors.New("this Live was not given to a valid Aggregate with Queryable")
	}
	answer := make(chan []Result[K, R], 1) // the query may outlast a cancelled caller
	err := l.op.Query(ctx, func() error {
		results, err := l.read(key)
		answer <- results
		return err
	})
	if err != nil {
		return nil, err
	}
	return <-answer, nil
}

// answerQueries connects the [Queryable] option, if given, to read.
func (a aggregation[K, T, R]) answerQueries(read func(K) ([]Result[K, R], error)) error {
	if a.settings.live == nil {
		return nil
	}
	live, _ := a.settings.live.(*Live[K, R])
	if live == nil {
		return fmt.Errorf("the Queryable option needs a %T that is not nil, but got a %T", live, a.settings.live)
	}
	live.op, live.read = a.op, read
	return nil
}

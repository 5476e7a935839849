package ops

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/keyedop"
	"github.com/weir/weir/internal/windowop"
)

// RepeatedKeyError fails a run whose table for [Lookup] has two rows with one key.
type RepeatedKeyError[K comparable, V any] struct {
	Key           K
	First, Second V
}

// Error names the key and both rows.
func (e *RepeatedKeyError[K, V]) Error() string {
	return fmt.Sprintf("the table has the key %v twice: in %+v and in %+v", e.Key, e.First, e.Second)
}

// Lookup gives each tuple of "in" the row of "table" that has its key; HasRight is false where there is none.
// It reads the table to its end before the first tuple, so the build refuses one that never ends.
func Lookup[K comparable, T, V any](input Keyed[K, T], table Keyed[K, V]) weir.Stream[Joined[T, V]] {
	op, in, out := preserving[T, Joined[T, V]](input.stream, "lookup")
	op.Require(input.key != nil && table.key != nil, "a key function is nil")
	out.Preserves(in.Pausable())
	rows, tableIn := keyedop.NewPart[K, V](declared(op), "table"), weir.NewInput(op, "table", table.stream).Control()
	declared(op).Inputs[1].ReadFirst = true
	op.OnOpen(func() error {
		if !tableIn.Closed() {
			in.PauseAll()
		}
		return nil
	})
	tableIn.OnTuple(func(row V) error {
		key := table.key(row)
		if first, found := rows.Get(key); found {
			return weir.Fatal(&RepeatedKeyError[K, V]{key, first, row})
		}
		rows.Put(key, row, keyedop.NoDeadline)
		return nil
	})
	tableIn.OnFinal(func() error {
		in.Resume()
		return nil
	})
	var shards *weir.Sharded[K, Joined[T, V]]
	shards = shardLightly(op, in, out, input.key, func(key K, tuple T) error {
		row, found := rows.Get(key)
		shards.Submit(key, Joined[T, V]{tuple, row, true, found})
		return nil
	})
	return out.Stream()
}

type version[V any] struct {
	Value   V
	Time    int64
	Removed bool
}

type dated[T any] struct {
	Tuple T
	Time  int64
}

// eitherOf is a tuple of one of two streams.
type eitherOf[A, B any] struct {
	oneOfTwo[A, B]
	IsSecond bool
}

// Wrapped implements [fault.Wrapper].
func (e eitherOf[A, B]) Wrapped() fault.Wrapped { return e.side(e.IsSecond) }

// Wrapped implements [fault.Wrapper].
func (v version[V]) Wrapped() fault.Wrapped { return fault.Wrapped{Tuple: v.Value} }

// Wrapped implements [fault.Wrapper].
func (d dated[T]) Wrapped() fault.Wrapped { return fault.Wrapped{Tuple: d.Tuple} }

// LookupAsOf is [Lookup] in a table that changes. Each tuple gets its key's version with the greatest
// event time that is not after its own, and so waits for the watermarks of both inputs. Results leave in
// the order of their times. A table of changes must be grouped by the key of its changes.
//
// Only each key's current version is kept. A tuple that is behind the watermark of its own input
// leaves on "late" if its key has had a new version between the two times. A version that is behind its
// watermark is counted as late, as tuples that needed it may have left. It applies to later ones, unless its key has a newer.
func LookupAsOf[K comparable, T, V any](input Keyed[K, T], table Rows[K, V]) (found weir.Stream[Joined[T, V]], late weir.Stream[T]) {
	op, source := weir.NewOperator(input.stream.Pipeline(), "lookupAsOf"), sourceOf(table)
	op.Require(input.key != nil && source.key != nil, "a key function is nil")
	caveat(op, weir.NoteUnbounded, "it holds the current version of every key of its table")
	out, lateOut := weir.NewOutput[Joined[T, V]](op, "out", weir.Free), weir.NewOutput[T](op, "late", weir.Free)
	versions, lateCount := keyedop.NewPart[K, version[V]](declared(op), "table"), op.LateCounter()
	divert(op, func(result Joined[T, V], time int64) bool {
		if !result.HasLeft {
			lateOut.SubmitAt(result.Left, time)
		}
		return !result.HasLeft
	})

	type either = eitherOf[version[V], dated[T]]
	o := newOrderer[either](input.stream.Pipeline(), windowop.Steps(0))
	o.byTime = true
	feedOrderer(o, "in0", source.edits(), func(e *edit[V], into *either) { into.First = version[V]{e.Value, e.Time, e.Removes} })
	feedOrderer(o, "in1", caughtUp(input.stream, func(tuple T, time int64) dated[T] { return dated[T]{tuple, time} }), func(row *dated[T], into *either) {
		into.Second, into.IsSecond = *row, true
	})
	keyOf := func(e either) K {
		if e.IsSecond {
			return input.key(e.Second.Tuple)
		}
		return source.key(e.First.Value)
	}
	var shards *weir.Sharded[K, Joined[T, V]]
	shards = shardLightly(op, stageInput(op, o.out.Stream()), out, keyOf, func(key K, e either) error {
		row, next := &e.Second, &e.First
		current, known := versions.Get(key)
		outdated := !e.IsSecond && known && next.Time < current.Time
		if outdated || !e.IsSecond && next.Time < shards.EventTime(key) {
			countLate(op, lateCount, next.Value, next.Time, shards.EventTime(key))
		}
		switch {
		case e.IsSecond:
			result := Joined[T, V]{row.Tuple, current.Value, !known || row.Time >= current.Time, known && !current.Removed}
			if !result.HasLeft {
				countLate(op, lateCount, row.Tuple, row.Time, shards.EventTime(key))
			}
			versions.SetTime(key, row.Time)
			shards.Submit(key, result)
		case outdated:
		case next.Removed:
			versions.Put(key, version[V]{Time: next.Time, Removed: true}, keyedop.NoDeadline)
		default:
			versions.Put(key, *next, keyedop.NoDeadline)
		}
		return nil
	})
	return out.Stream(), lateOut.Stream()
}

// Call is [MapConcurrently] for an outside service: the context of each attempt ends after the timeout.
func Call[T, U any](stream weir.Stream[T], limit int, timeout time.Duration, call func(context.Context, T) (U, error)) weir.Stream[U] {
	results := MapConcurrently(stream, limit, func(ctx context.Context, tuple T) (U, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return call(ctx, tuple)
	})
	results.Operator().Require(call != nil && timeout > 0, "it needs a function, and a timeout above zero")
	return results
}

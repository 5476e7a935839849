package ops

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/keyedop"
	"github.com/weir/weir/punctuation"
)

// inKeyOrder starts an operator that gets its tuples from [InOrder].
func inKeyOrder[K comparable, T any](input Keyed[K, T], kind string) (_ *weir.Operator, _ *weir.Input[T], late weir.Stream[T]) {
	op := weir.NewOperator(input.stream.Pipeline(), kind)
	ordered, late := InOrder(input.stream)
	return op, stageInput(op, ordered), late
}

// Recent calls compute for each tuple, in the order of [InOrder], with its key's last n tuples
// or as many as there are. The tuple itself is the last of them.
//
// Compute runs on several goroutines at once. It must not change the slice, and may keep it.
// A tuple on which it panics is not kept, so it should not panic over an earlier one, which would then stay for ever.
func Recent[K comparable, T, U any](input Keyed[K, T], n int, compute func(recent []T) U) (results weir.Stream[U], late weir.Stream[T]) {
	op, in, late := inKeyOrder(input, "recent")
	op.Require(n > 0 && compute != nil, "it needs a function, and n above zero")
	caveat(op, weir.NoteUnbounded, "it holds the last tuples of every key")
	out, earlier := weir.NewOutput[U](op, "out", weir.Free), keyedop.NewPart[K, []T](declared(op), "tuples")
	var shards *weir.Sharded[K, U]
	shards = weir.ShardByKey(in, out, input.key, func(key K, tuple T) error {
		recent, _ := earlier.Get(key)
		recent = append(recent[max(len(recent)-(n-1), 0):], tuple)
		shards.Submit(key, compute(recent[:len(recent):len(recent)]))
		earlier.Put(key, recent, keyedop.NoDeadline)
		return nil
	})
	return out.Stream(), late
}

// Silent says that a key has had no tuple from LastSeen until AlertAt.
type Silent[K comparable] struct {
	Key      K         `json:"key"`
	LastSeen time.Time `json:"last_seen"`
	AlertAt  time.Time `json:"alert_at"`
}

// Silence gives one alert for each gap of at least after between a key's tuples, once the watermark has
// reached the end of that time. The end of input is not silence: it gives only the alerts that are due by the last tuple.
func Silence[K comparable, T any](input Keyed[K, T], after time.Duration) (alerts weir.Stream[Silent[K]], late weir.Stream[T]) {
	op, in, late := inKeyOrder(input, "silence")
	op.Require(after > 0, "the length of a silence must be above zero, but is %v", after)
	out, seen := weir.NewOutput[Silent[K]](op, "out", weir.Free), keyedop.NewPart[K, int64](declared(op), "last seen")
	var shards *weir.Sharded[K, Silent[K]]
	seen.Schedule(keyedop.InEventTime, keyedop.Expiry[K, int64]{Handler: func(key K, last, due int64) error {
		if op.Watermark() != punctuation.EndOfTime {
			shards.Submit(key, Silent[K]{key, time.Unix(0, last).UTC(), time.Unix(0, due).UTC()})
		}
		return nil
	}})
	shards = weir.ShardByKey(in, out, input.key, func(key K, _ T) error {
		seen.Put(key, shards.EventTime(key), seen.After(key, after))
		return nil
	})
	return out.Stream(), late
}

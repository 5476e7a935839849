package weir

import "github.com/weir/weir/internal/keyedop"

// Sharded is the input and the output of an operator whose keys are spread over cores; see [ShardByKey].
type Sharded[K comparable, R any] struct {
	shards interface {
		Submit(K, R)
		EventTime(K) int64
	}
}

// ShardByKey sets a handler for the input's tuples, and spreads the operator's keys over
// [WithShards], with their [KeyedState] and their [Timers], which must be in event time.
// Results, failures and checkpoints are the same for any number of shards.
//
// This handler and those of timers and expiry then run on several goroutines at once. Each may
// use only its own key, and of the operator only keyed state, timers, counters and the
// returned [Sharded]. Using another key is a data race, and fails the run when it is noticed. Other handlers may use everything.
func ShardByKey[K comparable, T, R any](in *Input[T], out *Output[R], keyOf func(T) K, handler func(key K, tuple T) error) *Sharded[K, R] {
	if !portsOfOne(in, out, keyOf != nil && handler != nil, "ShardByKey needs a key function, a handler, and an input and an output of one operator") {
		return &Sharded[K, R]{}
	}
	return &Sharded[K, R]{keyedop.ShardByKey(in.port, declaredPort(out), keyOf, handler)}
}

// Submit is [Output.Submit] for the handler that has the key.
func (s *Sharded[K, R]) Submit(key K, result R) { s.shards.Submit(key, result) }

// EventTime is [Operator.EventTime] for the handler that has the key.
func (s *Sharded[K, R]) EventTime(key K) int64 { return s.shards.EventTime(key) }

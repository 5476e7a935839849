package graph

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/state"
)

// partitionSets lists an operator's partitions that have keys of type K.
type partitionSets[K comparable] []*actors.Partitions[K]

// NewPartitions returns partitions that are children of one of the operator's shards.
func NewPartitions[K comparable](op *Operator, shard *actors.Shard) *actors.Partitions[K] {
	set, sets := actors.NewPartitions[K](shard), Attach(op, func() *partitionSets[K] { return new(partitionSets[K]) })
	*sets = append(*sets, set)
	return set
}

// KeyRestarts asks a key's actors for their restarts. It runs in the operator's actor.
func KeyRestarts[K comparable](op *Operator, key K) (all []actors.Restart, err error) {
	sets := Attached[partitionSets[K]](op)
	if sets == nil {
		return nil, fmt.Errorf("operator %q has no partitions with keys of type %T", op.Node.Name, key)
	}
	for _, set := range *sets {
		restarts, err := state.Held(set).Query(key, func(K, int32) error { return nil })
		if err != nil {
			return nil, err
		}
		all = append(all, restarts...)
	}
	slices.SortStableFunc(all, func(a, b actors.Restart) int { return a.At.Compare(b.At) })
	return all, nil
}

// Shards divides the operator. Unless the pipeline says into how many, heavy work
// gets every core, and other work leaves half to sources, sinks and other operators.
func (op *Operator) Shards(heavy bool, work func(shard int) error) []*actors.Shard {
	const mostByDefault = 8
	op.Require(!op.divided, "it is divided into shards twice; ShardByKey, Fold and NewShards each need an operator of their own")
	op.divided = true
	cores := runtime.GOMAXPROCS(0)
	if !heavy {
		cores /= 2
	}
	return op.Node.Shards(cmp.Or(op.Pipeline.Shards, min(max(cores, 1), mostByDefault)), work)
}

// ParallelTuples is how many tuples take about as long to fold as a shard's goroutine takes to wake.
const ParallelTuples = 512

// FailedFiring is the detail of a failure that belongs to a key and a window.
type FailedFiring struct {
	Key        string
	Start, End time.Time
}

// RejectFiring gives up on a key's window or timer. Start and end are zero where there is no such bound.
func RejectFiring[K any](op *Operator, key K, start, end time.Time, reason error) error {
	place := actors.DescribeKey(key)
	if !start.IsZero() {
		place += fmt.Sprintf(", window from %s to %s", start.Format(time.RFC3339Nano), end.Format(time.RFC3339Nano))
	}
	return op.Node.Reject(&actors.Failure{Place: place, Detail: FailedFiring{fmt.Sprint(key), start, end}, Err: reason})
}

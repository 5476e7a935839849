package weir

import (
	"context"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
)

// Partitions gives an operator's keys their actors. Each is a supervised child
// with its own PID that runs inline, on the goroutine that calls it.
//
// Windows and keyed timers have theirs already; most operators never use it directly.
type Partitions[K comparable] struct {
	set     *actors.Partitions[K]
	handles []int32 // scratch
}

// PartitionActor stands for one key's actor. The zero value is the pooled actor,
// which serves any key that has none of its own.
type PartitionActor int32

// NewPartitions returns partitions that are children of the operator's own actor.
// Restoring a checkpoint starts from none, so acquire the restored keys again.
func NewPartitions[K comparable](op *Operator) *Partitions[K] {
	return &Partitions[K]{set: graph.NewPartitions[K](op.declared, op.node.OwnShard())}
}

// Acquire returns the key's partition, which stays the key's until each Acquire
// has had its Release. Beyond [WithResidentCap] it returns the pooled one.
func (p *Partitions[K]) Acquire(key K) PartitionActor { return PartitionActor(p.set.Acquire(key)) }

// Release undoes one Acquire.
func (p *Partitions[K]) Release(partition PartitionActor) { p.set.Release(int32(partition)) }

// PID returns the partition's actor, or nil if it has not been needed yet.
func (p *Partitions[K]) PID(partition PartitionActor) *actor.PID { return p.set.PID(int32(partition)) }

// Call runs task in the partition's actor and returns when it is done. If task
// fails, what it submitted is taken back, that actor alone restarts, and task
// runs again after the backoff, while the caller waits. An error means that the
// attempts are used up or the run is ending; pass it to [Input.Reject] or [RejectFiring].
//
// A Call commits whatever the handler did before it. A closure made for each call
// is allocated, so make one and reuse it on a hot path.
func (p *Partitions[K]) Call(partition PartitionActor, key K, task func() error) error {
	return p.set.Call(int32(partition), key, task)
}

// CallEach does [Partitions.Call] with task(i) for each partition in turn, but
// faster. It returns how many succeeded before one did not. The tasks may neither
// submit nor set state, as one that fails would take back its neighbours' too.
func (p *Partitions[K]) CallEach(partitions []PartitionActor, keyOf func(i int) K, task func(i int) error) (done int, err error) {
	p.handles = p.handles[:0]
	for _, partition := range partitions {
		p.handles = append(p.handles, int32(partition))
	}
	return p.set.CallEach(p.handles, keyOf, task)
}

// Retry is [Partitions.Call] for work whose first attempt ran in the shard and
// failed with cause. The failure is charged to the partition.
func (p *Partitions[K]) Retry(partition PartitionActor, key K, cause error, task func() error) error {
	return p.set.Retry(int32(partition), key, cause, task)
}

// KeyRestarts asks a key's partition actor for its latest 32 restarts in this run,
// oldest first. Any goroutine may call it during the run. K must be the key type of the
// operator's window, keyed state or timers. Of the keys that have no actor now, each shard
// remembers the 1,024 that failed last.
func KeyRestarts[K comparable](ctx context.Context, op *Operator, key K) (restarts []Restart, err error) {
	err = op.Query(ctx, func() error {
		found, err := graph.KeyRestarts(op.declared, key)
		restarts = describeRestarts(found)
		return err
	})
	return restarts, err
}

// Shards spreads an operator's keys over several cores. The operator's handler
// hands each shard its work, calls [Shards.Run], and then collects the results,
// so it alone decides their order.
type Shards[K comparable] struct {
	op         *Operator
	partitions []*Partitions[K]
}

// NewShards divides the operator as [WithShards] says; call it once. Each shard
// is an actor that runs work with its index. With one shard, the operator's own
// actor is that shard. Work that fails is run again, so it must keep its place.
// Work that runs in parallel must not submit: the handler does, after [Shards.Run].
func NewShards[K comparable](op *Operator, work func(shard int) error) *Shards[K] {
	shards := &Shards[K]{op: op}
	for _, shard := range op.declared.Shards(false, work) {
		shards.partitions = append(shards.partitions, &Partitions[K]{set: graph.NewPartitions[K](op.declared, shard)})
	}
	return shards
}

// Partitions returns each shard's, so its length is the number of shards. With
// several, only the shard's own work may Call them, and the tasks may not submit.
func (s *Shards[K]) Partitions() []*Partitions[K] { return slices.Clone(s.partitions) }

// Run has every shard do its work, and returns when all have. In parallel each
// has its own goroutine; otherwise they take turns on the operator's, which is
// cheaper than waking them for a little work. The handler must return the error.
func (s *Shards[K]) Run(parallel bool) error { return s.op.node.RunShards(parallel) }

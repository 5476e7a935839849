package keyedop

import (
	"github.com/weir/weir/internal/graph"
)

// light marks an operator whose work for a tuple is too little to be worth a shard on every core.
type light struct{}

// Lighten gives an operator fewer shards by default. It comes before [ShardByKey].
func Lighten(op *graph.Operator) { graph.Attach(op, func() *light { return new(light) }) }

// Shards returns the number of shards.
func (p *Part[K, V]) Shards() int { return len(p.space.shards) }

// ShardOf returns the number of a key's shard. What an operator keeps under that number is the key's handler's to use.
func (p *Part[K, V]) ShardOf(key K) int {
	if !p.space.sharded {
		return 0
	}
	return p.space.shardOf(key)
}

// Time returns the event time of what a key's handler has.
func (p *Part[K, V]) Time(key K) int64 { return p.space.shards[p.ShardOf(key)].step.Time() }

// SetTime sets the event time of all that a key's handler submits in this call.
func (p *Part[K, V]) SetTime(key K, time int64) { p.space.shards[p.ShardOf(key)].step.SetTime(time) }

// Within is the key of one of many entries that belong to a key of a sharded operator.
type Within[K, S comparable] struct {
	Key K
	Sub S
}

// NewPartWithin declares a part whose entries are in the shards of their owner's keys, for those keys'
// handlers. It comes after [ShardByKey]. Its entries have no deadlines, and a failure takes back no change to them.
func NewPartWithin[S comparable, V any, K comparable, O any](owner *Part[K, O], name string) *Part[Within[K, S], V] {
	space, owners := keysOf[Within[K, S]](owner.Op), owner.space
	if space.ownerShard == nil {
		space.divide(owners.parents)
		// Only handlers of the owner's shards change it, and several shards report their sizes together.
		space.sharded, space.running = owners.sharded, owners.sharded
		space.ownerShard = func(key Within[K, S]) int { return owners.shardOf(key.Key) }
		for i, s := range space.shards {
			s.step = ownerStep[K]{s.step, owners.shards[i]}
		}
	}
	sharedBy(owner.Op).parts--
	return NewPart[Within[K, S], V](owner.Op, name)
}

// ownerStep numbers calls as the owner's shard does.
type ownerStep[K comparable] struct {
	step
	owner *keyShard[K]
}

// Call implements step. No failure has its number.
func (s ownerStep[K]) Call() uint64 { return s.owner.step.Call() | 1<<63 }

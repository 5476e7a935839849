package actors

import (
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
)

// Partitions gives the keys of one shard their actors, up to the resident cap.
// A handle names an actor and its generation; 0 is the pooled actor, which other keys borrow.
//
// An actor whose key has gone serves the next new key, in a new generation, since
// spawning and stopping one costs as much as a few hundred tuples.
type Partitions[K comparable] struct {
	roster roster
	// keyed is the roster's actors with their keys.
	keyed []*keyedPartition[K]
	// locate returns the handles of a key's actor and state: 0 and -1 if it has no state.
	locate func(key K) (handle, state int32)
	// acquired has the keys of [Partitions.Acquire], whose slots are their state handles.
	acquired *state.Table[K, acquisition]
	// histories has the restarts of keys that have no actor now.
	histories           *state.Table[K, []Restart]
	partitionsHolder[K] //nolint:unused // package state calls its promoted method
	_                   prefetch.Apart
}

type acquisition struct{ handle, holds int32 }

// keptHistories is for how many keys without an actor a shard remembers restarts.
const keptHistories = 1024

// NewPartitions returns a set with no keys.
func NewPartitions[K comparable](shard *Shard) *Partitions[K] {
	p := &Partitions[K]{roster: roster{shard: shard}, acquired: state.NewTable[K, acquisition](), histories: state.NewTable[K, []Restart]()}
	*state.Held(p) = innerPartitions[K]{&p.roster, p}
	p.enrol()
	p.locate = func(key K) (handle, slot int32) {
		slot = p.acquired.Find(key)
		if slot != state.Absent {
			handle = p.acquired.At(slot).handle
		}
		return handle, slot
	}
	shard.node.Hooks.Forget = append(shard.node.Hooks.Forget, func() {
		for _, resident := range p.keyed[1:] {
			p.leave(resident)
		}
		p.keyed, p.roster.actors, p.roster.vacant = slices.Clone(p.keyed[:1]), slices.Clone(p.roster.actors[:1]), nil
		p.acquired.Clear()
	})
	return p
}

func (p *Partitions[K]) enrol() {
	fresh := &keyedPartition[K]{}
	p.keyed = append(p.keyed, fresh)
	p.roster.enrol(&fresh.partition)
}

// Behave is for an owner that keeps the handles in its own table of keys, and so uses Bind.
// Fire does an item of [roster.Fire], and target says whose item that is, should it fail in the pooled actor.
func (p innerPartitions[K]) Behave(fire func(item int) error, target func(item int) (K, int32), locate func(K) (handle, state int32)) {
	p.set.behave(fire, target)
	p.set.locate = locate
}

func (p *Partitions[K]) behave(fire func(item int) error, target func(item int) (K, int32)) {
	p.roster.behavior = behavior{fire, func(failed *partition, item int) error {
		key, slot := target(item)
		return p.persist(failed, key, slot)
	}}
}

// Bind gives a key that has none an actor of its own, until Unbind. At the cap it returns 0.
func (p innerPartitions[K]) Bind(key K, state int32) (handle int32) {
	if r := p.Roster; len(r.vacant) == 0 {
		if r.full() {
			return 0
		}
		r.vacant = append(r.vacant, int32(len(r.actors)))
		p.set.enrol()
	}
	handle = p.Roster.occupy(state)
	p.set.adopt(p.set.keyed[handle&indexMask], key)
	return handle
}

// Unbind takes a key's actor away. The key's restarts are kept.
func (p innerPartitions[K]) Unbind(handle int32) {
	if resident := p.Roster.resident(handle); resident != nil {
		p.set.leave(p.set.keyed[handle&indexMask])
		p.Roster.vacate(resident, handle)
	}
}

// UnbindAll does Unbind for many keys, faster.
func (p innerPartitions[K]) UnbindAll(handles []int32) {
	p.Roster.fetch(handles)
	for _, handle := range handles {
		p.Unbind(handle)
	}
}

// Rebind tells a key's actor that its state has moved.
func (p innerPartitions[K]) Rebind(handle, state int32) { p.Roster.actor(handle).state = state }

func (p *Partitions[K]) adopt(actor *keyedPartition[K], key K) {
	actor.key = key
	if p.histories.Len() == 0 {
		return
	}
	if slot := p.histories.Find(key); slot != state.Absent {
		actor.partition.restarts = new(*p.histories.At(slot))
		p.histories.Remove(slot)
	}
}

func (p *Partitions[K]) leave(actor *keyedPartition[K]) {
	if actor.partition.restarts != nil {
		p.keepHistory(actor.key, *actor.partition.restarts)
	}
	actor.key, actor.partition.restarts = *new(K), nil
}

// keepHistory makes room by forgetting the key that failed longest ago.
func (p *Partitions[K]) keepHistory(key K, restarts []Restart) {
	if p.histories.Len() >= keptHistories {
		oldest, failedAt := state.Absent, restarts[len(restarts)-1].At
		for slot := range p.histories.Slots() {
			kept := *p.histories.At(slot)
			if at := kept[len(kept)-1].At; oldest == state.Absent || at.Before(failedAt) {
				oldest, failedAt = slot, at
			}
		}
		p.histories.Remove(oldest)
	}
	slot, _ := p.histories.Insert(key)
	*p.histories.At(slot) = restarts
}

// Acquire returns the handle of the key's actor, which it keeps until each Acquire is released.
func (p *Partitions[K]) Acquire(key K) int32 {
	slot, added := p.acquired.Insert(key)
	held := p.acquired.At(slot)
	if added {
		held.handle = state.Held(p).Bind(key, slot)
	}
	if held.handle == 0 {
		p.acquired.Remove(slot)
		return 0
	}
	held.holds++
	return held.handle
}

// Release undoes one Acquire.
func (p *Partitions[K]) Release(handle int32) {
	resident := p.roster.resident(handle)
	if resident == nil {
		return
	}
	held := p.acquired.At(resident.state)
	held.holds--
	if held.holds == 0 {
		p.acquired.Remove(resident.state)
		state.Held(p).Unbind(handle)
	}
}

// PID returns the actor behind a handle, or nil if it has not been needed yet.
func (p *Partitions[K]) PID(handle int32) *actor.PID {
	resident := p.roster.actor(handle)
	resident.exposed = resident.pid != nil
	return resident.pid
}

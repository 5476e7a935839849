package actors

import (
	"unsafe"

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
	shard    *Shard
	behavior behavior[K]
	pooled   partition[K]
	mail     work
	// residents has the actor of each handle but 0.
	residents []*partition[K]
	vacant    []int32
	// acquired has the keys of [Partitions.Acquire], whose slots are their state handles.
	acquired *state.Table[K, acquisition]
	// histories has the restarts of keys that have no actor now.
	histories           *state.Table[K, []Restart]
	partitionsHolder[K] //nolint:unused // package state calls its promoted method
	_                   prefetch.Apart
}

// behavior is what the partitions of one shard do with their keys' state.
type behavior[K comparable] struct {
	// Fire does one item of [innerPartitions.Fire], in the actor that holds the state.
	Fire func(item int) error
	// Target returns whose item that is, should it fail in the pooled actor.
	Target func(item int) (key K, state int32)
	// Locate returns the handles of a key's actor and state: 0 and -1 if it has no state.
	Locate func(key K) (handle, state int32)
}

type acquisition struct{ handle, holds int32 }

const (
	// indexBits is how many bits of a handle number its actor. The rest, but for the sign, are its generation.
	indexBits   = 24
	generations = 1 << (31 - indexBits)
	// keptHistories is for how many keys without an actor a shard remembers restarts.
	keptHistories = 1024
)

// NewPartitions returns a set with no keys.
func NewPartitions[K comparable](shard *Shard) *Partitions[K] {
	p := &Partitions[K]{shard: shard, acquired: state.NewTable[K, acquisition](), histories: state.NewTable[K, []Restart]()}
	*state.Held(p) = innerPartitions[K]{p}
	p.init(&p.pooled)
	p.behavior.Locate = func(key K) (handle, slot int32) {
		slot = p.acquired.Find(key)
		if slot != state.Absent {
			handle = p.acquired.At(slot).handle
		}
		return handle, slot
	}
	shard.node.Hooks.Forget = append(shard.node.Hooks.Forget, func() {
		for _, resident := range p.residents {
			p.leave(resident)
		}
		p.residents, p.vacant = nil, nil
		p.acquired.Clear()
	})
	return p
}

func (p *Partitions[K]) init(fresh *partition[K]) {
	fresh.spawner, fresh.receiver, fresh.set = p.shard.partitions, fresh, p
}

// Behave is for an owner that keeps the handles in its own table of keys, and so uses Bind. It sets the [behavior].
func (p innerPartitions[K]) Behave(fire func(item int) error, target func(item int) (K, int32), locate func(K) (handle, state int32)) {
	p.set.behavior = behavior[K]{fire, target, locate}
}

// Bind gives a key that has none an actor of its own, until Unbind. At the cap it returns 0.
func (p innerPartitions[K]) Bind(key K, state int32) (handle int32) {
	index := p.set.vacancy()
	if index == 0 {
		return 0
	}
	resident := p.set.residents[index-1]
	p.set.adopt(resident, key, state)
	// A key that is restored before its shard has started gets its actor with its first message.
	if resident.box == nil && p.set.shard.ctx != nil {
		resident.spawn()
	}
	return int32(resident.generation)<<indexBits | index
}

func (p *Partitions[K]) vacancy() (index int32) {
	if last := len(p.vacant) - 1; last >= 0 {
		index, p.vacant = p.vacant[last], p.vacant[:last]
		return index
	}
	if len(p.residents) >= min(p.shard.residentCap(), 1<<indexBits-1) {
		return 0
	}
	fresh := &partition[K]{}
	p.init(fresh)
	p.residents = append(p.residents, fresh)
	return int32(len(p.residents))
}

// Unbind takes a key's actor away. The key's restarts are kept.
func (p innerPartitions[K]) Unbind(handle int32) {
	resident := p.set.actor(handle)
	if handle == 0 || resident.generation != generationOf(handle) {
		return
	}
	p.set.leave(resident)
	if resident.exposed {
		p.set.shard.node.tree.config.System.Root.Stop(resident.pid)
		resident.box, resident.context, resident.pid, resident.exposed = nil, nil, nil, false
	}
	resident.generation, p.set.vacant = (resident.generation+1)%generations, append(p.set.vacant, handle&(1<<indexBits-1))
}

// Rebind tells a key's actor that its state has moved.
func (p innerPartitions[K]) Rebind(handle, state int32) { p.set.actor(handle).state = state }

func (p *Partitions[K]) adopt(actor *partition[K], key K, handle int32) {
	actor.key, actor.state = key, handle
	if p.histories.Len() == 0 {
		return
	}
	if slot := p.histories.Find(key); slot != state.Absent {
		actor.restarts = new(*p.histories.At(slot))
		p.histories.Remove(slot)
	}
}

func (p *Partitions[K]) leave(actor *partition[K]) {
	if actor.restarts != nil {
		p.keepHistory(actor.key, *actor.restarts)
	}
	actor.key, actor.restarts = *new(K), nil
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

func generationOf(handle int32) uint8 { return uint8(handle >> indexBits) }

func (p *Partitions[K]) actor(handle int32) *partition[K] {
	if handle == 0 {
		return &p.pooled
	}
	return p.residents[handle&(1<<indexBits-1)-1]
}

// Acquire returns the handle of the key's actor, which it keeps until each Acquire is released.
func (p *Partitions[K]) Acquire(key K) int32 {
	slot, added := p.acquired.Insert(key)
	held := p.acquired.At(slot)
	if added {
		held.handle = innerPartitions[K]{p}.Bind(key, slot)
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
	resident := p.actor(handle)
	if handle == 0 || resident.generation != generationOf(handle) {
		return
	}
	held := p.acquired.At(resident.state)
	held.holds--
	if held.holds == 0 {
		p.acquired.Remove(resident.state)
		innerPartitions[K]{p}.Unbind(handle)
	}
}

// PID returns the actor behind a handle, or nil if it has not been needed yet.
func (p *Partitions[K]) PID(handle int32) *actor.PID {
	resident := p.actor(handle)
	resident.exposed = resident.pid != nil
	return resident.pid
}

// Warm fetches what a message to each of up to [state.Sight] actors will touch.
func (p innerPartitions[K]) Warm(handles []int32) {
	var boxes, contexts [state.Sight]unsafe.Pointer
	for i, handle := range handles {
		resident := p.set.actor(handle)
		boxes[i], contexts[i] = unsafe.Pointer(resident.box), resident.context
	}
	prefetch.Each(boxes[:len(handles)], 1)
	prefetch.Each(contexts[:len(handles)], p.set.shard.partitions.contextBytes)
}

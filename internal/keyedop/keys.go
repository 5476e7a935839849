// Package keyedop keeps the state and the timers that an operator has for each key, on one shard or several.
package keyedop

import (
	"errors"
	"slices"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
)

// shared is what an operator's parts have in common, whatever their keys.
type shared struct {
	parts     int
	schedules [InWallClock + 1]*schedule
}

func sharedBy(op *graph.Operator) *shared {
	return graph.Attach(op, func() *shared { return new(shared) })
}

// keySpace has the keys of one type that an operator's parts hold. The parts
// share a table in each shard, so a handler that uses several looks its key up once.
type keySpace[K comparable] struct {
	op     *graph.Operator
	hasher keyed.Hasher[K]
	shards []*keyShard[K]
	parts  []dividedPart
	// sharded says that [ShardByKey] has the keys.
	sharded bool
	// running says that the shards of [ShardByKey] are at work.
	running bool
	// parents are the shards' actors. OwnerShard is nil unless the keys are [Within] others.
	parents    []*actors.Shard
	ownerShard func(K) int
}

// dividedPart is a [Part] of any type of value.
type dividedPart interface {
	// empty gives the part a share, with no keys, of each shard.
	empty()
	// move follows a shard's keys to the slots of a new table.
	move(shard int, from, to []state.Slot)
	takeBack(shard int, call uint64)
	warm(shard int, slots []state.Slot)
	// onDisk returns nil without a limit on memory.
	onDisk(shard int) *state.Cold
	bytes(shard int) int64
	isMutable() bool
	// moveToDisk empties a shard's share. It is given the slots in the order of their keys.
	moveToDisk(shard int, sorted []state.Slot)
}

// step is what keyed parts know of the handler's call in progress: a node's, or a shard's.
type step interface {
	Call() uint64
	Commit()
	Time() int64
	SetTime(int64)
	Watermark() int64
	PassedWatermark() int64
}

// keyActors is what [actors.Partitions] holds. Having it at hand saves a call for each timer.
type keyActors[K comparable] interface {
	Bind(key K, slot int32) (handle int32)
	Rebind(handle, slot int32)
	Unbind(handle int32)
	Query(key K, read func(K, int32) error) ([]actors.Restart, error)
}

type keyShard[K comparable] struct {
	space *keySpace[K]
	index int
	step  step
	// actors and roster have the further methods of partitions.
	partitions *actors.Partitions[K]
	actors     keyActors[K]
	roster     interface {
		Fire(handles []int32) (done int, err error)
	}
	handle [1]int32 // scratch
	table  *state.Table[K, keyRow]
	// quota and diskKey are nil without a limit on memory.
	quota   *state.Quota
	diskKey func(K) []byte

	// last is the latest lookup, if known.
	last struct {
		key   K
		hash  uint64
		slot  state.Slot
		known bool
	}
	// current is the key whose timer is firing, or in a running shard whose tuple is being handled.
	current K
	// handling says that a running shard is in the handler of that key.
	handling bool
	// firing is the handler that the current key's actor is to run, or nil.
	firing  func() error
	nearing []state.Slot // scratch
	// worker is nil unless the operator is sharded.
	worker worker[K]
	_      prefetch.Apart
}

// worker is what a [Sharded] operator does in place of an ordinary one's node.
type worker[K comparable] interface {
	// attempt runs a handler, and takes back what it did if it fails.
	attempt(handler func() error) error
	// fired notes a timer, and its error if it was given up.
	fired(key K, due int64, part int, err error) error
	// giveUp notes a failure that is not that of the handler in progress.
	giveUp(failure *actors.Failure)
}

type keyRow struct {
	// parts counts those that hold the key.
	parts int32
	// actor is zero until the key's first timer or query, and beyond the resident cap.
	actor int32
}

func keysOf[K comparable](op *graph.Operator) *keySpace[K] {
	return graph.Attach(op, func() *keySpace[K] {
		space := &keySpace[K]{op: op, hasher: keyed.NewHasher[K]()}
		space.divide([]*actors.Shard{op.Node.OwnShard()})
		op.OnReset(space.empty)
		op.OnOpen(space.lookAhead)
		op.OnOpen(op.ReportSize)
		op.OnIdle(op.ReportSize)
		op.Account.Add(space.size)
		op.Node.Hooks.Undo = append(op.Node.Hooks.Undo, func(call uint64) {
			for _, s := range space.shards {
				s.takeBack(call)
			}
		})
		return space
	})
}

func (space *keySpace[K]) divide(parents []*actors.Shard) {
	space.shards, space.parents = nil, parents
	for i, parent := range parents {
		partitions := graph.NewPartitions[K](space.op, parent)
		s := &keyShard[K]{space: space, index: i, step: space.op.Node, partitions: partitions, actors: *state.Held(partitions), roster: state.Held(partitions).Roster}
		state.Held(partitions).Behave(s.serve, s.target, s.locate)
		space.shards = append(space.shards, s)
	}
	space.empty()
}

func (space *keySpace[K]) empty() {
	for _, s := range space.shards {
		s.table, s.last.known, s.quota = state.NewTable[K, keyRow](), false, nil
	}
	for _, part := range space.parts {
		part.empty()
	}
}

func (space *keySpace[K]) size() (total state.Size) {
	for _, s := range space.shards {
		total.Bytes += s.table.Bytes()
	}
	return total
}

var errOtherKey = actors.Fatal(errors.New("a handler of a sharded operator may use only its own key"))

func (space *keySpace[K]) shardOf(key K) int {
	if space.ownerShard != nil {
		return space.ownerShard(key)
	}
	index := 0
	if len(space.shards) > 1 {
		index = keyed.Shard(space.hasher.Hash(key), len(space.shards))
	}
	if s := space.shards[index]; space.running && (!s.handling || !keyed.Equal(key, s.current)) {
		actors.Raise(errOtherKey)
	}
	return index
}

// visitAll comes before a look at every shard.
func (space *keySpace[K]) visitAll() {
	if space.running {
		actors.Raise(errOtherKey)
	}
}

func (s *keyShard[K]) find(key K) state.Slot {
	last := &s.last
	if last.known && keyed.Identical(&last.key, &key) {
		return last.slot
	}
	if !last.known || last.key != key {
		last.hash = s.table.Hash(key)
		last.slot, last.known = s.table.FindHashed(key, last.hash), true
	}
	last.key = key // equal keys can differ, as 0 and -0 do
	return last.slot
}

// hold counts one more part for the key that was just looked up, and adds the key if it is new.
func (s *keyShard[K]) hold() state.Slot {
	last := &s.last
	if last.slot == state.Absent {
		last.slot = s.table.AddHashed(last.key, last.hash)
	}
	s.table.At(last.slot).parts++
	return last.slot
}

// release undoes one hold, and removes the key with the last.
func (s *keyShard[K]) release(slot state.Slot) {
	const smallTable = 256 // below which giving memory back is not worth a copy
	row := s.table.At(slot)
	row.parts--
	if row.parts > 0 {
		return
	}
	if row.actor != 0 {
		s.actors.Unbind(row.actor)
	}
	s.last.known = false
	s.table.Remove(slot)
	if made := int(s.table.Made()); made > smallTable && s.table.Len() < made/4 && s.firing == nil {
		s.shrink()
	}
}

func (s *keyShard[K]) shrink() {
	old := s.table
	s.table = old.Sibling()
	from := slices.Collect(old.Slots())
	to := make([]state.Slot, len(from))
	for i, slot := range from {
		to[i], _ = s.table.Insert(old.Key(slot))
		row := *old.At(slot)
		*s.table.At(to[i]) = row
		s.actors.Rebind(row.actor, to[i])
	}
	for _, part := range s.space.parts {
		part.move(s.index, from, to)
	}
}

func (s *keyShard[K]) takeBack(call uint64) {
	for _, part := range s.space.parts {
		part.takeBack(s.index, call)
	}
}

// actorOf returns the actor of the key in a slot, which keeps it for as long as it has state.
func (s *keyShard[K]) actorOf(slot state.Slot) int32 {
	if slot == state.Absent {
		return 0
	}
	row := s.table.At(slot)
	if row.actor == 0 {
		row.actor = s.actors.Bind(s.table.Key(slot), slot)
	}
	return row.actor
}

func (s *keyShard[K]) locate(key K) (handle, slot int32) {
	slot = s.find(key)
	return s.actorOf(slot), slot
}

func (s *keyShard[K]) target(int) (K, int32) { return s.current, s.find(s.current) }

// fire has the actor of the key in a slot run a timer's handler, and then releases the slot.
func (s *keyShard[K]) fire(key K, slot state.Slot, handler func() error) error {
	s.current, s.firing = key, handler
	s.last.key, s.last.slot, s.last.known = key, slot, true // its hash is needed only to add it
	_, err := s.roster.Fire(append(s.handle[:0], s.actorOf(slot)))
	s.firing = nil
	s.release(slot)
	return err
}

// serve runs in a key's actor.
func (s *keyShard[K]) serve(int) error {
	if s.worker != nil {
		return s.worker.attempt(s.firing)
	}
	return s.firing()
}

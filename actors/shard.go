package actors

import (
	"errors"
	"strconv"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/state"
)

// Shard is the parent of a set of partition actors, which run on its goroutine.
type Shard struct {
	node  *Node
	index int
	ctx   actor.Context // nil until its actor has started
	// self is the shard's actor, or nil where the operator's own actor is the shard.
	self *child
	// partitions spawns its partitions, and starting is the child that is being spawned or restarted.
	partitions *spawner
	starting   *child

	task func() error
	// woken carries a turn to the shard's goroutine.
	woken chan struct{}
}

// The messages of a shard.
type (
	runShard   struct{}
	retryShard struct{}
)

// newShard is given the shard's actor, or nil.
func newShard(n *Node, index int, self *child) *Shard {
	s := &Shard{node: n, index: index, self: self}
	s.partitions = newSpawner(s, rolePartition)
	if self == nil {
		s.partitions.submitter = n
	}
	return s
}

// shardActor keeps the methods of an actor off [Shard].
type shardActor struct{ *Shard }

// Receive implements actor.Actor.
func (a shardActor) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case runShard:
		a.self.finish(fault.Guard(func() error {
			a.self.injectFault()
			return a.task()
		}))
	case retryShard:
		a.self.finish(fault.Guard(a.task))
	case *actor.Started:
		a.ctx = ctx
	case *actor.Stopped:
		a.ctx = nil
	}
}

// HandleFailure implements actor.SupervisorStrategy, for the shard's partitions.
func (a shardActor) HandleFailure(_ *actor.ActorSystem, parent actor.Supervisor, failed *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	a.node.superviseChild(parent, failed, reason)
}

func (s *Shard) residentCap() int {
	if s.self == nil {
		return s.node.tree.config.ResidentCap
	}
	return s.node.tree.config.ResidentCap / len(s.node.shards)
}

// start spawns the shard's actor if it has none. That touches the parent, so it cannot be left to the shard's goroutine.
func (s *Shard) start() {
	if s.self != nil {
		s.self.deliver(probe{})
	}
}

func (s *Shard) supervise() {
	if s.self == nil {
		s.node.box.Supervise()
	} else {
		s.self.box.Supervise()
	}
}

// Shards divides the node into count shards, each of which runs work when
// [Node.RunShards] is called. A single shard is the node's own actor.
func (n *Node) Shards(count int, work func(shard int) error) []*Shard {
	if count == 1 {
		n.own.task = func() error { return work(0) }
		return []*Shard{n.own}
	}
	spawner := newSpawner(n.own, roleShard)
	for i := range count {
		s := newShard(n, i, &child{spawner: spawner})
		s.self.receiver = shardActor{s}
		s.task = func() error { return work(i) }
		n.shards = append(n.shards, s)
	}
	return n.shards
}

// OwnShard returns the node's own actor as a parent of partitions.
func (n *Node) OwnShard() *Shard { return n.own }

// RunShards has every shard do its work, and returns when all have. In
// parallel each runs on its own goroutine; otherwise they take turns on the
// caller's, which is cheaper than waking them for a little work.
func (n *Node) RunShards(parallel bool) error {
	if len(n.shards) == 0 {
		return n.own.task()
	}
	for _, s := range n.shards {
		s.start()
	}
	if parallel {
		n.runSideBySide()
	} else {
		for _, s := range n.shards {
			s.attempt()
		}
	}
	return n.retryShards()
}

// attempt leaves its outcome in s.self.err.
func (s *Shard) attempt() { _ = s.self.attempt(runShard{}) }

// runSideBySide wakes every shard and waits, which is quicker than doing one's work here. Go saves the goroutine
// that was woken last for the waker's core, and an idle core sleeps about 50 µs before it takes that one.
// The shard that finished last is woken last, as it has left the caller on the core whose cache has its state.
func (n *Node) runSideBySide() {
	n.shardsAtWork.Add(len(n.shards))
	last := int(n.lastToFinish.Swap(noShard))
	for i := range n.shards {
		n.shards[(last+1+i)%len(n.shards)].wake()
	}
	n.shardsAtWork.Wait()
}

// noShard is the last to finish while all are at work.
const noShard = -1

func (s *Shard) wake() {
	if s.woken == nil {
		woken := make(chan struct{}, 1)
		s.woken = woken
		s.node.tree.current().dispatcher.Schedule(func() {
			for range woken {
				s.attempt()
				// The first to finish leaves its core to the producers, who then work while the operator merges
				// the results. Woken after that, they would take a core from the shards' next run instead.
				if first := s.node.lastToFinish.Swap(int32(s.index)) == noShard; first {
					state.Held(s.node.box).ReturnCredits()
				}
				s.node.shardsAtWork.Done()
			}
		})
	}
	s.woken <- struct{}{}
}

func (n *Node) retryShards() error {
	// All failures are labelled first, as the supervisor handles them together.
	for _, s := range n.shards {
		if s.self.err != nil && fault.Retriable(s.self.err) {
			s.self.failure.Place, s.self.failure.Attempts = s.name(), 1
		}
	}
	for _, s := range n.shards {
		if s.self.err == nil {
			continue
		}
		err := s.self.persist(retryShard{}, s.name(), func(Restart) {})
		if _, spent := errors.AsType[*spentError](err); spent {
			return Fatal(err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *Shard) name() string { return "shard " + strconv.Itoa(s.index) }

func (n *Node) stopWorkers() {
	for _, s := range n.shards {
		if s.woken != nil {
			close(s.woken)
			s.woken = nil
		}
	}
}

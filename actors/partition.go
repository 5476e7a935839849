package actors

import (
	"fmt"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/internal/fault"
)

// keptRestarts is how many of its latest restarts a key remembers.
const keptRestarts = 32

// keyedPartition is the actor of one key. It holds the key, the handle to the key's
// state in its shard, and the key's restarts, all of which outlive a restart.
type keyedPartition[K comparable] struct {
	key       K
	partition partition // not embedded, or its methods would be compiled again for each K
}

// partition is the part of a [keyedPartition] that does not depend on the type of its key.
type partition struct {
	roster *roster
	// generation rises when the key leaves, so a message for that key cannot reach the next.
	generation uint8
	// exposed says that user code has seen the PID, which therefore never serves another key.
	exposed bool
	state   int32
	// restarts is nil if there have been none.
	restarts *[]Restart
	child
}

// work is the body of a partition's messages. The sender waits, so one for each shard is enough.
type work struct {
	generation uint8
	// stale is the answer to a message of another generation.
	stale bool
	// next is the item to fire, and end the one after the last. Task, if not nil, runs instead.
	next, end int32
	task      func() error
}

// The messages of a partition.
type (
	// fire asks for the key's firings: a window's result, or a timer's handler.
	fire work
	// call runs a task that an operator gave to [Partitions.Call].
	call work
	// retry asks again for the work that has just failed.
	retry work
	// query reads the key's state and restarts. Its failure is its sender's.
	query struct {
		work
		restarts []Restart
		err      error
	}
)

// Receive implements actor.Actor.
func (p *partition) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *fire:
		p.serve((*work)(message), true)
	case *call:
		p.serve((*work)(message), true)
	case *retry:
		p.serve((*work)(message), false)
	case *query:
		p.answer(message)
	case *actor.Stopped:
		p.parent.node.Stats.Partitions.Add(-1)
	}
}

func (p *partition) serve(w *work, first bool) {
	w.stale, p.err = w.generation != p.generation, nil
	if w.stale {
		return
	}
	var err error
	returned := false // recover is slow even without a panic
	defer func() {
		if !returned {
			fault.Set(&err, recover())
		}
		if err != nil {
			p.finish(err)
		}
	}()
	if first {
		p.injectFault()
	}
	if w.task != nil {
		err = w.task()
	}
	for fire := p.roster.fire; w.next < w.end; w.next++ {
		err = fire(int(w.next))
		if err != nil {
			break
		}
	}
	returned = true
}

func (p *partition) answer(q *query) {
	q.stale = q.generation != p.generation
	if q.stale {
		return
	}
	if p.restarts != nil {
		q.restarts = slices.Clone(*p.restarts)
	}
	q.err = fault.Guard(q.task)
}

func (p *partition) restarted(restart Restart) {
	var kept []Restart
	if p.restarts != nil {
		kept = (*p.restarts)[max(len(*p.restarts)+1-keptRestarts, 0):]
	}
	p.restarts = new(append(kept, restart))
}

// DescribeKey names a key in an error.
func DescribeKey[K any](key K) string { return fmt.Sprintf("key %.200q", fmt.Sprint(key)) }

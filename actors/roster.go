package actors

import (
	"unsafe"

	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
)

// roster is the part of [Partitions] that does not depend on the type of the keys: the actors, and the sending of messages.
type roster struct {
	shard *Shard
	// actors has the actor of each handle. The first is the pooled one.
	actors []*partition
	vacant []int32
	mail   work
	behavior
}

// behavior is what [roster.Fire] does.
type behavior struct {
	// fire does one item, in the actor that holds the state.
	fire func(item int) error
	// persist follows the failure of an item; see [child.persist].
	persist func(failed *partition, item int) error
}

const (
	// indexBits is how many bits of a handle number its actor. The rest, but for the sign, are its generation.
	indexBits   = 24
	indexMask   = 1<<indexBits - 1
	generations = 1 << (31 - indexBits)
	// cachedActors is up to how many actors are likely to stay in the cache.
	cachedActors = 1 << 8
)

func generationOf(handle int32) uint8 { return uint8(handle >> indexBits) }

func (r *roster) actor(handle int32) *partition { return r.actors[handle&indexMask] }

// resident returns the actor of a handle, or nil for the pooled one and for a key that has gone.
func (r *roster) resident(handle int32) *partition {
	if p := r.actor(handle); handle != 0 && p.generation == generationOf(handle) {
		return p
	}
	return nil
}

func (r *roster) enrol(fresh *partition) {
	fresh.spawner, fresh.receiver, fresh.roster = r.shard.partitions, fresh, r
	r.actors = append(r.actors, fresh)
}

// full reports whether no further key can have an actor.
func (r *roster) full() bool { return len(r.actors) > min(r.shard.residentCap(), indexMask) }

// occupy gives the last vacant actor a key's state, and returns its handle.
func (r *roster) occupy(slot int32) (handle int32) {
	last := len(r.vacant) - 1
	if last%state.Sight == 0 && last > 0 {
		r.fetch(r.vacant[last-state.Sight:])
	}
	index := r.vacant[last]
	p := r.actors[index]
	r.vacant, p.state = r.vacant[:last], slot
	// A key that is restored before its shard has started gets its actor with its first message.
	if p.box == nil && r.shard.ctx != nil {
		p.spawn()
	}
	return int32(p.generation)<<indexBits | index
}

// vacate follows the leaving of a resident's key.
func (r *roster) vacate(p *partition, handle int32) {
	if p.exposed {
		r.shard.node.tree.config.System.Root.Stop(p.pid)
		p.box, p.context, p.pid, p.exposed = nil, nil, nil, false
	}
	p.generation, r.vacant = (p.generation+1)%generations, append(r.vacant, handle&indexMask)
}

// Fire has the actor behind each handle do the item of that place, restarting it and trying again as the
// policy says. It returns how many items succeeded before one did not. Neighbours that share an actor share a
// message, so only an item that is alone may submit or set state.
func (r *roster) Fire(handles []int32) (done int, err error) {
	warming := len(handles) > 1 && len(r.actors) > cachedActors
	for warmed := 0; done < len(handles); {
		// After a long run of one actor, only the hints that lie ahead are made up for.
		for warmed = max(warmed, done-2*prefetch.Stride); warming && warmed <= done; warmed += prefetch.Stride {
			r.Hint(prefetch.Ahead(handles, warmed, 2), prefetch.Ahead(handles, warmed, 1))
		}
		handle, end := handles[done], done+1
		for end < len(handles) && handles[end] == handle {
			end++
		}
		to := r.send(handle, int32(done), int32(end), nil)
		if to.err == nil {
			done = end
			continue
		}
		done, r.mail.end = int(r.mail.next), r.mail.next+1
		if err := r.persist(to, done); err != nil {
			return done, err
		}
		done++
	}
	return done, nil
}

// send makes one attempt, and returns the actor that has the outcome. The pooled one stands in for a key's that has gone.
func (r *roster) send(handle, next, end int32, task func() error) *partition {
	to, mail := r.actor(handle), &r.mail
	mail.generation, mail.next, mail.end, mail.task = generationOf(handle), next, end, task
	if task == nil {
		_ = to.attempt((*fire)(mail))
	} else {
		_ = to.attempt((*call)(mail))
	}
	if mail.stale {
		return r.send(0, next, end, task)
	}
	return to
}

// resume puts back the message in progress, as its task may have called another key's actor.
func (r *roster) resume(outer work) { r.mail = outer }

// fetch brings the actors behind some handles into the cache.
func (r *roster) fetch(handles []int32) {
	var touch prefetch.Touch
	for _, handle := range handles {
		touch = touch.Span(unsafe.Pointer(r.actor(handle)), unsafe.Offsetof(partition{}.child)+unsafe.Offsetof(child{}.failure))
	}
	touch.Done()
}

// Hint asks for the actors behind some handles, and for the contexts of nearer ones, whose actors it waits for.
func (r *roster) Hint(far, near []int32) {
	for _, handle := range far {
		p := r.actor(handle)
		prefetch.Lines(unsafe.Pointer(p), unsafe.Add(unsafe.Pointer(p), unsafe.Offsetof(partition{}.child)+unsafe.Offsetof(child{}.firstBox)))
	}
	for _, handle := range near {
		if context := r.actor(handle).context; context != nil {
			prefetch.Lines(context, unsafe.Add(context, r.shard.partitions.contextBytes-1))
		}
	}
}

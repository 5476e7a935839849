package actors

import (
	"cmp"

	"github.com/weir/weir/internal/state"
)

func (p *Partitions[K]) persist(to *partition, key K, slot int32) error {
	if pooled := p.keyed[0]; to == &pooled.partition {
		pooled.partition.state = slot
		p.adopt(pooled, key)
		defer p.leave(pooled)
	}
	return to.persist((*retry)(&p.roster.mail), DescribeKey(key), to.restarted)
}

// Call runs task in the key's actor, restarting it and trying again as the policy says.
func (p *Partitions[K]) Call(handle int32, key K, task func() error) error {
	defer p.roster.resume(p.roster.mail)
	if to := p.roster.send(handle, 0, 0, task); to.err != nil {
		return p.persist(to, key, state.Absent)
	}
	return nil
}

// CallEach does [Partitions.Call] with task(i) for each handle, and returns how many succeeded before one did
// not. Neighbours that share an actor share a message, so only a task that is alone may submit or set state.
func (p *Partitions[K]) CallEach(handles []int32, keyOf func(i int) K, task func(i int) error) (done int, err error) {
	r := &p.roster
	defer r.resume(r.mail)
	defer func(before behavior) { r.behavior = before }(r.behavior)
	p.behave(task, func(i int) (K, int32) { return keyOf(i), state.Absent })
	return r.Fire(handles)
}

// Retry is Call for a task whose first attempt ran elsewhere and failed with cause.
func (p *Partitions[K]) Retry(handle int32, key K, cause error, task func() error) error {
	defer p.roster.resume(p.roster.mail)
	if to := p.roster.failWith(handle, cause, task); to != nil {
		return p.persist(to, key, state.Absent)
	}
	return nil
}

// failWith makes an actor fail with cause, and leaves task as the work to try again. It returns nil if the actor did not fail.
func (r *roster) failWith(handle int32, cause error, task func() error) *partition {
	to := cmp.Or(r.resident(handle), r.actors[0])
	r.mail = work{generation: to.generation, task: func() error { return cause }}
	if to.attempt((*retry)(&r.mail)) == nil {
		return nil
	}
	r.mail.task = task
	return to
}

// Query has a key's actor call read, and returns the key's latest restarts. It is for [Tree.Query].
func (p innerPartitions[K]) Query(key K, read func(key K, state int32) error) ([]Restart, error) {
	handle, slot := p.set.locate(key)
	to := p.set.keyed[handle&indexMask]
	if handle == 0 {
		to.partition.state = slot
		p.set.adopt(to, key)
		defer p.set.leave(to)
	}
	q := &query{work: work{generation: generationOf(handle), task: func() error { return read(to.key, to.partition.state) }}}
	p.Roster.shard.start()
	to.partition.deliver(q)
	return q.restarts, q.err
}

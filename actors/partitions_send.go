package actors

import "github.com/weir/weir/internal/state"

// Fire has the actor behind each handle do the item of that place, with
// [behavior.Fire], restarting it and trying again as the policy says. It returns how
// many items succeeded before one did not. Neighbours that share an actor share a
// message, so only an item that is alone may submit or set state.
func (p innerPartitions[K]) Fire(handles []int32) (done int, err error) {
	const cachedActors = 1 << 8
	warming := len(handles) > 1 && len(p.set.residents) > cachedActors
	for warmed := 0; done < len(handles); {
		if warming && warmed <= done {
			warmed = min(done+state.Sight, len(handles))
			p.Warm(handles[done:warmed])
		}
		handle, end := handles[done], done+1
		for end < len(handles) && handles[end] == handle {
			end++
		}
		to := p.set.send(handle, int32(done), int32(end), nil)
		if to.err == nil {
			done = end
			continue
		}
		done, p.set.mail.end = int(p.set.mail.next), p.set.mail.next+1
		key, slot := p.set.behavior.Target(done)
		if err := p.set.persist(to, key, slot); err != nil {
			return done, err
		}
		done++
	}
	return done, nil
}

// send makes one attempt, and returns the actor that has the outcome. The pooled one stands in for a key's that has gone.
func (p *Partitions[K]) send(handle, next, end int32, task func() error) *partition[K] {
	to, mail := p.actor(handle), &p.mail
	mail.generation, mail.next, mail.end, mail.task = generationOf(handle), next, end, task
	if task == nil {
		_ = to.attempt((*fire)(mail))
	} else {
		_ = to.attempt((*call)(mail))
	}
	if mail.stale {
		return p.send(0, next, end, task)
	}
	return to
}

func (p *Partitions[K]) persist(to *partition[K], key K, slot int32) error {
	if to == &p.pooled {
		p.adopt(to, key, slot)
		defer p.leave(to)
	}
	return to.persist((*retry)(&p.mail), DescribeKey(key), to.restarted)
}

// Call runs task in the key's actor, restarting it and trying again as the policy says.
func (p *Partitions[K]) Call(handle int32, key K, task func() error) error {
	defer p.resume(p.mail)
	if to := p.send(handle, 0, 0, task); to.err != nil {
		return p.persist(to, key, state.Absent)
	}
	return nil
}

// resume puts back the message in progress, as its task may have called another key's actor.
func (p *Partitions[K]) resume(outer work) { p.mail = outer }

// CallEach does [Partitions.Call] with task(i) for each handle, and returns how many succeeded before one did
// not. Neighbours that share an actor share a message, so only a task that is alone may submit or set state.
func (p *Partitions[K]) CallEach(handles []int32, keyOf func(i int) K, task func(i int) error) (done int, err error) {
	defer p.resume(p.mail)
	defer func(before behavior[K]) { p.behavior = before }(p.behavior)
	p.behavior.Fire = task
	p.behavior.Target = func(i int) (K, int32) { return keyOf(i), state.Absent }
	return innerPartitions[K]{p}.Fire(handles)
}

// Retry is Call for a task whose first attempt ran elsewhere and failed with cause.
func (p *Partitions[K]) Retry(handle int32, key K, cause error, task func() error) error {
	defer p.resume(p.mail)
	to := p.actor(handle)
	if to.generation != generationOf(handle) {
		to = &p.pooled
	}
	p.mail = work{generation: to.generation, task: func() error { return cause }}
	if to.attempt((*retry)(&p.mail)) == nil {
		return nil
	}
	p.mail.task = task
	return p.persist(to, key, state.Absent)
}

// Query has a key's actor call read, and returns the key's latest restarts. It is for [Tree.Query].
func (p innerPartitions[K]) Query(key K, read func(key K, state int32) error) ([]Restart, error) {
	handle, slot := p.set.behavior.Locate(key)
	to, q := p.set.actor(handle), &query[K]{work: work{generation: generationOf(handle)}, read: read}
	if handle == 0 {
		p.set.adopt(to, key, slot)
		defer p.set.leave(to)
	}
	p.set.shard.start()
	to.deliver(q)
	return q.restarts, q.err
}

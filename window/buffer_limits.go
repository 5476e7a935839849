package window

// A partition that holds a tuple is active, and is listed in created and recent.
// Any other is listed in forgotten: it remembers only its key's trigger state.
// With Count(0) eviction it is in created too, since ticks must reach it.

// keptEmptyKeys is how many inactive keys a partition limit always spares. SPL
// spares them all, and so leaks.
const keptEmptyKeys = 1024

// partitionOf applies the age limit, then finds or creates the key's partition.
func (b *Buffer[K, T, S]) partitionOf(key K) (*Partition[K, T, S], error) {
	if b.spec.limit.kind == limitAge {
		if err := b.evictAged(); err != nil {
			return nil, err
		}
	}
	return b.findOrAdd(key), nil
}

func (b *Buffer[K, T, S]) findOrAdd(key K) *Partition[K, T, S] {
	if p := b.partitions.get(key); p != nil {
		return p
	}
	b.trimForgotten()
	p := &Partition[K, T, S]{Contents: Contents[K, T]{key: key}, lastInsert: b.now}
	b.partitions.add(p)
	b.relist(p, &b.forgotten)
	if b.storesNothing() {
		b.created.push(p)
	}
	return p
}

func (b *Buffer[K, T, S]) storesNothing() bool { return b.spec.evict == Count(0) }

func (b *Buffer[K, T, S]) markWritten(p *Partition[K, T, S]) {
	if !p.active {
		p.active = true
		b.created.push(p)
	}
	b.relist(p, &b.recent)
}

// relist moves a partition to the end of a recency list, or out of any.
func (b *Buffer[K, T, S]) relist(p *Partition[K, T, S], list *partitionList[K, T, S]) {
	if p.recencyList != nil {
		p.recencyList.remove(p)
	}
	p.recencyList = list
	if list != nil {
		list.push(p)
	}
}

// deactivate ends a partition that time eviction has emptied, and keeps its
// key only if that could change a later event.
func (b *Buffer[K, T, S]) deactivate(p *Partition[K, T, S]) {
	if b.key != nil && b.on.InitialFull == nil && p.arrivals == 0 && !p.referenced {
		b.drop(p)
		return
	}
	b.release(p)
	p.active = false
	b.created.remove(p)
	b.relist(p, &b.forgotten)
}

// drop forgets everything about a key.
func (b *Buffer[K, T, S]) drop(p *Partition[K, T, S]) {
	b.release(p)
	if p.recencyList == nil {
		return // the stand-in of an empty tick
	}
	if p.active || b.storesNothing() {
		b.created.remove(p)
	}
	b.relist(p, nil)
	b.partitions.remove(p)
	b.held -= p.size
	b.queues.Resize(p.bytes, 0)
	*p = Partition[K, T, S]{} // expiries may still point here
	b.compactExpiries()
}

func (b *Buffer[K, T, S]) trimForgotten() {
	for b.spec.EvictsPartitions() && b.forgotten.len > keptEmptyKeys {
		oldest, spared := b.forgotten.first, int64(b.forgotten.len) <= b.spec.limit.value
		if b.spec.limit.kind == limitAge {
			spared = !b.aged(oldest)
		}
		if spared {
			return
		}
		b.drop(oldest)
	}
}

func (b *Buffer[K, T, S]) aged(p *Partition[K, T, S]) bool {
	return b.now > addClamped(p.lastInsert, b.spec.limit.value)
}

func (b *Buffer[K, T, S]) evictAged() error {
	for b.spec.limit.kind == limitAge && b.recent.first != nil && b.aged(b.recent.first) {
		if err := b.evictPartition(b.recent.first); err != nil {
			return err
		}
	}
	return nil
}

func (b *Buffer[K, T, S]) overLimit() bool {
	limit := &b.spec.limit
	return limit.kind == limitPartitions && int64(b.recent.len) > limit.value ||
		limit.kind == limitTuples && int64(b.held) > limit.value
}

func (b *Buffer[K, T, S]) evictBeyondLimit() error {
	if b.on.SelectVictims != nil {
		if err := b.evictSelected(); err != nil {
			return err
		}
	}
	for b.overLimit() {
		if err := b.evictPartition(b.recent.first); err != nil {
			return err
		}
	}
	return nil
}

// evictSelected evicts the chosen keys, least recent first. It ignores a key
// that was not a candidate.
func (b *Buffer[K, T, S]) evictSelected() error {
	keys, err := b.on.SelectVictims(func(yield func(*Contents[K, T]) bool) {
		b.recent.all(func(p *Partition[K, T, S]) bool { return yield(&p.Contents) })
	})
	if err != nil {
		return err
	}
	victims := make(map[*Partition[K, T, S]]bool, len(keys))
	for _, key := range keys {
		if p := b.partitions.get(key); p != nil && p.active {
			victims[p] = true
		}
	}
	for p := range b.recent.all {
		if len(victims) == 0 {
			break
		}
		if victims[p] {
			delete(victims, p)
			if err := b.evictPartition(p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Buffer[K, T, S]) evictPartition(p *Partition[K, T, S]) error {
	p.partial = true
	if err := raise(b.on.EvictPartition, p); err != nil {
		p.partial = false
		return err
	}
	b.losses.EvictedPartition += int64(p.size)
	b.drop(p)
	return nil
}

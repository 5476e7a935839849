package window

import (
	"github.com/weir/weir/internal/ring"
)

// Marker hands in a window marker. Only a [Punct] window reacts.
func (b *Buffer[K, T, S]) Marker(now int64) error {
	if b.spec.evict.kind != PolicyPunct {
		return nil
	}
	b.now = max(b.now, now)
	if err := b.evictAged(); err != nil {
		return err
	}
	if b.created.len == 0 && b.on.EmptyMarker != nil {
		return b.on.EmptyMarker()
	}
	return b.flushAll(false)
}

// Flush flushes every partition of a tumbling or sliding window as
// [Contents.Partial]. It is meant for the end of input.
func (b *Buffer[K, T, S]) Flush() error { return b.flushAll(true) }

func (b *Buffer[K, T, S]) tumble(key K, tuple T, m mark) error {
	policy := &b.spec.evict
	if policy.kind == PolicyCount && policy.count == 0 {
		b.losses.ZeroCount++
		return nil
	}
	p, err := b.partitionOf(key)
	if err == nil && p.active && policy.kind == PolicyDelta && policy.delta.exceeds(m, p.reference) {
		if err = b.flush(p); err == nil {
			p, err = b.partitionOf(key)
		}
	}
	if err != nil {
		return err
	}
	if !p.active {
		p.reference = m
	}
	if err := b.store(p, tuple, m); err != nil {
		if !p.active && b.partitions.get(key) == p {
			b.drop(p)
		}
		return err
	}
	if p.active && policy.kind == PolicyCount && p.size >= policy.count {
		return b.flush(p)
	}
	return nil
}

func (b *Buffer[K, T, S]) slide(key K, tuple T, evictMark, fireMark mark) error {
	p, err := b.partitionOf(key)
	if err != nil {
		return err
	}
	evict, trigger := &b.spec.evict, &b.spec.trigger
	if trigger.kind == PolicyDelta {
		if err := b.triggerByDelta(p, fireMark); err != nil {
			return err
		}
	}
	switch evict.kind {
	case PolicyDelta:
		err = b.evictByDelta(p, evictMark)
	case PolicyTime:
		err = b.becomeFull(p)
	default:
		if evict.count == 0 {
			b.losses.ZeroCount++
			return b.triggerByCount(p)
		}
		if p.size >= evict.count {
			err = b.evict(p, 0)
		}
	}
	if err != nil {
		return err
	}
	// A partition limit may evict the partition that was just written.
	if err := b.store(p, tuple, evictMark); err != nil || !p.active {
		return err
	}
	if !p.full && p.size == evict.count {
		if err := b.becomeFull(p); err != nil {
			return err
		}
	}
	return b.triggerByCount(p)
}

func (b *Buffer[K, T, S]) triggerByCount(p *Partition[K, T, S]) error {
	if b.spec.trigger.count == 0 {
		return nil
	}
	p.arrivals++
	if p.arrivals < b.spec.trigger.count {
		return nil
	}
	p.arrivals = 0
	return raise(b.on.Trigger, p)
}

func (b *Buffer[K, T, S]) triggerByDelta(p *Partition[K, T, S], m mark) error {
	if !p.referenced {
		p.referenced, p.reference = true, m
	}
	if !b.spec.trigger.delta.exceeds(m, p.reference) {
		return nil
	}
	p.reference = m
	return raise(b.on.Trigger, p)
}

func (b *Buffer[K, T, S]) becomeFull(p *Partition[K, T, S]) error {
	if p.full {
		return nil
	}
	p.full = true
	return raise(b.on.InitialFull, p)
}

func (b *Buffer[K, T, S]) evictByDelta(p *Partition[K, T, S], m mark) error {
	if p.deltas == nil {
		p.deltas = &deltaQueue{}
	}
	for i, found := 0, false; ; {
		i, found = p.deltas.firstExceeded(b.spec.evict.delta, m, i)
		if !found {
			return nil
		}
		if err := b.becomeFull(p); err != nil {
			return err
		}
		if err := b.evict(p, i); err != nil {
			return err
		}
	}
}

// store inserts a tuple and then applies the count limits.
func (b *Buffer[K, T, S]) store(p *Partition[K, T, S], tuple T, m mark) error {
	if err := b.announceInsert(p, tuple); err != nil {
		return err
	}
	if !b.summarized {
		b.keep(p, tuple, nil)
	}
	if p.deltas != nil {
		p.deltas.push(m)
		b.measure(p)
	}
	p.size++
	b.held++
	p.lastInsert = b.now
	if !p.active || b.spec.EvictsPartitions() {
		b.markWritten(p)
	}
	if b.spec.evict.kind == PolicyTime && b.spec.kind == KindSliding {
		b.expiries.PushBack(expiry[K, T, S]{p, b.now})
	}
	if b.on.AfterInsert != nil {
		if err := b.on.AfterInsert(p, tuple); err != nil {
			return err
		}
	}
	if b.overLimit() {
		return b.evictBeyondLimit()
	}
	return nil
}

func (b *Buffer[K, T, S]) evict(p *Partition[K, T, S], index int) error {
	var tuple T
	if !b.summarized {
		tuple = *p.tuples.At(index)
	}
	if b.on.BeforeEvict != nil {
		if err := b.on.BeforeEvict(p, index, tuple); err != nil {
			return err
		}
	}
	if !b.summarized {
		p.tuples.Remove(index)
	}
	if p.deltas != nil {
		p.deltas.remove(index)
	}
	// A count window shrinks only for the tuple that comes next.
	if b.spec.evict.kind != PolicyCount {
		b.measure(p)
	}
	p.size--
	b.held--
	if b.on.AfterEvict != nil {
		return b.on.AfterEvict(p, index, tuple)
	}
	return nil
}

func (b *Buffer[K, T, S]) flushAll(partial bool) error {
	for p := range b.created.all {
		p.partial = partial
		if err := b.flush(p); err != nil {
			p.partial = false
			return err
		}
	}
	return nil
}

func (b *Buffer[K, T, S]) flush(p *Partition[K, T, S]) error {
	if b.summarized {
		if err := raise(b.on.CloseSummary, p); err != nil {
			return err
		}
	}
	if err := raise(b.on.BeforeFlush, p); err != nil {
		return err
	}
	b.held -= p.size
	p.size, p.tuples = 0, ring.Ring[T]{}
	err := raise(b.on.AfterFlush, p)
	b.drop(p)
	return err
}

package window

import "math"

// never is the deadline of a timer that is not set.
const never int64 = math.MaxInt64

// expiry stands for one tuple under time eviction. It is stale once its
// partition has been dropped.
type expiry[K comparable, T, S any] struct {
	partition *Partition[K, T, S]
	arrival   int64
}

// Start starts the ticks of a [Time] policy, unless they are running already,
// as they are after [Buffer.Restore].
func (b *Buffer[K, T, S]) Start(now int64) {
	b.now = max(b.now, now)
	if b.period > 0 && b.nextTick == never {
		b.nextTick = addClamped(b.now, b.period)
	}
}

// Deadline returns the wall-clock time at which [Buffer.Tick] next has work.
func (b *Buffer[K, T, S]) Deadline() (at int64, ok bool) {
	at = min(b.nextTick, b.nextExpiry())
	return at, at != never
}

// Tick fires, in time order, every tick and time eviction that is due by now.
// An eviction comes before a tick of the same instant.
func (b *Buffer[K, T, S]) Tick(now int64) error {
	for {
		at, ok := b.Deadline()
		if !ok || at > now {
			b.now = max(b.now, now)
			return nil
		}
		b.now = max(b.now, at)
		fire := b.tick
		if at == b.nextExpiry() {
			fire = b.expire
		}
		if err := fire(); err != nil {
			return err
		}
	}
}

// SkipMissedTicks leaves only the latest of the ticks that are due by now. It
// spares a caller that was down, or has fallen behind, from catching up.
func (b *Buffer[K, T, S]) SkipMissedTicks(now int64) {
	if b.nextTick < now {
		b.nextTick = now - int64(uint64(now-b.nextTick)%uint64(b.period))
	}
}

func (b *Buffer[K, T, S]) nextExpiry() int64 {
	for b.expiries.Len() > 0 {
		if first := b.expiries.At(0); first.partition.active {
			return addClamped(addClamped(first.arrival, int64(b.spec.evict.period)), 1)
		}
		b.expiries.PopFront()
	}
	return never
}

func (b *Buffer[K, T, S]) expire() error {
	p := b.expiries.At(0).partition
	before := p.size
	err := b.evict(p, 0)
	if p.size < before {
		b.expiries.PopFront()
	}
	if p.size == 0 {
		b.deactivate(p)
	}
	return err
}

// compactExpiries removes stale expiries once they are the majority, so that a
// partition limit bounds memory however long the period is.
func (b *Buffer[K, T, S]) compactExpiries() {
	if b.expiries.Len() <= 2*b.held {
		return
	}
	for range b.expiries.Len() {
		if e := b.expiries.PopFront(); e.partition.active {
			b.expiries.PushBack(e)
		}
	}
}

func (b *Buffer[K, T, S]) tick() error {
	b.nextTick = addClamped(b.nextTick, b.period)
	if err := b.evictAged(); err != nil {
		return err
	}
	if b.created.len == 0 {
		return b.tickEmpty()
	}
	if b.spec.kind == KindTumbling {
		return b.flushAll(false)
	}
	for p := range b.created.all {
		if err := raise(b.on.Trigger, p); err != nil {
			return err
		}
	}
	return nil
}

func (b *Buffer[K, T, S]) tickEmpty() (err error) {
	p := &Partition[K, T, S]{}
	if b.spec.kind == KindSliding {
		emptied := b.partitions.get(p.key)
		p.full = emptied != nil && emptied.full
		defer b.release(p)
		return raise(b.on.Trigger, p)
	}
	if b.summarized {
		err = raise(b.on.OpenSummary, p)
	}
	if err == nil {
		err = b.flush(p)
	}
	return err
}

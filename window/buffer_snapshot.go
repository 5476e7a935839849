package window

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/upgrade"
)

// savedBuffer is a Buffer's snapshot. Partitions are referred to by their
// place in Partitions.
type savedBuffer[K comparable] struct {
	Window                   string
	Now, NextTick, Watermark int64
	Losses                   Losses
	Panes                    []paneState
	Partitions               []savedPartition[K]
	Recency                  []int
	Expiries                 []savedExpiry
	// Tuples is an encoded list with one copy of each kept tuple.
	Tuples []byte
}

type savedPartition[K comparable] struct {
	Key                               K
	Pane                              int64
	Size, Arrivals                    int
	Active, Full, Unfired, Referenced bool
	Reference                         mark
	LastInsert                        int64
	Marks                             []mark
	// Shared lists places in Tuples where panes overlap. Elsewhere a partition
	// has the next Size tuples.
	Shared []int
	State  []byte
}

type savedExpiry struct {
	Partition int
	Arrival   int64
}

var errDamagedBuffer = errors.New("the saved window contradicts itself")

// CheckPersistent says why keys or tuples cannot be saved, if they cannot.
func (b *Buffer[K, T, S]) CheckPersistent() error {
	if b.summarized {
		return codec.Check[K]()
	}
	return errors.Join(codec.Check[K](), codec.Check[T]())
}

// Snapshot returns the whole state, wall-clock deadlines included. It encodes
// each partition's State with save, unless that is nil.
func (b *Buffer[K, T, S]) Snapshot(save func(*Partition[K, T, S]) ([]byte, error)) ([]byte, error) {
	saved := savedBuffer[K]{Window: b.signature(), Now: b.now, NextTick: b.nextTick, Losses: b.losses}
	var (
		tuples []T
		err    error
	)
	places, sharedPlaces := map[*Partition[K, T, S]]int{}, map[*T]int{}
	for p := range b.everyPartition {
		entry := savedPartition[K]{
			Key: p.key, Size: p.size, Arrivals: p.arrivals, Active: p.active, Full: p.full,
			Unfired: p.unfired, Referenced: p.referenced, Reference: p.reference, LastInsert: p.lastInsert,
		}
		if p.pane == nil {
			places[p] = len(saved.Partitions)
		} else if entry.Pane = p.pane.Number; len(saved.Panes) == 0 || saved.Panes[len(saved.Panes)-1].Number != entry.Pane {
			saved.Panes = append(saved.Panes, *p.pane)
		}
		if p.deltas != nil {
			entry.Marks = p.deltas.marks.Slice()
		}
		for tuple := range p.tuples.All() {
			tuples = append(tuples, tuple)
		}
		for _, tuple := range p.shared {
			if _, seen := sharedPlaces[tuple]; !seen {
				sharedPlaces[tuple] = len(tuples)
				tuples = append(tuples, *tuple)
			}
			entry.Shared = append(entry.Shared, sharedPlaces[tuple])
		}
		if save != nil {
			if entry.State, err = save(p); err != nil {
				return nil, fmt.Errorf("key %v: %w", p.key, err)
			}
		}
		saved.Partitions = append(saved.Partitions, entry)
	}
	for p := range b.recent.all {
		saved.Recency = append(saved.Recency, places[p])
	}
	for e := range b.expiries.All() {
		if e.partition.active {
			saved.Expiries = append(saved.Expiries, savedExpiry{places[e.partition], e.arrival})
		}
	}
	if b.panes != nil {
		saved.Watermark = b.panes.watermark
	}
	if !b.summarized {
		if saved.Tuples, err = codec.Marshal(tuples); err != nil {
			return nil, err
		}
	}
	return codec.Marshal(saved)
}

type rulesHolder = upgrade.Holder //nolint:unused // package upgrade calls its promoted method

// Restore replaces the state with a snapshot of the same window, and raises no
// event. It decodes each partition's State with load, unless that is nil. After
// an error the buffer is as it was.
func (b *Buffer[K, T, S]) Restore(snapshot []byte, load func(*Partition[K, T, S], []byte) error) error {
	var (
		saved  savedBuffer[K]
		tuples []T
	)
	if err := codec.Unmarshal(snapshot, &saved); err != nil {
		return fmt.Errorf("reading the saved window: %w", err)
	}
	if signature := b.signature(); saved.Window != signature {
		return fmt.Errorf("the window has changed: it was saved as %q and is now %q", saved.Window, signature)
	}
	if !b.summarized {
		if err := codec.Upgrade(saved.Tuples, &tuples, upgrade.Of(b)); err != nil {
			return fmt.Errorf("reading the window's saved tuples: %w", err)
		}
	}
	before := *b
	b.reset()
	err := b.rebuild(&saved, tuples, load)
	if err != nil {
		*b = before
	}
	return err
}

func (b *Buffer[K, T, S]) rebuild(saved *savedBuffer[K], tuples []T, load func(*Partition[K, T, S], []byte) error) error {
	b.now, b.losses = saved.Now, saved.Losses
	if b.period > 0 {
		b.nextTick = saved.NextTick
	}
	if b.panes != nil {
		b.panes.watermark = saved.Watermark
		for _, pane := range saved.Panes {
			if b.panes.byNumber[pane.Number] != nil {
				return errDamagedBuffer
			}
			b.held += b.panes.addPane(pane).Owned
		}
	}
	partitions := make([]*Partition[K, T, S], len(saved.Partitions))
	source := savedTuples[T]{values: tuples, shared: make([]*T, len(tuples))}
	for i := range saved.Partitions {
		entry := &saved.Partitions[i]
		p := &Partition[K, T, S]{
			Contents: Contents[K, T]{key: entry.Key, size: entry.Size, full: entry.Full},
			arrivals: entry.Arrivals, referenced: entry.Referenced, reference: entry.Reference, lastInsert: entry.LastInsert,
		}
		if !b.refill(p, entry, &source) || !b.relink(p, entry) {
			return errDamagedBuffer
		}
		if load != nil {
			if err := load(p, entry.State); err != nil {
				return fmt.Errorf("key %v: %w", p.key, err)
			}
		}
		partitions[i] = p
	}
	if b.panes == nil && !b.reorder(saved, partitions) {
		return errDamagedBuffer
	}
	return nil
}

// savedTuples hands a snapshot's tuples out to the partitions.
type savedTuples[T any] struct {
	values []T
	next   int
	shared []*T
}

// refill gives a partition its tuples and marks, and reports whether they fit.
func (b *Buffer[K, T, S]) refill(p *Partition[K, T, S], entry *savedPartition[K], source *savedTuples[T]) bool {
	if p.size < 0 || p.size > 0 && !entry.Active {
		return false
	}
	if b.spec.kind == KindSliding && b.evictMeasure != nil {
		p.deltas = (&deltaQueue{})
		if len(entry.Marks) != p.size {
			return false
		}
		for _, m := range entry.Marks {
			p.deltas.push(m)
		}
		b.measure(p)
	}
	if b.summarized {
		return true
	}
	if b.panes == nil || !b.panes.overlap {
		if p.size > len(source.values)-source.next {
			return false
		}
		for range p.size {
			b.keep(p, source.values[source.next], nil)
			source.next++
		}
		return true
	}
	for _, place := range entry.Shared {
		if place < 0 || place >= len(source.values) {
			return false
		}
		if source.shared[place] == nil {
			source.shared[place] = new(source.values[place])
		}
		b.keep(p, source.values[place], source.shared[place])
	}
	return len(p.shared) == p.size
}

// relink lists a restored partition, and reports whether its place was free.
func (b *Buffer[K, T, S]) relink(p *Partition[K, T, S], entry *savedPartition[K]) bool {
	if b.panes != nil {
		pane := b.panes.byNumber[entry.Pane]
		if pane == nil || pane.partitions.get(p.key) != nil {
			return false
		}
		b.panes.addPartition(pane, p)
		if entry.Unfired {
			b.panes.markUnfired(pane, p)
		}
		return true
	}
	if b.partitions.get(p.key) != nil {
		return false
	}
	b.partitions.add(p)
	b.held += p.size
	if entry.Active {
		b.markWritten(p)
		return true
	}
	b.relist(p, &b.forgotten)
	if b.storesNothing() {
		b.created.push(p)
	}
	return true
}

// reorder restores recency and expiries, and reports whether they fit the partitions.
func (b *Buffer[K, T, S]) reorder(saved *savedBuffer[K], partitions []*Partition[K, T, S]) bool {
	active := func(place int) bool { return place >= 0 && place < len(partitions) && partitions[place].active }
	for _, place := range saved.Recency {
		if !active(place) {
			return false
		}
		b.relist(partitions[place], &b.recent)
	}
	expiring := make([]int, len(partitions))
	for _, e := range saved.Expiries {
		if !active(e.Partition) || expiring[e.Partition] == partitions[e.Partition].size {
			return false
		}
		expiring[e.Partition]++
		b.expiries.PushBack(expiry[K, T, S]{partitions[e.Partition], e.Arrival})
	}
	return true
}

// everyPartition also yields the keys that only remember their trigger state.
func (b *Buffer[K, T, S]) everyPartition(yield func(*Partition[K, T, S]) bool) {
	for p := range b.Partitions() {
		if !yield(p) {
			return
		}
	}
	if !b.storesNothing() {
		b.forgotten.all(yield)
	}
}

// signature spells out whatever decides the meaning of a snapshot.
func (b *Buffer[K, T, S]) signature() string {
	spec := b.spec
	spec.partitioned = b.key != nil
	text := spec.String()
	if spec.EventTime() {
		text += spec.partitionClause()
	}
	for _, policy := range []Policy{spec.evict, spec.trigger} {
		if policy.kind == PolicyDelta {
			text += "; delta on " + string(policy.delta.scale)
		}
	}
	if b.summarized {
		text += "; summarized"
	}
	return text
}

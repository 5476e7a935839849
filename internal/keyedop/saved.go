package keyedop

import (
	"errors"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/keyed"
)

// savedTable is the stored form of a part, ordered by key.
type savedTable[K comparable, V any] struct {
	Domain    TimeDomain
	Keys      []K
	Values    []V
	Deadlines []int64
}

func (s *share[K, V]) appendEntries(entries []entry[K, V]) []entry[K, V] {
	for slot := range s.table.Slots() {
		if c := s.cellAt(slot); c != nil {
			entries = append(entries, entry[K, V]{s.table.Key(slot), c.value, s.deadline(c), true})
		}
	}
	return entries
}

func (p *Part[K, V]) table() savedTable[K, V] {
	count := p.Len()
	entries := make([]entry[K, V], 0, count)
	for _, s := range p.shares {
		entries = s.appendEntries(entries)
	}
	saved := savedTable[K, V]{p.Domain(), make([]K, count), make([]V, count), make([]int64, count)}
	for i, position := range keyed.NewSorter[K]().OrderBy(count, func(i int32) *K { return &entries[i].key }) {
		e := &entries[position]
		saved.Keys[i], saved.Values[i], saved.Deadlines[i] = e.key, e.value, e.due
	}
	return saved
}

// Keys returns the keys in order.
func (p *Part[K, V]) Keys() []K { return p.table().Keys }

// Domain returns the domain of the deadlines, or zero.
func (p *Part[K, V]) Domain() TimeDomain {
	if p.schedule == nil {
		return 0
	}
	return p.schedule.domain
}

// CheckPersistent says why the part cannot be saved, if it cannot.
func (p *Part[K, V]) CheckPersistent() error { return codec.Check[savedTable[K, V]]() }

// Snapshot implements [graph.Persistent]. It is the same for any number of shards.
func (p *Part[K, V]) Snapshot() ([]byte, error) { return codec.Marshal(p.table()) }

// Restore implements [graph.Persistent], for a part that has just been reset.
func (p *Part[K, V]) Restore(snapshot []byte) error {
	var saved savedTable[K, V]
	switch err := codec.Unmarshal(snapshot, &saved); {
	case err != nil:
		return err
	case saved.Domain != p.Domain():
		return errors.New("its deadlines were in " + saved.Domain.String() + " and are now in " + p.Domain().String())
	case len(saved.Values) != len(saved.Keys) || len(saved.Deadlines) != len(saved.Keys):
		return errors.New("its saved keys, values and deadlines differ in number")
	}
	for i, key := range saved.Keys {
		s := p.shareOf(key)
		p.put(s, s.cellAt(s.find(key)), saved.Values[i], saved.Deadlines[i])
	}
	return nil
}

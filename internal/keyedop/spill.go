package keyedop

import (
	"iter"
	"slices"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/state"
)

func (s *share[K, V]) openDisk(env state.Env) {
	p := s.part
	if s.shard.quota == nil {
		s.shard.quota, s.shard.diskKey = env.NewQuota(), state.DiskKeys[K]()
	}
	s.cold = env.NewSpill(s.log).NewCold()
	// Types that cannot be saved are refused when the pipeline is built.
	read, _ := entryReader[K, V](savedHeader{p.Domain(), p.keys.Shape(), p.values.Shape()}, nil)
	var in codec.Input
	s.readCold = func(data []byte) *entry[K, V] {
		in.Reset(data)
		e := read(&in)
		state.Must(in.Err())
		return e
	}
}

func (s *share[K, V]) recalled(data []byte) {
	e := s.readCold(data)
	s.shard.find(e.key)
	s.part.put(s, nil, e.value, e.due)
	s.log.Recalled(s.shard.last.slot, data)
}

// recall is lookup for a key that is not in memory.
func (s *share[K, V]) recall(key K) *cell[V] {
	if data := s.cold.Take(s.shard.diskKey(key)); data != nil {
		s.recalled(data)
	}
	return s.cellAt(s.shard.find(key))
}

// recallDue brings entries back until the first that is due by the limit is in memory.
func (s *share[K, V]) recallDue(limit int64) {
	for due, found := s.cold.FirstDue(); found && due <= limit; due, found = s.cold.FirstDue() {
		if first := s.timers.First(due); first != state.Absent {
			if !s.cold.MayPrecede(state.Due{Time: s.timers.Time(first)}, s.shard.diskKey(s.timers.At(first).key)) {
				return
			}
		}
		s.cold.TakeDue(s.recalled)
	}
}

// Relieve implements [state.Logged].
func (p *Part[K, V]) Relieve() {
	for shard := range p.shares {
		p.relieve(shard)
	}
}

// relieve moves all the keys of a shard to disk, if it holds too much. No handler may have a value in hand.
func (p *Part[K, V]) relieve(shard int) {
	s := p.space.shards[shard]
	if s.quota == nil || s.firing != nil || !s.quota.Exceeded(s.bytes()) {
		return
	}
	sorted := s.table.Sorted()
	for _, part := range p.space.parts {
		part.moveToDisk(shard, sorted)
	}
	for _, slot := range sorted {
		s.actors.Unbind(s.table.At(slot).actor)
	}
	s.table, s.last.known = s.table.Sibling(), false
	s.quota.Exceeded(s.bytes())
}

func (s *keyShard[K]) bytes() int64 {
	total := s.table.Bytes()
	for _, part := range s.space.parts {
		total += part.bytes(s.index)
	}
	return total
}

func (p *Part[K, V]) moveToDisk(shard int, sorted []state.Slot) {
	s := p.shares[shard]
	held := slices.DeleteFunc(slices.Clone(sorted), func(slot state.Slot) bool { return s.cellAt(slot) == nil })
	if len(held) == 0 {
		return
	}
	var warmed [state.WarmedTogether]state.Slot
	s.cold.Put(state.Leaving{
		Count: len(held),
		Slot:  func(i int) state.Slot { return held[i] },
		Key:   func(i int) []byte { return s.shard.diskKey(s.shard.table.Key(held[i])) },
		Entry: func(dst []byte, i int) ([]byte, error) { return s.appendEntry(dst, held[i]) },
		Warm: func(places []int32) {
			next := state.Pick(warmed[:0], held, places)
			s.cells.Warm(next)
			s.shard.table.WarmKeys(next)
		},
		Due: func(i int) state.Due {
			if c := s.cells.At(held[i]); c.timed {
				return state.Due{Time: s.deadline(c)}
			}
			return state.Never
		},
	})
	s.timers.Clear()
	s.cells, s.count, s.valueBytes = state.Column[cell[V]]{}, 0, 0
}

// appendKeys appends the keys that are in memory.
func (s *share[K, V]) appendKeys(keys []K) []K {
	for slot := range s.shard.table.Slots() {
		if s.cellAt(slot) != nil {
			keys = append(keys, s.shard.table.Key(slot))
		}
	}
	return keys
}

// All yields the keys that there are now in order, each with the value that it has when its turn comes.
func (p *Part[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		keys := make([]K, 0, p.Len())
		for _, s := range p.shares {
			keys = s.appendKeys(keys)
			if s.cold.Len() > 0 {
				for cursor := s.cold.Scan(1); cursor.Next(); {
					keys = append(keys, s.readCold(cursor.Entry).key)
				}
			}
		}
		for _, position := range keyed.NewSorter[K]().Order(keys) {
			key := keys[position]
			if value, found := p.Get(key); found && !yield(key, value) {
				return
			}
			if !slices.ContainsFunc(p.space.parts, dividedPart.isMutable) {
				p.relieve(p.space.shardOf(key))
			}
		}
	}
}

func (p *Part[K, V]) isMutable() bool { return p.mutable }

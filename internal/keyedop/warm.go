package keyedop

import (
	"reflect"
	"unsafe"

	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
)

// All in this file is a hint, so that cache misses and reads from the disk overlap. It changes no result.

// warmKeys says that some keys are about to be used. Slots is scratch space, as long as keys.
func (s *keyShard[K]) warmKeys(keys []K, slots []state.Slot) {
	if s.table.Values().Large() {
		s.table.Warm(keys, slots)
		s.warmParts(slots[:len(keys)])
	}
	s.expect(keys)
}

// Warm is [keyShard.warmKeys] for an operator whose keyed parts, if it has any, are not sharded.
func Warm[K comparable](op *graph.Operator, keys []K, slots []state.Slot) {
	if space := graph.Attached[keySpace[K]](op); space != nil {
		space.shards[0].warmKeys(keys, slots)
	}
}

// foresee is [state.Table.Foresee] for all the state of some keys.
func (s *keyShard[K]) foresee(keys []K) {
	s.warmParts(s.table.Foresee(keys))
	s.expect(keys)
}

// expect has those of the keys that are on disk read ahead.
func (s *keyShard[K]) expect(keys []K) {
	for _, part := range s.space.parts {
		s.table.ForeseeOnDisk(keys, part.onDisk(s.index), s.diskKey)
	}
}

func (p *Part[K, V]) onDisk(shard int) *state.Cold { return p.shares[shard].cold }

func (s *keyShard[K]) warmParts(slots []state.Slot) {
	for _, part := range s.space.parts {
		part.warm(s.index, slots)
	}
}

func (p *Part[K, V]) warm(shard int, slots []state.Slot) {
	cells, log := &p.shares[shard].cells, p.shares[shard].log
	for _, slot := range slots {
		if cells.Has(slot) {
			prefetch.Record(cells.At(slot))
			log.Hint(slot)
		}
	}
}

// warmTimers is for timers that will soon fire.
func (s *share[K, V]) warmTimers(timers []state.Slot) {
	s.shard.nearing = s.shard.nearing[:0]
	for _, timer := range timers {
		owner := s.timers.At(timer)
		s.part.texts.Hint(&owner.key) // for a tie
		s.shard.nearing = append(s.shard.nearing, owner.slot)
	}
	s.shard.table.ForeseeRemoval(s.shard.nearing)
	s.shard.warmParts(s.shard.nearing)
}

func (space *keySpace[K]) lookAhead() error {
	if s := space.shards[0]; !space.sharded {
		LookAhead(space.op, func() (K, bool) { return s.last.key, s.table.Values().Large() || s.quota != nil }, s.foresee)
	}
	return nil
}

// LookAhead gives foresee the likely keys of the [state.Step] tuples that lie [state.Sight] ahead of a handler of single tuples,
// which names its key only as it runs. That is mostly a field of the tuple, so the field that held the last key is taken for the next ones.
// Last returns that key, and whether there are enough keys for hints to pay.
func LookAhead[K comparable](op *graph.Operator, last func() (key K, many bool), foresee func(keys []K)) {
	if _, flat := keyed.Ordered[K](); !flat {
		return
	}
	var keys [state.Step]K
	for _, in := range op.Inputs {
		fields, stride := prefetch.Offsets(in.GoType, func(t reflect.Type) bool { return t == reflect.TypeFor[K]() }), in.GoType.Size()
		if len(fields) == 0 {
			continue
		}
		state.Held(in.Inlet).LookAhead(func(handled unsafe.Pointer) {
			key, many := last()
			for i := 0; i < len(fields) && many; i++ {
				if field := unsafe.Add(handled, fields[i]); *(*K)(field) == key {
					for j := range keys {
						keys[j] = *(*K)(unsafe.Add(field, uintptr(state.Sight+j)*stride))
					}
					foresee(keys[:])
					return
				}
			}
		})
	}
}

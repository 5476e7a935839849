package keyedop

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/fault"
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
		if cold := part.onDisk(s.index); cold.Len() > 0 {
			_ = s.expectIn(cold, keys) // a key that cannot go to disk is refused only if its state is used
		}
	}
}

func (s *keyShard[K]) expectIn(cold *state.Cold, keys []K) (err error) {
	defer fault.Into(&err)
	for _, key := range keys {
		if s.table.Find(key) == state.Absent {
			cold.Expect(s.diskKey(key))
		}
	}
	return nil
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

// warmTimers is for timers that will soon fire. The rows of the previous ones have come by now, and lead to their places in the directory.
func (s *share[K, V]) warmTimers(timers []state.Slot) {
	gone := func(slot state.Slot) bool { return slot >= s.shard.table.Made() }
	s.shard.table.WarmRemoval(slices.DeleteFunc(s.shard.nearing, gone))
	s.shard.nearing = s.shard.nearing[:0]
	for _, timer := range timers {
		if owner := s.timers.At(timer); !gone(owner.slot) {
			s.part.texts.Hint(&owner.key) // for a tie
			s.shard.nearing = append(s.shard.nearing, owner.slot)
		}
	}
	s.shard.table.Values().Warm(s.shard.nearing)
	s.shard.warmParts(s.shard.nearing)
}

// lookAhead fetches the state for a handler of single tuples, which names its key only as it runs.
// That is mostly a field of the tuple, so the field that held the last key is taken for the next ones.
func (space *keySpace[K]) lookAhead() error {
	if _, flat := keyed.Ordered[K](); !flat || space.sharded {
		return nil
	}
	for _, in := range space.op.Inputs {
		fields := prefetch.Offsets(in.GoType, func(t reflect.Type) bool { return t == reflect.TypeFor[K]() })
		if len(fields) > 0 {
			space.guessKeys(in.Inlet, fields, in.GoType.Size())
		}
	}
	return nil
}

func (space *keySpace[K]) guessKeys(in *actors.Inlet, fields []uintptr, stride uintptr) {
	var keys [state.Step]K
	state.Held(in).LookAhead(func(handled unsafe.Pointer) {
		s := space.shards[0]
		for i := 0; i < len(fields) && s.table.Values().Large(); i++ {
			if key := unsafe.Add(handled, fields[i]); *(*K)(key) == s.last.key {
				for j := range keys {
					keys[j] = *(*K)(unsafe.Add(key, uintptr(state.Sight+j)*stride))
				}
				s.foresee(keys[:])
				return
			}
		}
	})
}

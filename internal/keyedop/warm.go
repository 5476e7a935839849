package keyedop

import (
	"reflect"
	"unsafe"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
)

// All in this file is a hint to the processor, so that cache misses overlap. It changes no result.

// Warm says that the keys of an operator without shards are about to be used. Slots is scratch space, as long as keys.
func (p *Part[K, V]) Warm(keys []K, slots []state.Slot) { p.shares[0].warmKeys(keys, slots) }

func (s *keyShard[K]) warmKeys(keys []K, slots []state.Slot) {
	if s.table.Values().Large() {
		s.table.Warm(keys, slots)
		s.warmParts(slots[:len(keys)])
	}
}

func (s *keyShard[K]) warmParts(slots []state.Slot) {
	for _, part := range s.space.parts {
		part.warm(s.index, slots)
	}
}

func (p *Part[K, V]) warm(shard int, slots []state.Slot) {
	var touch prefetch.Touch
	cells := &p.shares[shard].cells
	for _, slot := range slots {
		if cells.Has(slot) {
			touch = touch.Span(unsafe.Pointer(cells.At(slot)), unsafe.Sizeof(cell[V]{}))
		}
	}
	touch.Done()
}

// warmTimers is for timers that will soon fire. One that is cancelled may have a slot that is free, or gone.
func (s *share[K, V]) warmTimers(timers []state.Slot) {
	slots := s.nearing[:0]
	for _, timer := range timers {
		if slot := s.timers.At(timer).slot; slot < s.table.Made() {
			slots = append(slots, slot)
		}
	}
	s.nearing = slots
	s.table.WarmKeys(slots)
	s.table.WarmRemoval(slots)
	s.warmParts(slots)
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
	var (
		keys  [state.LookAhead]K
		slots [state.LookAhead]state.Slot
	)
	state.Held(in).LookAhead(func(handled unsafe.Pointer, following int) {
		s := space.shards[0]
		if !s.table.Values().Large() {
			return
		}
		for _, field := range fields {
			key := unsafe.Add(handled, field)
			if *(*K)(key) != s.last.key {
				continue
			}
			for i := range following {
				keys[i] = *(*K)(unsafe.Add(key, uintptr(i+1)*stride))
			}
			s.warmKeys(keys[:following], slots[:])
			clear(keys[:following])
			return
		}
	})
}

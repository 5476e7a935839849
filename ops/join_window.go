package ops

import (
	"cmp"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/ring"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/window"
)

// storedTuple is what a checkpoint keeps of a tuple in a join's window.
type storedTuple[T any] struct {
	Tuple   T
	Arrival int64
	Matched bool
}

// heldTuple is a tuple in its partition, and in the index's chain for its value.
type heldTuple[E comparable, T any] struct {
	storedTuple[T]
	value          E
	previous, next *heldTuple[E, T]
}

// heldChain lists the tuples with one value in arrival order, across partitions.
type heldChain[E comparable, T any] struct{ first, last *heldTuple[E, T] }

// heldTuples is a partition's state. It mirrors the window, which keeps only counts.
type heldTuples[E comparable, T any] = ring.Ring[*heldTuple[E, T]]

func attachJoinWindow[K, E comparable, T any](side *joinInput[E, T], in *weir.Input[T], key func(T) K) {
	type partition = window.Partition[K, T, heldTuples[E, T]]
	config := weir.WindowConfig[K, T, heldTuples[E, T]]{
		Key: key, Accept: acceptJoinWindow, Summarized: true, Settled: side.endBatch,
		Save: saveHeld[E, T], CheckPersistent: codec.Check[T],
		Load: func(saved []byte) (heldTuples[E, T], error) { return loadHeld[E, T](saved, upgrade.Of(side.op)) },
		// A tuple's place in its partition's ring, which may be half empty, and in the list that the end of input sorts.
		TupleBytes: int(footprint.Each[heldTuple[E, T]](1)) + 3*8, Bytes: side.bytes,
	}
	config.Arrive = func(_ K, tuple T) error {
		held := &heldTuple[E, T]{storedTuple: storedTuple[T]{Tuple: tuple, Arrival: side.arrivals}, value: side.equality(tuple)}
		held.Matched = side.probe(tuple, held.value)
		side.arriving, side.arrivals = held, side.arrivals+1
		// A window that stores nothing counts its tuples as dropped by itself.
		if side.spec.Eviction() == window.Count(0) && side.outer {
			side.leave(held)
		}
		return nil
	}
	config.AfterInsert = func(p *partition, _ T) error {
		p.State.PushBack(side.arriving)
		side.link(side.arriving)
		return nil
	}
	config.AfterEvict = func(p *partition, index int, _ T) error {
		side.leave(*p.State.At(index))
		side.unlink(p.State.Remove(index))
		return nil
	}
	config.Release = func(p *partition) {
		for held := range p.State.All() {
			side.unlink(held)
		}
	}
	w := weir.NewWindow(in, side.spec, config)
	side.partitions = func(yield func(heldTuples[E, T]) bool) {
		for p := range w.Partitions() {
			if !yield(p.State) {
				return
			}
		}
	}
}

// leave accounts for a tuple that can match no more.
func (s *joinInput[E, T]) leave(held *heldTuple[E, T]) {
	switch {
	case held.Matched:
	case s.outer:
		s.emitUnmatched(held.Tuple)
	default:
		s.unmatched.Add(1)
	}
}

func (s *joinInput[E, T]) emitRemaining() {
	for _, held := range s.inArrivalOrder() {
		if !s.spec.DropsAtEnd() {
			s.leave(held)
		} else if !held.Matched {
			s.unmatched.Add(1)
		}
	}
}

func (s *joinInput[E, T]) inArrivalOrder() []*heldTuple[E, T] {
	all := make([]*heldTuple[E, T], 0, s.held)
	for tuples := range s.partitions {
		all = slices.AppendSeq(all, tuples.All())
	}
	slices.SortFunc(all, func(a, b *heldTuple[E, T]) int { return cmp.Compare(a.Arrival, b.Arrival) })
	return all
}

// rebuildIndex indexes what a checkpoint has restored, if anything.
func (s *joinInput[E, T]) rebuildIndex() error {
	s.index.Clear()
	s.arrivals, s.held = 0, 0
	for _, held := range s.inArrivalOrder() {
		held.value, s.arrivals = s.equality(held.Tuple), held.Arrival+1
		s.link(held)
	}
	return nil
}

// matchable is false for a NaN, which equals nothing.
func (h *heldTuple[E, T]) matchable() bool {
	same := h.value
	return same == h.value
}

func (s *joinInput[E, T]) firstWith(value E) *heldTuple[E, T] {
	if chain := s.index.Get(value); chain != nil {
		return chain.first
	}
	return nil
}

// bytes counts a value to match by for each tuple, as each has its own copy.
func (s *joinInput[E, T]) bytes() int64 {
	return s.index.Room() + s.index.KeyBytes(s.held) + s.size.Pointed(s.held)
}

func (s *joinInput[E, T]) link(held *heldTuple[E, T]) {
	s.held++
	s.size.Observe(held.Tuple)
	if !held.matchable() {
		return
	}
	slot, _ := s.index.Insert(held.value)
	chain := s.index.At(slot)
	held.previous, held.next = chain.last, nil
	if chain.last == nil {
		chain.first = held
	} else {
		chain.last.next = held
	}
	chain.last = held
}

func (s *joinInput[E, T]) unlink(held *heldTuple[E, T]) {
	s.held--
	if !held.matchable() {
		return
	}
	slot := s.index.Find(held.value)
	chain := s.index.At(slot)
	if held.previous == nil {
		chain.first = held.next
	} else {
		held.previous.next = held.next
	}
	if held.next == nil {
		chain.last = held.previous
	} else {
		held.next.previous = held.previous
	}
	if chain.first == nil {
		s.index.Remove(slot)
	}
}

func saveHeld[E comparable, T any](tuples heldTuples[E, T]) ([]byte, error) {
	stored := make([]storedTuple[T], 0, tuples.Len())
	for held := range tuples.All() {
		stored = append(stored, held.storedTuple)
	}
	return codec.Marshal(stored)
}

func loadHeld[E comparable, T any](saved []byte, rules *upgrade.Rules) (tuples heldTuples[E, T], err error) {
	var stored []storedTuple[T]
	err = codec.Upgrade(saved, &stored, rules)
	for _, tuple := range stored {
		tuples.PushBack(&heldTuple[E, T]{storedTuple: tuple})
	}
	return tuples, err
}

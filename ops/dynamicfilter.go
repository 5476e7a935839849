package ops

import (
	"github.com/weir/weir"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/internal/state"
)

// DynamicFilterOption adds to a [DynamicFilter] with keys of type K.
type DynamicFilterOption[K comparable] func(*dynamicFilterSettings[K])

type dynamicFilterSettings[K comparable] struct {
	// removals each add an input to the operator.
	removals []func(*keySet[K])
}

type keySet[K comparable] struct {
	op   *weir.Operator
	keys *state.Table[K, struct{}]
}

// RemoveKeys gives a [DynamicFilter] the input "remove", whose keys leave the set.
func RemoveKeys[K comparable, R any](remove Keyed[K, R]) DynamicFilterOption[K] {
	return func(settings *dynamicFilterSettings[K]) {
		settings.removals = append(settings.removals, func(s *keySet[K]) {
			editKeys(s, "remove", remove, s.remove)
		})
	}
}

// DynamicFilter keeps the tuples whose key is in a set, which starts empty and
// gains the keys of the input "add". The others go to the output "rest", or are
// counted as dropped if nothing reads it. It closes when all its inputs have.
func DynamicFilter[K comparable, T, A any](data Keyed[K, T], add Keyed[K, A], options ...DynamicFilterOption[K]) (kept, rest weir.Stream[T]) {
	op, in, out := preserving[T, T](data.stream, "dynamicFilter")
	op.Require(data.key != nil, "the key function is nil")
	others := newSideOutput[T](op, "rest", weir.Preserving, "filtered")
	out.Preserves(in)
	others.Preserves(in)

	s := &keySet[K]{op: op, keys: state.NewTable[K, struct{}]()}
	editKeys(s, "add", add, s.add)
	removals := option.Apply(dynamicFilterSettings[K]{}, options).removals
	for _, addInput := range removals {
		addInput(s)
	}
	if len(removals) > 0 {
		caveat(op, weir.NoteUnbounded, "it holds every key that was added and not yet removed")
	} else {
		caveat(op, weir.NoteUnbounded, "it holds every key that was ever added; RemoveKeys lets them go")
	}
	op.Persist("keys", savedAs[[]K]{save: s.save, load: s.load})
	op.OnOpen(s.report)
	in.OnTuple(func(tuple T) error {
		if s.keys.Find(data.key(tuple)) != state.Absent {
			out.Submit(tuple)
		} else {
			others.divert(tuple, op.EventTime())
		}
		return nil
	})
	return out.Stream(), others.Stream()
}

func editKeys[K comparable, T any](s *keySet[K], port string, edits Keyed[K, T], edit func(K)) {
	s.op.Require(edits.key != nil, "the key function of %q is nil", port)
	weir.NewInput(s.op, port, edits.stream).OnTuple(func(tuple T) error {
		edit(edits.key(tuple))
		return s.report()
	})
}

func (s *keySet[K]) add(key K) { s.keys.Insert(key) }

func (s *keySet[K]) remove(key K) {
	if slot := s.keys.Find(key); slot != state.Absent {
		s.keys.Remove(slot)
	}
}

func (s *keySet[K]) save() []K {
	keys := make([]K, 0, s.keys.Len())
	for _, slot := range s.keys.Sorted() {
		keys = append(keys, s.keys.Key(slot))
	}
	return keys
}

func (s *keySet[K]) load(keys []K) error {
	s.keys.Clear()
	for _, key := range keys {
		s.add(key)
	}
	return nil
}

func (s *keySet[K]) report() error {
	return s.op.SetStateSize(s.keys.Len(), 0, s.keys.Bytes())
}

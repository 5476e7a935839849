package ops

import (
	"fmt"

	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
)

// stepNotes has a note for each key that has changed in the step in progress, and hands them over in the
// order of their keys when the step ends. A failing handler does not take a note back, so it makes that last.
type stepNotes[K comparable, N any] struct {
	shards []*noteList[K, N]
	// unique says that no key changes twice.
	unique bool
	sorter *keyed.Sorter[K]
	all    []*keyNote[K, N] // scratch
}

type keyNote[K comparable, N any] struct {
	Key  K `weir:"key"`
	Note N
}

// noteList is one shard's.
type noteList[K comparable, N any] struct {
	list []keyNote[K, N]
	// places finds a key in the list, and slots has all of its own.
	places *state.Table[K, int]
	slots  []state.Slot
	size   state.Sampler[keyNote[K, N]]
	_      prefetch.Apart
}

// newStepNotes takes shardOf for the notes that it restores. Give gets each note with the last instant of its step.
func newStepNotes[K comparable, N any](c *changer, shards int, shardOf func(K, *N) int, give func(key K, note *N, time int64) error) *stepNotes[K, N] {
	op, s := declared(c.op), &stepNotes[K, N]{sorter: keyed.NewSorter[K]()}
	for range shards {
		l := &noteList[K, N]{places: state.NewTable[K, int]()}
		s.shards = append(s.shards, l)
		op.Account.Add(func() state.Size { return state.Size{Bytes: l.size.Bytes(len(l.list))} })
	}
	c.finish = func() error {
		if len(s.gather()) == 0 {
			return nil
		}
		// What has left cannot be taken back, so neither can the end of the step.
		defer op.Node.Commit()
		defer s.clear()
		time := c.end() - 1
		for _, position := range s.order() {
			if err := give(s.all[position].Key, &s.all[position].Note, time); err != nil {
				return err
			}
		}
		return nil
	}
	c.op.Persist("changes", savedAs[[]keyNote[K, N]]{
		settings: fmt.Sprint("a step of ", max(c.step, 1)), rules: upgrade.Of(c.op),
		save: func() (saved []keyNote[K, N]) {
			s.gather()
			for _, position := range s.order() {
				saved = append(saved, *s.all[position])
			}
			return saved
		},
		load: func(saved []keyNote[K, N]) error {
			s.clear()
			for i := range saved {
				note, _ := s.of(shardOf(saved[i].Key, &saved[i].Note), saved[i].Key)
				*note = saved[i].Note
			}
			return nil
		},
	})
	return s
}

// of returns a key's note, which is zero if it is the first of the step.
func (s *stepNotes[K, N]) of(shard int, key K) (note *N, first bool) {
	l := s.shards[shard]
	if !s.unique {
		slot, added := l.places.Insert(key)
		if !added {
			return &l.list[*l.places.At(slot)].Note, false
		}
		*l.places.At(slot), l.slots = len(l.list), append(l.slots, slot)
	}
	// The new note is still empty, so the one before it is weighed.
	if len(l.list) > 0 && l.size.Due(1) {
		l.size.Sample(l.list[len(l.list)-1])
	}
	l.list = append(l.list, keyNote[K, N]{Key: key})
	return &l.list[len(l.list)-1].Note, true
}

func (s *stepNotes[K, N]) gather() []*keyNote[K, N] {
	s.all = s.all[:0]
	for _, l := range s.shards {
		for i := range l.list {
			s.all = append(s.all, &l.list[i])
		}
	}
	return s.all
}

// order returns the positions of what has been gathered, from the least key on.
func (s *stepNotes[K, N]) order() []int32 {
	return s.sorter.OrderBy(len(s.all), func(i int32) *K { return &s.all[i].Key })
}

func (s *stepNotes[K, N]) clear() {
	clear(s.all)
	for _, l := range s.shards {
		l.places.RemoveAll(l.slots)
		clear(l.list)
		l.list, l.slots = l.list[:0], l.slots[:0]
	}
}

package ops

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/ring"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/window/agg"
)

// grouping is what all partitions of a grouped aggregate share.
type grouping[K, G comparable, T, R any] struct {
	groupBy  func(T) G
	source   accumulators[T, R]
	noGroups *state.Table[G, *tupleGroup[G, T, R]]
	groupResults[K, G, R]
	fired []agg.Group[G, R] // scratch
}

type groupedSummary[K, G comparable, T, R any] struct {
	*grouping[K, G, T, R]
	groups   *state.Table[G, *tupleGroup[G, T, R]]
	arrivals int64
	// members has each tuple's group, in a sliding window.
	members ring.Ring[*tupleGroup[G, T, R]]
	bytes   int64
}

type tupleGroup[G comparable, T, R any] struct {
	key   G
	fold  accumulator[T, R]
	count int64
	bytes int64
	// arrivals numbers the group's tuples in a sliding window, and its first in any other.
	arrivals ring.Ring[int64]
}

func (s *groupedSummary[K, G, T, R]) sliding() bool { return s.source.table == nil }

func (s *groupedSummary[K, G, T, R]) Add(tuple T, eventTime int64) error {
	group := s.groupOf(s.groupBy(tuple))
	defer s.remeasure(group) // also after a panic, which may leave a new group empty
	if err := group.fold.Add(tuple, eventTime); err != nil {
		return err
	}
	s.enrol(group)
	return nil
}

func (s *groupedSummary[K, G, T, R]) groupOf(key G) *tupleGroup[G, T, R] {
	if group := s.groups.Get(key); group != nil {
		return *group
	}
	group := &tupleGroup[G, T, R]{key: key, fold: newAccumulator[K](s.source)}
	slot, _ := s.groups.Insert(key)
	*s.groups.At(slot) = group
	return group
}

func (s *groupedSummary[K, G, T, R]) all(yield func(*tupleGroup[G, T, R]) bool) {
	for slot := range s.groups.Slots() {
		if !yield(*s.groups.At(slot)) {
			return
		}
	}
}

func (s *groupedSummary[K, G, T, R]) enrol(group *tupleGroup[G, T, R]) {
	if s.sliding() {
		s.members.PushBack(group)
	}
	if s.sliding() || group.count == 0 {
		group.arrivals.PushBack(s.arrivals)
	}
	group.count++
	s.arrivals++
}

func (s *groupedSummary[K, G, T, R]) Remove(index int) error {
	group, within := *s.members.At(index), 0
	for i := range index {
		if *s.members.At(i) == group {
			within++
		}
	}
	if err := group.fold.Remove(within); err != nil {
		return err
	}
	s.members.Remove(index)
	group.arrivals.Remove(within)
	group.count--
	s.remeasure(group)
	return nil
}

// remeasure measures a group that has changed, and drops it if it is empty.
func (s *groupedSummary[K, G, T, R]) remeasure(group *tupleGroup[G, T, R]) {
	s.bytes -= group.bytes
	if group.count == 0 {
		group.fold.Release()
		s.groups.Remove(s.groups.Find(group.key))
		return
	}
	group.bytes = group.fold.Bytes() + footprint.Each[tupleGroup[G, T, R]](1) + group.arrivals.Bytes()
	s.bytes += group.bytes
}

func (s *groupedSummary[K, G, T, R]) inOrder() []*tupleGroup[G, T, R] {
	return slices.SortedFunc(s.all, func(a, b *tupleGroup[G, T, R]) int {
		return cmp.Compare(*a.arrivals.At(0), *b.arrivals.At(0))
	})
}

func (s *groupedSummary[K, G, T, R]) Fire(firing *weir.Firing[K], results []Result[K, Group[G, R]]) ([]Result[K, Group[G, R]], error) {
	s.fired = s.fired[:0]
	for _, group := range s.inOrder() {
		value, err := group.fold.Result()
		if err != nil {
			return nil, err
		}
		firing.Partial = firing.Partial || group.fold.Partial()
		s.fired = append(s.fired, agg.Group[G, R]{Key: group.key, Value: value, Count: group.count})
	}
	return s.results(firing, s.fired, results), nil
}

func (s *groupedSummary[K, G, T, R]) Bytes() int64 {
	own := footprint.Each[groupedSummary[K, G, T, R]](1) + footprint.Each[state.Table[G, *tupleGroup[G, T, R]]](1)
	return own + s.bytes + s.groups.Bytes() + s.members.Bytes()
}

func (s *groupedSummary[K, G, T, R]) Release() {
	for group := range s.all {
		group.fold.Release()
	}
}

// savedGroups is also read by the table of an [agg.GroupBy].
type savedGroups[G comparable] struct {
	Groups []savedGroup[G]
	// Members has the place in Groups of each tuple of a sliding window.
	Members []int
}

type savedGroup[G comparable] struct {
	Key   G
	Count int64
	Fold  []byte
}

func (s *groupedSummary[K, G, T, R]) Snapshot() ([]byte, error) {
	var saved savedGroups[G]
	places := map[*tupleGroup[G, T, R]]int{}
	for i, group := range s.inOrder() {
		fold, err := group.fold.Snapshot()
		if err != nil {
			return nil, err
		}
		saved.Groups, places[group] = append(saved.Groups, savedGroup[G]{group.key, group.count, fold}), i
	}
	for group := range s.members.All() {
		saved.Members = append(saved.Members, places[group])
	}
	return codec.Marshal(saved)
}

// Restore fills an empty summary.
func (s *groupedSummary[K, G, T, R]) Restore(snapshot []byte) error {
	var saved savedGroups[G]
	if err := codec.Unmarshal(snapshot, &saved); err != nil {
		return err
	}
	groups := make([]*tupleGroup[G, T, R], len(saved.Groups))
	for i, entry := range saved.Groups {
		groups[i] = s.groupOf(entry.Key)
		if err := groups[i].fold.Restore(entry.Fold); err != nil {
			return err
		}
		if !s.sliding() {
			s.enrol(groups[i])
			groups[i].count = entry.Count
		}
	}
	for _, place := range saved.Members {
		if place < 0 || place >= len(groups) {
			return errors.New("a saved tuple belongs to no group")
		}
		s.enrol(groups[place])
	}
	for _, group := range groups {
		s.remeasure(group)
	}
	return nil
}

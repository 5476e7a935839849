package agg

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/state"
)

// Group is one group in the result of [GroupBy].
type Group[G comparable, R any] struct {
	// Key is what the group's first tuple gave, and Value is the aggregate of its Count tuples.
	Key   G
	Value R
	Count int64
}

// GroupBy computes a for each group of tuples with one key. All NaNs are one key.
// The groups come in the order in which their first tuples arrived, whatever their
// event times. A [Sliding] queue keeps the tuples, and folds them for each result.
func GroupBy[T any, G comparable, R any](key func(T) G, a Aggregate[T, R]) Aggregate[T, []Group[G, R]] {
	if key == nil {
		return invalid[T, []Group[G, R]]("GroupBy", nilFunction)
	}
	grouped := Aggregate[T, []Group[G, R]]{traits: inheritedFrom(&a)}
	grouped.layout = slices.Concat([]string{groupKind}, a.layout, []string{")"})
	grouped.saveChecks = append(slices.Clip(a.saveChecks), codec.Check[G])
	grouped.columns = func(to *tableParts[T], readers *rowReaders, out *[]Group[G, R]) {
		c := &groupColumn[T, G, R]{key: key, inner: a.NewTable(), noIndex: state.NewTable[G, int](), encoder: codec.NewEncoder[member[G]](), out: out}
		to.feeders, to.columns, c.partial = append(to.feeders, c), append(to.columns, c), &readers.partial
		addLeaf[rowReader](readers, c, out)
	}
	grouped.queueColumns = Map(Collect(identity[T]), func(tuples []T) ([]Group[G, R], error) {
		table := grouped.NewTable()
		slot := table.New()
		for _, tuple := range tuples {
			_ = table.Add(slot, tuple, 0) // it fails only for an invalid aggregate, as Result does
		}
		return table.Result(slot)
	}).queueColumns
	return grouped
}

// member is one group of an accumulator. Its exported fields are part of the checkpoint format.
type member[G comparable] struct {
	Key G `weir:"key"`
	// First numbers the arrival of its first tuple among those of the whole table, so it can be compared across slots.
	First, Count int64
	slot         Slot `msgpack:"-"`
}

// absorb counts in the same group of another accumulator.
func (m *member[G]) absorb(other member[G]) {
	if m.Count == 0 || other.First < m.First {
		m.Key, m.First = other.Key, other.First
	}
	m.Count += other.Count
}

// fewGroups is up to how many groups a search needs no index.
const fewGroups = 8

// groupSet is the accumulator of [GroupBy].
type groupSet[G comparable] struct {
	members []member[G]
	index   *state.Table[G, int]
}

func (s *groupSet[G]) bytes() int64 {
	if s.index == nil {
		return footprint.Slice(s.members)
	}
	return footprint.Slice(s.members) + footprint.Each[state.Table[G, int]](1) + s.index.Room()
}

// find returns the place of a group, or -1.
func (s *groupSet[G]) find(key G) int {
	if s.index == nil {
		return slices.IndexFunc(s.members, func(m member[G]) bool { return keyed.Equal(m.Key, key) })
	}
	if place := s.index.Get(key); place != nil {
		return *place
	}
	return -1
}

// add takes a group that is not there, and returns its place. An index is made as a sibling of noIndex.
func (s *groupSet[G]) add(m member[G], noIndex *state.Table[G, int]) int {
	s.members = append(s.members, m)
	if s.index == nil && len(s.members) > fewGroups {
		s.index = noIndex.Sibling()
	}
	for s.index != nil && s.index.Len() < len(s.members) {
		place := s.index.Len()
		slot, _ := s.index.Insert(s.members[place].Key)
		*s.index.At(slot) = place
	}
	return len(s.members) - 1
}

// groupColumn keeps the accumulators of all its groups in a table of its own.
type groupColumn[T any, G comparable, R any] struct {
	key      func(T) G
	inner    *Table[T, R]
	noIndex  *state.Table[G, int]
	cell     cell[groupSet[G]]
	encoder  codec.Encoder[member[G]]
	arrivals int64
	// sets measures the accumulators, and keys what their groups' keys point to.
	sets state.Arrays
	keys state.Sampler[G]
	// most is the length of the longest set so far.
	most    int
	out     *[]Group[G, R]
	partial *bool

	staged  []G
	pending G
	merged  groupSet[G] // by tryMerge
	// Scratch.
	slots []Slot
	read  []member[G]
	parts [][]Slot
}

// add is [groupSet.add] for a set that the column keeps.
func (c *groupColumn[T, G, R]) add(set *groupSet[G], m member[G]) int {
	before, place := set.bytes(), set.add(m, c.noIndex)
	c.sets.Resize(before, set.bytes())
	c.keys.Observe(m.Key)
	c.most = max(c.most, len(set.members))
	return place
}

// memberOf adds the group if it is new. The result is valid until the set grows.
func (c *groupColumn[T, G, R]) memberOf(set *groupSet[G], key G) *member[G] {
	place := set.find(key)
	if place < 0 {
		place = c.add(set, member[G]{Key: key, slot: c.inner.New()})
	}
	return &set.members[place]
}

// enrol counts a tuple into its group, and returns the group's slot.
func (c *groupColumn[T, G, R]) enrol(r row, key G) Slot {
	m := c.memberOf(c.cell.in(r), key)
	m.absorb(member[G]{Key: key, First: c.arrivals, Count: 1})
	c.arrivals++
	return m.slot
}

func (c *groupColumn[T, G, R]) stage(values []T) (int, error) {
	keys, err := keyed.Extract(c.staged, values, c.key)
	staged, innerErr := c.inner.Stage(values[:len(keys)])
	c.staged = keys
	return staged, cmp.Or(innerErr, err)
}

func (c *groupColumn[T, G, R]) commit(rows []row, times []int64) {
	c.slots = resized(c.slots, len(rows))
	for i, r := range rows {
		c.slots[i] = state.Absent
		if r != nil {
			c.slots[i] = c.enrol(r, c.staged[i])
		}
	}
	c.inner.Commit(c.slots, times)
}

func (c *groupColumn[T, G, R]) extractOne(value T) {
	c.pending = c.key(value)
	keyed.MustCompare(c.pending) // the second phase must not panic
	c.inner.feeders.extractOne(value)
}

// tryAdd borrows an empty slot for a new group, which must not exist until the add has succeeded.
func (c *groupColumn[T, G, R]) tryAdd(r row, value T) {
	set := c.cell.in(r)
	if place := set.find(c.pending); place >= 0 {
		c.inner.feeders.tryAdd(c.inner.rows.at(set.members[place].slot), value)
		return
	}
	empty := c.inner.New()
	defer c.inner.Free(empty)
	c.inner.feeders.tryAdd(c.inner.rows.at(empty), value)
}

func (c *groupColumn[T, G, R]) addOne(r row, time int64) {
	slot := c.enrol(r, c.pending)
	c.inner.columns.addOne(c.inner.rows.at(slot), time)
}

// tryMerge works on a copy, as a Custom merge may panic when other groups have merged.
func (c *groupColumn[T, G, R]) tryMerge(dst, src row) {
	if c.inner.custom {
		c.empty(&c.merged)
		c.merge(&c.merged, dst)
		c.merge(&c.merged, src)
	}
}

func (c *groupColumn[T, G, R]) mergeRows(dst, src row) {
	if !c.inner.custom {
		c.merge(c.cell.in(dst), src)
		return
	}
	c.reset(dst)
	*c.cell.in(dst), c.merged = c.merged, groupSet[G]{}
}

func (c *groupColumn[T, G, R]) merge(dst *groupSet[G], src row) {
	for _, later := range c.cell.in(src).members {
		m := c.memberOf(dst, later.Key)
		m.absorb(later)
		_ = c.inner.Merge(m.slot, later.slot) // it fails only for an invalid aggregate, or with one slot twice
	}
}

func (c *groupColumn[T, G, R]) empty(set *groupSet[G]) {
	for _, m := range set.members {
		c.inner.Free(m.slot)
	}
	c.sets.Resize(set.bytes(), 0)
	*set = groupSet[G]{}
}

func (c *groupColumn[T, G, R]) reset(r row) { c.empty(c.cell.in(r)) }

func (c *groupColumn[T, G, R]) claim(claims []cellClaim) []cellClaim {
	return append(claims, cellClaim{reflect.TypeFor[groupSet[G]](), &c.cell.offset})
}

// heldBytes includes the result of the longest set, and the scratch space for reading it.
func (c *groupColumn[T, G, R]) heldBytes(int) int64 {
	const scratch = 256 // with the tuple that an operator makes of each group
	reading := footprint.Array[Group[G, R]](c.most) + scratch*int64(c.most)
	return c.inner.Bytes() + c.sets.Bytes() + c.keys.Pointed(c.inner.Len()) + reading
}

func (c *groupColumn[T, G, R]) readRows(rows []row) error {
	// Here a member's slot is its place in parts, which lists its real slots.
	all := groupSet[G]{members: c.read[:0]}
	for _, r := range rows {
		for _, m := range c.cell.in(r).members {
			place := all.find(m.Key)
			if place < 0 {
				place = all.add(member[G]{Key: m.Key, slot: Slot(len(all.members))}, c.noIndex)
				if place == len(c.parts) {
					c.parts = append(c.parts, nil)
				}
				c.parts[place] = c.parts[place][:0]
			}
			all.members[place].absorb(m)
			c.parts[place] = append(c.parts[place], m.slot)
		}
	}
	c.read = all.members
	slices.SortFunc(all.members, func(a, b member[G]) int { return cmp.Compare(a.First, b.First) })
	*c.out = slices.Grow([]Group[G, R](nil), len(all.members))
	for _, m := range all.members {
		value, err := c.inner.Result(c.parts[m.slot]...)
		if err != nil {
			return err
		}
		*c.out, *c.partial = append(*c.out, Group[G, R]{m.Key, value, m.Count}), *c.partial || c.inner.Partial()
	}
	return nil
}

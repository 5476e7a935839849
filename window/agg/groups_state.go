package agg

import (
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/upgrade"
)

func (c *groupColumn[T, G, R]) leaves(list []leaf) []leaf { return append(list, c) }

// save writes the groups of each slot, and then the accumulators of them all.
func (c *groupColumn[T, G, R]) save(w *writer, table *rows, slots []Slot) error {
	sets := make([][]member[G], len(slots))
	var inner []Slot
	for i, slot := range slots {
		sets[i] = c.cell.in(table.at(slot)).members
		for _, m := range sets[i] {
			inner = append(inner, m.slot)
		}
	}
	groups, err := codec.Marshal(sets)
	if err != nil {
		return err
	}
	accumulators, err := c.inner.Snapshot(inner)
	w.block(groups)
	w.block(accumulators)
	return err
}

func (c *groupColumn[T, G, R]) load(r *reader, table *rows, slots []Slot) error {
	upgrade.Give(c.inner, r.rules)
	sets, err := readList[[]member[G]](r, len(slots))
	if err != nil {
		return err
	}
	accumulators, err := r.block()
	if err != nil {
		return err
	}
	return c.fill(table, slots, sets, accumulators)
}

// fill adds groups to slots. Their accumulators are in a snapshot of the inner table.
func (c *groupColumn[T, G, R]) fill(table *rows, slots []Slot, sets [][]member[G], accumulators []byte) error {
	unused, err := c.inner.Restore(accumulators)
	defer func() {
		for _, slot := range unused {
			c.inner.Free(slot)
		}
	}()
	if err != nil {
		return err
	}
	for i, members := range sets {
		set := c.cell.in(table.at(slots[i]))
		for _, m := range members {
			if len(unused) == 0 || m.Count < 1 || set.find(m.Key) >= 0 {
				return errDamaged
			}
			m.slot, unused = unused[0], unused[1:]
			c.add(set, m)
			c.arrivals = max(c.arrivals, m.First+1)
		}
	}
	if len(unused) > 0 {
		return errDamaged
	}
	return nil
}

// summaryLoader is a column that can also read what ops.AggregateGroups saves for one summary.
type summaryLoader interface {
	loadSummary(data []byte, table *rows, slot Slot, rules *upgrade.Rules) error
}

// savedSummary has the groups in order of arrival, each with a snapshot of one slot.
type savedSummary[G comparable] struct {
	Groups []struct {
		Key   G
		Count int64
		Fold  []byte
	}
	Members []int
}

func (c *groupColumn[T, G, R]) loadSummary(data []byte, table *rows, slot Slot, rules *upgrade.Rules) error {
	upgrade.Give(c.inner, rules)
	var saved savedSummary[G]
	err := codec.Unmarshal(data, &saved)
	for i := 0; i < len(saved.Groups) && err == nil; i++ {
		group := saved.Groups[i]
		err = c.fill(table, []Slot{slot}, [][]member[G]{{{Key: group.Key, First: int64(i), Count: group.Count}}}, group.Fold)
	}
	return err
}

// restoreSummary is [Table.Restore] for a summary.
func (t *slotTable) restoreSummary(data []byte) ([]Slot, error) {
	slot := t.New()
	if err := t.summaries.loadSummary(data, &t.rows, slot, upgrade.Of(t)); err != nil {
		t.Free(slot)
		return nil, err
	}
	return []Slot{slot}, nil
}

package state

import (
	"iter"
	"math/bits"
	"slices"
)

const (
	// mostRuns is how many runs of about one size are merged. More would cost searches and scans, and fewer would cost writes.
	mostRuns = 32
	// fewRuns takes its place once so many sets have runs that their overhead in memory counts, as with hundreds of open windows.
	fewRuns, runOverhead = 3, 1 << 10
	// mostMerged keeps the entries' numbers in range.
	mostMerged = 1 << 30
)

// sizeClass is the same for runs that differ less than eightfold.
func (r *run) sizeClass() int { return bits.Len(uint(r.live)) / 3 }

// compact merges runs until they are few, and at most half of what they hold has gone.
func (c *Cold) compact() {
	merge := c.merge
	if c.layers != nil {
		merge = c.mergeLayers
	}
	for merge(c.toMerge()) {
	}
}

func (c *Cold) toMerge() []*run {
	var classes [64/3 + 1][]*run
	var sparse []*run
	written, most := 0, mostRuns
	if int64(len(c.spill.runs)) > max(c.spill.memory.limit/16/runOverhead, 4*mostRuns) {
		most = fewRuns
	}
	for _, r := range c.runs {
		class := &classes[r.sizeClass()]
		*class = append(*class, r)
		if len(*class) >= most && r.live < mostMerged/16 {
			return *class
		}
		written += r.count
		if 2*r.live < r.count {
			sparse = append(sparse, r)
		}
	}
	if written <= 2*c.Len() {
		return nil
	}
	return sparse
}

// merge replaces runs with one that has what is left of them, and reports whether there were any.
func (c *Cold) merge(runs []*run) bool {
	if len(runs) == 0 {
		return false
	}
	numbers, count := map[*run]renumbering{}, 0
	for i, r := range runs {
		if i > 0 && count+r.live > mostMerged {
			runs = runs[:i]
			break
		}
		numbers[r], count = renumber(r, count), count+r.live
	}
	m, merged := c.spill.memory, c.newRun(count)
	records := func(cursor *Cursor) iter.Seq[record] {
		return func(yield func(record) bool) {
			for cursor.Next() {
				if at := cursor.heap[0]; !yield(record{numbers[at.run].of(at.id), at.key, at.entry}) {
					return
				}
			}
		}
	}
	c.writeByKey(merged, records(m.scan(runs, 1, byKey)))
	if !c.queue && slices.ContainsFunc(runs, func(r *run) bool { return r.due.valid }) {
		merged.byTime = m.writeByTime(records(m.scan(runs, 1, notPassed)))
	}
	c.replaceRuns(runs, merged)
	return true
}

func (c *Cold) replaceRuns(runs []*run, merged *run) {
	for _, r := range runs {
		c.removeRun(r)
	}
	c.addRun(merged)
}

// renumbering closes the gaps in a run's numbers.
type renumbering struct {
	gone SlotSet
	// shifts has what is added to a number, but for the gaps within its word of gone. The last is for all beyond that.
	shifts []Slot
}

func renumber(r *run, first int) renumbering {
	shifts := append(make([]Slot, 0, len(r.gone)+1), Slot(first))
	for i, word := range r.gone {
		shifts = append(shifts, shifts[i]-Slot(bits.OnesCount64(word)))
	}
	return renumbering{r.gone, shifts}
}

func (n renumbering) of(id Slot) Slot {
	word := int(id >> 6)
	if word >= len(n.gone) {
		return id + n.shifts[len(n.gone)]
	}
	return id + n.shifts[word] - Slot(bits.OnesCount64(n.gone[word]&(1<<(id&63)-1)))
}

package window

import (
	"cmp"
	"slices"

	"github.com/weir/weir/window/agg"
)

const (
	// fewSlices is up to how many of a key's slices are merged from left to right.
	// Changing it or the fan-out changes the last bits of float results.
	fewSlices = 32

	groupBits   = 3
	groupFanOut = 1 << groupBits
)

// mergeTree reduces a long run of one key's entries to a few accumulators.
//
// Slices form groups by the number of their last pane: 8 numbers on level 1, 64
// on level 2 and so on. A run is the slices of its first and last groups of level 1,
// and between them a core. That core is the groups of level 1 in its first and last
// groups of level 2, and between them a core again. The next pane mostly has the
// same core, and each level changes an eighth as often as the one below, so a
// result takes constant amortised time. A late tuple spoils one group and one core
// on each level.
//
// What is merged with what depends on the run alone, and never on what is cached.
type mergeTree struct {
	table  accumulatorTable
	levels []mergeLevel // from level 1 up
}

type mergeLevel struct {
	groups []mergedGroup // by number
	// core holds the slices whose last panes are from coreFrom to coreTo.
	core             agg.Slot
	coreFrom, coreTo int64
}

type mergedGroup struct {
	number int64
	slot   agg.Slot
}

func groupOf(slice *timeSlice, level int) int64 {
	return slice.last >> (level * groupBits)
}

// cutGroup splits a run after its first group.
func (run entryRun) cutGroup(level int) (group, rest entryRun) {
	number := groupOf(run[0].slice, level)
	n := gallop(len(run), func(i int) bool { return groupOf(run[i].slice, level) > number })
	return run[:n], run[n:]
}

// cutLastGroup splits a run before its last group.
func (run entryRun) cutLastGroup(level int) (rest, group entryRun) {
	if len(run) == 0 {
		return nil, nil
	}
	number := groupOf(run[len(run)-1].slice, level)
	n := len(run) - gallop(len(run), func(i int) bool { return groupOf(run[len(run)-1-i].slice, level) < number })
	return run[:n], run[n:]
}

// appendParts appends, in time order, accumulators that make up a run of whole groups of a level.
func (t *mergeTree) appendParts(parts []agg.Slot, run entryRun, level int) []agg.Slot {
	if len(run) <= groupFanOut {
		return run.appendSlots(parts)
	}
	first, rest := run.cutGroup(level + 1)
	core, last := rest.cutLastGroup(level + 1)
	parts = t.appendGroups(parts, first, level)
	if len(core) > 0 {
		parts = t.appendCore(parts, core, level+1)
	}
	return t.appendGroups(parts, last, level)
}

func (t *mergeTree) appendCore(parts []agg.Slot, run entryRun, level int) []agg.Slot {
	from, to := run[0].slice.last, run[len(run)-1].slice.last
	if l := t.level(level); l.core != absent && l.coreFrom == from && l.coreTo == to {
		return append(parts, l.core)
	}
	n := len(parts)
	parts = t.condense(t.appendParts(parts, run, level), n)
	l := t.level(level)
	t.free(&l.core)
	l.core, l.coreFrom, l.coreTo = parts[n], from, to
	return parts
}

// appendGroups appends one accumulator for each group in a run.
func (t *mergeTree) appendGroups(parts []agg.Slot, run entryRun, level int) []agg.Slot {
	if level == 0 {
		return run.appendSlots(parts)
	}
	for len(run) > 0 {
		var group entryRun
		group, run = run.cutGroup(level)
		parts = t.appendGroup(parts, group, level)
	}
	return parts
}

func (t *mergeTree) appendGroup(parts []agg.Slot, group entryRun, level int) []agg.Slot {
	// A group with one member needs no accumulator of its own, so there are fewer of these than entries.
	if len(group) == 1 || level > 1 && groupOf(group[0].slice, level-1) == groupOf(group[len(group)-1].slice, level-1) {
		return t.appendGroups(parts, group, level-1)
	}
	number := groupOf(group[0].slice, level)
	at, found := t.level(level).find(number)
	if found {
		return append(parts, t.level(level).groups[at].slot)
	}
	n := len(parts)
	parts = t.condense(t.appendGroups(parts, group, level-1), n)
	l := t.level(level)
	l.groups = slices.Insert(l.groups, at, mergedGroup{number, parts[n]})
	return parts
}

// condense replaces parts[from:] with a new accumulator. A merge that panics leaves none behind.
func (t *mergeTree) condense(parts []agg.Slot, from int) []agg.Slot {
	slot := t.table.New()
	unfinished := slot
	defer t.free(&unfinished)
	for _, part := range parts[from:] {
		_ = t.table.Merge(slot, part) // it fails only for an invalid aggregate, or with one slot twice
	}
	unfinished = absent
	return append(parts[:from], slot)
}

// level's result is valid until a higher level is asked for.
func (t *mergeTree) level(level int) *mergeLevel {
	for len(t.levels) < level {
		t.levels = append(t.levels, mergeLevel{core: absent})
	}
	return &t.levels[level-1]
}

func (l *mergeLevel) find(number int64) (at int, found bool) {
	if len(l.groups) == 0 || number < l.groups[0].number {
		return 0, false
	}
	// Without holes, the number tells the position.
	if at := uint64(number - l.groups[0].number); at < uint64(len(l.groups)) && l.groups[at].number == number {
		return int(at), true
	}
	return slices.BinarySearchFunc(l.groups, number, func(g mergedGroup, number int64) int { return cmp.Compare(g.number, number) })
}

// forget frees all that was merged from a slice, which has changed or is gone. The tree may be nil.
func (t *mergeTree) forget(slice *timeSlice) {
	if t == nil {
		return
	}
	for i := range t.levels {
		l := &t.levels[i]
		if l.coreFrom <= slice.last && slice.last <= l.coreTo {
			t.free(&l.core)
		}
		at, found := l.find(groupOf(slice, i+1))
		if !found {
			continue
		}
		t.table.Free(l.groups[at].slot)
		if at == 0 {
			l.groups = l.groups[1:]
		} else {
			l.groups = slices.Delete(l.groups, at, at+1)
		}
	}
}

// release frees all that the tree holds.
func (t *mergeTree) release() {
	for i := range t.levels {
		t.free(&t.levels[i].core)
		for _, group := range t.levels[i].groups {
			t.table.Free(group.slot)
		}
	}
	t.levels = nil
}

func (t *mergeTree) free(slot *agg.Slot) {
	if *slot != absent {
		t.table.Free(*slot)
		*slot = absent
	}
}

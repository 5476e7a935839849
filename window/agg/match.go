package agg

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/upgrade"
)

// part is an entry of a layout, with the entries that it holds.
type part struct {
	entry
	parts []*part
	// label is what reports call it.
	label string
	// column is its place in its queue, and leaf its place among a table's leaves.
	column, leaf int
	// now is the current part that takes over a saved one, if there is one. That one is taken.
	now   *part
	taken bool
}

// inQueue reports whether a queue has a column for the part. It needs none to count.
func (p *part) inQueue() bool { return p.kind != "Count(struct {})" && p.kind != "Optional(struct {})" }

// blocks returns how many a leaf saves for so many slots.
func (p *part) blocks(slots int) int {
	if p.kind == groupKind {
		return 2
	}
	return (slots + chunkLen - 1) / chunkLen
}

// parseParts reads a layout up to its end, or a closer, and returns the rest.
func parseParts(layout []string, outer *part, depth int) (parts []*part, rest []string) {
	for columns := 0; len(layout) > 0 && layout[0] != closer && depth < codec.MaxDepth; {
		p := &part{entry: entryOf(layout[0]), column: columns}
		p.label = p.given
		if p.given == "" {
			p.label = outer.label
		}
		if p.given == "" && outer.given == "" {
			p.label = joinNames(outer.label, p.path)
		}
		switch layout = layout[1:]; p.kind {
		case whereKind:
			p.parts, layout = parseParts(layout, &part{entry: entry{given: cmp.Or(p.given, outer.given)}, label: p.label}, depth+1)
		case groupKind: // its own table reports on these, and knows no outer name
			p.parts, layout = parseParts(layout, &part{}, depth+1)
		}
		if p.inQueue() {
			columns++
		}
		parts = append(parts, p)
	}
	return parts, layout[min(1, len(layout)):]
}

// leavesOf numbers and lists the parts that have a cell in a table.
func leavesOf(parts, leaves []*part) []*part {
	for _, p := range parts {
		if p.kind == whereKind {
			leaves = leavesOf(p.parts, leaves)
		} else {
			p.leaf, leaves = len(leaves), append(leaves, p)
		}
	}
	return leaves
}

// match says which aggregate each saved accumulator is for.
type match struct {
	// parts and leaves are the saved ones.
	parts, leaves []*part
	// width counts the current leaves, and added marks those that were not saved.
	width int
	added gaps
}

func matchLayouts(saved, current []string, rules *upgrade.Rules) (m match, err error) {
	m.parts, _ = parseParts(saved, &part{}, 0)
	m.leaves = leavesOf(m.parts, nil)
	if slices.Equal(saved, current) {
		m.width = len(m.leaves)
		unchanged(m.parts)
		return m, nil
	}
	parts, _ := parseParts(current, &part{}, 0)
	leaves := leavesOf(parts, nil)
	if err := pair(m.parts, parts); err != nil {
		return m, err
	}
	m.width, m.added = len(leaves), gapsWhere(len(leaves), func(leaf int) bool { return !leaves[leaf].taken && !leaves[leaf].supplements() })
	gone, _ := fates(m.parts, nil, nil)
	added, kept := fates(parts, nil, nil)
	if len(gone)+len(added) > 0 && !rules.Asked() {
		return m, fmt.Errorf("agg: %w: the saved state holds [%s], but this is [%s]", upgrade.ErrAggregates, spell(saved), spell(current))
	}
	note := func(fate upgrade.Fate, labels, but []string) {
		for _, label := range labels {
			if !slices.Contains(but, label) {
				rules.Note(fate, "aggregate "+label)
			}
		}
	}
	if len(gone)+len(added) > 0 || !slices.IsSortedFunc(m.leaves, func(a, b *part) int { return a.now.leaf - b.now.leaf }) {
		rules.Reshape()
		note(upgrade.Kept, kept, added)
		note(upgrade.Started, added, nil)
		note(upgrade.Dropped, gone, nil)
	}
	return m, nil
}

func unchanged(parts []*part) {
	for _, p := range parts {
		p.now = p
		unchanged(p.parts)
	}
}

// fates lists the labels of the innermost parts that have no counterpart, and of those that have.
func fates(parts []*part, alone, paired []string) (_, _ []string) {
	for _, p := range parts {
		switch label := cmp.Or(p.label, p.kind); {
		case len(p.parts) > 0:
			alone, paired = fates(p.parts, alone, paired)
		case p.supplements():
		case p.now == nil && !p.taken:
			alone = append(alone, label)
		default:
			paired = append(paired, label)
		}
	}
	return alone, paired
}

func spell(layout []string) string {
	items := make([]string, len(layout))
	for i, item := range layout {
		e := entryOf(item)
		items[i] = strings.TrimPrefix(e.name()+": "+e.kind, ": ")
	}
	return strings.Join(items, ", ")
}

var errAmbiguous = fmt.Errorf("agg: %w, and some of one kind were saved without names of their own, so they cannot be told apart; "+
	"first resume with them as they were, each in a Field or Named", upgrade.ErrAggregates)

// pair gives each saved part the current one of its name and kind. One that was
// saved without a name may have gained any that no saved part has.
func pair(saved, current []*part) error {
	named := func(name string) func(*part) bool { return func(p *part) bool { return p.name() == name } }
	sameKind := func(a, b *part) bool { return a.kind == b.kind }
	for _, p := range saved {
		namesakes := matching(saved, named(p.name()))
		candidates := matching(current, func(c *part) bool {
			return c.name() == p.name() || p.name() == "" && !slices.ContainsFunc(saved, named(c.name()))
		})
		ofKind := func(other *part) bool { return sameKind(p, other) }
		twins, heirs := matching(namesakes, ofKind), matching(candidates, ofKind)
		if len(heirs) == 0 {
			continue
		}
		// Order tells twins apart only while nothing around them has moved.
		if len(twins)+len(heirs) > 2 && !slices.EqualFunc(namesakes, candidates, sameKind) {
			return errAmbiguous
		}
		p.now = heirs[slices.Index(twins, p)]
		p.now.taken = true
		if err := pair(p.parts, p.now.parts); err != nil {
			return err
		}
	}
	return nil
}

func matching(parts []*part, matches func(*part) bool) []*part {
	return slices.DeleteFunc(slices.Clone(parts), func(p *part) bool { return !matches(p) })
}

// gapsNow returns the gaps of a slot that was saved with some, or none.
func (m *match) gapsNow(saved gaps) gaps {
	if saved == "" {
		return m.added
	}
	return m.added.union(gapsWhere(m.width, func(leaf int) bool {
		return slices.ContainsFunc(m.leaves, func(p *part) bool { return p.now != nil && p.now.leaf == leaf && saved.has(p.leaf) })
	}))
}

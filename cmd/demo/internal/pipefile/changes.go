package pipefile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/rowkey"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
)

// Between steps, a change is a row whose column op says what it does, and whose other columns include its key.
const opColumn = "op"

var pairColumns = []string{"left_row", "right_row"}

// changeKey reports whether an input gets changes, and the columns that are their key.
func (s *step) changeKey(input string) (columns []string, changes bool) {
	if feeds := s.feeds(input); len(feeds) > 0 {
		return s.plan.changeKeyOf(feeds[0].from)
	}
	return nil, false
}

// changeKeyOf is the same for an output. It reads only the file, as the step may not have been built yet.
func (p *plan) changeKeyOf(from end) (columns []string, changes bool) {
	if from.port != "out" {
		return nil, false
	}
	if known, asked := p.changeKeys[from.step]; asked {
		return known, known != nil
	}
	p.changeKeys[from.step] = nil // for a loop
	s := &step{value: p.get("operators").get(from.step), plan: p}
	switch s.string("kind") {
	case "changes", "latest", "running":
		columns = append([]string{}, s.strings("by")...)
	case "running-top":
		columns = append(s.strings("by"), "rank")
	case "running-join":
		_, left := s.changeKey("left")
		if _, right := s.changeKey("right"); left || right || s.bool("outer") || s.has("ttl") {
			columns = pairColumns
		}
	case "map":
		columns, _ = s.changeKey("in")
	}
	p.changeKeys[from.step] = columns
	return columns, columns != nil
}

// checkChanges refuses to take changes for plain rows, or to drop their sender alone. Either would lose their removals.
func (p *plan) checkChanges() {
	for _, l := range p.links {
		ids, changes := p.changeKeyOf(l.from)
		if !changes || !l.wired {
			continue
		}
		s, needed := p.step(l.to.step), append([]string{opColumn}, ids...)
		among := func(names []string) func(string) bool {
			return func(name string) bool { return typesys.FindName(names, name) >= 0 }
		}
		var fault string
		switch kind := s.kind.name; {
		case kind == "discard", kind == "jetstream-sink", kind == "kafka-sink", kind == "mqtt-sink", kind == "format":
		case kind == "file-sink":
			if s.has("columns") && slices.ContainsFunc(needed, func(name string) bool { return !among(s.strings("columns"))(name) }) {
				fault = fmt.Sprintf("its columns must include %q, or the file could not express a removal", needed)
			} else if slices.ContainsFunc(s.strings("partition-by"), func(name string) bool { return !among(ids)(name) }) {
				fault = fmt.Sprintf("partition-by may name only their key, %q, or a row that changes would stay in its old file too", ids)
			}
		case kind == "lookup" && l.to.port == "table" && !s.isTimed("table"):
			fault = "a table without times cannot express the removal of a row; put an event-time before it"
		case kind != "map" && !s.kind.takesChanges && (kind != "lookup" || l.to.port != "table"):
			fault = fmt.Sprintf("a %s cannot express the removal of a row", kind)
		case len(s.feeds(l.to.port)) > 1:
			fault = "an input of changes can have only one connection"
		case kind == "map":
			changed := s.strings("drop")
			for _, v := range s.get("set").parts {
				changed = append(changed, v.name)
			}
			if s.has("select") || slices.ContainsFunc(changed, among(needed)) {
				fault = fmt.Sprintf("a map of changes must leave %q alone; use set and drop on the other columns", needed)
			}
		}
		if fault != "" {
			p.add(l.to.at, "%s: %s sends changes, and %s", s.name, l.from.step, fault)
		}
		p.checkDrop(l)
	}
}

func (s *step) withoutOp(input string) columns {
	if _, changes := s.changeKey(input); changes {
		return without([]string{opColumn}, s.from(input))
	}
	return s.from(input)
}

func sameRow(r row) (row, error) { return r, nil }

func opOf(r row) (op ops.Op, _ error) {
	err := op.UnmarshalText([]byte(r.Get(opColumn).String()))
	return op, err
}

// changingRows returns an input, of plain rows or of changes, as the values that read makes of those that match the step's where.
func changingRows[T any](s *step, input string, keyOf func(T) key, read func(row) (T, error)) ops.Rows[key, T] {
	rows, convert, wanted := s.entry(input), checked(s.get("compute"), read), func(row) bool { return true }
	if s.has("where") {
		wanted = s.condition(s.get("where"), s.from(input))
	}
	ids, changes := s.changeKey(input)
	if !changes {
		values := ops.FilterMap(rows, func(r row) (value T, _ bool) {
			if !wanted(r) {
				return value, false
			}
			return convert(r), true
		})
		s.reads(s.adopt(values.Operator(), s.name+stageMark+"read "+input))
		return ops.KeyBy(values, keyOf)
	}
	readOp := checked(value{name: opColumn}, opOf)
	edits := ops.Map(rows, func(r row) ops.Change[key, T] {
		c := ops.Change[key, T]{Op: readOp(r), Key: rowkey.Of(r, ids)}
		if c.Op != ops.Remove && !wanted(r) {
			c.Op = ops.Remove
		}
		if r = omit(r, []string{opColumn}); c.Op == ops.Remove {
			c.Value, _ = read(r) // a removal goes by its key, so its values need not be usable
		} else {
			c.Value = convert(r)
		}
		return c
	})
	s.adopt(edits.Operator(), s.name+stageMark+"read "+input)
	return ops.GroupBy(edits, keyOf)
}

// sendChanges makes the step's operator of changes, and its output of their rows.
func sendChanges[K comparable, V any](s *step, changes weir.Stream[ops.Change[K, V]], known columns, rowOf func(K, V) row) {
	s.main(changes.Operator())
	s.yields("out", together(exactly(opColumn), known))
	const taken = "a column is named op, which is the name of what a change does; rename it with a map"
	s.plan.whenWired = append(s.plan.whenWired, func() {
		s.require(known() == nil || typesys.FindName(known().names, opColumn) < 0, s.value, taken)
	})
	var seen, names []string
	s.after("out", "rows", ops.Map(changes, func(c ops.Change[K, V]) row {
		r := rowOf(c.Key, c.Value)
		if names == nil || !slices.Equal(seen, r.Names()) {
			if typesys.FindName(r.Names(), opColumn) >= 0 {
				panic(failOn(r, opColumn, errors.New(taken)))
			}
			seen, names = r.Names(), append([]string{opColumn}, r.Names()...)
		}
		values := append(make([]typesys.Value, 0, len(names)), typesys.TextValue(c.Op.String()))
		for _, v := range r.All() {
			values = append(values, v)
		}
		return typesys.NewRow(names, values).WithOrigin(r.Input(), r.Line())
	}).Operator())
}

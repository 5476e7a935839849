package pipefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/rowkey"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
)

func lookupKind() kind {
	return kind{name: "lookup", help: "Adds the columns of a table's row. A table with event times gives the version as of each row's time; any other is read to its end first.",
		ports: "in, table → out, unmatched, late", pinned: []string{"on"}, build: buildLookup, settings: []setting{
			required("on", namesTo(column()), "Each column of the key, with the table's column that must have the same text."),
		}}
}

func buildLookup(s *step) {
	var own, theirs []string
	for _, v := range s.get("on").parts {
		own, theirs = append(own, v.name), append(theirs, v.text)
		s.uses(v, s.from("in"), v.name)
		s.uses(v, s.from("table"), v.text)
	}
	s.require(len(own) > 0, s.get("on"), "on names no column; write on: {device: id}")
	rows, tableKey := ops.KeyBy(s.entry("in"), func(r row) key { return rowkey.Of(r, own) }), func(r row) key { return rowkey.Of(r, theirs) }
	var found weir.Stream[ops.Joined[row, row]]
	var late weir.Stream[row]
	if s.isTimed("table") {
		if ids, changes := s.changeKey("table"); changes {
			s.require(slices.EqualFunc(slices.Sorted(slices.Values(ids)), slices.Sorted(slices.Values(theirs)), sameName), s.get("on"),
				fmt.Sprintf("a table of changes must be looked up by its own key, %q; put a latest with every: 0s before it", ids))
		}
		found, late = ops.LookupAsOf(rows, changingRows(s, "table", tableKey, sameRow))
	} else {
		found = ops.Lookup(rows, ops.KeyBy(s.entry("table"), tableKey))
	}
	s.main(found.Operator())

	op, w := weir.NewOperator(s.plan.pipeline, "rows").Stateless(), &widener{}
	out, unmatched := weir.NewOutput[row](op, "out", weir.Preserving), weir.NewOutput[row](op, "unmatched", weir.Preserving)
	op.Persist("unmatched", &s.unmatched)
	weir.NewInput(op, "in", found).OnTuple(func(pair ops.Joined[row, row]) error {
		if pair.HasRight || !unmatched.Connected() {
			out.Submit(w.widen(pair.Left, pair.Right))
		} else {
			unmatched.Submit(pair.Left)
		}
		if !pair.HasRight {
			s.unmatched.Add(cli.Place{Input: pair.Left.Input(), Line: pair.Left.Line()})
		}
		return nil
	})
	s.after("out", "rows", op)
	s.expose(&s.moreOutputs, "unmatched", op.Name()+".unmatched")
	if late.Pipeline() == nil {
		s.expose(&s.moreOutputs, "late", op.Name()+".late")
		weir.NewOutput[row](op, "late", weir.Free) // nothing is late for a table without times
	} else {
		s.exit("late", late)
	}
	s.passes()
	added := remembered(func() *columnSet { return w.describe(s.from("in")(), s.withoutOp("table")()) })
	s.yields("out", together(s.from("in"), added))
	s.plan.whenWired = append(s.plan.whenWired, func() { added() })
}

// widener adds a table's columns to rows. It is for one goroutine at a time.
type widener struct {
	// taken and known are the columns that the rows and the table are known to have.
	taken, known []string
	// names is the result for a row and a table's row with the names in seen, as most have.
	names []string
	seen  [2][]string
}

// describe notes what is known of the columns, and returns those that are added.
func (w *widener) describe(rows, table *columnSet) *columnSet {
	if rows == nil || table == nil {
		return nil
	}
	w.taken, w.known = rows.names, table.names
	return &columnSet{names: w.added(nil, table.names), header: table.header, others: func(name string) bool {
		for !table.has(name) {
			rest, prefixed := strings.CutPrefix(name, cli.LookupPrefix)
			if !prefixed || !rows.has(rest) {
				return false
			}
			name = rest
		}
		return true
	}}
}

func (w *widener) added(own, table []string) []string {
	names := slices.Clone(table)
	for i, name := range names {
		for typesys.FindName(own, name) >= 0 || typesys.FindName(w.taken, name) >= 0 || name != table[i] && typesys.FindName(names, name) >= 0 {
			name = cli.LookupPrefix + name
		}
		names[i] = name
	}
	return names
}

// widen gives a row without a match the known columns, with no values.
func (w *widener) widen(r, found row) row {
	table := found.Names()
	if table == nil {
		table = w.known
	}
	if w.names == nil || !slices.Equal(r.Names(), w.seen[0]) || !slices.Equal(table, w.seen[1]) {
		w.names, w.seen = slices.Concat(r.Names(), w.added(r.Names(), table)), [2][]string{r.Names(), table}
	}
	values := make([]typesys.Value, 0, len(w.names))
	for _, part := range [...]row{r, found} {
		for _, v := range part.All() {
			values = append(values, v)
		}
	}
	for len(values) < len(w.names) {
		values = append(values, typesys.NullValue())
	}
	return typesys.NewRow(w.names, values).WithOrigin(r.Input(), r.Line())
}

// isTimed reports whether an event-time operator lies before an input.
func (s *step) isTimed(input string) bool {
	seen := map[string]bool{}
	for links := s.feeds(input); len(links) > 0; links = links[1:] {
		if from := links[0].from; !seen[from.step] && from.port != errorsPort {
			if s.plan.get("operators").get(from.step).string("kind") == "event-time" {
				return true
			}
			seen[from.step], links = true, append(links, s.plan.linksTo[from.step]...)
		}
	}
	return false
}

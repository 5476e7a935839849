package pipefile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/cmd/demo/internal/rowkey"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pattern"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
)

type (
	recent      = expr.Recent
	matchedRows = []ops.NamedTuple[recent]
)

func sequenceKinds() []kind {
	by := optional("by", listOf(column()), "The key. Each key's rows are a sequence of their own.")
	return []kind{
		{name: "ordered", help: "Puts rows in event-time order, and computes columns from each key's earlier rows.",
			ports: "in → out, late", pinned: []string{"by"}, build: buildOrdered, settings: []setting{
				by,
				optional("set", namesTo(expression()), "Adds or replaces these columns. They may use `lag(x)`, `lag(x, n)` and aggregates."),
				optional("last", between(1, mostRecent), "How many of the key's rows an aggregate covers, with the row itself."),
			}},
		{name: "silence", help: "Sends the key, `last_seen` and `alert_at` once for each gap in a key's rows.",
			ports: "in → out, late", pinned: []string{"by"}, build: buildSilence, settings: []setting{
				by, required("after", duration(), "The shortest gap, in event time."),
			}},
		{name: "match", help: "Finds a pattern in each key's rows. Sends the key, `match_start`, `match_end`, `rows` and the computed columns.",
			ports: "in → out, timeouts, late", pinned: []string{"by", "define"}, build: buildMatch, settings: []setting{
				by,
				required("pattern", textual("pattern", pattern.Compile), "A regular expression over names, such as `small{3,} big`."),
				optional("define", namesTo(condition()), "What a row must match to fit each name. A name without a condition fits every row."),
				required("within", duration(), "The last row of a match is less than this after its first."),
				optional("gaps", boolean(), "Ignore the rows that fit no name."),
				optional("compute", namesTo(expression()), "Further columns, as in `tries: count(small)` or `last(big.amount)`."),
			}},
	}
}

const mostRecent = 100_000

func (s *step) sequence(v value, names []string, self string) *expr.Sequence {
	compiled, err := s.newScope().CompileSequence(v.text, names, self)
	s.fault(v, err)
	s.uses(v, s.from("in"), compiled.Columns...)
	return compiled
}

// evaluated fails the newest row where an expression gives an error.
func evaluated[V any](name string, evaluate func(recent, matchedRows) (V, error), rows recent, matched matchedRows) V {
	result, err := evaluate(rows, matched)
	if err == nil {
		return result
	}
	newest := rows[len(rows)-1]
	if cell, known := errors.AsType[*expr.NotNumberError](err); known && !holds(newest, cell.Text) {
		err = pattern.EarlierRowError{Err: err}
	}
	panic(fault.BadTuple(failOn(newest, name, err)))
}

func holds(r row, text string) bool {
	for _, v := range r.All() {
		if v.String() == text {
			return true
		}
	}
	return false
}

// keyedRows is [step.keyed] for an operator whose first stage the file cannot name.
func (s *step) keyedRows() ops.Keyed[key, row] {
	return ops.KeyBy(s.entry("in"), s.keyOf(s.get("by"), s.from("in")))
}

func (s *step) sendLate(late weir.Stream[row]) {
	s.exit("late", late)
	s.yields("late", s.from("in"))
}

// computedRow has a failure if its row is sound by itself. Such a row must still be kept, or an earlier
// one that is at fault would never be pushed out. So it fails only at the next stage.
type computedRow struct {
	Row     row
	Failure string
}

func (c computedRow) orFail() row {
	if c.Failure != "" {
		panic(failureOf(c.Row, errors.New(c.Failure)))
	}
	return c.Row
}

// Wrapped implements [fault.Wrapper].
func (c computedRow) Wrapped() fault.Wrapped { return fault.Wrapped{Tuple: c.Row} }

func buildOrdered(s *step) {
	settings, last, kept := s.get("set").parts, s.int("last"), 1
	var names []string
	var columns []*expr.Sequence
	for _, v := range settings {
		column := s.sequence(v, nil, "")
		s.require(!column.ReadsRun || s.has("last"), v, "an aggregate needs last, the number of rows that it covers")
		names, columns, kept = append(names, v.name), append(columns, column), max(kept, last, column.Lag+1)
	}
	compute := func(rows recent) (result row, err error) {
		covered := make(matchedRows, min(last, len(rows)))
		for i := range covered {
			covered[i].Tuple = rows[:len(rows)-len(covered)+i+1]
		}
		result = rows[len(rows)-1]
		for i, column := range columns {
			v, err := column.Eval(rows, covered)
			if err != nil {
				return result, failOn(result, names[i], err)
			}
			result = result.With(names[i], v)
		}
		return result, nil
	}
	rows, late := ops.Recent(s.keyedRows(), kept, func(rows recent) computedRow {
		result, err := compute(rows)
		if err == nil {
			return computedRow{Row: result}
		}
		newest := rows[len(rows)-1:]
		if _, alone := compute(newest); alone != nil || !fault.Retriable(err) {
			panic(err)
		}
		return computedRow{newest[0], errors.Unwrap(err).Error()}
	})
	s.main(rows.Operator())
	s.after("out", "rows", ops.Map(rows, computedRow.orFail).Operator())
	s.sendLate(late)
	s.yields("out", together(s.from("in"), exactly(names...)))
}

// keyedRow returns a function that makes rows of the key's columns and then the named ones.
func (s *step) keyedRow(named ...string) func(k key, values ...typesys.Value) row {
	names := slices.Concat(s.strings("by"), named)
	s.requireDistinct(names)
	s.yields("", exactly(names...))
	return func(k key, values ...typesys.Value) row {
		all := make([]typesys.Value, 0, len(names))
		for text := range k.Fields {
			all = append(all, typesys.TextValue(text))
		}
		return typesys.NewRow(names, append(all, values...))
	}
}

func (s *step) requireDistinct(names []string) {
	for i, name := range names {
		s.require(slices.Index(names, name) == i, s.get("compute"), fmt.Sprintf("two output columns are named %q", name))
	}
}

func buildSilence(s *step) {
	alerts, late := ops.Silence(s.keyedRows(), s.duration("after"))
	s.main(alerts.Operator())
	rowOf, zone := s.keyedRow("last_seen", "alert_at"), s.zone()
	s.after("out", "rows", ops.Map(alerts, func(a ops.Silent[key]) row {
		return rowOf(a.Key, expr.TimeValue(a.LastSeen, zone), expr.TimeValue(a.AlertAt, zone))
	}).Operator())
	s.sendLate(late)
}

// pattern reads the step's pattern. It returns its names, and how far its conditions look back.
func (s *step) pattern() (p ops.Pattern[recent], names []string, lag int) {
	p = ops.Pattern[recent]{
		Text: s.get("pattern").text, Within: s.duration("within"), Gaps: s.bool("gaps"),
		Define: map[string]func(recent) bool{}, Relate: map[string]func(recent, matchedRows) bool{},
	}
	if program := as[*pattern.Program](s.get("pattern")); program != nil {
		names = program.Names
	}
	for _, v := range s.get("define").parts {
		if names != nil && !slices.Contains(names, v.name) {
			s.fault(v, fmt.Errorf("in the pattern %w", unknown("name", v.name, names)))
		}
		condition := s.sequence(v, names, v.name)
		if lag = max(lag, condition.Lag); condition.ReadsRun {
			p.Relate[v.name] = func(rows recent, before matchedRows) bool { return evaluated(v.name, condition.Match, rows, before) }
		} else {
			p.Define[v.name] = func(rows recent) bool { return evaluated(v.name, condition.Match, rows, nil) }
		}
	}
	return p, names, lag
}

func buildMatch(s *step) {
	p, names, lag := s.pattern()
	columns := []string{"match_start", "match_end", "rows"}
	var computed []*expr.Sequence
	for _, v := range s.get("compute").parts {
		column := s.sequence(v, names, "")
		columns, computed, lag = append(columns, v.name), append(computed, column), max(lag, column.Lag)
	}
	var rows weir.Stream[recent]
	var late weir.Stream[row]
	if lag > 0 {
		rows, late = ops.Recent(s.keyedRows(), lag+1, func(rows recent) recent { return rows })
	} else {
		rows = ops.Map(s.entry("in"), func(r row) recent { return recent{r} })
	}
	s.adopt(rows.Operator(), s.name+stageMark+"recent")
	by := s.strings("by")
	if lag == 0 {
		s.names(s.get("by"), s.from("in"))
	}
	found := ops.Match(ops.KeyBy(rows, func(rows recent) key { return rowkey.Of(rows[len(rows)-1], by) }), p)
	s.main(found.Matches.Operator())
	if lag == 0 {
		late = ops.Map(found.Late, func(rows recent) row { return rows[0] })
		s.adopt(late.Operator(), s.name+stageMark+"late rows")
	}
	rowOf, zone := s.keyedRow(columns...), s.zone()
	describe := func(f ops.Found[key, recent]) row {
		values := []typesys.Value{expr.TimeValue(f.Start, zone), expr.TimeValue(f.End, zone), typesys.IntValue(int64(len(f.Tuples)))}
		for _, column := range computed {
			values = append(values, evaluated(columns[len(values)], column.Eval, f.Tuples[len(f.Tuples)-1].Tuple, f.Tuples))
		}
		return rowOf(f.Key, values...)
	}
	s.after("out", "rows", ops.Map(found.Matches, describe).Operator())
	// A partial match costs as much to describe as it is long, so none is made for nothing.
	if s.connected("timeouts") {
		s.after("timeouts", "timeouts", ops.Map(found.Timeouts, describe).Operator())
	}
	s.sendLate(late)
}

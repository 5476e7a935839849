package pipefile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/cmd/demo/internal/rowkey"
	"github.com/weir/weir/cmd/demo/internal/span"
	"github.com/weir/weir/cmd/demo/internal/ui"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/connect/live"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window"
)

func windowKinds() []kind {
	windowSetting := required("window", windowForm(), "Which rows belong together.")
	bySetting := optional("by", listOf(column()), "The key. Each key has windows of its own.")
	return []kind{
		{name: "event-time", help: "Gives each row an event time, and the stream a watermark.",
			ports: "in → out", pinned: []string{"column", "time-format", "zone"}, build: buildEventTime, settings: []setting{
				required("column", column(), "Holds the time."),
				optional("time-format", timeFormat(), timeFormatHelp),
				optional("zone", zone(), "The zone of times that carry no offset."),
				optional("lag", duration(), "How far rows may be out of order. Without it, windows close only at the end of input."),
				optional("max-jump", duration(), "A lone row further ahead than this does not move the watermark."),
				optional("max-ahead", duration(), "A row further ahead of the wall clock than this goes to the error output."),
				optional("idle", duration(), "An input that is silent for this long stops holding the watermark back."),
				optional("minimum-gap", duration(), "The least distance between two watermarks.").or("1ms"),
			}},
		{name: "aggregate", help: "Computes columns for each key and window. Event-time windows add `window_start` and `window_end`.",
			ports: "in → out, late", pinned: []string{"by", "group-by", "compute", "zone"}, upgradable: []string{"compute"}, build: buildAggregate, settings: []setting{
				windowSetting, bySetting,
				computeSetting(),
				optional("emit-every", duration(), "Also send the results so far after each such step of event time, with the column `as_of`."),
				optional("group-by", listOf(column()), "Splits each firing further. Groups share their key's window."),
				optional("incomplete", boolean(), "Let a sliding window fire before it has been full."),
				optional("mark-partial", boolean(), "Add the column `partial`, which is true where a window lacks some of its rows."),
				optional("fire-evicted", boolean(), "Fire a tumbling window's partition when it is evicted."),
			}},
		{name: "top-n", help: "Keeps the best rows between two window markers, and adds the column `rank`.",
			ports: "in → out", pinned: []string{"n", "rank", "ties"}, build: buildTopN, settings: []setting{
				required("n", atLeast(1), "How many."),
				required("rank", column(), "The column whose greatest values win."),
				optional("ties", listOf(column()), "Ties go to the smaller value in these columns."),
			}},
		{name: "sort", help: "Orders each window's rows. Missing values come first, then text, then times in their order, then numbers by value.",
			ports: "in → out, late", pinned: []string{"by", "order"}, build: buildSort, settings: []setting{
				windowSetting, bySetting,
				required("order", listOf(section("sort order",
					required("column", column(), "The column to compare."),
					optional("descending", boolean(), "Greatest first."),
				).shortFor("column")), "The columns to sort by."),
			}},
	}
}

func buildEventTime(s *step) {
	name := s.string("column")
	s.uses(s.get("column"), s.from("in"), s.get("column").text)
	parser, err := file.NewTimeParser(s.string("time-format"), s.zone(s.value))
	s.fault(s.get("time-format"), err)
	options := []weir.TimeOption{weir.UntilEnd()}
	if s.has("lag") {
		options = []weir.TimeOption{
			weir.Lag(s.duration("lag")), weir.MaxJump(s.duration("max-jump")), weir.IdleTimeout(s.duration("idle")), weir.MinimumGap(s.duration("minimum-gap")),
		}
	}
	options = append(options, weir.MaxAhead(s.duration("max-ahead")))
	for _, other := range []string{"idle", "max-jump", "minimum-gap"} {
		s.require(s.has("lag") || !s.has(other), s.get(other), other+" needs lag, as without it windows close only at the end of input")
	}
	timeOf := checked(value{name: fmt.Sprintf("field %q", name)}, func(r row) (int64, error) { return parser.Parse(r.Get(name).String()) })
	s.reads(s.main(weir.EventTimeUnix(s.rows(), timeOf, time.Nanosecond, options...).Operator()))
	s.passes()
}

// tuple is a row with the arguments of its aggregates worked out.
type tuple = expr.Tuple[head]

type head struct {
	Key, Group key
	Row        row
}

func computeSetting() setting {
	return optional("compute", namesTo(text("aggregate expression")), "The output columns, as in `total: sum(price)`. The default is `count: count()`.")
}

func (s *step) aggregates(scope *expr.Scope) *expr.Aggregates {
	aggregates := expr.NewAggregates(scope)
	computed := s.get("compute").parts
	if len(computed) == 0 {
		computed = []value{{name: "count", text: "count()"}}
	}
	for _, v := range computed {
		known := len(scope.Fields())
		s.fault(v, aggregates.Add(v.name, v.text))
		s.uses(v, s.from("in"), scope.Fields()[known:]...)
	}
	return aggregates
}

// computedNames lists the columns under compute, also those with a fault.
func (s *step) computedNames() (names []string) {
	for _, v := range s.get("compute").parts {
		names = append(names, v.name)
	}
	if names == nil {
		return []string{"count"}
	}
	return names
}

func buildAggregate(s *step) {
	in, scope, names := s.from("in"), s.newScope(), s.computedNames()
	aggregates := s.aggregates(scope)
	spec := s.window(s.get("window"), s.has("by"), func(name string, size float64) (window.Policy, error) {
		s.uses(s.get("window"), in, name)
		slot, err := aggregates.Measure(name)
		return window.Delta(func(t tuple) float64 { return t.Number(slot).Float() }, size), err
	}, window.Tumbling(window.Count(1)))
	keyOf, groupOf := s.keyOf(s.get("by"), in), s.keyOf(s.get("group-by"), in)

	extractor := expr.NewExtractor[head](aggregates)
	tuples := ops.Map(s.rows(), checked(s.get("compute"), func(r row) (tuple, error) {
		t := tuple{Head: head{keyOf(r), groupOf(r), r}}
		err := extractor.Extract(scope.Values(r), &t)
		return t, err
	}))
	s.reads(s.before("in", "read", tuples.Operator()))

	rows, late := s.aggregate(tuples, spec, aggregates, s.resultMaker(spec, names))
	s.after("out", "rows", rows.Operator())
	s.after("late", "late", ops.Map(late, func(t tuple) row { return t.Head.Row }).Operator())
	s.yields("late", in)
	s.plot(rows, names[0])
}

func (s *step) aggregate(tuples weir.Stream[tuple], spec window.Spec, aggregates *expr.Aggregates, maker resultMaker) (weir.Stream[row], weir.Stream[tuple]) {
	var options []ops.AggregateOption
	if s.bool("incomplete") {
		options = append(options, ops.IncompleteWindows())
	}
	if s.bool("fire-evicted") {
		options = append(options, ops.EvictedPartitions())
	}
	keyed, fold := ops.KeyBy(tuples, func(t tuple) key { return t.Head.Key }), expr.Fold[head](aggregates)
	if s.has("emit-every") {
		s.require(!s.has("group-by") && len(options) == 0, s.get("emit-every"), "emit-every goes with none of group-by, incomplete and fire-evicted")
		results, late := ops.AggregateEarly(keyed, spec, s.duration("emit-every"), fold)
		s.main(results.Operator())
		return ops.Map(results, func(r ops.Early[key, []typesys.Value]) row {
			return maker(r.Start, r.End, r.AsOf, r.Key, r.Value, r.Partial)
		}), late
	}
	if s.has("group-by") {
		results, late := ops.AggregateGroups(keyed, spec, func(t tuple) key { return t.Head.Group }, fold, options...)
		s.main(results.Operator())
		return ops.Map(results, func(r ops.Result[key, ops.Group[key, []typesys.Value]]) row {
			return maker(r.Start, r.End, r.End, r.Key+r.Value.Key, r.Value.Value, r.Partial)
		}), late
	}
	results, late := ops.Aggregate(keyed, spec, fold, options...)
	s.main(results.Operator())
	return ops.Map(results, func(r ops.Result[key, []typesys.Value]) row {
		return maker(r.Start, r.End, r.End, r.Key, r.Value, r.Partial)
	}), late
}

// resultMaker makes the row of one result.
type resultMaker func(start, end, asOf time.Time, k key, computed []typesys.Value, partial bool) row

const (
	columnStart = "window_start"
	columnEnd   = "window_end"
)

func (s *step) resultMaker(spec window.Spec, computed []string) resultMaker {
	early := s.has("emit-every")
	names := slices.Concat(span.Columns(spec, early), s.strings("by"), s.strings("group-by"), computed)
	marked := s.bool("mark-partial")
	if marked {
		names = append(names, expr.PartialColumn)
	}
	s.requireDistinct(names)
	if !s.get("window").wrong && !s.wrong {
		s.yields("out", exactly(names...))
	} else {
		s.yields("out", exactly(append(slices.Clone(names), columnStart, columnEnd)...))
	}
	zone := s.zone(s.get("window"))
	return func(start, end, asOf time.Time, k key, computed []typesys.Value, partial bool) row {
		values := append(make([]typesys.Value, 0, len(names)), span.Times(start, end, asOf, early, zone)...)
		for text := range k.Fields {
			values = append(values, typesys.TextValue(text))
		}
		return typesys.NewRow(names, expr.ShowPartial(append(values, computed...), len(computed), partial, spec.EventTime(), marked))
	}
}

// plot draws a column of an aggregate's results on the live page, a line for each key.
func (s *step) plot(rows weir.Stream[row], name string) {
	keys := slices.Concat(s.strings("by"), s.strings("group-by"))
	s.plan.plots = append(s.plan.plots, func(page *ui.Server) {
		ui.Plot(page, s.name+": "+name, rows, func(r row) live.Point {
			end, _ := time.Parse(time.RFC3339Nano, cmp.Or(r.Get("as_of").String(), r.Get(columnEnd).String())) // zero where the window has no bounds
			number, err := r.Get(name).Float()
			if err != nil {
				number = math.NaN()
			}
			return live.Point{Series: cmp.Or(rowkey.Of(r, keys).String(), name), At: end, Value: number}
		})
	})
}

func buildTopN(s *step) {
	type entrant = ops.Result[key, row]
	in, rank := s.from("in"), s.get("rank").text
	s.uses(s.get("rank"), in, rank)
	keyOf := s.keyOf(s.get("ties"), in)
	entrants := ops.Map(s.rows(), func(r row) entrant { return entrant{Key: keyOf(r), Value: r} })
	s.before("in", "read", entrants.Operator())
	ranked := ops.TopNFunc(entrants, s.int("n"), func(a, b entrant) int { return expr.CompareRanks(a.Value.Get(rank), b.Value.Get(rank)) })
	s.main(ranked.Operator())
	s.after("out", "rows", ops.Map(ranked, func(r ops.Ranked[key, row]) row {
		return r.Value.With("rank", typesys.IntValue(int64(r.Rank)))
	}).Operator())
	s.yields("out", together(in, exactly("rank")))
}

func buildSort(s *step) {
	var names []string
	var descending []bool
	var rankings []func(x, y typesys.Value) (int, error)
	for _, v := range s.get("order").parts {
		rankings = append(rankings, s.newScope().Ranking(v.string("column")))
		names, descending = append(names, v.string("column")), append(descending, v.bool("descending"))
		if !v.wrong {
			s.uses(v.get("column"), s.from("in"), v.string("column"))
		}
	}
	keyed, spec := s.rowWindow(s.value, "in", window.Tumbling(window.Count(1)))
	sorted, _ := ops.Sort(keyed, spec, func(a, b row) int {
		for i, name := range names {
			if order, err := rankings[i](a.Get(name), b.Get(name)); err != nil {
				panic(failOn(row{}, "order", err))
			} else if order != 0 && descending[i] {
				return order
			} else if order != 0 {
				return -order
			}
		}
		return 0
	})
	s.main(sorted.Operator())
	s.passes()
}

package pipefile

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir"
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
			ports: "in → out, late", pinned: []string{"by", "derive", "group-by", "compute", "zone"}, upgradable: []string{"compute"}, build: buildAggregate, settings: []setting{
				windowSetting, bySetting,
				optional("derive", namesTo(expression()), "Computed keys, under names that `by` lists, as in `level: upper(level)`."),
				optional("where", condition(), "Only rows that match are counted."),
				computeSetting(),
				optional("fill", boolean(), "Also give empty windows, from each key's first window to the input's last. Rows that `where` drops extend that range too."),
				optional("having", condition(), "Keeps the results whose columns match. It comes before `top`, unless it reads `rank`."),
				optional("top", atLeast(1), "Keeps so many results of each window, and adds the column `rank`."),
				optional("rank", column(), "With `top`: the key or computed column whose greatest values win."),
				optional("ties", boolean(), "With `top`: also keep all that tie at the cut. Equal values share a rank."),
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
	parser, err := newLoneTimes(s.string("time-format"), s.zone(s.value))
	s.fault(s.get("time-format"), err)
	for _, other := range []string{"idle", "max-jump", "minimum-gap"} {
		s.require(s.has("lag") || !s.has(other), s.get(other), other+" needs lag, as without it windows close only at the end of input")
	}
	afterFile := slices.ContainsFunc(s.plan.steps, func(source *step) bool { return source.fedClock() == s })
	if !afterFile {
		s.plan.warnings = append(s.plan.warnings, func() []string { return parser.doubts(s.name, name) })
	}
	timeOf := checked(value{name: fmt.Sprintf("field %q", name)}, func(r row) (int64, error) {
		text := r.Get(name).String()
		nanos, err := parser.parse(text)
		if err != nil && afterFile {
			// The source may have put the time right, and spells it in this way whatever the format.
			if corrected, notSo := time.Parse(time.RFC3339Nano, text); notSo == nil && time.Unix(0, corrected.UnixNano()).Equal(corrected) {
				return corrected.UnixNano(), nil
			}
		}
		return nanos, err
	})
	s.reads(s.main(weir.EventTimeUnix(s.rows(), timeOf, time.Nanosecond, s.timeOptions()...).Operator()))
	s.passes()
}

func (s *step) timeOptions() []weir.TimeOption {
	options := []weir.TimeOption{weir.UntilEnd()}
	if s.has("lag") {
		options = []weir.TimeOption{
			weir.Lag(s.duration("lag")), weir.MaxJump(s.duration("max-jump")), weir.IdleTimeout(s.duration("idle")), weir.MinimumGap(s.duration("minimum-gap")),
		}
	}
	return append(options, weir.MaxAhead(s.duration("max-ahead")))
}

func buildTopN(s *step) {
	type entrant = ops.Result[key, row]
	in, rank := s.from("in"), s.get("rank").text
	s.uses(s.get("rank"), in, rank)
	keyOf := s.keyOf(s.get("ties"), in)
	entrants := ops.Map(s.rows(), func(r row) entrant { return entrant{Key: keyOf(r), Value: r} })
	s.before("in", "read", entrants.Operator())
	compare := ranking(s.newScope(), "rank", rank)
	ranked := ops.TopNFunc(entrants, s.int("n"), func(a, b entrant) int { return compare(a.Value.Get(rank), b.Value.Get(rank)) })
	s.main(ranked.Operator())
	s.after("out", "rows", ops.Map(ranked, func(r ops.Ranked[key, row]) row {
		return r.Value.With("rank", typesys.IntValue(int64(r.Rank)))
	}).Operator())
	s.yields("out", together(in, exactly("rank")))
}

func buildSort(s *step) {
	var names []string
	var descending []bool
	var rankings []func(x, y typesys.Value) int
	for _, v := range s.get("order").parts {
		rankings = append(rankings, ranking(s.newScope(), "order", v.string("column")))
		names, descending = append(names, v.string("column")), append(descending, v.bool("descending"))
		if !v.wrong {
			s.uses(v.get("column"), s.from("in"), v.string("column"))
		}
	}
	keyed, spec := s.rowWindow(s.value, "in", window.Tumbling(window.Count(1)))
	sorted, _ := ops.Sort(keyed, spec, func(a, b row) int {
		for i, name := range names {
			if order := rankings[i](a.Get(name), b.Get(name)); order != 0 && descending[i] {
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

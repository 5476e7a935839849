package pipefile

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/cmd/demo/internal/rowkey"
	"github.com/weir/weir/cmd/demo/internal/span"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window/agg"
)

// flow is the tuples that go into a window, and how to read their heads.
type flow[H any] struct {
	tuples weir.Stream[expr.Tuple[H]]
	key    func(expr.Tuple[H]) key
	row    func(expr.Tuple[H]) row
	// dropped says that the query's where turned the row down.
	dropped func(expr.Tuple[H]) bool
}

// droppedGroup is no group's key. It marks a tuple that where turned down.
const droppedGroup key = "\xff"

// buildAggregate builds an aggregate that gets whole rows.
func buildAggregate(s *step) {
	q := s.compileQuery(s.newScope(), measured[head])
	groupOf, extractor := s.keyOf(s.get("group-by"), s.from("in")), expr.NewExtractor[head](q.aggregates)
	var parts []typesys.Value
	fills := q.bool("fill")
	tuples := ops.Map(s.rows(), func(r row) tuple {
		fields, t := q.scope.Values(r), tuple{Head: head{Group: groupOf(r), Row: r}}
		check := func(setting string, err error) {
			if err != nil {
				panic(failOn(r, setting, err))
			}
		}
		matches, err := true, error(nil)
		if q.where != nil {
			matches, err = q.where.MatchFields(fields)
			check("where", err)
		}
		if matches || fills {
			parts, err = q.keyValues(parts[:0], fields)
			check("derive", err)
			t.Head.Key = rowkey.OfValues(parts)
		}
		if matches {
			check("compute", extractor.Extract(fields, &t))
		} else {
			t.Head.Group = droppedGroup
		}
		return t
	})
	s.reads(s.before("in", "read", tuples.Operator()))
	in := flow[head]{
		tuples: tuples, key: func(t tuple) key { return t.Head.Key }, row: func(t tuple) row { return t.Head.Row },
		dropped: func(t tuple) bool { return t.Head.Group == droppedGroup },
	}
	if !s.has("group-by") {
		in.aggregate(q)
		return
	}
	results, late := ops.AggregateGroups(in.keyed(q), q.spec, func(t tuple) key { return t.Head.Group }, expr.Fold[head](q.aggregates), q.options()...)
	in.adopt(q, results.Operator(), late)
	sendResults(q, results, func(r ops.Result[key, ops.Group[key, []typesys.Value]]) (heading, []typesys.Value) {
		h := headingOf(&r)
		h.key += r.Value.Key
		return h, r.Value.Value
	})
}

// keyed adds the stages before the window.
func (f flow[H]) keyed(q *query) ops.Keyed[key, expr.Tuple[H]] {
	tuples := f.tuples
	if span.IsAll(q.spec) && !q.isTimed("in") {
		tuples = weir.EventTimeUnix(tuples, func(expr.Tuple[H]) int64 { return 0 }, time.Nanosecond, weir.UntilEnd())
		q.stage("time", tuples.Operator())
	}
	switch {
	case q.has("where") && q.bool("fill"):
		// Dropped rows still open their windows.
		var filtered weir.Counter
		tuples = ops.Map(tuples, func(t expr.Tuple[H]) expr.Tuple[H] {
			if f.dropped(t) {
				filtered.Add(1)
			}
			return t
		})
		filtered = q.stage("where", tuples.Operator()).DropCounter("filtered")
	case q.has("where"):
		tuples = ops.Filter(tuples, func(t expr.Tuple[H]) bool { return !f.dropped(t) })
		q.stage("where", tuples.Operator())
	}
	return ops.KeyBy(tuples, f.key)
}

// adopt makes a window the step's main operator.
func (f flow[H]) adopt(q *query, op *weir.Operator, late weir.Stream[expr.Tuple[H]]) {
	q.main(op).Persist("units"+expr.Unlisted, savedUnits{q.scope.Units()})
	if !q.bool("fill") {
		q.after("late", "late", ops.Map(late, f.row).Operator())
		return
	}
	q.after("late", "late", ops.FlatMap(late, func(t expr.Tuple[H], emit func(row)) error {
		if !f.dropped(t) {
			emit(f.row(t))
		}
		return nil
	}).Operator())
}

// aggregate adds the window, and the stages that make rows of its results.
func (f flow[H]) aggregate(q *query) {
	fold := expr.Fold[H](q.aggregates)
	if q.has("emit-every") {
		results, late := ops.AggregateEarly(f.keyed(q), q.spec, q.duration("emit-every"), fold)
		f.adopt(q, results.Operator(), late)
		guardOperands(results.Operator(), q.aggregates, false)
		sendResults(q, results, func(r ops.Early[key, []typesys.Value]) (heading, []typesys.Value) {
			return heading{start: r.Start, end: r.End, asOf: r.AsOf, key: r.Key, partial: r.Partial}, r.Value
		})
		return
	}
	if q.bool("fill") {
		fold = agg.Where(func(t expr.Tuple[H]) bool { return !f.dropped(t) }, fold)
	}
	results, late := ops.Aggregate(f.keyed(q), q.spec, fold, q.options()...)
	f.adopt(q, results.Operator(), late)
	if q.bool("fill") {
		empty, err := fold.NewSliding().Result()
		q.fault(q.get("fill"), err)
		results = ops.Fill(results, q.spec, empty)
		q.stage("fill", results.Operator())
	}
	if q.has("top") {
		q.sendTop(results)
	} else {
		sendResults(q, results, readResult)
	}
}

func readResult(r result) (heading, []typesys.Value) { return headingOf(&r), r.Value }

// sendResults makes the step's output of results that are not ranked.
func sendResults[R any](q *query, results weir.Stream[R], read func(R) (heading, []typesys.Value)) {
	plot(q, results, read)
	sendRows(q, results, read, q.having != nil)
}

// sendTop applies having before the ranking, as SQL does, unless it reads the rank.
func (q *query) sendTop(results weir.Stream[result]) {
	plot(q, results, readResult)
	if rowOf := q.layout.rows(); q.having != nil && !q.havingRank {
		results = having(q, results, func(r result) row { return rowOf(readResult(r)) })
	}
	top := ops.TopNFunc[key, []typesys.Value]
	if q.bool("ties") {
		top = ops.TopNWithTies
	}
	scope := q.resultScope()
	scope.TimeFormat = q.scope.TimeFormat
	compare := ranking(scope, "rank", q.string("rank"))
	ranked := top(results, q.int("top"), func(a, b result) int { return compare(q.score(a), q.score(b)) })
	q.stage("top", ranked.Operator())
	sendRows(q, ranked, func(r ops.Ranked[key, []typesys.Value]) (heading, []typesys.Value) {
		h := headingOf(&r.Result)
		h.rank = r.Rank
		return h, r.Value
	}, q.havingRank)
}

func sendRows[R any](q *query, results weir.Stream[R], read func(R) (heading, []typesys.Value), filtered bool) {
	rowOf := q.layout.rows()
	rows := ops.Map(results, func(r R) row { return rowOf(read(r)) })
	q.after("out", "rows", rows.Operator())
	if filtered {
		q.routes["out"] = having(q, rows, func(r row) row { return r }).Operator().Name() + ".out"
	}
}

func having[T any](q *query, results weir.Stream[T], rowOf func(T) row) weir.Stream[T] {
	kept := ops.FlatMap(results, func(r T, emit func(T)) error {
		matches, err := q.having.Match(rowOf(r))
		if err != nil {
			return failOn(row{}, "having", err)
		}
		if matches {
			emit(r)
		}
		return nil
	})
	q.stage("having", kept.Operator())
	return kept
}

package aggregate

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/cmd/demo/internal/output"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window/agg"
)

// The operators' names. Checkpoints find their state by these.
const (
	opRead    = "read"
	opTime    = "time"
	opWhere   = "where"
	opWindow  = "window"
	opResults = "results"
)

const residentKeys = 64

// build makes the job's pipeline, and returns it with what draws its results, before --having and --top.
func (j *job) build() (*weir.Pipeline, plotter) {
	p := weir.New("aggregate", j.pipelineOptions()...)
	var tuples weir.Stream[tuple]
	if j.lookup != nil {
		var unreadable weir.Stream[leftOut]
		tuples, unreadable, j.tooLateToLookUp = j.lookedUp(p)
		j.account("unreadable", j.rejects, &j.unreadable, unreadable)
	} else {
		tuples = j.decoded(p)
	}
	if j.query.where != nil {
		tuples = ops.Filter(tuples, func(t tuple) bool { return t.Head.origin != filtered }).Named(opWhere)
	}
	linesOf := j.allLines
	if j.top > 0 {
		linesOf = j.topLines
	} else if j.query.early {
		linesOf = j.earlyLines
	}
	lines, plot := linesOf(tuples)
	weir.To(lines, j.resultSink()).Named(opResults)
	return p, plot
}

// decoded returns the tuples of a source that does all the work on its rows.
func (j *job) decoded(p *weir.Pipeline) weir.Stream[tuple] {
	tuples := weir.From(p, j.tuples).Named(opRead)
	j.pinSettings(tuples.Operator())
	j.account("unreadable", j.rejects, &j.unreadable, unreadableRows(tuples.Operator()))
	if j.query.spec.EventTime() {
		return weir.EventTimeUnix(tuples, timeOf, time.Nanosecond, j.timeOptions()...).Named(opTime)
	}
	return tuples
}

func (j *job) pinSettings(source *weir.Operator) {
	source.Persist(QueryPart, j.settings(source))
	source.Persist("sizes", &j.sizes)
}

func addWindows[R any](j *job, tuples weir.Stream[tuple], fold agg.Aggregate[tuple, R]) weir.Stream[ops.Result[key, R]] {
	var options []ops.AggregateOption
	if j.incomplete {
		options = append(options, ops.IncompleteWindows())
	}
	results, late := ops.Aggregate(ops.KeyBy(tuples, keyOf), j.query.spec, fold, options...)
	j.accountLate(late)
	return results.Named(opWindow)
}

func (j *job) pipelineOptions() []weir.Option {
	// Nothing here can succeed on a second attempt, so a key gains little from an actor of its own.
	options := []weir.Option{weir.WithPolicy(supervisor.Policy{Attempts: 1}), weir.WithResidentCap(residentKeys), cli.StateMemory(j.stateMemory, j.state)}
	if j.shards > 0 {
		options = append(options, weir.WithShards(j.shards))
	}
	if j.state != "" {
		options = append(options, weir.WithCheckpoints(j.store, j.checkpointEvery), weir.WithWatermarkSetBack(j.setBackTo), j.upgradeOption())
	}
	return options
}

func (j *job) timeOptions() []weir.TimeOption {
	if !j.given("lag") {
		return []weir.TimeOption{weir.UntilEnd()}
	}
	return []weir.TimeOption{weir.Lag(j.lag), weir.MaxJump(j.maxJump), weir.IdleTimeout(j.idle)}
}

// allLines makes a line of each result, and applies --having.
func (j *job) allLines(tuples weir.Stream[tuple]) (weir.Stream[line], plotter) {
	q := j.query
	results := addWindows(j, tuples, expr.FoldColumns[head](q.aggregates))
	lines := ops.Map(results, (&lineMaker{query: q}).ofResult).Named("format")
	if q.having != nil {
		lines = having(q, lines, sameLine)
	}
	return lines, plotterOf(q, results, func(r result) (key, time.Time, typesys.Value) { return r.Key, r.End, r.Value.First() })
}

// earlyLines is allLines with --emit-every.
func (j *job) earlyLines(tuples weir.Stream[tuple]) (weir.Stream[line], plotter) {
	q := j.query
	results, late := ops.AggregateEarly(ops.KeyBy(tuples, keyOf), q.spec, j.emitEvery, expr.FoldColumns[head](q.aggregates))
	j.accountLate(late)
	lines := ops.Map(results.Named(opWindow), (&lineMaker{query: q}).ofEarly).Named("format")
	if q.having != nil {
		lines = having(q, lines, sameLine)
	}
	return lines, plotterOf(q, results, func(r ops.Early[key, expr.Columns]) (key, time.Time, typesys.Value) {
		return r.Key, r.AsOf, r.Value.First()
	})
}

// topLines applies --having and --top. As in SQL the filter comes first, unless it reads the rank.
func (j *job) topLines(tuples weir.Stream[tuple]) (weir.Stream[line], plotter) {
	q := j.query
	results := addWindows(j, tuples, expr.Fold[head](q.aggregates))
	entrants := results
	if q.having != nil && !q.havingRank {
		entrants = having(q, results, (&lineMaker{query: q}).ofEntrant)
	}
	lines := ops.Map(ops.TopNFunc(entrants, q.top, q.compareRanks).Named("top"), (&lineMaker{query: q}).ofRanked).Named("format")
	if q.havingRank {
		lines = having(q, lines, sameLine)
	}
	return lines, plotterOf(q, results, func(r entrant) (key, time.Time, typesys.Value) { return r.Key, r.End, r.Value[0] })
}

func sameLine(l line) line { return l }

func having[T any](q *query, results weir.Stream[T], lineOf func(T) line) weir.Stream[T] {
	rows := &rowMaker{query: q}
	return ops.FlatMap(results, func(r T, emit func(T)) error {
		matches, err := q.having.Match(rows.row(lineOf(r)))
		if err != nil {
			return weir.Fatal(fmt.Errorf("--having: %w", err))
		}
		if matches {
			emit(r)
		}
		return nil
	}).Named("having")
}

// leftOut is a row that is in no result, or not in all that it should be.
type leftOut struct {
	cli.Place
	// record is what goes to the file for such rows.
	record typesys.Row
}

func unreadableRows(source *weir.Operator) weir.Stream[leftOut] {
	return ops.Map(weir.Errors[tuple](source), func(f weir.Failure[tuple]) leftOut {
		return unreadableRow(cli.Place{Input: f.Input, Line: f.Position, Reason: f.Reason}, f.Text)
	}).Named("describe unreadable")
}

func unreadableRow(p cli.Place, text string) leftOut {
	return leftOut{p, typesys.NewRow([]string{"file", "line", "reason", "text"}, []typesys.Value{
		typesys.TextValue(p.Input), typesys.IntValue(p.Line), typesys.TextValue(p.Reason), typesys.TextValue(text),
	})}
}

func (j *job) accountLate(late weir.Stream[tuple]) {
	rows := ops.Map(late, func(t tuple) leftOut {
		return leftOut{cli.Place{Input: j.source.Splits()[t.Head.origin.input()], Line: t.Head.origin.line()}, t.Row()}
	}).Named("describe late")
	if j.lookupTime != "" {
		rows = ops.Union(rows, j.tooLateToLookUp)
	}
	j.account("late", j.late, &j.lateRows, rows)
}

// account counts rows that were left out, and writes them to path unless that is empty.
func (j *job) account(name, path string, count *cli.Tally, rows weir.Stream[leftOut]) {
	weir.To(rows, tallySink{count}).Named("count " + name)
	if path != "" {
		records := ops.Map(rows, func(row leftOut) typesys.Row { return row.record }).Named("pick " + name)
		weir.To(records, output.Target{Format: output.JSONLines, Path: path, Stdout: j.stdout}.Sink()).Named(name)
	}
}

// tallySink is saved with its tally, so the runtime knows that it can go back to an older checkpoint.
type tallySink struct{ *cli.Tally }

func (tallySink) Open(context.Context) error { return nil }
func (tallySink) Close() error               { return nil }

func (s tallySink) Write(_ context.Context, row leftOut) error {
	s.Add(row.Place)
	return nil
}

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
	tuples := weir.From(p, j.source).Named(opRead)
	tuples.Operator().Persist(QueryPart, j.settings(tuples.Operator()))
	tuples.Operator().Persist("sizes", &j.sizes)
	j.account("unreadable", j.rejects, &j.unreadable, unreadableRows(tuples.Operator()))

	if j.query.spec.EventTime() {
		tuples = weir.EventTimeUnix(tuples, timeOf, time.Nanosecond, j.timeOptions()...).Named(opTime)
	}
	if j.query.where != nil {
		tuples = ops.Filter(tuples, func(t tuple) bool { return t.Head.origin != filtered }).Named(opWhere)
	}
	linesOf := j.allLines
	if j.top > 0 {
		linesOf = j.topLines
	}
	lines, plot := linesOf(tuples)
	weir.To(lines, j.resultSink()).Named(opResults)
	return p, plot
}

func addWindows[R any](j *job, tuples weir.Stream[tuple], fold agg.Aggregate[tuple, R]) weir.Stream[ops.Result[key, R]] {
	var options []ops.AggregateOption
	if j.incomplete {
		options = append(options, ops.IncompleteWindows())
	}
	results, late := ops.Aggregate(ops.KeyBy(tuples, keyOf), j.query.spec, fold, options...)
	j.account("late", j.late, &j.lateRows, j.describeLate(late))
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
	return lines, plotterOf(q, results, expr.Columns.First)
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
	return lines, plotterOf(q, results, func(values []typesys.Value) typesys.Value { return values[0] })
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
	columns := []string{"file", "line", "reason", "text"}
	return ops.Map(weir.Errors[tuple](source), func(f weir.Failure[tuple]) leftOut {
		return leftOut{cli.Place{Input: f.Input, Line: f.Position, Reason: f.Reason}, typesys.NewRow(columns, []typesys.Value{
			typesys.TextValue(f.Input), typesys.IntValue(f.Position), typesys.TextValue(f.Reason), typesys.TextValue(f.Text),
		})}
	}).Named("describe unreadable")
}

func (j *job) describeLate(late weir.Stream[tuple]) weir.Stream[leftOut] {
	return ops.Map(late, func(t tuple) leftOut {
		return leftOut{cli.Place{Input: j.source.Splits()[t.Head.origin.input()], Line: t.Head.origin.line()}, t.Row()}
	}).Named("describe late")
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

package pipefile

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/cmd/demo/internal/output"
	"github.com/weir/weir/cmd/demo/internal/span"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window"
)

// build adds the operators of all the chain's steps. The file has been checked with each step built by its own kind.
func (c *chain) build() {
	work := c.compile()
	c.buildSource(work)
	if s := c.clock; s != nil {
		op := s.main(weir.EventTimeUnix(input[packed](s), timeOfPacked, time.Nanosecond, s.timeOptions()...).Operator())
		if s.passes(); !work.strict {
			s.reads(op)
		}
	}
	for i, s := range c.filters {
		at := firstFilterStage + stage(i)
		kept, _ := ops.FilterWithRest(input[packed](s), func(t packed) bool {
			if t.Head.origin == at.failed() {
				panic(failureIn(t))
			}
			return t.Head.origin != at.dropped()
		})
		s.main(kept.Operator())
		s.passes()
	}
	c.buildAggregate(work)
}

func (c *chain) compile() *rowWork {
	scope := c.aggregate.newScope()
	scope.TimeIsParsed = true
	work := &rowWork{timeField: noField, strict: c.source.bool("strict"), fills: c.aggregate.bool("fill")}
	if name := c.timeColumn(); name != "" {
		work.timeField, _ = scope.Field(name) // the scope takes any name
	}
	for _, s := range c.filters {
		work.conditions = append(work.conditions, s.compileIn(scope, s.get("where"), s.from("in"), (*expr.Scope).CompileCondition))
	}
	work.query = c.aggregate.compileQuery(scope, c.delta)
	if work.where != nil {
		work.conditions = append(work.conditions, work.where)
	}
	mayBeLate := c.clock != nil && c.clock.has("lag")
	work.keepsRows = mayBeLate && c.aggregate.linked("late") || c.aggregate.linked(errorsPort)
	return work
}

// delta measures the time of a strict source in nanoseconds, which are exact.
func (c *chain) delta(column string, size float64, slot func() (int, error)) (window.Policy, error) {
	if !c.source.bool("strict") || !sameName(c.timeColumn(), column) {
		return measured[packedHead](column, size, slot)
	}
	return window.Delta(timeOfPacked, int64(min(math.Round(size*float64(time.Second)), math.Nextafter(math.MaxInt64, 0)))), nil
}

func (c *chain) buildSource(work *rowWork) {
	s, fields := c.source, make([]file.Field, len(work.scope.Fields()))
	paths, options := s.sourceFiles()
	for i, name := range work.scope.Fields() {
		namesHeader := slices.Contains(s.plan.surveyed[s.name].namesOfHeader(), name)
		fields[i] = file.Field{Name: name, Time: i == work.timeField, Optional: !work.strict && !namesHeader}
	}
	keys := c.keyTable(work.spec)
	source := project(s.plan, fields, func() file.Decoder[packed] { return work.newDecoder(c.inputs(), keys).decode }, paths)
	c.inputs = source.Splits
	if !work.keepsRows {
		source.With(file.OnlyFields())
	}
	adoptSource(s, source, options)
	if work.strict {
		s.plan.preflights = append(s.plan.preflights, preflight{s, source, work.scope.Fields()})
	}
}

// keyTable returns the table in which the decoders share their keys. It is nil where windows close
// one by one, as a key that stayed would keep its long-gone neighbours in memory, and where memory is limited.
func (c *chain) keyTable(spec window.Spec) *intern.Table {
	switch p := c.source.plan; {
	case !spec.EventTime() || p.memory() > 0 || p.budget() > 0:
		return nil
	case c.clock == nil || !c.clock.has("lag"):
		return intern.NewTable(intern.Forever)
	case spec.Kind() == window.KindSession:
		return nil
	default:
		return intern.NewTable(uint64(spec.Lifetime()) + uint64(c.clock.duration("lag")))
	}
}

func (c *chain) buildAggregate(work *rowWork) {
	s, q, last := c.aggregate, work.query, firstFilterStage+stage(len(c.filters))
	in := flow[packedHead]{
		tuples: input[packed](s), key: func(t packed) key { return t.Head.key }, dropped: func(t packed) bool { return t.Head.origin < 0 },
		row: func(t packed) row {
			return t.Row().WithOrigin(c.inputs()[t.Head.origin.input()], t.Head.origin.line())
		},
	}
	switch {
	case !work.strict:
		in.tuples = failing(last, in.tuples)
		s.reads(s.before("in", "read", in.tuples.Operator()))
	case s.has("emit-every"): // the library puts a stage of its own before that window
		in.tuples = failing(last, in.tuples)
		s.before("in", "read", in.tuples.Operator())
	case span.IsAll(q.spec) && c.clock == nil:
		s.routes["in"] = s.stageName("time") + ".in"
	case s.has("where"):
		s.routes["in"] = s.stageName("where") + ".in"
	}
	if c.sink == nil {
		in.aggregate(q)
		return
	}
	results, late := ops.Aggregate(in.keyed(q), q.spec, expr.FoldColumns[packedHead](q.aggregates), q.options()...)
	in.adopt(q, results.Operator(), late)
	plot(q, results, func(r ops.Result[key, expr.Columns]) (heading, []typesys.Value) {
		values, _ := r.Value.Append(nil, nil)
		return headingOf(&r), values
	})
	target := c.sink.target()
	target.Options.Columns, target.Live = q.layout.names, s.plan.endless
	c.sink.main(weir.To(input[ops.Result[key, expr.Columns]](c.sink), output.SinkOf(target, q.layout.scratchRows())))
}

// preflight looks at the inputs of a strict source before any output is opened, so that a misspelt name overwrites nothing.
type preflight struct {
	step   *step
	source *file.Source[packed]
	fields []string
}

func (f preflight) check(ctx context.Context) error {
	columns, err := f.source.Columns(ctx)
	if err != nil || f.step.plan.upgrade.DryRun {
		_ = f.source.Close() // no run follows, and nothing has been read
		return err
	}
	for _, name := range f.fields {
		if f.step.bool("follow") && len(columns) > 0 && typesys.FindName(columns, name) < 0 && !isSpread(name) {
			cli.Say(f.step.plan.stderr, "warning: the first rows have no field %q; it is missing until one has it", name)
		}
	}
	return nil
}

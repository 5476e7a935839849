package aggregate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/cmd/demo/internal/span"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window"
)

const columnRank = "rank"

// noField is the index of a field that was not asked for.
const noField = -1

// query is the question, compiled.
type query struct {
	spec window.Spec
	zone *time.Location
	// scope holds the input fields; timeField and keyFields index them.
	scope      *expr.Scope
	timeField  int
	keyFields  []int
	where      *expr.Expr
	aggregates *expr.Aggregates

	columns []string
	having  *expr.Expr
	// havingRank says that having reads the rank, and so comes after the ranking.
	havingRank         bool
	top                int
	markPartial, early bool
	// rankBy indexes the keys and then the aggregates.
	rankBy int
}

// result is one key's aggregates in one window.
type result = ops.Result[key, expr.Columns]

// entrant is a result for --top, in the form that its checkpoints hold.
type entrant = ops.Result[key, []typesys.Value]

func compileQuery(f *flags, spec window.Spec, options cli.Reading) (q *query, err error) {
	scope := &expr.Scope{Zone: options.Zone, TimeFormat: options.TimeFormat, TimeField: f.time, TimeIsParsed: true}
	q = &query{zone: options.Zone, scope: scope, timeField: noField, aggregates: expr.NewAggregates(scope), top: f.top, markPartial: f.markPartial}
	if err := q.compileRows(f); err != nil {
		return nil, err
	}
	if q.spec, err = bindDeltas(spec, f.time, q.aggregates); err != nil {
		return nil, fmt.Errorf("--spl: %w", err)
	}
	if err := q.spec.Validate(); err != nil {
		return nil, err
	}
	if f.incomplete && q.spec.Kind() != window.KindSliding {
		return nil, errors.New("--incomplete needs a sliding --spl window")
	}
	return q, q.compileResults(f)
}

// compileRows compiles all that reads the input's rows.
func (q *query) compileRows(f *flags) (err error) {
	if f.time != "" {
		if q.timeField, err = q.scope.Field(f.time); err != nil {
			return err
		}
	}
	for _, name := range f.by {
		field, err := q.scope.Field(name)
		if err != nil {
			return err
		}
		q.keyFields = append(q.keyFields, field)
	}
	if f.where != "" {
		if q.where, err = q.scope.CompileCondition(f.where); err != nil {
			return fmt.Errorf("--where %q: %w", f.where, err)
		}
	}
	for _, column := range f.aggregates {
		if err := q.aggregates.Add(splitColumn(column)); err != nil {
			return fmt.Errorf("--agg %q: %w", column, err)
		}
	}
	return nil
}

// splitColumn splits NAME=EXPR. Without a name, the expression is its own.
func splitColumn(column string) (name, source string) {
	name, source, found := strings.Cut(column, "=")
	comparison := strings.HasPrefix(source, "=") || strings.TrimRight(name, "<>!") != name
	if !found || comparison || strings.Count(name, "(") > strings.Count(name, ")") {
		return strings.TrimSpace(column), column
	}
	return strings.Trim(strings.TrimSpace(name), "`"), source
}

// compileResults compiles all that reads the output columns.
func (q *query) compileResults(f *flags) (err error) {
	q.early = f.emitEvery > 0
	q.columns = span.Columns(q.spec, q.early)
	if q.top > 0 {
		q.columns = append(q.columns, columnRank)
	}
	rankable := slices.Concat(f.by, q.aggregates.Names())
	named := rankable
	if q.markPartial {
		named = append(slices.Clip(named), expr.PartialColumn)
	}
	for _, name := range named {
		switch {
		case name == "":
			return errors.New("--by and --agg need a name that is not empty")
		case slices.Contains(q.columns, name):
			return fmt.Errorf("two output columns are named %q; give each --agg NAME=EXPR a name of its own", name)
		}
		q.columns = append(q.columns, name)
	}
	if q.rankBy = typesys.FindName(rankable, f.rank); q.top > 0 && q.rankBy < 0 {
		return fmt.Errorf("--rank: %w", expr.UnknownName("output column", f.rank, rankable))
	}
	if f.having != "" {
		results := &expr.Scope{Columns: q.columns, Zone: q.zone}
		if q.having, err = results.CompileCondition(f.having); err != nil {
			return fmt.Errorf("--having %q: %w", f.having, err)
		}
		q.havingRank = q.top > 0 && slices.Contains(results.Fields(), columnRank)
	}
	return nil
}

// inputFields lists what to pick out of each row.
func (q *query) inputFields() []file.Field {
	fields := make([]file.Field, len(q.scope.Fields()))
	for i, name := range q.scope.Fields() {
		fields[i] = file.Field{Name: name, Time: i == q.timeField}
	}
	return fields
}

// score returns the value by which a result is ranked.
func (q *query) score(r entrant) typesys.Value {
	if q.rankBy >= len(q.keyFields) {
		return r.Value[q.rankBy-len(q.keyFields)]
	}
	return typesys.TextValue(slices.Collect(r.Key.Fields)[q.rankBy])
}

func (q *query) compareRanks(a, b entrant) int { return expr.CompareRanks(q.score(a), q.score(b)) }

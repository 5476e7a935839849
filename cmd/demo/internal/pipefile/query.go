package pipefile

import (
	"fmt"
	"slices"

	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/cmd/demo/internal/span"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window"
)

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

// query is an aggregate's settings, compiled. All that it reads of a row is in one scope.
type query struct {
	*step
	scope      *expr.Scope
	spec       window.Spec
	where      *expr.Expr
	aggregates *expr.Aggregates
	// keys has the parts of the key, in the order of by.
	keys []keyPart

	layout resultLayout
	having *expr.Expr
	// havingRank says that having reads the rank, and so comes after the ranking.
	havingRank bool
	// rankBy indexes the keys and then the computed columns.
	rankBy int
}

// keyPart is a field of the scope, unless it is derived.
type keyPart struct {
	field   int
	derived *expr.Expr
}

// deltaMaker makes the delta policy of a column. If it calls slot, tuples carry the column as a number there.
type deltaMaker func(column string, size float64, slot func() (int, error)) (window.Policy, error)

func (s *step) compileQuery(scope *expr.Scope, bind deltaMaker) *query {
	q, in := &query{step: s, scope: scope}, s.from("in")
	q.compileKeys()
	q.where = s.compileIn(scope, s.get("where"), in, (*expr.Scope).CompileCondition)
	q.aggregates = s.aggregates(scope)
	if s.has("emit-every") { // elsewhere, released checkpoints may hold tuples with the operands as they come
		q.aggregates.SortOperands()
	}
	q.spec = s.window(s.get("window"), s.has("by"), func(name string, size float64) (window.Policy, error) {
		s.uses(s.get("window"), in, name)
		return bind(name, size, func() (int, error) { return q.aggregates.Measure(name) })
	}, window.Tumbling(window.Count(1)))
	s.spec = q.spec
	q.checkOptions()
	q.compileResults()
	s.yields("late", in)
	return q
}

// measured is a delta policy on a number that each tuple carries.
func measured[H any](_ string, size float64, slot func() (int, error)) (window.Policy, error) {
	at, err := slot()
	return window.Delta(func(t expr.Tuple[H]) float64 { return t.Number(at).Float() }, size), err
}

func (q *query) compileKeys() {
	for _, v := range q.get("by").parts {
		if source := q.get("derive").get(v.text); source.given {
			q.keys = append(q.keys, keyPart{derived: q.compileIn(q.scope, source, q.from("in"), (*expr.Scope).Compile)})
			continue
		}
		field, err := q.scope.Field(v.text)
		q.fault(v, err)
		q.uses(v, q.from("in"), v.text)
		q.keys = append(q.keys, keyPart{field: field})
	}
	for _, v := range q.get("derive").parts {
		q.require(slices.Contains(q.strings("by"), v.name), v, fmt.Sprintf("derive has %q, but by does not list it", v.name))
	}
}

// keyValues appends the parts of a row's key, given the values of the scope's fields.
func (q *query) keyValues(parts, fields []typesys.Value) ([]typesys.Value, error) {
	for _, part := range q.keys {
		if part.derived == nil {
			parts = append(parts, fields[part.field])
			continue
		}
		derived, err := part.derived.EvalFields(fields)
		if err != nil {
			return parts, err
		}
		parts = append(parts, derived)
	}
	return parts, nil
}

func (q *query) checkOptions() {
	plain := !q.has("group-by") && !q.has("emit-every")
	q.require(!q.has("emit-every") || !q.has("group-by") && len(q.options()) == 0, q.get("emit-every"), "emit-every goes with none of group-by, incomplete and fire-evicted")
	q.require(plain || !q.has("top"), q.get("top"), "top goes with neither group-by nor emit-every")
	q.require(plain || !q.bool("fill"), q.get("fill"), "fill goes with neither group-by nor emit-every")
	q.require(q.has("top") == q.has("rank"), firstGiven(q.value, "top", "rank"), "top and rank need each other")
	q.require(q.has("top") || !q.has("ties"), q.get("ties"), "ties needs top")
}

func (q *query) options() (options []ops.AggregateOption) {
	if q.bool("incomplete") {
		options = append(options, ops.IncompleteWindows())
	}
	if q.bool("fire-evicted") {
		options = append(options, ops.EvictedPartitions())
	}
	return options
}

// compileResults compiles all that reads the output columns.
func (q *query) compileResults() {
	computed := q.computedNames()
	rankable := slices.Concat(q.strings("by"), q.strings("group-by"), computed)
	q.layout = resultLayout{
		zone: q.zone(q.get("window")), computed: len(computed),
		early: q.has("emit-every"), ranked: q.has("top"), marked: q.bool("mark-partial"), bounded: q.spec.EventTime(),
	}
	names := span.Columns(q.spec, q.layout.early)
	if q.layout.ranked {
		names = append(names, columnRank)
	}
	names = append(names, rankable...)
	if q.layout.marked {
		names = append(names, expr.PartialColumn)
	}
	q.layout.names = names
	q.requireDistinct(names)
	if q.get("window").wrong || q.wrong {
		names = append(slices.Clone(names), "window_start", "window_end") // the window may have been meant to have them
	}
	q.yields("out", exactly(names...))

	if q.rankBy = typesys.FindName(rankable, q.string("rank")); q.has("rank") && q.rankBy < 0 {
		q.fault(q.get("rank"), expr.UnknownName("output column", q.string("rank"), rankable))
	}
	if q.string("having") != "" {
		results := q.resultScope()
		results.Columns = names
		having, err := results.CompileCondition(q.string("having"))
		q.fault(q.get("having"), err)
		q.having, q.havingRank = having, q.layout.ranked && slices.Contains(results.Fields(), columnRank)
	}
}

// resultScope reads results, in which none of the user's own spellings of a missing value is one.
func (q *query) resultScope() *expr.Scope {
	scope := &expr.Scope{Zone: q.layout.zone, Year: q.scope.Year}
	if q.plan.has("missing") {
		scope.Missing = []string{}
	}
	return scope
}

// score returns the value by which a result is ranked.
func (q *query) score(r result) typesys.Value {
	if q.rankBy >= len(q.keys) {
		return r.Value[q.rankBy-len(q.keys)]
	}
	return typesys.TextValue(slices.Collect(r.Key.Fields)[q.rankBy])
}

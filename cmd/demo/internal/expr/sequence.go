package expr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window/agg"
)

// mostLag bounds the rows that are kept for each key.
const mostLag = 100_000

// Recent is a row after its key's earlier rows, oldest first.
type Recent = []typesys.Row

// Sequence is an expression over a row that may also read earlier rows with lag, and a run of rows with aggregates.
// In a pattern the run is the rows matched so far, and NAME.column reads those of one name.
type Sequence struct {
	// Lag is how far it looks back, ReadsRun says whether it reads the run, and Columns lists those that it uses.
	Lag      int
	ReadsRun bool
	Columns  []string

	scope Scope
	// self is the name that is being defined, if one is.
	self string
	node node
	// readers has what gives each of the scope's fields.
	readers []func(Recent, []ops.NamedTuple[Recent]) (typesys.Value, error)
}

// CompileSequence compiles an expression with the names of a pattern, if there is one.
// If self is not empty, the expression is the condition that defines that name.
func (s *Scope) CompileSequence(source string, names []string, self string) (_ *Sequence, err error) {
	q := &Sequence{self: self, scope: Scope{Zone: s.Zone, TimeFormat: s.TimeFormat, Year: s.Year, TimeField: s.TimeField, Missing: s.Missing, qualifiers: names, readers: s.shared()}}
	q.node, err = (&compiler{scope: &q.scope, sequence: q}).compileSource(source)
	if err == nil && self != "" {
		err = q.node.need(boolKind)
	}
	return q, err
}

// Eval computes the expression for the last of the recent rows.
func (q *Sequence) Eval(recent Recent, run []ops.NamedTuple[Recent]) (typesys.Value, error) {
	return evaluateSequence(q, q.node.value, recent, run)
}

// Match is Eval for a condition.
func (q *Sequence) Match(recent Recent, run []ops.NamedTuple[Recent]) (bool, error) {
	return evaluateSequence(q, q.node.test, recent, run)
}

func evaluateSequence[V any](q *Sequence, evaluate func(fields) (V, error), recent Recent, run []ops.NamedTuple[Recent]) (none V, err error) {
	values := make([]typesys.Value, len(q.readers))
	for i, read := range q.readers {
		if values[i], err = read(recent, run); err != nil {
			return none, err
		}
	}
	return evaluate(values)
}

func newest(recent Recent) typesys.Row { return recent[len(recent)-1] }

func (q *Sequence) reading(name string, r *reader, read func(Recent, []ops.NamedTuple[Recent]) (typesys.Value, error)) node {
	q.readers = append(q.readers, read)
	return fieldNode(name, len(q.readers)-1, r)
}

// unqualified parts NAME.column, where NAME is one of a pattern.
func (s *Scope) unqualified(field string) (name, column string) {
	if name, column, found := strings.Cut(field, "."); found && slices.Contains(s.qualifiers, name) {
		return name, column
	}
	return "", field
}

func (q *Sequence) field(field string) node {
	name, column := q.scope.unqualified(field)
	q.Columns = append(q.Columns, column)
	if name == "" || name == q.self {
		return q.reading(field, q.scope.fieldReader(column), func(recent Recent, _ []ops.NamedTuple[Recent]) (typesys.Value, error) {
			return newest(recent).Get(column), nil
		})
	}
	q.ReadsRun = true
	return q.reading(field, q.scope.fieldReader(column), func(_ Recent, run []ops.NamedTuple[Recent]) (typesys.Value, error) {
		for _, matched := range slices.Backward(run) {
			if matched.Name == name {
				return newest(matched.Tuple).Get(column), nil
			}
		}
		return typesys.NullValue(), nil
	})
}

// inner returns a scope for an argument, which is evaluated on other rows.
func (q *Sequence) inner() *Scope {
	scope := q.scope
	return &scope
}

// columnsOf returns the columns behind an argument's fields, and the one name of the pattern that they have, if any.
func (q *Sequence) columnsOf(inner *Scope) (name string, columns []string, err error) {
	for _, field := range inner.fields {
		qualifier, column := inner.unqualified(field)
		if qualifier != "" && name != "" && qualifier != name {
			return "", nil, fmt.Errorf("one call cannot read the rows of both %s and %s", name, qualifier)
		}
		name, columns = cmp.Or(qualifier, name), append(columns, column)
	}
	q.Columns = append(q.Columns, columns...)
	return name, columns, nil
}

func valuesOf(row typesys.Row, columns []string) fields {
	values := make(fields, len(columns))
	for i, column := range columns {
		values[i] = row.Get(column)
	}
	return values
}

func (q *Sequence) lag(trees []ast.Node) (node, error) {
	back := 1
	if len(trees) == 2 {
		back = 0
		if count, ok := trees[1].(*ast.IntegerNode); ok {
			back = count.Value
		}
	}
	if len(trees) < 1 || len(trees) > 2 || back < 1 || back > mostLag {
		return node{}, fmt.Errorf("write lag(x), or lag(x, n) with a number from 1 to %d", mostLag)
	}
	inner := q.inner()
	argument, err := (&compiler{scope: inner}).compile(trees[0])
	name, columns, nameErr := q.columnsOf(inner)
	if name != "" && name != q.self {
		nameErr = fmt.Errorf("lag reads the key's earlier rows, whatever their names; for the last row of %s write last(%[1]s.column)", name)
	}
	if err = errors.Join(err, nameErr); err != nil {
		return node{}, err
	}
	q.Lag = max(q.Lag, back)
	return q.reading(cmp.Or(argument.name, "lag(...)"), argument.reader, func(recent Recent, _ []ops.NamedTuple[Recent]) (typesys.Value, error) {
		if back >= len(recent) {
			return typesys.NullValue(), nil
		}
		return argument.value(valuesOf(recent[len(recent)-1-back], columns))
	}), nil
}

// runFolder is the scratch space of one aggregate, for one goroutine at a time.
type runFolder struct {
	extractor *Extractor[struct{}]
	table     *agg.Table[Tuple[struct{}], []typesys.Value]
}

func (q *Sequence) aggregate(function string, trees []ast.Node) (node, error) {
	var counted string
	if len(trees) == 1 && function == "count" {
		if name, ok := nameOf(trees[0]); ok && slices.Contains(q.scope.qualifiers, name) {
			counted, trees = name, nil
		}
	}
	inner := q.inner()
	call := NewAggregates(inner)
	result, err := call.call(function, trees)
	name, columns, nameErr := q.columnsOf(inner)
	if err = errors.Join(err, nameErr); err != nil {
		return node{}, err
	}
	call.names, call.columns, name, q.ReadsRun = []string{function}, []node{result}, cmp.Or(counted, name), true
	folders := sync.Pool{New: func() any { return &runFolder{NewExtractor[struct{}](call), Fold[struct{}](call).NewTable()} }}
	return q.reading(function+"(...)", result.reader, func(_ Recent, run []ops.NamedTuple[Recent]) (typesys.Value, error) {
		f, _ := folders.Get().(*runFolder)
		defer folders.Put(f)
		return f.fold(run, name, columns)
	}), nil
}

func (f *runFolder) fold(run []ops.NamedTuple[Recent], name string, columns []string) (typesys.Value, error) {
	slot := f.table.New()
	defer f.table.Free(slot)
	for i, matched := range run {
		if name != "" && matched.Name != name {
			continue
		}
		var t Tuple[struct{}]
		err := f.extractor.Extract(valuesOf(newest(matched.Tuple), columns), &t)
		if err == nil {
			err = f.table.Add(slot, t, int64(i))
		}
		if err != nil {
			return typesys.Value{}, err
		}
	}
	values, err := f.table.Result(slot)
	if err != nil {
		return typesys.Value{}, err
	}
	return values[0], nil
}

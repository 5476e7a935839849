// Package expr is the command line's expression language, over rows and over aggregates.
//
// The syntax is expr-lang's. Its tree is compiled to closures, so fields, arithmetic
// and comparisons cost no allocation; only its library of text functions runs in its
// interpreter. As in SQL, a missing value makes arithmetic missing and a comparison
// false. Everything compiled is safe from many goroutines.
package expr

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/nearest"
	"github.com/weir/weir/typesys"
)

// Scope numbers the fields that some expressions read, so that they can share one
// list of values. The zero value takes any name, and reads times in UTC.
type Scope struct {
	// Columns, unless nil, lists the only names there are.
	Columns []string
	// Zone and TimeFormat say how to read times; see file.NewTimeParser.
	Zone       *time.Location
	TimeFormat string
	// Year, unless 0, is that of every time that has none; see file.Year.
	Year int
	// TimeField names a field that is known to hold times, so that min and max take it.
	TimeField string
	// TimeIsParsed promises that, if [Scope.ReadsTime], each list of values ends in one more: TimeField in
	// nanoseconds. A source knows a file's unit and order of day and month, which one value does not show.
	TimeIsParsed bool
	// Missing lists the texts that are missing besides blank ones, matched exactly but for outer spaces.
	// Nil stands for the list of [typesys.Value.Missing].
	Missing []string

	// qualifiers are the names of a pattern, which may stand before a column's.
	qualifiers []string
	fields     []string
	readsTime  bool
	readers    *readers
}

// Field returns the index of a field among [Scope.Fields], adding it if it is new.
func (s *Scope) Field(name string) (int, error) {
	if s.Columns != nil {
		column := typesys.FindName(s.Columns, name)
		if column < 0 {
			return 0, UnknownName("column", name, s.Columns)
		}
		name = s.Columns[column]
	}
	if i := slices.Index(s.fields, name); i >= 0 {
		return i, nil
	}
	s.fields = append(s.fields, name)
	return len(s.fields) - 1, nil
}

// UnknownName is the error for a name that is not among the known ones. It suggests the nearest, or lists them.
func UnknownName(what, name string, known []string) error {
	hint := nearest.Hint(name, known)
	if hint == "" {
		hint = fmt.Sprintf("; there are %q", known)
	}
	return fmt.Errorf("there is no %s %q%s", what, Shorten(name), hint)
}

// Shorten returns an expression, or its start if it is too long to stand before the reason in a message.
func Shorten(source string) string {
	const most = 120
	if start := fmt.Sprintf("%.*s", most, source); len(start) < len(source) {
		return start + "..."
	}
	return source
}

// Fields lists the fields read so far.
func (s *Scope) Fields() []string { return s.fields }

// ReadsTime reports whether an expression so far needs the parsed time; see TimeIsParsed.
func (s *Scope) ReadsTime() bool { return s.readsTime }

func (s *Scope) isTimeField(n node) bool {
	_, column := s.unqualified(n.name)
	return column != "" && typesys.FindName([]string{s.TimeField}, column) == 0
}

// Values picks the scope's fields out of a row.
func (s *Scope) Values(row typesys.Row) []typesys.Value {
	values := make([]typesys.Value, len(s.fields))
	for i, name := range s.fields {
		values[i] = row.Get(name)
	}
	return values
}

// Expr is a compiled expression. An error in evaluating it names the field at fault.
type Expr struct {
	node  node
	scope *Scope
}

// Compile compiles an expression over one row.
func (s *Scope) Compile(source string) (*Expr, error) {
	n, err := (&compiler{scope: s}).compileSource(source)
	if err != nil {
		return nil, err
	}
	return &Expr{n, s}, nil
}

// CompileCondition is [Scope.Compile] for an expression that must be true or false.
func (s *Scope) CompileCondition(source string) (*Expr, error) {
	e, err := s.Compile(source)
	if err == nil {
		err = e.node.need(boolKind)
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

// Eval computes the expression for a row.
func (e *Expr) Eval(row typesys.Row) (typesys.Value, error) { return e.node.value(e.scope.Values(row)) }

// EvalFields is [Expr.Eval] for the values of the scope's fields. The result may share their memory.
func (e *Expr) EvalFields(values []typesys.Value) (typesys.Value, error) { return e.node.value(values) }

// Match reports whether a condition holds for a row.
func (e *Expr) Match(row typesys.Row) (bool, error) { return e.node.test(e.scope.Values(row)) }

// MatchFields is [Expr.Match] for the values of the scope's fields, and does not allocate.
func (e *Expr) MatchFields(values []typesys.Value) (bool, error) { return e.node.test(values) }

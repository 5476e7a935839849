package pipefile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/expr"
	"github.com/weir/weir/cmd/demo/internal/rowkey"
	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
)

type (
	row = typesys.Row
	key = rowkey.Key
)

// rowError is a failure to compute something of a row. The library's operators take
// functions that cannot return an error, so it travels as a panic, but it is no bug.
type rowError struct {
	// origin is the row's file and line, or empty.
	origin string
	cause  error
	// ambiguous says that it ends the run even where errors are set aside.
	ambiguous bool
}

func (e *rowError) Error() string { return e.cause.Error() }
func (e *rowError) Unwrap() error { return e.cause }

// failOn returns the error for a row. Text that can be read in two ways ends the run, as other rows may have been misread.
func failOn(r row, setting string, err error) error {
	ambiguous := true
	switch {
	case errors.As(err, new(*expr.UnitsError)):
		r, err = row{}, weir.Fatal(err) // no row is more at fault than another
	case errors.Is(err, timeparse.ErrAmbiguous):
		err = weir.Fatal(fmt.Errorf("%w; settle it with time-format: dmy or mdy, or list the column under times in its file-source", err))
	case errors.Is(err, typesys.ErrAmbiguousNumber):
		err = weir.Fatal(fmt.Errorf("%w; settle it with decimal: point or comma where the row is read", err))
	default:
		ambiguous = false
	}
	failed := failureOf(r, fmt.Errorf("%s: %w", setting, err))
	failed.ambiguous = ambiguous
	return failed
}

func failureOf(r row, cause error) *rowError {
	failed := &rowError{cause: cause}
	if r.Line() > 0 {
		failed.origin = fmt.Sprintf("%s:%d", r.Input(), r.Line())
	}
	return failed
}

func withoutPanic(reason string) string { return strings.TrimPrefix(reason, "panic: ") }

// checked returns a function that fails its row where compute returns an error.
func checked[T any](v value, compute func(row) (T, error)) func(row) T {
	return func(r row) T {
		result, err := compute(r)
		if err != nil {
			panic(failOn(r, v.name, err))
		}
		return result
	}
}

// compile returns nil after a fault, and for a setting that is absent.
func (s *step) compile(v value, in columns, compile func(*expr.Scope, string) (*expr.Expr, error)) *expr.Expr {
	return s.compileIn(s.newScope(), v, in, compile)
}

// compileIn is compile for a scope that other expressions share.
func (s *step) compileIn(scope *expr.Scope, v value, in columns, compile func(*expr.Scope, string) (*expr.Expr, error)) *expr.Expr {
	if v.text == "" {
		return nil
	}
	known := len(scope.Fields())
	compiled, err := compile(scope, v.text)
	s.fault(v, err)
	s.uses(v, in, scope.Fields()[known:]...)
	return compiled
}

func (s *step) condition(v value, in columns) func(row) bool {
	return checked(v, s.compile(v, in, (*expr.Scope).CompileCondition).Match)
}

func (s *step) expression(v value, in columns) func(row) typesys.Value {
	return checked(v, s.compile(v, in, (*expr.Scope).Compile).Eval)
}

func (s *step) integer(v value, in columns) func(row) int {
	evaluate := s.expression(v, in)
	return checked(v, func(r row) (int, error) {
		n, err := evaluate(r).Int()
		return int(n), err
	})
}

// measure returns a column as a number, or a time as seconds.
func (s *step) measure(v value, name string, in columns) func(row) float64 {
	s.uses(v, in, name)
	scope := s.newScope()
	numbers := expr.NewAggregates(scope)
	slot, err := numbers.Measure(name)
	s.fault(v, err)
	extractor := expr.NewExtractor[head](numbers)
	return checked(v, func(r row) (float64, error) {
		var t tuple
		if err := extractor.Extract(scope.Values(r), &t); err != nil {
			return 0, err
		}
		return t.Number(slot).Float(), nil
	})
}

// shaping returns the settings that [step.reshape] reads.
func shaping() []setting {
	return []setting{
		optional("select", namesTo(expression()), "Makes rows of only these columns."),
		optional("set", namesTo(expression()), "Adds or replaces these columns, computed from the incoming row."),
		optional("drop", listOf(column()), "Leaves these columns out."),
	}
}

// column is [step.expression] for a row that may be a change. A removal must not fail, or its row would stay for good.
func (s *step) column(v value, in columns) func(row) typesys.Value {
	if _, changes := s.changeKey("in"); !changes {
		return s.expression(v, in)
	}
	compiled := s.compile(v, in, (*expr.Scope).Compile)
	return checked(v, func(r row) (typesys.Value, error) {
		result, err := compiled.Eval(r)
		if op, _ := opOf(r); err != nil && op == ops.Remove {
			return typesys.NullValue(), nil
		}
		return result, err
	})
}

// reshape returns the function that a section's select, set and drop describe, and the columns of its rows.
func (s *step) reshape(v value, in columns) (func(row) row, columns) {
	s.require(!v.has("select") || !v.has("set") && !v.has("drop"), v.get("select"), "select lists all the columns, so it goes with neither set nor drop")
	var names []string
	var compute []func(row) typesys.Value
	for _, entry := range slices.Concat(v.get("select").parts, v.get("set").parts) {
		names, compute = append(names, entry.name), append(compute, s.column(entry, in))
	}
	if v.has("select") {
		return s.plan.detaching(func(r row) row {
			values := make([]typesys.Value, len(compute))
			for i, f := range compute {
				values[i] = f(r)
			}
			return typesys.NewRow(names, values).WithOrigin(r.Input(), r.Line())
		}), exactly(names...)
	}
	dropped := s.names(v.get("drop"), in)
	shape := func(r row) row {
		changed := omit(r, dropped)
		for i, f := range compute {
			changed = changed.With(names[i], f(r))
		}
		return changed
	}
	if len(names)+len(dropped) > 0 {
		shape = s.plan.detaching(shape)
	}
	return shape, together(without(dropped, in), exactly(names...))
}

func omit(r row, dropped []string) row {
	if len(dropped) == 0 {
		return r
	}
	names, values := make([]string, 0, r.Len()), make([]typesys.Value, 0, r.Len())
	for name, v := range r.All() {
		if typesys.FindName(dropped, name) < 0 {
			names, values = append(names, name), append(values, v)
		}
	}
	return typesys.NewRow(names, values).WithOrigin(r.Input(), r.Line())
}

// merger makes one row of several, with each one's columns under its input's name, as in left.id.
// It is for one goroutine at a time.
type merger struct {
	inputs []string
	// names is the result for rows with the names in seen, as most have.
	names []string
	seen  [][]string
}

// merging returns a merger of the inputs' rows, and the columns that it gives.
func (s *step) merging(inputs ...string) (*merger, columns) {
	var parts []columns
	for _, name := range inputs {
		parts = append(parts, prefixed(name+".", s.from(name)))
	}
	return &merger{inputs: inputs, seen: make([][]string, len(inputs))}, together(parts...)
}

func (m *merger) merge(rows ...row) row {
	if !slices.EqualFunc(rows, m.seen, func(r row, names []string) bool { return slices.Equal(r.Names(), names) }) {
		m.names = nil
		for i, r := range rows {
			m.seen[i], m.names = r.Names(), append(m.names, withPrefix(m.inputs[i]+".", r.Names())...)
		}
	}
	values := make([]typesys.Value, 0, len(m.names))
	for _, r := range rows {
		for _, v := range r.All() {
			values = append(values, v)
		}
	}
	return typesys.NewRow(m.names, values).WithOrigin(rows[0].Input(), rows[0].Line())
}

package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/typesys"
)

// Aggregates is a list of output columns such as sum(price*amount)/sum(amount).
// Add the columns, make tuples with an [Extractor], and fold them with [Fold].
type Aggregates struct {
	scope *Scope
	// numbers and values are the arguments of the calls, each evaluated once for a row.
	numbers slots[argument]
	values  slots[valueArgument]
	calls   slots[call]
	names   []string
	columns []node
	// reads has the calls that each column is computed from, and reading those of the one that is being added.
	reads   [][]int
	reading []int
}

// argument is a number that a tuple carries.
type argument struct {
	evaluate func(fields) (Number, error)
	// field is the index of the field that it is, or -1 if it is computed.
	field int
}

func computed(evaluate func(fields) (Number, error)) argument { return argument{evaluate, -1} }

// valueArgument is a value that a tuple carries as it was written.
type valueArgument struct {
	evaluate func(fields) (typesys.Value, error)
	reader   *reader
	// distinct says that its different texts are counted.
	distinct bool
}

// number adds an argument and returns its slot. It may be a time only while nothing but min and max read it.
func (a *Aggregates) number(spelling string, n node, orTime bool) int {
	n.markNumeric()
	arg := computed(n.number)
	if n.name != "" && n.reader.sentinels == nil {
		arg.field = n.index
	}
	if orTime {
		arg.evaluate = a.scope.quantity(n)
		return a.numbers.add(spelling, arg)
	}
	slot := a.numbers.add(spelling, arg)
	a.numbers.items[slot] = arg
	return slot
}

func (a *Aggregates) value(spelling string, n node) int {
	return a.values.add(spelling, valueArgument{evaluate: n.value, reader: n.reader})
}

// call is one use of an aggregate function, with the slots of its arguments.
type call struct {
	function      string
	number, value int
	quantile      float64
	// ofTime marks the argmin or argmax that min or max of the event time is.
	ofTime bool
}

// slots numbers items by their spelling, so that a repeated one is computed once.
type slots[E any] struct {
	spellings []string
	items     []E
}

func (s *slots[E]) add(spelling string, item E) int {
	if i := slices.Index(s.spellings, spelling); i >= 0 {
		return i
	}
	s.spellings, s.items = append(s.spellings, spelling), append(s.items, item)
	return len(s.items) - 1
}

// sort orders the items by spelling, and returns the new slot of each.
func (s *slots[E]) sort() (moved []int) {
	sorted, items := slices.Sorted(slices.Values(s.spellings)), make([]E, len(s.items))
	for i, spelling := range s.spellings {
		moved = append(moved, slices.Index(sorted, spelling))
		items[moved[i]] = s.items[i]
	}
	s.spellings, s.items = sorted, items
	return moved
}

// SortOperands makes what a tuple holds in each slot independent of the order of the columns. Call it once all are added.
func (a *Aggregates) SortOperands() {
	// A call that lacks a kind of argument has a slot for it all the same, which means nothing.
	numbers, values := append(a.numbers.sort(), 0), append(a.values.sort(), 0)
	for i := range a.calls.items {
		c := &a.calls.items[i]
		c.number, c.value = numbers[c.number], values[c.value]
	}
}

// Operands says what a tuple holds, slot by slot: numbers, and then values as they were written.
func (a *Aggregates) Operands() []string {
	operands := slices.Clone(a.numbers.spellings)
	for _, spelling := range a.values.spellings {
		operands = append(operands, "text "+spelling)
	}
	return operands
}

// NewAggregates returns an empty list whose arguments are fields of the scope.
func NewAggregates(scope *Scope) *Aggregates { return &Aggregates{scope: scope} }

// Add appends a column. Outside its aggregates, source may name earlier columns.
func (a *Aggregates) Add(name, source string) error {
	a.reading = nil
	column, err := (&compiler{scope: a.scope, outer: a}).compileSource(source)
	if err != nil {
		return err
	}
	a.names, a.columns, a.reads = append(a.names, name), append(a.columns, column), append(a.reads, slices.Compact(slices.Sorted(slices.Values(a.reading))))
	return nil
}

// Names lists the columns.
func (a *Aggregates) Names() []string { return a.names }

// Measure makes each tuple carry a field as a number, or a time as seconds, and returns
// its slot for [Tuple.Number]. A row that lacks the field is unreadable.
func (a *Aggregates) Measure(field string) (slot int, err error) {
	n, err := (&compiler{scope: a.scope}).field(field)
	if err != nil {
		return 0, err
	}
	return a.numbers.add("measure "+field, computed(then(a.scope.quantity(n), func(number Number) (Number, error) {
		if number.Missing() {
			return number, fmt.Errorf("field %q: %w", field, typesys.ErrMissingValue)
		}
		return seconds(number), nil
	}))), nil
}

// nameOf gives the name by which checkpoints know a call: its text, in one spelling.
func (a *Aggregates) nameOf(c call) string {
	switch c.function {
	case "rows":
		return "count()"
	case "first", "last", "distinct", "collect":
		return fmt.Sprintf("%s(%s)", c.function, a.values.spellings[c.value])
	case "count":
		return fmt.Sprintf("count(%s)", strings.TrimPrefix(a.numbers.spellings[c.number], "presence "))
	case "argmin", "argmax":
		return fmt.Sprintf("%s(%s, %s)", c.function, a.values.spellings[c.value], strings.TrimPrefix(a.numbers.spellings[c.number], "rank "))
	case "quantile":
		return fmt.Sprintf("quantile(%s, %v)", a.numbers.spellings[c.number], c.quantile)
	}
	return fmt.Sprintf("%s(%s)", c.function, a.numbers.spellings[c.number])
}

// columnsAreCalls reports whether the results of the calls are the output columns as they stand.
func (a *Aggregates) columnsAreCalls() bool {
	for i, column := range a.columns {
		if column.name == "" || column.index != i {
			return false
		}
	}
	return len(a.columns) == len(a.calls.items)
}

func (a *Aggregates) earlierColumn(name string) (node, error) {
	column := typesys.FindName(a.names, name)
	if column < 0 {
		return node{}, fmt.Errorf("%q must be inside an aggregate, such as sum(%[2]s) or first(%[2]s), or be an earlier output column", Shorten(name), Shorten(name))
	}
	a.reading = append(a.reading, a.reads[column]...)
	// Columns follow the results of all calls, of which more may yet be added.
	return a.resultNode(func(in fields) typesys.Value { return in[len(a.calls.items)+column] }), nil
}

// aggregateArity gives each aggregate function's number of arguments. Count may also have none.
func aggregateArity() map[string]int {
	return map[string]int{
		"count": 1, "sum": 1, "avg": 1, "mean": 1, "min": 1, "max": 1, "first": 1, "last": 1, "stddev": 1,
		"quantile": 2, "median": 1, "distinct": 1, "argmin": 2, "argmax": 2, "collect": 1,
	}
}

// isAggregate tells max(x) from max(a, b).
func isAggregate(name string, arguments int) bool {
	return aggregateArity()[name] > 0 && (arguments < 2 || name != "min" && name != "max")
}

// call compiles a call of an aggregate function to the node that reads its result.
func (a *Aggregates) call(function string, trees []ast.Node) (node, error) {
	c := call{function: "rows"}
	if function != "count" || len(trees) > 0 {
		var err error
		if c, err = a.arguments(function, trees); err != nil {
			return node{}, err
		}
	}
	index := a.calls.add(fmt.Sprint(c), c)
	a.reading = append(a.reading, index)
	n := a.resultNode(func(in fields) typesys.Value { return in[index] })
	n.name, n.index, n.reader.field, n.reader.subject = function+"(...)", index, function+"(...)", "the result of "+Shorten(a.nameOf(c))
	return n, nil
}

func (a *Aggregates) arguments(function string, trees []ast.Node) (call, error) {
	if want := aggregateArity()[function]; len(trees) != want {
		return call{}, fmt.Errorf("%s takes %s", function, []string{1: "one argument", 2: "two arguments"}[want])
	}
	for i, tree := range trees {
		// No one aggregates constant text, so this is a name.
		if text, ok := tree.(*ast.StringNode); ok {
			trees[i] = &ast.MemberNode{Node: &ast.IdentifierNode{Value: allFields}, Property: text}
		}
	}
	args, err := (&compiler{scope: a.scope}).compileAll(trees...)
	if err != nil {
		return call{}, err
	}
	c, x, spelling := call{function: function}, args[0], trees[0].String()
	isTime := a.scope.isTimeField(x)
	switch {
	case function == "first", function == "last", function == "distinct", function == "collect":
		c.value = a.value(spelling, x)
		if function == "distinct" {
			a.values.items[c.value].distinct = true
		}
	case function == "count":
		c.number = a.numbers.add("presence "+spelling, computed(then(x.missing, presence)))
	case function == "argmin", function == "argmax":
		c.value, c.number = a.value(spelling, x), a.rank(args[1], trees[1].String())
		c.ofTime = isTime && spelling == trees[1].String()
	case isTime && (function == "min" || function == "max"):
		c = call{function: "arg" + function, value: a.value(spelling, x), number: a.rank(x, spelling), ofTime: true}
	case function == "quantile":
		c.number = a.number(spelling, x, false)
		c.quantile, err = fraction(trees[1])
	case function == "median":
		c = call{function: "quantile", number: a.number(spelling, x, false), quantile: 0.5}
	default:
		c.number = a.number(spelling, x, function == "min" || function == "max")
	}
	return c, err
}

func presence(missing bool) (Number, error) {
	if missing {
		return Number{}, nil
	}
	return intOf(1), nil
}

// rank adds the argument that argmin or argmax goes by. Whole numbers become
// integers, so that an integer and a float never tie.
func (a *Aggregates) rank(n node, spelling string) int {
	n.markNumeric()
	return a.numbers.add("rank "+spelling, computed(then(a.scope.quantity(n), skippingMissing(func(n Number) Number {
		switch {
		case n.kind == floatNumber:
			return wholeOf(n.Float())
		case n.isTime():
			return nanoseconds(n)
		}
		return n
	}))))
}

func fraction(tree ast.Node) (float64, error) {
	q := -1.0
	switch t := tree.(type) {
	case *ast.FloatNode:
		q = t.Value
	case *ast.IntegerNode:
		q = float64(t.Value)
	}
	if q < 0 || q > 1 {
		return 0, fmt.Errorf("quantile needs a number from 0 to 1 as its second argument, not %s", Shorten(tree.String()))
	}
	return q, nil
}

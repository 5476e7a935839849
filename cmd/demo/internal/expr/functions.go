package expr

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/typesys"
)

// function is a function of one row's values.
type function struct {
	least, most int
	build       func(s *Scope, args []node) (node, error)
}

const anyNumberOf = math.MaxInt

func functions() map[string]function {
	return map[string]function{
		"abs": numeric(func(n Number) Number {
			if n.Compare(intOf(0)) < 0 {
				return negate(n)
			}
			return n
		}),
		"floor": rounding(math.Floor), "ceil": rounding(math.Ceil), "int": rounding(math.Trunc),
		"sqrt": ofFloat(math.Sqrt), "exp": ofFloat(math.Exp), "ln": ofFloat(math.Log), "log2": ofFloat(math.Log2), "log10": ofFloat(math.Log10),
		"float": ofFloat(func(f float64) float64 { return f }),
		"min":   folding(least), "max": folding(greatest),
		"round": {1, 2, func(_ *Scope, args []node) (node, error) {
			return arithmetic(round, args[0], append(args, numberNode(constant(intOf(0))))[1])
		}},
		"missing": {1, 1, func(_ *Scope, args []node) (node, error) { return boolNode(args[0].missing), nil }},
		"coalesce": {2, anyNumberOf, func(s *Scope, args []node) (node, error) {
			first := args[0]
			for _, next := range args[1:] {
				first = s.coalesce(first, next)
			}
			return first, nil
		}},
		"capture": {2, 3, capture},
		"epoch": {1, 1, func(s *Scope, args []node) (node, error) {
			return numberNode(then(s.instant(args[0]), skippingMissing(seconds))), nil
		}},
		"year":     timePart((*Scope).instant, time.Time.Year),
		"month":    timePart((*Scope).instant, func(t time.Time) int { return int(t.Month()) }),
		"day":      timePart((*Scope).instant, time.Time.Day),
		"weekday":  timePart((*Scope).instant, func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }),
		"hour":     timePart((*Scope).moment, time.Time.Hour),
		"minute":   timePart((*Scope).moment, time.Time.Minute),
		"second":   timePart((*Scope).moment, time.Time.Second),
		"date":     {1, 1, func(s *Scope, args []node) (node, error) { return s.formatted(args[0], "%F"), nil }},
		"time":     {1, 2, parseTime},
		"strftime": {2, 2, formatTime},
	}
}

func (c *compiler) call(name string, trees []ast.Node) (node, error) {
	if number, ok := longLiteral(name, trees); ok {
		return numberNode(constant(number)), nil
	}
	if strings.EqualFold(name, "lag") {
		if c.sequence == nil {
			return node{}, errors.New("lag reads a key's earlier rows, so it needs the kind ordered or match of a pipeline file, and cannot stand inside an aggregate")
		}
		return c.sequence.lag(trees)
	}
	if lower := strings.ToLower(name); isAggregate(lower, len(trees)) {
		if c.sequence != nil {
			return c.sequence.aggregate(lower, trees)
		}
		if c.outer == nil {
			return node{}, fmt.Errorf("%s is an aggregate, and cannot be used here; name it as an output column and use that name", name)
		}
		return c.outer.call(lower, trees)
	}
	if k, ok := library()[name]; ok && len(trees) <= len(operandNames) {
		return c.libraryCall(name, k, trees)
	}
	f, ok := functions()[strings.ToLower(name)]
	if !ok {
		return node{}, UnknownName("function", name, slices.Concat(
			slices.Sorted(maps.Keys(aggregateArity())), slices.Sorted(maps.Keys(functions())), slices.Sorted(maps.Keys(library()))))
	}
	if len(trees) < f.least || len(trees) > f.most {
		return node{}, fmt.Errorf("%s cannot take %d arguments", name, len(trees))
	}
	args, err := c.compileAll(trees...)
	if err != nil {
		return node{}, err
	}
	return f.build(c.scope, args)
}

func numeric(apply func(Number) Number) function {
	return function{1, 1, func(_ *Scope, args []node) (node, error) {
		return numberNode(then(args[0].number, skippingMissing(apply))), args[0].need(numericKind)
	}}
}

func skippingMissing(apply func(Number) Number) func(Number) (Number, error) {
	return func(n Number) (Number, error) {
		if n.Missing() {
			return n, nil
		}
		return apply(n), nil
	}
}

func ofFloat(apply func(float64) float64) function {
	return numeric(func(n Number) Number { return floatOf(apply(n.Float())) })
}

func rounding(apply func(float64) float64) function {
	return numeric(func(n Number) Number { return toWhole(n, apply) })
}

// folding is min or max of several numbers, or of several times.
func folding(op operation) function {
	return function{2, anyNumberOf, func(s *Scope, args []node) (node, error) {
		var faults []error
		quantity, numeric := s.quantity(args[0]), false
		for i, arg := range args {
			faults, numeric = append(faults, s.needQuantity(arg)), numeric || arg.kind == numericKind
			if i > 0 {
				quantity = both(quantity, s.quantity(arg), ofOneSort(op))
			}
		}
		if numeric {
			return numberNode(quantity), errors.Join(faults...)
		}
		return s.quantityNode(quantity), errors.Join(faults...)
	}}
}

// capture gives what a group of a pattern matched: the one that is asked for, else the first, else the whole.
func capture(s *Scope, args []node) (node, error) {
	pattern, err := patternOf("capture", args[1])
	if err != nil {
		return node{}, err
	}
	group := min(pattern.NumSubexp(), 1)
	if len(args) > 2 {
		group = -1
		switch {
		case args[2].quoted != nil:
			group = pattern.SubexpIndex(*args[2].quoted)
		case args[2].whole != nil:
			group = *args[2].whole
		}
	}
	if group < 0 || group > pattern.NumSubexp() {
		return node{}, errors.New("the third argument of capture must be the number of a group of its pattern, or its name in quotes")
	}
	text := args[0]
	return s.computed(anyKind, then(text.value, func(v typesys.Value) (typesys.Value, error) {
		at := pattern.FindStringSubmatchIndex(v.String())
		if at == nil || at[2*group] < 0 || text.absentText(v) {
			return typesys.NullValue(), nil
		}
		return typesys.TextValue(v.String()[at[2*group]:at[2*group+1]]), nil
	})), nil
}

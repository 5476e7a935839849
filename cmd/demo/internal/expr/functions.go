package expr

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	exprlang "github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	exprfile "github.com/expr-lang/expr/file"

	"github.com/weir/weir/connect/file"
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
		"abs": numeric(func(n Number) (Number, error) {
			if n.Float() < 0 {
				return subtract(intOf(0), n)
			}
			return n, nil
		}),
		"floor": rounding(math.Floor), "ceil": rounding(math.Ceil), "int": rounding(math.Trunc),
		"sqrt": ofFloat(math.Sqrt), "exp": ofFloat(math.Exp), "ln": ofFloat(math.Log), "log2": ofFloat(math.Log2), "log10": ofFloat(math.Log10),
		"float": ofFloat(func(f float64) float64 { return f }),
		"min":   folding(least), "max": folding(greatest),
		"round": {1, 2, func(_ *Scope, args []node) (node, error) {
			return arithmetic(round, args[0], append(args, numberNode(constant(intOf(0))))[1])
		}},
		"missing": {1, 1, func(_ *Scope, args []node) (node, error) { return boolNode(args[0].missing), nil }},
		"coalesce": {2, anyNumberOf, func(_ *Scope, args []node) (node, error) {
			first := args[0]
			for _, next := range args[1:] {
				first = coalesce(first, next)
			}
			return first, nil
		}},
		"epoch":   {1, 1, func(s *Scope, args []node) (node, error) { return numberNode(then(s.instant(args[0]), seconds)), nil }},
		"hour":    clockPart(time.Time.Hour),
		"weekday": clockPart(func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }),
	}
}

// library lists the functions that expr-lang's interpreter runs, with what they give.
// None of them depends on the clock or the machine.
func library() map[string]kind {
	return map[string]kind{
		"upper": textKind, "lower": textKind, "trim": textKind, "trimPrefix": textKind, "trimSuffix": textKind,
		"replace": textKind, "join": textKind, "string": textKind, "split": anyKind,
		"len": numericKind, "indexOf": numericKind, "lastIndexOf": numericKind, "hasPrefix": boolKind, "hasSuffix": boolKind,
	}
}

func (c *compiler) call(name string, trees []ast.Node) (node, error) {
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
		return c.interpreted(name+"("+strings.Join(operandNames[:len(trees)], ", ")+")", k, trees...)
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

func numeric(apply func(Number) (Number, error)) function {
	return function{1, 1, func(_ *Scope, args []node) (node, error) {
		return numberNode(then(args[0].number, skippingMissing(apply))), args[0].need(numericKind)
	}}
}

func skippingMissing(apply func(Number) (Number, error)) func(Number) (Number, error) {
	return func(n Number) (Number, error) {
		if n.Missing() {
			return n, nil
		}
		return apply(n)
	}
}

func ofFloat(apply func(float64) float64) function {
	return numeric(func(n Number) (Number, error) { return floatOf(apply(n.Float())), nil })
}

func rounding(apply func(float64) float64) function {
	return numeric(func(n Number) (Number, error) {
		if n.kind == intNumber {
			return n, nil
		}
		return wholeOf(apply(n.Float())), nil
	})
}

func folding(op operation) function {
	return function{2, anyNumberOf, func(_ *Scope, args []node) (result node, err error) {
		result = args[0]
		for i := 1; i < len(args) && err == nil; i++ {
			result, err = arithmetic(op, result, args[i])
		}
		return result, err
	}}
}

func clockPart(part func(time.Time) int) function {
	return function{1, 1, func(s *Scope, args []node) (node, error) {
		zone := cmp.Or(s.Zone, time.UTC)
		return numberNode(then(s.instant(args[0]), skippingMissing(func(n Number) (Number, error) {
			return intOf(int64(part(time.Unix(0, n.int()).In(zone)))), nil
		}))), nil
	}}
}

func seconds(nanos Number) (Number, error) {
	if nanos.Missing() {
		return nanos, nil
	}
	return divide(nanos, intOf(int64(time.Second)))
}

// instant reads a node's values as times, in nanoseconds since the epoch.
func (s *Scope) instant(n node) func(fields) (Number, error) {
	if s.TimeIsParsed && s.isTimeField(n) {
		s.readsTime = true
		return func(in fields) (Number, error) { return NumberOf(in[len(in)-1]) }
	}
	var parsers sync.Pool
	zone, format := s.Zone, s.TimeFormat
	return then(n.value, func(v typesys.Value) (_ Number, err error) {
		if v.Missing() {
			return Number{}, nil
		}
		parser, ok := parsers.Get().(*file.TimeParser)
		if !ok {
			if parser, err = file.NewTimeParser(format, zone); err != nil {
				return Number{}, err
			}
		}
		defer parsers.Put(parser)
		nanos, err := parser.Parse(v.String())
		if err != nil && n.name != "" {
			err = fmt.Errorf("field %q: %w", n.name, err)
		}
		return intOf(nanos), err
	})
}

// numberOrTime reads a node's values as numbers, and those that are times through fromNanos.
func (s *Scope) numberOrTime(n node, fromNanos func(Number) (Number, error)) func(fields) (Number, error) {
	instant := then(s.instant(n), fromNanos)
	return func(in fields) (Number, error) {
		number, err := n.number(in)
		if !errors.Is(err, typesys.ErrNotNumber) {
			return number, err
		}
		return instant(in)
	}
}

var operandNames = []string{"a", "b", "c", "d"}

// interpreted has expr-lang's interpreter run source, whose operands are a, b and so on.
func (c *compiler) interpreted(source string, k kind, trees ...ast.Node) (node, error) {
	operands, err := c.compileAll(trees...)
	if err != nil {
		return node{}, err
	}
	program, err := exprlang.Compile(source)
	if err != nil {
		return node{}, interpreterError(source, err)
	}
	return valueNode(k, func(in fields) (typesys.Value, error) {
		env := make(map[string]any, len(operands))
		for i, operand := range operands {
			v, err := operand.value(in)
			if err != nil || operand.absent(v) {
				return typesys.NullValue(), err
			}
			env[operandNames[i]] = toInterpreter(v, i > 0 && operand.kind == numericKind)
		}
		result, err := exprlang.Run(program, env)
		switch {
		case err != nil && strings.Contains(err.Error(), "index out of range"):
			return typesys.NullValue(), nil
		case err != nil:
			return typesys.Value{}, interpreterError(source, err)
		}
		return fromInterpreter(result)
	}), nil
}

func interpreterError(source string, err error) error {
	if located, ok := errors.AsType[*exprfile.Error](err); ok {
		return fmt.Errorf("%s: %s", source, located.Message)
	}
	return err
}

// toInterpreter passes cells as text, whatever they look like, and only indexes and counts as numbers.
func toInterpreter(v typesys.Value, isCount bool) any {
	if n, err := v.Int(); isCount && err == nil {
		return int(n)
	}
	var nested any
	if v.Kind() == typesys.KindArray || v.Kind() == typesys.KindObject {
		decoder := json.NewDecoder(strings.NewReader(v.String()))
		if decoder.UseNumber(); decoder.Decode(&nested) == nil {
			return nested
		}
	}
	return v.String()
}

func fromInterpreter(result any) (typesys.Value, error) {
	if text, ok := result.(string); ok {
		return typesys.TextValue(text), nil
	}
	data, err := json.Marshal(result)
	if err != nil {
		return typesys.Value{}, err
	}
	return typesys.JSONValue(string(data))
}

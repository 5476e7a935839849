package expr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/typesys"
)

// compiler turns a tree into nodes.
type compiler struct {
	scope *Scope
	// outer is set outside the aggregates of an aggregate expression, where names and calls mean other things.
	outer *Aggregates
	// sequence is set where names and calls may read other rows.
	sequence *Sequence
}

func (c *compiler) compileSource(source string) (node, error) {
	tree, err := parse(source)
	if err != nil {
		return node{}, err
	}
	return c.compile(tree)
}

func (c *compiler) compile(tree ast.Node) (node, error) {
	if name, ok := nameOf(tree); ok {
		return c.field(name)
	}
	switch t := tree.(type) {
	case *ast.NilNode:
		return valueNode(nilKind, literal, constant(typesys.NullValue())), nil
	case *ast.BoolNode:
		return boolNode(constant(t.Value)), nil
	case *ast.IntegerNode:
		n := numberNode(constant(intOf(int64(t.Value))))
		n.whole = &t.Value
		return n, nil
	case *ast.FloatNode:
		return numberNode(constant(floatLiteral(t.Value))), nil
	case *ast.StringNode:
		n := valueNode(textKind, literal, constant(typesys.TextValue(t.Value)))
		n.quoted = &t.Value
		return n, nil
	case *ast.UnaryNode:
		return c.unary(t)
	case *ast.BinaryNode:
		return c.binary(t)
	case *ast.ConditionalNode:
		parts, err := c.compileAll(t.Cond, t.Exp1, t.Exp2)
		if err != nil {
			return node{}, err
		}
		return c.scope.choice(parts[0].test, parts[1], parts[2]), parts[0].need(boolKind)
	case *ast.CallNode:
		if name, ok := nameOf(t.Callee); ok {
			return c.call(name, t.Arguments)
		}
	case *ast.BuiltinNode:
		return c.call(t.Name, t.Arguments)
	case *ast.MemberNode:
		return c.interpreted("a[b]", `(type(a) == "string" ? split(a, "") : a)[b]`, anyKind, t.Node, t.Property)
	case *ast.SliceNode:
		return c.slice(t)
	}
	return node{}, fmt.Errorf("%s is not supported here", Shorten(tree.String()))
}

func (c *compiler) compileAll(trees ...ast.Node) ([]node, error) {
	nodes := make([]node, len(trees))
	for i, tree := range trees {
		var err error
		if nodes[i], err = c.compile(tree); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (c *compiler) field(name string) (node, error) {
	if c.sequence != nil {
		return c.sequence.field(name), nil
	}
	if c.outer != nil {
		return c.outer.earlierColumn(name)
	}
	index, err := c.scope.Field(name)
	if err != nil {
		return node{}, err
	}
	return fieldNode(name, index, c.scope.fieldReader(c.scope.fields[index])), nil
}

func (c *compiler) unary(t *ast.UnaryNode) (node, error) {
	negation := t.Operator == "not" || t.Operator == "!"
	if inner, ok := t.Node.(*ast.BinaryNode); ok && negation && isSearch(inner.Operator) {
		return c.search(inner, false)
	}
	operand, err := c.compile(t.Node)
	switch {
	case err != nil:
		return node{}, err
	case negation:
		return boolNode(func(in fields) (bool, error) {
			v, err := operand.value(in)
			if err != nil || operand.absent(v) {
				return false, err
			}
			truth, err := operand.reader.truth(v)
			return !truth, err
		}), operand.need(boolKind)
	case t.Operator == "-":
		return arithmetic(subtract, numberNode(constant(intOf(0))), operand)
	}
	return numberNode(operand.number), operand.need(numericKind)
}

func (c *compiler) binary(t *ast.BinaryNode) (node, error) {
	if isSearch(t.Operator) {
		return c.search(t, true)
	}
	operands, err := c.compileAll(t.Left, t.Right)
	if err != nil {
		return node{}, err
	}
	left, right := operands[0], operands[1]
	switch t.Operator {
	case "and", "&&":
		return boolNode(either(left.test, right.test, constant(false))), errors.Join(left.need(boolKind), right.need(boolKind))
	case "or", "||":
		return boolNode(either(left.test, constant(true), right.test)), errors.Join(left.need(boolKind), right.need(boolKind))
	case "??":
		return c.scope.coalesce(left, right), nil
	case "==", "!=", "<", "<=", ">", ">=":
		if inner, ok := t.Left.(*ast.UnaryNode); ok && left.kind == boolKind && right.kind != boolKind {
			return node{}, fmt.Errorf("%s applies to its next operand only; write %[1]s (a %s b)", inner.Operator, t.Operator)
		}
		return c.compare(t.Operator, left, right)
	case "+":
		if left.kind == textKind && right.kind != numericKind || right.kind == textKind && left.kind != numericKind {
			return c.scope.concatenate(left, right), nil
		}
		return arithmetic(add, left, right)
	case "-":
		return c.scope.difference(left, right)
	case "*":
		return arithmetic(multiply, left, right)
	case "/":
		return arithmetic(divide, left, right)
	case "%":
		return arithmetic(remainder, left, right)
	case "**", "^":
		return arithmetic(power, left, right)
	}
	return node{}, fmt.Errorf("the operator %s is not supported here", t.Operator)
}

func arithmetic(op operation, left, right node) (node, error) {
	return numberNode(both(left.number, right.number, func(a, b Number) (Number, error) {
		if a.Missing() || b.Missing() {
			return Number{}, nil
		}
		return op(a, b), nil
	})), errors.Join(left.need(numericKind), right.need(numericKind))
}

func (s *Scope) concatenate(left, right node) node {
	return s.computed(textKind, both(left.value, right.value, func(a, b typesys.Value) (typesys.Value, error) {
		if left.absentText(a) || right.absentText(b) {
			return typesys.NullValue(), nil
		}
		return typesys.TextValue(a.String() + b.String()), nil
	}))
}

// coalesce evaluates its left operand once, so that a chain of them costs no more than its length.
func (s *Scope) coalesce(left, right node) node {
	k := anyKind
	if left.kind == right.kind {
		k = left.kind
	}
	n := s.computed(k, func(in fields) (typesys.Value, error) {
		if v, err := left.value(in); err != nil || !left.absent(v) && (right.kind != numericKind || !standsForNoNumber(v)) {
			return v, err
		}
		return right.value(in)
	})
	n.number = func(in fields) (Number, error) {
		if number, err := left.number(in); err != nil || !number.Missing() {
			return number, err
		}
		return right.number(in)
	}
	return n
}

func (c *compiler) slice(t *ast.SliceNode) (node, error) {
	source, operands := []string{"a[", ":", "]"}, []ast.Node{t.Node}
	for i, bound := range []ast.Node{t.From, t.To} {
		if bound != nil {
			source[i] += operandNames[len(operands)]
			operands = append(operands, bound)
		}
	}
	written := strings.Join(source, "")
	return c.interpreted(written, `type(a) == "string" ? join(split(a, "")`+written[1:]+`, "") : `+written, anyKind, operands...)
}

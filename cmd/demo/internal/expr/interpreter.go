package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	exprlang "github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	exprfile "github.com/expr-lang/expr/file"

	"github.com/weir/weir/typesys"
)

// library lists the functions that expr-lang's interpreter runs, with what they give.
// None of them depends on the clock or the machine.
func library() map[string]kind {
	return map[string]kind{
		"upper": textKind, "lower": textKind, "trim": textKind, "trimPrefix": textKind, "trimSuffix": textKind,
		"replace": textKind, "join": textKind, "string": textKind, "split": anyKind,
		"len": numericKind, "indexOf": numericKind, "lastIndexOf": numericKind, "hasPrefix": boolKind, "hasSuffix": boolKind,
	}
}

func (c *compiler) libraryCall(name string, k kind, trees []ast.Node) (node, error) {
	written := name + "(" + strings.Join(operandNames[:len(trees)], ", ") + ")"
	if name == "indexOf" || name == "lastIndexOf" { // these count bytes, while len counts characters
		return c.interpreted(written, "let i = "+written+"; i < 0 ? i : len(a[:i])", k, trees...)
	}
	return c.interpreted(written, written, k, trees...)
}

var operandNames = []string{"a", "b", "c", "d"}

// interpreted has expr-lang's interpreter run source, whose operands are a, b and so on. Messages show it as written.
func (c *compiler) interpreted(written, source string, k kind, trees ...ast.Node) (node, error) {
	operands, err := c.compileAll(trees...)
	if err != nil {
		return node{}, err
	}
	program, err := exprlang.Compile(source)
	if err != nil {
		return node{}, interpreterError(written, err)
	}
	return c.scope.computed(k, func(in fields) (typesys.Value, error) {
		env := make(map[string]any, len(operands))
		for i, operand := range operands {
			v, err := operand.value(in)
			if err != nil || operand.absentText(v) {
				return typesys.NullValue(), err
			}
			env[operandNames[i]] = toInterpreter(v, i > 0 && operand.kind == numericKind)
		}
		result, err := exprlang.Run(program, env)
		switch {
		case err != nil && strings.Contains(err.Error(), "index out of range"):
			return typesys.NullValue(), nil
		case err != nil:
			return typesys.Value{}, interpreterError(written, err)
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

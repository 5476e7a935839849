package expr

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/typesys"
)

func isSearch(operator string) bool {
	switch operator {
	case "in", "contains", "startsWith", "endsWith", "matches":
		return true
	}
	return false
}

// search compiles a search operator, or with wanted false its negation. Both are false for a missing value.
func (c *compiler) search(t *ast.BinaryNode, wanted bool) (node, error) {
	left, err := c.compile(t.Left)
	if err != nil {
		return node{}, err
	}
	if t.Operator == "in" {
		return c.membership(left, t.Right, wanted)
	}
	right, err := c.compile(t.Right)
	if err != nil {
		return node{}, err
	}
	found := strings.Contains
	switch t.Operator {
	case "startsWith":
		found = strings.HasPrefix
	case "endsWith":
		found = strings.HasSuffix
	case "matches":
		pattern, err := patternOf("matches", right)
		if err != nil {
			return node{}, err
		}
		found = func(text, _ string) bool { return pattern.MatchString(text) }
	}
	return boolNode(both(left.value, right.value, func(a, b typesys.Value) (bool, error) {
		return found(a.String(), b.String()) == wanted && !left.absentText(a) && !right.absentText(b), nil
	})), nil
}

// membership is left == a or left == b and so on; its negation is left != a and left != b.
func (c *compiler) membership(left node, list ast.Node, wanted bool) (node, error) {
	array, ok := list.(*ast.ArrayNode)
	if !ok {
		return node{}, fmt.Errorf("in needs a list such as [1, 2], not %s", Shorten(list.String()))
	}
	members, err := c.compileAll(array.Nodes...)
	if err != nil {
		return node{}, err
	}
	operator := "!="
	if wanted {
		operator = "=="
	}
	for i, member := range members {
		if members[i], err = c.compare(operator, left, member); err != nil {
			return node{}, err
		}
	}
	if left.kind == boolKind && len(members) > 1 {
		return node{}, errors.New("in needs a number or text on its left, not a condition")
	}
	return boolNode(func(in fields) (bool, error) {
		for _, member := range members {
			if truth, err := member.test(in); err != nil || truth == wanted {
				return truth, err
			}
		}
		return !wanted, nil
	}), nil
}

func patternOf(user string, n node) (*regexp.Regexp, error) {
	if n.quoted == nil {
		return nil, fmt.Errorf("%s needs a pattern in quotes", user)
	}
	// Quotes make a backspace of \b, but in a pattern it is the edge of a word.
	pattern, err := regexp.Compile(strings.ReplaceAll(*n.quoted, "\b", `\b`))
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		fault.Expr = Shorten(fault.Expr)
	}
	return pattern, err
}

package expr

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"
	exprfile "github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
)

// longestSource bounds the work, and the depth of the tree, that one expression can cause.
const longestSource = 10_000

// allFields is expr-lang's name for the environment: $env["unit price"] is a field.
const allFields = "$env"

const word = `[\pL_$@][\pL\pM\pN_$]*`

// tokens finds what respell looks at. Text in quotes comes first, so that nothing inside it is touched.
var tokens = regexp.MustCompile(`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`(?:``|[^`])*`" +
	`|(?s:/\*.*?\*/)|//|\(\s*\*\s*\)|<>|[=!<>]?=|\d[\d.]*[eE][-+]\d+|\.?\d[\w.]*|` + word + `(?:(?: +|\.)[\pL\pM\pN_$]+)*`)

var keywords = []string{
	"and", "or", "not", "in", "matches", "contains", "startsWith", "endsWith", "if", "else", "true", "false", "nil", "null", "is",
}

// parse reads an expression into expr-lang's tree, with every function as a plain call.
func parse(source string) (ast.Node, error) {
	switch {
	case strings.TrimSpace(source) == "":
		return nil, errors.New("the expression is empty")
	case len(source) > longestSource:
		return nil, fmt.Errorf("the expression is longer than %d bytes", longestSource)
	case slices.Contains(tokens.FindAllString(source, -1), "//"):
		return nil, errors.New("there is no operator //; write floor(a / b) to divide and round down")
	}
	config := conf.CreateNew()
	for _, name := range builtin.Names {
		config.Functions[name] = &builtin.Function{Name: name}
	}
	tree, err := parser.ParseWithConfig(tokens.ReplaceAllStringFunc(source, respell), config)
	if syntax, ok := errors.AsType[*exprfile.Error](err); ok {
		return nil, errors.New(Shorten(strings.Replace(syntax.Message, "token EOF", "end of the expression", 1)))
	}
	if err != nil {
		return nil, err
	}
	return tree.Node, nil
}

// respell turns what expr-lang lacks into its syntax: names in backticks or with
// spaces, and the SQL that people type by habit.
func respell(token string) string {
	switch first := token[0]; {
	case token == "=":
		return "=="
	case token == "<>":
		return "!="
	case first == '(':
		return "()"
	case first == '`':
		return fieldSyntax(strings.ReplaceAll(token[1:len(token)-1], "``", "`"))
	case first == '"', first == '\'':
		return escapes.ReplaceAllStringFunc(token, keepBackslash)
	case isDigit(first), first == '.':
		return numberSyntax(token)
	case strings.ContainsRune(`=!<>/`, rune(first)):
		return token
	}
	return respellWords(token)
}

var escapes = regexp.MustCompile(`\\.`)

// keepBackslash lets a pattern have \d and the like, which are no escapes of text.
func keepBackslash(escape string) string {
	if strings.ContainsAny(escape[1:], `abfnrtvxuU01234567\'"`) {
		return escape
	}
	return `\` + escape
}

// allDigits is the function that stands for a number with more digits than expr-lang keeps.
const allDigits = "$number"

var decimalDigits = regexp.MustCompile(`^\d+(\.\d+)?$`)

func numberSyntax(token string) string {
	if !decimalDigits.MatchString(token) {
		return token
	}
	_, err := strconv.ParseInt(token, 10, 64)
	if f, _ := strconv.ParseFloat(token, 64); err == nil || strings.Contains(token, ".") && floatLiteral(f) == parseNumber(token) {
		return token
	}
	return allDigits + `("` + token + `")`
}

// floatLiteral gives back the digits that expr-lang made a float of.
func floatLiteral(f float64) Number {
	if math.IsInf(f, 0) {
		return Number{}
	}
	return parseNumber(strconv.FormatFloat(f, 'e', -1, 64))
}

// longLiteral reads what numberSyntax wrote.
func longLiteral(function string, arguments []ast.Node) (Number, bool) {
	if function == allDigits && len(arguments) == 1 {
		if digits, ok := arguments[0].(*ast.StringNode); ok && decimalDigits.MatchString(digits.Value) {
			return parseNumber(digits.Value), true
		}
	}
	return Number{}, false
}

// respellWords joins the words between keywords into names.
func respellWords(words string) string {
	var out, name []string
	endName := func() {
		if len(name) > 0 {
			out, name = append(out, nameSyntax(strings.TrimSpace(strings.Join(name, " ")))), nil
		}
	}
	for w := range strings.SplitSeq(words, " ") {
		i := slices.IndexFunc(keywords, func(k string) bool {
			return w == k || w == strings.ToUpper(k) || (w == "True" || w == "False") && strings.EqualFold(w, k)
		})
		switch {
		case i < 0 && (w != "" || name != nil):
			name = append(name, w)
		case i < 0:
		case keywords[i] == "not" && name == nil && len(out) > 0 && out[len(out)-1] == "==":
			out[len(out)-1] = "!="
		default:
			endName()
			out = append(out, strings.NewReplacer("is", "==", "null", "nil").Replace(keywords[i]))
		}
	}
	endName()
	return strings.Join(out, " ")
}

var plainWord = regexp.MustCompile(`^(?:[A-Za-z_$][\w$]*(?:\.[A-Za-z_]\w*)*|\d[\w.]*)$`)

func nameSyntax(name string) string {
	if plainWord.MatchString(name) && name != "let" {
		return numberSyntax(name)
	}
	return fieldSyntax(name)
}

func fieldSyntax(name string) string { return allFields + "[" + strconv.Quote(name) + "]" }

// nameOf returns the field that a node names, with the parts of a.b joined.
func nameOf(n ast.Node) (string, bool) {
	switch n := n.(type) {
	case *ast.IdentifierNode:
		return n.Value, true
	case *ast.ChainNode:
		return nameOf(n.Node)
	case *ast.MemberNode:
		parent, named := nameOf(n.Node)
		member, isText := n.Property.(*ast.StringNode)
		switch {
		case !named || !isText:
			return "", false
		case parent == allFields:
			return member.Value, true
		}
		return parent + "." + member.Value, true
	}
	return "", false
}

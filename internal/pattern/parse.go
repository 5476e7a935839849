// Package pattern matches regular expressions over rows, in which each letter is a name that a row may fit.
package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// mostNames lets the names that a row fits be the bits of a word.
	mostNames = 64
	mostDepth = 100
	// unbounded is the greatest count of * and +.
	unbounded = -1
)

// Node is a part of a pattern: a name, a sequence, a choice, or a repeat of its one part.
type Node struct {
	Kind        Kind
	Name        int
	Parts       []*Node
	Least, Most int
	Reluctant   bool
}

// Kind says what a [Node] is.
type Kind uint8

// The kinds of node.
const (
	Named Kind = iota
	Sequence
	Choice
	Repeat
)

var (
	tokens = regexp.MustCompile(`[\pL_][\pL\pM\pN_]*|\{[^{}]*\}|\S`)
	isName = regexp.MustCompile(`^[\pL_]`).MatchString
	counts = regexp.MustCompile(`^\{\s*(\d*)\s*(,?)\s*(\d*)\s*\}$`)
)

type parser struct {
	rest  []string
	names []string
}

// Parse returns a pattern's tree, and its names in the order of their first use.
func Parse(text string) (tree *Node, names []string, err error) {
	p := &parser{rest: tokens.FindAllString(text, -1)}
	tree, err = p.choice(0)
	switch {
	case err != nil:
	case len(p.rest) > 0:
		err = fmt.Errorf("%q is out of place", p.rest[0])
	case len(p.names) > mostNames:
		err = fmt.Errorf("it has more than %d names", mostNames)
	case tree.nullable():
		err = errors.New("it can match no rows at all; make some part of it required")
	}
	return tree, p.names, err
}

func (p *parser) take(token string) bool {
	found := len(p.rest) > 0 && p.rest[0] == token
	if found {
		p.rest = p.rest[1:]
	}
	return found
}

func (p *parser) choice(depth int) (*Node, error) {
	if depth > mostDepth {
		return nil, fmt.Errorf("it nests more than %d groups", mostDepth)
	}
	n := &Node{Kind: Choice}
	for more := true; more; more = p.take("|") {
		sequence := &Node{Kind: Sequence}
		for len(sequence.Parts) == 0 || len(p.rest) > 0 && p.rest[0] != "|" && p.rest[0] != ")" {
			part, err := p.item(depth)
			if err != nil {
				return nil, err
			}
			sequence.Parts = append(sequence.Parts, part)
		}
		n.Parts = append(n.Parts, sequence)
	}
	return n, nil
}

func (p *parser) item(depth int) (n *Node, err error) {
	switch {
	case len(p.rest) == 0:
		return nil, errors.New("a name is missing at its end")
	case p.take("("):
		n, err = p.choice(depth + 1)
		if err == nil && !p.take(")") {
			err = errors.New("a parenthesis is not closed")
		}
	case isName(p.rest[0]):
		if !slices.Contains(p.names, p.rest[0]) {
			p.names = append(p.names, p.rest[0])
		}
		n, p.rest = &Node{Name: slices.Index(p.names, p.rest[0])}, p.rest[1:]
	default:
		err = fmt.Errorf("%q stands where a name should", p.rest[0])
	}
	if err != nil {
		return nil, err
	}
	return p.repeated(n)
}

func (p *parser) repeated(part *Node) (n *Node, err error) {
	n = &Node{Kind: Repeat, Parts: []*Node{part}, Most: unbounded}
	switch {
	case p.take("*"):
	case p.take("+"):
		n.Least = 1
	case p.take("?"):
		n.Most = 1
	case len(p.rest) > 0 && strings.HasPrefix(p.rest[0], "{"):
		n.Least, n.Most, err = parseCounts(p.rest[0])
		p.rest = p.rest[1:]
	default:
		return part, nil
	}
	n.Reluctant = p.take("?")
	return n, err
}

func parseCounts(token string) (least, most int, err error) {
	parts := counts.FindStringSubmatch(token)
	if parts == nil || parts[2] == "" && (parts[1] == "" || parts[3] != "") {
		return 0, 0, fmt.Errorf("%q is not a count such as {3}, {3,} or {3,5}", token)
	}
	least, _ = strconv.Atoi(parts[1]) // none is zero, and one that is too great is the greatest
	most, _ = strconv.Atoi(parts[3])
	switch {
	case parts[2] == "":
		most = least
	case parts[3] == "":
		most = unbounded
	}
	if max(least, most) > mostInstructions || most != unbounded && (most < least || most == 0) {
		err = fmt.Errorf("the counts in %s must rise, end above zero, and be at most %d", token, mostInstructions)
	}
	return least, most, err
}

// nullable reports whether the node can match no rows.
func (n *Node) nullable() bool {
	switch n.Kind {
	case Sequence:
		return !slices.ContainsFunc(n.Parts, func(part *Node) bool { return !part.nullable() })
	case Choice:
		return slices.ContainsFunc(n.Parts, (*Node).nullable)
	case Repeat:
		return n.Least == 0 || n.Parts[0].nullable()
	default:
		return false
	}
}

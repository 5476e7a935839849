// Package yamldoc reads one YAML document into a small tree with positions, within limits on time and memory.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/weir/weir/internal/nearest"
)

// The limits on a document.
const (
	MaxBytes = 256 << 10
	MaxDepth = 200
	// maxTokens bounds the parser, whose time grows with the square of a mapping's size.
	maxTokens = 30_000
	// maxExpanded bounds a document's weight with its aliases written out.
	maxExpanded = 4 << 20
	// nodeWeight is what a node weighs besides its text.
	nodeWeight = 32
)

// Position counts lines and characters from 1.
type Position struct{ Line, Column int }

// Fault is a mistake at a place.
type Fault struct {
	Position
	Message string
}

// Shape says what a [Node] is.
type Shape uint8

// The shapes.
const (
	Null Shape = iota
	Scalar
	List
	Mapping
)

// Node is a value. An alias shares its anchor's node, so nodes must not be changed.
type Node struct {
	Position
	Shape Shape
	// Text is a scalar as it was written, so that 007 stays 007. Quoted says that it started with a quote.
	Text   string
	Quoted bool
	Items  []*Node
	// Entries have distinct keys, and include those that << merged in.
	Entries []Entry

	weight, height int
}

// Entry is one pair of a mapping. Its key is a scalar.
type Entry struct{ Key, Value *Node }

// Get returns the value of a key, or nil.
func (n *Node) Get(key string) *Node {
	for _, entry := range n.Entries {
		if entry.Key.Text == key {
			return entry.Value
		}
	}
	return nil
}

// Parse reads a document. The root is nil if a fault keeps the rest from being read.
// No fault quotes a line, which might hold a secret.
func Parse(data []byte) (root *Node, faults []Fault) {
	start := Position{1, 1}
	if len(data) > MaxBytes {
		return nil, []Fault{{start, fmt.Sprintf("the file is larger than the limit of %d KiB", MaxBytes>>10)}}
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, []Fault{{start, "the file is not UTF-8 text; save it as UTF-8"}}
	}
	defer func() {
		if recovered := recover(); recovered != nil {
			root, faults = nil, []Fault{{start, fmt.Sprintf("the file is not YAML that can be read: %v", recovered)}}
		}
	}()
	tokens, fault := tokenize(strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n"))
	if fault != nil {
		return nil, []Fault{*fault}
	}
	parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		message := syntax.GetMessage()
		if strings.HasPrefix(message, "mapping value is not allowed") {
			message += `; check the indentation, and quote a value that holds ": "`
		}
		return nil, []Fault{{positionOf(syntax.GetToken()), "not valid YAML: " + message}}
	} else if err != nil {
		return nil, []Fault{{start, "not valid YAML: " + err.Error()}}
	}
	r := &reader{anchors: map[string]*Node{}}
	root = &Node{Position: start}
	bodies := 0
	for _, document := range parsed.Docs {
		if _, directive := document.Body.(*ast.DirectiveNode); document.Body == nil || directive {
			continue
		}
		if bodies++; bodies > 1 {
			r.fault(positionOf(document.Body.GetToken()), "this is a second document; a file holds one")
			break
		}
		root = r.read(document.Body)
	}
	if r.refused {
		return nil, r.faults
	}
	return root, r.faults
}

func positionOf(t *token.Token) Position {
	if t == nil || t.Position == nil {
		return Position{1, 1}
	}
	return Position{max(t.Position.Line, 1), max(t.Position.Column, 1)}
}

// reader turns the library's tree into nodes.
type reader struct {
	anchors map[string]*Node
	faults  []Fault
	// weight is that of all that has been read, with aliases written out.
	weight  int
	refused bool
}

func (r *reader) fault(at Position, format string, args ...any) {
	r.faults = append(r.faults, Fault{at, fmt.Sprintf(format, args...)})
}

// refuse reports a fault after which nothing more is read.
func (r *reader) refuse(at Position, format string, args ...any) {
	if !r.refused {
		r.fault(at, format, args...)
	}
	r.refused = true
}

func (r *reader) read(tree ast.Node) *Node {
	if tree == nil || r.refused {
		return &Node{Position: Position{1, 1}}
	}
	n := &Node{Position: positionOf(tree.GetToken())}
	before := r.weight
	switch t := tree.(type) {
	case *ast.AnchorNode:
		n = r.read(t.Value)
		r.anchors[t.Name.GetToken().Value] = n
		return n
	case *ast.AliasNode:
		return r.alias(n, t.Value.GetToken().Value)
	case *ast.MappingKeyNode:
		return r.read(t.Value)
	case *ast.MappingNode:
		r.mapping(n, t.Values)
	case *ast.MappingValueNode:
		r.mapping(n, []*ast.MappingValueNode{t})
	case *ast.SequenceNode:
		n.Shape, n.height = List, 1
		for _, item := range t.Values {
			child := r.read(item)
			n.Items, n.height = append(n.Items, child), max(n.height, child.height+1)
		}
	case *ast.LiteralNode:
		n.Shape, n.Text = Scalar, t.Value.Value
	case ast.ScalarNode:
		n.readScalar(t)
	default:
		r.refuse(n.Position, "a YAML %s has no meaning here", strings.ToLower(tree.Type().String()))
	}
	if n.height > MaxDepth {
		r.refuse(n.Position, tooDeep, MaxDepth)
	}
	r.weight += nodeWeight + len(n.Text)
	n.weight = r.weight - before
	return n
}

// alias can make no cycle, as an anchor is known only once its value has been read.
func (r *reader) alias(null *Node, name string) *Node {
	target := r.anchors[name]
	if target == nil {
		r.refuse(null.Position, "there is no anchor %q before this alias%s", name, nearest.Hint(name, slices.Sorted(maps.Keys(r.anchors))))
		return null
	}
	if r.weight += target.weight; r.weight > maxExpanded {
		r.refuse(null.Position, "with its aliases written out, the file is larger than the limit of %d MiB", maxExpanded>>20)
	}
	return target
}

func (r *reader) mapping(n *Node, pairs []*ast.MappingValueNode) {
	n.Shape, n.height = Mapping, 1
	seen := map[string]*Node{}
	var merged []*Node
	for i, pair := range pairs {
		key, value := r.read(pair.Key), r.read(pair.Value)
		if n.height = max(n.height, value.height+1); i == 0 && !pair.IsFlowStyle {
			n.Position = key.Position
		}
		switch first := seen[key.Text]; {
		case r.refused:
			return
		case pair.Key.IsMergeKey() && value.Shape == List:
			merged = append(merged, value.Items...)
		case pair.Key.IsMergeKey():
			merged = append(merged, value)
		case key.Shape != Scalar:
			r.fault(key.Position, "a key must be text")
		case first != nil:
			r.fault(key.Position, "%q is given twice; it was first on line %d", key.Text, first.Line)
		default:
			seen[key.Text], n.Entries = key, append(n.Entries, Entry{key, value})
		}
	}
	for _, other := range merged {
		if other.Shape != Mapping {
			r.fault(n.Position, "<< takes a mapping, or a list of them")
		}
		for _, entry := range other.Entries {
			if seen[entry.Key.Text] == nil {
				seen[entry.Key.Text], n.Entries = entry.Key, append(n.Entries, entry)
			}
		}
	}
}

package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/nearest"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/typesys"
)

// Graph is a pipeline with its connections resolved. Typed wiring and wiring by
// name both end here, and pass the same checks.
type Graph struct {
	*Pipeline
	Connections []*Connection
	problems    []error
	Warnings    []Note
}

// Connection joins two ports.
type Connection struct {
	From        *Output
	To          *Input
	ClosesCycle bool
	conversion  typesys.Conversion
	convert     func(any) (any, error)
}

// Build resolves and checks the pipeline. It may be called any number of times before the run.
func (p *Pipeline) Build() (*Graph, error) {
	g := &Graph{Pipeline: p, problems: slices.Clone(p.faults)}
	if len(p.Operators) == 0 {
		g.problems = append(g.problems, &BuildError{Code: "empty", Err: errors.New("the pipeline has no operators")})
	}
	g.nameOperators()
	g.resolveConnections()
	g.connectCatcher()
	g.checkOperators()
	g.checkPortTypes()
	g.checkPunctuation()
	g.spreadEventTime()
	g.checkTables()
	g.checkRecovery()
	g.checkUpgrade()
	return g, errors.Join(g.problems...)
}

func (g *Graph) fault(op *Operator, port, code, format string, args ...any) {
	g.problems = append(g.problems, &BuildError{Operator: op.Node.Name, Port: port, Code: code, Err: fmt.Errorf(format, args...)})
}

func (g *Graph) nameOperators() {
	taken := map[string]bool{actors.TimersName: true}
	for _, op := range g.Operators {
		name := op.Node.Name
		switch {
		case !op.Node.Named || op.Main != nil:
			continue
		case name == "" || strings.ContainsFunc(name, unicode.IsControl):
			g.fault(op, "", "invalid-name", "the name of a %s is empty or holds a control character", op.Node.Kind)
		case taken[name]:
			g.fault(op, "", "invalid-name", "the name is taken; give each operator its own")
		}
		taken[name] = true
	}
	for _, op := range g.Operators {
		if node := op.Node; !node.Named && op.Main == nil {
			node.Name = node.Kind
			for number := 2; taken[node.Name]; number++ {
				node.Name = node.Kind + strconv.Itoa(number)
			}
			taken[node.Name] = true
		}
	}
	for _, op := range g.Operators {
		if node, main := op.Node, op.Main; main != nil {
			node.Name, node.Named, node.Group, op.Policy = main.Node.Name+"/"+node.Kind, main.Node.Named, main.Node.Group, main.Policy
			if taken[node.Name] {
				g.fault(op, "", "invalid-name", "the name is taken; give each operator its own")
			}
		}
	}
}

func (g *Graph) resolveConnections() {
	inputs, outputs := map[string]*Input{}, map[string]*Output{}
	for _, op := range g.Operators {
		for _, out := range op.Outputs {
			outputs[address(&out.Port)] = out
		}
		for _, in := range op.Inputs {
			inputs[address(&in.Port)] = in
			for _, stream := range in.Origins {
				for _, out := range stream.ports(map[*Origin]bool{}) {
					g.Connections = append(g.Connections, &Connection{From: out, To: in})
				}
			}
		}
	}
	for _, w := range g.Wires {
		from, to := findPort(g, outputs, "output", w.From), findPort(g, inputs, "input", w.To)
		if from != nil && to != nil {
			g.Connections = append(g.Connections, &Connection{From: from, To: to, conversion: w.Conversion})
		}
	}
	for _, c := range g.Connections {
		if c.From.Twin != nil {
			g.Connections = append(g.Connections, &Connection{From: c.From.Twin, To: c.To, conversion: c.conversion})
		}
	}
}

func findPort[P any](g *Graph, ports map[string]*P, direction, address string) *P {
	if found := ports[address]; found != nil {
		return found
	}
	fault := &BuildError{Operator: address, Code: "unknown-port", Err: fmt.Errorf("there is no %s %q%s",
		direction, address, nearest.Hint(address, slices.Sorted(maps.Keys(ports))))}
	if dot := strings.LastIndex(address, "."); dot >= 0 {
		fault.Operator, fault.Port = address[:dot], address[dot+1:]
	}
	g.problems = append(g.problems, fault)
	return nil
}

// Into returns the connections of an input.
func (g *Graph) Into(in *Input) []*Connection {
	return slices.DeleteFunc(slices.Clone(g.Connections), func(c *Connection) bool { return c.To != in })
}

func (g *Graph) checkOperators() {
	for _, op := range g.Operators {
		for _, check := range op.Checks {
			for _, fault := range check() {
				fault.Operator = op.Node.Name
				g.problems = append(g.problems, fault)
			}
		}
		for _, in := range op.Inputs {
			if !in.Optional && len(g.Into(in)) == 0 {
				g.fault(op, in.Name, "unconnected", "nothing is connected to this input")
			}
			if !in.handlesTuples {
				g.fault(op, in.Name, InvalidOperator, "its tuples would vanish; give it a handler with OnTuple")
			}
		}
		for _, out := range op.Outputs {
			if source := out.MarkerSource(); source != nil && len(source.Inlet.OnMarker) == 0 && !op.Stateless {
				g.Warnings = append(g.Warnings, Note{Operator: op.Node.Name, Kind: NoteWarning, Text: fmt.Sprintf(
					"output %q is Preserving, but input %q drops its window markers; forward them with OnMarker, or declare the output Free [markers-dropped]",
					out.Name, source.Name)})
			}
		}
	}
}

func (g *Graph) checkPortTypes() {
	for _, c := range g.Connections {
		var err error
		c.convert, err = typesys.Adapt(endpoint(&c.From.Port), endpoint(&c.To.Port), c.conversion)
		if err != nil {
			g.fault(c.To.Op, c.To.Name, "port-type", "from %s: %w", address(&c.From.Port), err)
		} else if c.From.Type.Base() == "stream" && c.From.Op.Node.Group != c.To.Op.Node.Group {
			g.fault(c.To.Op, c.To.Name, "stream-crosses-group", "the stream from %s would leave group %q for %q; put both operators in one group, or send messages",
				address(&c.From.Port), c.From.Op.Node.Group, c.To.Op.Node.Group)
		}
	}
}

func (g *Graph) checkPunctuation() {
	var model punctuation.Graph
	for _, op := range g.Operators {
		model.Operators = append(model.Operators, op.punctuationModel())
	}
	for _, c := range g.Connections {
		model.Connections = append(model.Connections, punctuation.Connection{
			From: slices.Index(g.Operators, c.From.Op), FromPort: slices.Index(c.From.Op.Outputs, c.From),
			To: slices.Index(g.Operators, c.To.Op), ToPort: slices.Index(c.To.Op.Inputs, c.To),
		})
	}
	for i, closes := range model.ClosesCycle() {
		g.Connections[i].ClosesCycle = closes
	}
	for _, finding := range model.Check() {
		text := finding.Problem + "; " + finding.Remedy
		if finding.Warning {
			g.Warnings = append(g.Warnings, Note{Operator: finding.Operator, Kind: NoteWarning, Text: text + " [" + finding.Code + "]"})
		} else {
			g.problems = append(g.problems, &BuildError{Operator: finding.Operator, Port: finding.Port, Code: finding.Code, Err: errors.New(text)})
		}
	}
}

func (op *Operator) punctuationModel() punctuation.Operator {
	model := punctuation.Operator{Name: op.Node.Name}
	for _, in := range op.Inputs {
		model.Inputs = append(model.Inputs, punctuation.Input{Name: in.Name, Mode: in.Mode, Control: in.Inlet.Control, PunctWindow: in.PunctWindow})
	}
	for _, out := range op.Outputs {
		port := punctuation.Output{Name: out.Name, Mode: out.Mode, Source: slices.Index(op.Inputs, out.Preserves)}
		for i, in := range op.Inputs {
			if !out.Outlet.ManualFinal && (out.Outlet.Scope == nil || slices.Contains(out.Outlet.Scope, in.Inlet)) {
				port.FinalScope = append(port.FinalScope, i)
			}
		}
		model.Outputs = append(model.Outputs, port)
	}
	return model
}

// Connect joins the nodes of a graph without faults, and returns them.
func (g *Graph) Connect() []*actors.Node {
	for _, c := range g.Connections {
		c.From.Connected = true
		if c.From.reject != nil {
			c.From.Op.Node.Hooks.Reject = c.From.reject
		}
		actors.Connect(c.From.Outlet, c.To.Inlet, c.convert, c.ClosesCycle)
	}
	nodes := make([]*actors.Node, len(g.Operators))
	for i, op := range g.Operators {
		nodes[i] = op.Node
		if op.Connected != nil {
			op.Connected(g)
		}
	}
	g.chainStages()
	return nodes
}

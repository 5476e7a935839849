package weir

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

// graph is a pipeline with its connections resolved. Typed wiring and wiring by
// name both end here, and pass the same checks.
type graph struct {
	*Pipeline
	connections []*connection
	problems    []error
	warnings    []Note
}

type connection struct {
	from        *outputPort
	to          *inputPort
	conversion  typesys.Conversion
	convert     func(any) (any, error)
	closesCycle bool
}

// build may be called any number of times before the run, and once it has begun returns its graph.
func (p *Pipeline) build() (*graph, error) {
	if run := p.run.Load(); run != nil {
		return run.graph, nil
	}
	g := &graph{Pipeline: p, problems: slices.Clone(p.faults)}
	if len(p.operators) == 0 {
		g.problems = append(g.problems, &BuildError{Code: "empty", Err: errors.New("the pipeline has no operators")})
	}
	g.nameOperators()
	g.resolveConnections()
	g.checkOperators()
	g.checkPortTypes()
	g.checkPunctuation()
	g.spreadEventTime()
	g.checkRecovery()
	return g, errors.Join(g.problems...)
}

func (g *graph) fault(op *Operator, port, code, format string, args ...any) {
	g.problems = append(g.problems, &BuildError{Operator: op.node.Name, Port: port, Code: code, Err: fmt.Errorf(format, args...)})
}

func (g *graph) nameOperators() {
	taken := map[string]bool{actors.TimersName: true}
	for _, op := range g.operators {
		name := op.node.Name
		switch {
		case !op.node.Named:
			continue
		case name == "" || strings.ContainsFunc(name, unicode.IsControl):
			g.fault(op, "", "invalid-name", "the name of a %s is empty or holds a control character", op.node.Kind)
		case taken[name]:
			g.fault(op, "", "invalid-name", "the name is taken; give each operator its own")
		}
		taken[name] = true
	}
	for _, op := range g.operators {
		if node := op.node; !node.Named {
			node.Name = node.Kind
			for number := 2; taken[node.Name]; number++ {
				node.Name = node.Kind + strconv.Itoa(number)
			}
			taken[node.Name] = true
		}
	}
}

func (g *graph) resolveConnections() {
	inputs, outputs := map[string]*inputPort{}, map[string]*outputPort{}
	for _, op := range g.operators {
		for _, out := range op.outputs {
			outputs[out.address()] = out
		}
		for _, in := range op.inputs {
			inputs[in.address()] = in
			for _, stream := range in.origins {
				for _, out := range stream.ports(map[*origin]bool{}) {
					g.connections = append(g.connections, &connection{from: out, to: in})
				}
			}
		}
	}
	for _, w := range g.wires {
		if from, to := findPort(g, outputs, "output", w.from), findPort(g, inputs, "input", w.to); from != nil && to != nil {
			g.connections = append(g.connections, &connection{from: from, to: to, conversion: w.conversion})
		}
	}
}

func findPort[P any](g *graph, ports map[string]*P, direction, address string) *P {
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

// into returns the connections of an input.
func (g *graph) into(in *inputPort) []*connection {
	return slices.DeleteFunc(slices.Clone(g.connections), func(c *connection) bool { return c.to != in })
}

func (g *graph) checkOperators() {
	for _, op := range g.operators {
		for _, check := range op.checks {
			for _, fault := range check() {
				fault.Operator = op.node.Name
				g.problems = append(g.problems, fault)
			}
		}
		for _, in := range op.inputs {
			if !in.optional && len(g.into(in)) == 0 {
				g.fault(op, in.name, "unconnected", "nothing is connected to this input")
			}
			if !in.handlesTuples {
				g.fault(op, in.name, "invalid-operator", "its tuples would vanish; give it a handler with OnTuple")
			}
		}
		for _, out := range op.outputs {
			if source := out.sourceInput(); source != nil && len(source.inlet.OnMarker) == 0 && !op.stateless {
				g.warnings = append(g.warnings, Note{Operator: op.node.Name, Kind: NoteWarning, Text: fmt.Sprintf(
					"output %q is Preserving, but input %q drops its window markers; forward them with OnMarker, or declare the output Free [markers-dropped]",
					out.name, source.name)})
			}
		}
	}
}

func (g *graph) checkPortTypes() {
	for _, c := range g.connections {
		var err error
		if c.convert, err = typesys.Adapt(c.from.endpoint(), c.to.endpoint(), c.conversion); err != nil {
			g.fault(c.to.op, c.to.name, "port-type", "from %s: %w", c.from.address(), err)
		} else if c.from.portType.Base() == "stream" && c.from.op.node.Group != c.to.op.node.Group {
			g.fault(c.to.op, c.to.name, "stream-crosses-group", "the stream from %s would leave group %q for %q; put both operators in one group, or send messages",
				c.from.address(), c.from.op.node.Group, c.to.op.node.Group)
		}
	}
}

func (g *graph) checkPunctuation() {
	var model punctuation.Graph
	for _, op := range g.operators {
		model.Operators = append(model.Operators, op.punctuationModel())
	}
	for _, c := range g.connections {
		model.Connections = append(model.Connections, punctuation.Connection{
			From: slices.Index(g.operators, c.from.op), FromPort: slices.Index(c.from.op.outputs, c.from),
			To: slices.Index(g.operators, c.to.op), ToPort: slices.Index(c.to.op.inputs, c.to),
		})
	}
	for i, closes := range model.ClosesCycle() {
		g.connections[i].closesCycle = closes
	}
	for _, finding := range model.Check() {
		text := finding.Problem + "; " + finding.Remedy
		if finding.Warning {
			g.warnings = append(g.warnings, Note{Operator: finding.Operator, Kind: NoteWarning, Text: text + " [" + finding.Code + "]"})
		} else {
			g.problems = append(g.problems, &BuildError{Operator: finding.Operator, Port: finding.Port, Code: finding.Code, Err: errors.New(text)})
		}
	}
}

func (op *Operator) punctuationModel() punctuation.Operator {
	model := punctuation.Operator{Name: op.node.Name}
	for _, in := range op.inputs {
		model.Inputs = append(model.Inputs, punctuation.Input{Name: in.name, Mode: in.mode, Control: in.inlet.Control, PunctWindow: in.punctWindow})
	}
	for _, out := range op.outputs {
		port := punctuation.Output{Name: out.name, Mode: out.mode, Source: slices.Index(op.inputs, out.source)}
		for i, in := range op.inputs {
			if !out.outlet.ManualFinal && (out.scope == nil || slices.Contains(out.scope, in)) {
				port.FinalScope = append(port.FinalScope, i)
			}
		}
		model.Outputs = append(model.Outputs, port)
	}
	return model
}

// connect joins the nodes of a graph without faults, and returns them.
func (g *graph) connect() []*actors.Node {
	for _, c := range g.connections {
		c.from.connected = true
		actors.Connect(c.from.outlet, c.to.inlet, c.convert, c.closesCycle)
	}
	nodes := make([]*actors.Node, len(g.operators))
	for i, op := range g.operators {
		if nodes[i] = op.node; op.stamper != nil {
			g.followSplits(op)
			g.watchForSilence(op)
		}
	}
	g.chainStages()
	return nodes
}

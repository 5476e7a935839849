package live

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/pagelink"
)

// outline is the graph as its user wrote it. The stages of an operator share its
// card, and what the page or a command has added has none.
type outline struct {
	*graph.Graph
	dialect pagelink.Dialect
	cards   []*card
	cardOf  map[*graph.Operator]*card
	wires   []wire
	// leaving has each operator's connections, and feeding each input's.
	leaving map[*graph.Operator][]*graph.Connection
	feeding map[*graph.Input][]*graph.Connection
}

type card struct {
	index      int
	name, kind string
	operators  []*graph.Operator
	// inputs and outputs leave out those between its stages.
	inputs  []*graph.Input
	outputs []*graph.Output
}

func (c *card) has(op *graph.Operator) bool { return slices.Contains(c.operators, op) }

// wire joins two cards, perhaps through hidden operators.
type wire struct {
	from     *graph.Output
	to       *graph.Input
	feedback bool
}

const (
	plotKind = "plot"
	// The ports on which rows are left out.
	latePort, errorsPort, allErrorsPort = "late", "errors", "allErrors"
)

func newOutline(g *graph.Graph, dialect pagelink.Dialect) *outline {
	o := &outline{Graph: g, dialect: dialect, cardOf: map[*graph.Operator]*card{},
		leaving: map[*graph.Operator][]*graph.Connection{}, feeding: map[*graph.Input][]*graph.Connection{}}
	for _, c := range g.Connections {
		o.leaving[c.From.Op], o.feeding[c.To] = append(o.leaving[c.From.Op], c), append(o.feeding[c.To], c)
	}
	for _, op := range g.Operators {
		o.place(op)
	}
	for _, c := range o.cards {
		for _, op := range c.operators {
			o.findPorts(c, op)
		}
	}
	return o
}

func (o *outline) place(op *graph.Operator) {
	main := op.Outermost()
	name, kind := o.dialect.Card(main.Node.Name, main.Node.Kind)
	if name == "" || graph.Attached[plot](op) != nil {
		return
	}
	c := o.card(name)
	if c == nil {
		c = &card{index: len(o.cards), name: name, kind: kind}
		o.cards = append(o.cards, c)
	}
	c.operators, o.cardOf[op] = append(c.operators, op), c
}

// card returns nil if there is none of that name.
func (o *outline) card(name string) *card {
	if i := slices.IndexFunc(o.cards, func(c *card) bool { return c.name == name }); i >= 0 {
		return o.cards[i]
	}
	return nil
}

func (o *outline) findPorts(c *card, op *graph.Operator) {
	for _, in := range op.Inputs {
		if slices.ContainsFunc(o.feeding[in], func(from *graph.Connection) bool { return o.cardOf[from.From.Op] != c }) {
			c.inputs = append(c.inputs, in)
		}
	}
	for _, out := range op.Outputs {
		inner := false
		for _, connection := range o.leaving[op] {
			if connection.From == out {
				inner = inner || o.cardOf[connection.To.Op] == c && !connection.ClosesCycle
				o.addWires(out, connection, connection.ClosesCycle)
			}
		}
		if !inner {
			c.outputs = append(c.outputs, out)
		}
	}
}

func (o *outline) addWires(from *graph.Output, via *graph.Connection, feedback bool) {
	switch to := o.cardOf[via.To.Op]; {
	case to == nil:
		for _, next := range o.leaving[via.To.Op] {
			if !next.ClosesCycle {
				o.addWires(from, next, feedback)
			}
		}
	case to != o.cardOf[from.Op] || feedback:
		o.wires = append(o.wires, wire{from, via.To, feedback})
	}
}

// nameOf returns the name of an operator's card, or its own if it has none.
func (o *outline) nameOf(op *graph.Operator) string {
	if c := o.cardOf[op]; c != nil {
		return c.name
	}
	return op.Node.Name
}

func (o *outline) portName(port *graph.Port) string {
	return o.dialect.Port(port.Op.Node.Name, port.Name)
}

// steers reports whether an input takes acknowledgements, commands or a table, and not the rows that pass through.
func (o *outline) steers(in *graph.Input) bool {
	if in.Inlet.Control {
		return true
	}
	next := o.leaving[in.Op]
	return slices.ContainsFunc(next, func(c *graph.Connection) bool {
		return o.cardOf[c.To.Op] == o.cardOf[in.Op] && !c.ClosesCycle && !c.From.Outlet.Errors && o.steers(c.To)
	})
}

// setsAside returns latePort or errorsPort if an output is for such rows, and otherwise "".
func (o *outline) setsAside(out *graph.Output) string {
	switch name := o.portName(&out.Port); {
	case out.Outlet.Errors || name == errorsPort:
		return errorsPort
	case strings.HasPrefix(name, latePort):
		return latePort
	}
	return ""
}

// keepers names the sinks, or their files, that a card's late or failed rows lead to.
func (o *outline) keepers(c *card, aside string) (names []string) {
	var reached []*card
	reach := func(from func(*graph.Output) bool) {
		for _, w := range o.wires {
			if to := o.cardOf[w.to.Op]; from(w.from) && !slices.Contains(reached, to) {
				reached = append(reached, to)
			}
		}
	}
	reach(func(out *graph.Output) bool { return o.cardOf[out.Op] == c && o.setsAside(out) == aside })
	for i := 0; i < len(reached); i++ {
		reach(func(out *graph.Output) bool { return o.cardOf[out.Op] == reached[i] && o.setsAside(out) == "" })
		if o.isSink(reached[i]) && reached[i].kind != "discard" {
			names = append(names, o.target(reached[i]))
		}
	}
	return names
}

func (o *outline) isSink(c *card) bool {
	return !slices.ContainsFunc(c.outputs, func(out *graph.Output) bool { return o.setsAside(out) == "" })
}

func (o *outline) target(c *card) string {
	if target := o.dialect.Target(c.name); target != "" {
		return target
	}
	return c.name
}

// downstream returns an operator and all that it feeds, nearest first.
func (o *outline) downstream(op *graph.Operator) []*graph.Operator {
	reached := []*graph.Operator{op}
	for i := 0; i < len(reached); i++ {
		for _, c := range o.leaving[reached[i]] {
			if !c.ClosesCycle && !slices.Contains(reached, c.To.Op) {
				reached = append(reached, c.To.Op)
			}
		}
	}
	return reached
}

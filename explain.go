package weir

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/graph"
)

// Explanation describes a pipeline's graph, and what to know before relying on it.
type Explanation struct {
	Pipeline    string
	Operators   []OperatorInfo
	Connections []ConnectionInfo
	Notes       []Note
}

// OperatorInfo describes an operator.
type OperatorInfo struct {
	Name, Kind, Group string
	Inputs, Outputs   []PortInfo
}

// PortInfo describes a port.
type PortInfo struct {
	Name string
	// Type is the port type, and GoType the Go type of its tuples.
	Type, GoType string
	// Mode is the punctuation mode.
	Mode    string
	Control bool
}

// ConnectionInfo describes a connection.
type ConnectionInfo struct {
	From, FromPort, To, ToPort string
	// Feedback says that it closes a cycle.
	Feedback bool
}

// Note is one caveat about an operator: its Operator, its Kind and its Text.
type Note = graph.Note

// NoteKind is a string that says what a [Note] is about.
type NoteKind = graph.NoteKind

// The kinds of note.
const (
	// NoteNotRepeatable says that the same input may give another answer.
	NoteNotRepeatable = graph.NoteNotRepeatable
	// NoteUnbounded says that nothing limits some state.
	NoteUnbounded = graph.NoteUnbounded
	// NoteMemory is an estimate from the stated [Load].
	NoteMemory = graph.NoteMemory
	// NoteWarning is anything else that may surprise.
	NoteWarning = graph.NoteWarning
)

// Load is the traffic for which [Pipeline.Explain] estimates memory: TuplesPerSecond,
// TupleBytes, and the Lag by which the watermark trails. If that is zero, each
// operator is told the [Lag] that reaches it. The zero Load asks for no estimate.
type Load = graph.Load

// OnExplain adds a function that gives the operator's notes for [Pipeline.Explain]. It may leave their Operator empty.
func (op *Operator) OnExplain(explain func(Load) []Note) {
	if op.Require(explain != nil, "the explain function is nil") {
		op.declared.OnExplain(explain)
	}
}

// Explain describes the pipeline, before or during its run. The error is that of [Pipeline.Check].
func (p *Pipeline) Explain(load Load) (Explanation, error) {
	g, err := p.build()
	explanation := Explanation{Pipeline: g.Config.Name}
	for _, c := range g.Connections {
		explanation.Connections = append(explanation.Connections, ConnectionInfo{c.From.Op.Node.Name, c.From.Name, c.To.Op.Node.Name, c.To.Name, c.ClosesCycle})
	}
	for _, op := range g.Operators {
		explanation.Operators = append(explanation.Operators, operatorInfo(op))
		if err == nil {
			explanation.Notes = append(explanation.Notes, g.Notes(op, load)...)
		}
	}
	explanation.Notes = append(explanation.Notes, g.Warnings...)
	return explanation, err
}

func operatorInfo(op *graph.Operator) OperatorInfo {
	info := OperatorInfo{Name: op.Node.Name, Kind: op.Node.Kind, Group: op.Node.Group}
	for _, in := range op.Inputs {
		info.Inputs = append(info.Inputs, PortInfo{in.Name, in.Type.String(), in.GoType.String(), in.Mode.String(), in.Inlet.Control})
	}
	for _, out := range op.Outputs {
		info.Outputs = append(info.Outputs, PortInfo{out.Name, out.Type.String(), out.GoType.String(), out.Mode.String(), false})
	}
	return info
}

// String lists the connections and the notes, one to a line.
func (e Explanation) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "pipeline %s\n", e.Pipeline)
	for _, c := range e.Connections {
		fmt.Fprintf(&text, "  %s.%s -> %s.%s\n", c.From, c.FromPort, c.To, c.ToPort)
	}
	for _, note := range e.Notes {
		fmt.Fprintf(&text, "%s: %s: %s\n", note.Operator, note.Kind, note.Text)
	}
	return text.String()
}

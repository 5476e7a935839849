package punctuation

import "fmt"

// OutputMode says what an output port does with window markers.
type OutputMode uint8

const (
	// Generating outputs place markers of their own and forward none.
	Generating OutputMode = iota
	// Free outputs carry no markers.
	Free
	// Preserving outputs forward the markers of one input and add none.
	Preserving
)

// String returns the name of the mode's constant.
func (m OutputMode) String() string {
	if m > Preserving {
		return fmt.Sprintf("OutputMode(%d)", uint8(m))
	}
	return [...]string{Generating: "Generating", Free: "Free", Preserving: "Preserving"}[m]
}

// InputMode says whether an input port needs window markers.
type InputMode uint8

const (
	// Oblivious inputs work with or without markers.
	Oblivious InputMode = iota
	// Expecting inputs need exactly one punctuated stream.
	Expecting
	// WindowBound inputs are Expecting if markers end their window, and Oblivious otherwise.
	WindowBound
)

// String returns the name of the mode's constant.
func (m InputMode) String() string {
	if m > WindowBound {
		return fmt.Sprintf("InputMode(%d)", uint8(m))
	}
	return [...]string{Oblivious: "Oblivious", Expecting: "Expecting", WindowBound: "WindowBound"}[m]
}

// Graph is a pipeline as far as punctuation is concerned.
type Graph struct {
	Operators   []Operator
	Connections []Connection
}

// Operator lists the ports of one operator.
type Operator struct {
	Name    string
	Inputs  []Input
	Outputs []Output
}

// Input describes an input port.
type Input struct {
	Name string
	Mode InputMode
	// Control marks a port that changes state and submits nothing.
	Control bool
	// PunctWindow marks a port whose window is ended by markers.
	PunctWindow bool
}

// Output describes an output port.
type Output struct {
	Name string
	Mode OutputMode
	// Source is the input whose markers a Preserving output forwards, or -1 if
	// none is named. An operator with one input need not name it.
	Source int
	// FinalScope lists every input that must end before this output closes.
	// If it is empty, only the operator itself closes the output.
	FinalScope []int
}

// Connection links output FromPort of operator From to input ToPort of
// operator To. All four are indexes.
type Connection struct{ From, FromPort, To, ToPort int }

// Finding is one fault of a graph, or a warning about it.
type Finding struct {
	// Code is one of invalid-model, invalid-connection, punct-fan-in,
	// punct-unconnected, punct-free, punct-loop, feedback-loop and final-cycle.
	Code string
	// Operator and Port name the place. They are empty for invalid-connection.
	Operator, Port string
	// Problem says what is wrong and Remedy how to mend it.
	Problem, Remedy string
	// Warning is set if the graph may run all the same.
	Warning bool
}

// port identifies an input or an output by index.
type port struct{ operator, index int }

func (c Connection) output() port { return port{c.From, c.FromPort} }
func (c Connection) input() port  { return port{c.To, c.ToPort} }

func (g Graph) input(p port) Input   { return g.Operators[p.operator].Inputs[p.index] }
func (g Graph) output(p port) Output { return g.Operators[p.operator].Outputs[p.index] }

func (g Graph) inputName(p port) string {
	return g.Operators[p.operator].Name + "." + g.input(p).Name
}

func (g Graph) outputName(p port) string {
	return g.Operators[p.operator].Name + "." + g.output(p).Name
}

// has reports whether both ends of c exist.
func (g Graph) has(c Connection) bool {
	return within(c.From, g.Operators) && within(c.FromPort, g.Operators[c.From].Outputs) &&
		within(c.To, g.Operators) && within(c.ToPort, g.Operators[c.To].Inputs)
}

func within[T any](index int, list []T) bool { return index >= 0 && index < len(list) }

// markerSource returns the input that a Preserving output follows, if there is one.
func (op Operator) markerSource(out Output) (input int, ok bool) {
	if out.Source == -1 && len(op.Inputs) == 1 {
		return 0, true
	}
	return out.Source, within(out.Source, op.Inputs)
}

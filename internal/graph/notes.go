package graph

import "time"

// Note is one caveat about an operator.
type Note struct {
	Operator string
	Kind     NoteKind
	Text     string
}

// NoteKind says what a [Note] is about.
type NoteKind string

// The kinds of note; package weir says what each means.
const (
	NoteNotRepeatable NoteKind = "not repeatable"
	NoteUnbounded     NoteKind = "unbounded"
	NoteMemory        NoteKind = "memory"
	NoteWarning       NoteKind = "warning"
)

// Load is the traffic for which memory is estimated. The zero value asks for no estimate.
type Load struct {
	TuplesPerSecond float64
	TupleBytes      int
	// Lag is how far the watermark trails. If zero, each operator is told the lag that reaches it.
	Lag time.Duration
}

// OnExplain adds a function that gives the operator's notes.
func (op *Operator) OnExplain(explain func(Load) []Note) {
	op.explainers = append(op.explainers, explain)
}

// Notes returns an operator's caveats.
func (g *Graph) Notes(op *Operator, load Load) []Note {
	if load.Lag == 0 {
		load.Lag = op.Lag
	}
	var notes []Note
	for _, explain := range op.explainers {
		notes = append(notes, explain(load)...)
	}
	feeds := 0
	for _, in := range op.Inputs {
		feeds += len(g.Into(in))
	}
	if feeds > 1 {
		notes = append(notes, Note{Kind: NoteNotRepeatable,
			Text: "its inputs interleave as they arrive, which can change the order of its output, which late tuples still get in, and the last bits of a float"})
	}
	for i := range notes {
		notes[i].Operator = op.Node.Name
	}
	return notes
}

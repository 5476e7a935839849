package graph

import (
	"slices"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/punctuation"
)

// NewErrorOutput adds an error output to the operator. If it is connected, it gets a tuple for each failure.
func NewErrorOutput[T any](op *Operator, name string, describe func(*actors.Failure) T) *TypedOutput[T] {
	out := NewOutput[T](op, name, punctuation.Free)
	out.Outlet.Errors = true
	out.reject = func(f *actors.Failure) bool {
		out.Typed.Submit(describe(f), op.Node.Time())
		if watcher := op.Watcher(); watcher != nil {
			watcher.Failed(op, f)
		}
		return true
	}
	return out
}

// Catcher is the input that takes the failures of operators whose own error output is not connected.
type Catcher struct {
	In *Input
	// NewOutput gives an operator the port that leads there.
	NewOutput func(*Operator) *Output
	outputs   map[*Operator]*Output
}

// connectCatcher leaves out the operators that failures go on to: theirs would go round for ever.
func (g *Graph) connectCatcher() {
	catcher := g.Catcher
	if catcher == nil {
		return
	}
	after := []*Operator{catcher.In.Op}
	for i := 0; i < len(after); i++ {
		for _, c := range g.Connections {
			if c.From.Op == after[i] && !slices.Contains(after, c.To.Op) {
				after = append(after, c.To.Op)
			}
		}
	}
	if len(after) == 1 {
		g.fault(after[0], "", "unconnected", "nothing reads the stream of AllErrors, so failed tuples would vanish")
	}
	if catcher.outputs == nil {
		catcher.outputs = map[*Operator]*Output{}
	}
	for _, op := range g.Operators {
		hasOwn := slices.ContainsFunc(g.Connections, func(c *Connection) bool { return c.From.Op == op && c.From.Outlet.Errors })
		if hasOwn || slices.Contains(after, op) {
			continue
		}
		if catcher.outputs[op] == nil {
			catcher.outputs[op] = catcher.NewOutput(op)
		}
		g.Connections = append(g.Connections, &Connection{From: catcher.outputs[op], To: catcher.In})
	}
}

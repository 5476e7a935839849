package graph

import "github.com/weir/weir/internal/state"

// chainStages sets up the stateless operators.
func (g *Graph) chainStages() {
	for _, op := range g.Operators {
		if !op.Stateless {
			continue
		}
		for _, out := range op.Outputs {
			if source := out.MarkerSource(); source != nil && len(source.Inlet.OnMarker) == 0 {
				state.Held(source.Inlet).ForwardTo(out.Outlet)
			}
		}
		if op.isStage() {
			feeds := g.Into(op.Inputs[0])
			state.Held(op.Inputs[0].Inlet).SetFusable(len(feeds) == 1 && !feeds[0].ClosesCycle && !feeds[0].From.Outlet.Errors &&
				feeds[0].From.Op.canHost(op) && g.connectionsFrom(feeds[0].From.Op) == 1)
		}
	}
}

// connectionsFrom leaves out the error output. A host has just one, or a stage that blocked would hold up its siblings.
func (g *Graph) connectionsFrom(op *Operator) (count int) {
	for _, c := range g.Connections {
		if c.From.Op == op && !c.From.Outlet.Errors {
			count++
		}
	}
	return count
}

// canHost reports whether a stateless operator that follows op may run on its goroutine.
//
// A host sends between the calls of its function, never during one.
func (op *Operator) canHost(next *Operator) bool {
	return op.isStage() || op.Hosts != nil && op.Hosts(next)
}

func (op *Operator) isStage() bool {
	return op.Stateless && len(op.Inputs) == 1 && op.Inputs[0].takesBatches
}

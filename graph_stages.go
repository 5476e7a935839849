package weir

// chainStages sets up the stateless operators.
func (g *graph) chainStages() {
	for _, op := range g.operators {
		if !op.stateless {
			continue
		}
		for _, out := range op.outputs {
			if source := out.sourceInput(); source != nil && len(source.inlet.OnMarker) == 0 {
				source.inlet.Forwards = append(source.inlet.Forwards, out.outlet)
			}
		}
		if op.isStage() {
			feeds := g.into(op.inputs[0])
			op.inputs[0].inlet.Fusable = len(feeds) == 1 && !feeds[0].closesCycle && !feeds[0].from.outlet.Errors &&
				feeds[0].from.op.canHost(op) && g.connectionsFrom(feeds[0].from.op) == 1
		}
	}
}

// connectionsFrom leaves out the error output. A host has just one, or a stage that blocked would hold up its siblings.
func (g *graph) connectionsFrom(op *Operator) (count int) {
	for _, c := range g.connections {
		if c.from.op == op && !c.from.outlet.Errors {
			count++
		}
	}
	return count
}

// canHost reports whether a stateless operator that follows op may run on its goroutine.
//
// A host sends between the calls of its function, never during one. A source hosts
// only EventTime, whose answers it waits for, and not if it measures silence,
// which must not include the work of other operators.
func (op *Operator) canHost(next *Operator) bool {
	return op.isStage() || next.stamper != nil && op.splits != nil && op.splits.silence.timeout == 0
}

func (op *Operator) isStage() bool {
	return op.stateless && len(op.inputs) == 1 && op.inputs[0].takesBatches
}

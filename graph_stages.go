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
		if len(op.inputs) == 1 && op.inputs[0].takesBatches {
			feeds := g.into(op.inputs[0])
			op.inputs[0].inlet.Fusable = len(feeds) == 1 && !feeds[0].closesCycle && feeds[0].from.op.canHost(op)
		}
	}
}

// canHost reports whether a stateless operator that follows op may run on its goroutine.
//
// An operator with state never hosts, as the functions after it may query it. A
// source hosts only EventTime, whose answers it waits for, and not if it measures
// silence, which must not include the work of other operators.
func (op *Operator) canHost(next *Operator) bool {
	return op.stateless || next.stamper != nil && op.splits != nil && op.splits.silence.timeout == 0
}

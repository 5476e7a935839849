package cli

import (
	"context"
	"strings"
	"time"

	"github.com/weir/weir"
)

const stallAfter = 5 * time.Second

// watchForStall aborts a run that is stuck for good. Otherwise it says, once, where rows wait while none moves, since what they wait for may yet come.
func (j Job) watchForStall(run *weir.Run, abort context.CancelCauseFunc) {
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	before, since, warned := int64(-1), time.Now(), false
	for {
		select {
		case <-run.Done():
			return
		case <-ticks.C:
		}
		report := run.Report()
		moved, waiting := traffic(report)
		if moved != before {
			before, since = moved, time.Now()
			continue
		}
		if j.Stuck != nil {
			if err := j.Stuck(report); err != nil {
				abort(err)
				return
			}
		}
		if !warned && waiting != "" && time.Since(since) >= stallAfter {
			Say(j.Stderr, "warning: no row has moved for %v, though some wait at %s. A gate needs an acknowledgement for every row, "+
				"and a barrier a row on every input. Two interrupts end the run at once", stallAfter, waiting)
			warned = true
		}
	}
}

// traffic counts the rows that have passed any port, and names the inputs of gates, barriers and pairs where some wait.
func traffic(report weir.Report) (moved int64, waiting string) {
	var inputs []string
	for _, op := range report.Operators {
		moved += op.In()
		for _, out := range op.Outputs {
			moved += out.Tuples
		}
		for _, in := range op.Inputs {
			if in.Queued > 0 && (op.Kind == "gate" || op.Kind == "barrier" || op.Kind == "pair") {
				inputs = append(inputs, op.Name+"."+in.Name)
			}
		}
	}
	return moved, strings.Join(inputs, ", ")
}

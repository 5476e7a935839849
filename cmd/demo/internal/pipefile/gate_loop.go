package pipefile

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/weir/weir/window"

	"github.com/weir/weir"
)

// leak is a step in a gate's loop that may keep a row, which the gate then never hears of again.
type leak struct {
	gate, step *step
	// other is the step's output for the rows that it is there to drop, if it has one.
	other string
}

// leaks follows each gate's acknowledgements back to the gate, where they come one way and at most one for each row.
func (p *plan) leaks() (all []leak) {
	others := map[string]string{
		"filter": "rest", "dynamic-filter": "rest", "deduplicate": "duplicates",
		"map": "", "delay": "", "throttle": "", "punctor": "", "event-time": "", "aggregate": "",
	}
	for _, gate := range p.steps {
		if !gate.is("gate") || gate.has("acknowledges") {
			continue
		}
		var found []leak
		for feeds := gate.feeds("control"); len(feeds) == 1 && feeds[0].from.port == "out" && len(found) < len(p.steps); {
			s := p.step(feeds[0].from.step)
			if s == gate {
				all = append(all, found...)
			}
			other, known := others[s.kind.name]
			// Any other window may give more rows than it gets, or give them later of its own accord.
			if !known || s.is("aggregate") && (s.spec.Kind() != window.KindTumbling || s.spec.WallClock() || s.spec.EvictsPartitions()) {
				break
			}
			found, feeds = append(found, leak{gate, s, other}), s.feeds("in")
		}
	}
	return all
}

// lost counts the rows that have gone into the step, and will not come out while the gate is shut.
func (l leak) lost(report weir.Report) (rows int64) {
	a := l.step.account([]weir.Report{report})
	if l.step.is("aggregate") {
		return a.in - a.out["out"]
	}
	for _, dropped := range a.dropped {
		rows += dropped
	}
	return rows + a.failed + a.out[l.other]
}

func (l leak) String() string {
	remedy := fmt.Sprintf("connect %s.%s to %s.control too", l.step.name, cmp.Or(l.other, errorsPort), l.gate.name)
	if l.step.is("aggregate") {
		remedy = "say with the gate's acknowledges for how many rows a result stands, and keep the window within its limit"
	}
	return fmt.Sprintf("%s: the rows that it keeps or drops never reach %s.control, so the gate stays shut after %d of them; %s",
		l.step.name, l.gate.name, l.gate.int("limit"), remedy)
}

// refuseLeaks is for check alone: such a file runs to its end as long as few enough rows are dropped.
func (p *plan) refuseLeaks() error {
	var found faults
	for _, l := range p.leaks() {
		if l.other != "" {
			found.add(l.step.keyAt, "%v", l)
		}
	}
	if found.list == nil {
		return nil
	}
	return invalid(p.path, found.list)
}

// stuck returns an error once rows wait at a gate that can never open again.
func (p *plan) stuck(report weir.Report) error {
	lost := map[*step]int64{}
	for _, l := range p.leaks() {
		lost[l.gate] += l.lost(report)
		if lost[l.gate] >= int64(l.gate.int("limit")) && report.Operator(l.gate.name).Inputs[0].Queued > 0 {
			return errors.New(located(p.path, l.step.keyAt, l.String()))
		}
	}
	return nil
}

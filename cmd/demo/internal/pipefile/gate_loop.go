package pipefile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir"
)

// leak is a step in a gate's loop that may drop a row, which the gate then never hears of again.
type leak struct {
	gate, step *step
	// other is the step's output for the rows that it drops.
	other string
}

// leaks follows each gate's acknowledgements back to the gate, where they come one way and one for each row.
func (p *plan) leaks() (all []leak) {
	others := map[string]string{"filter": "rest", "dynamic-filter": "rest", "deduplicate": "duplicates"}
	for _, gate := range p.steps {
		if !gate.is("gate") || gate.has("acknowledges") {
			continue
		}
		var found []leak
		for feeds, hops := gate.feeds("control"), 0; len(feeds) == 1 && feeds[0].from.port == "out" && hops < len(p.steps); hops++ {
			s := p.step(feeds[0].from.step)
			if s == gate {
				all = append(all, found...)
			}
			if other, drops := others[s.kind.name]; drops {
				found = append(found, leak{gate, s, other})
			} else if !slices.Contains([]string{"map", "delay", "throttle", "punctor", "event-time"}, s.kind.name) {
				break
			}
			feeds = s.feeds("in")
		}
	}
	return all
}

func (l leak) String() string {
	return fmt.Sprintf("%s: the rows that it drops never reach %s.control, so the gate stays shut after %d of them; connect %[1]s.%[4]s to %[2]s.control too",
		l.step.name, l.gate.name, l.gate.int("limit"), l.other)
}

// refuseLeaks is for check alone: such a file runs to its end as long as few enough rows are dropped.
func (p *plan) refuseLeaks() error {
	var found faults
	for _, l := range p.leaks() {
		found.add(l.step.keyAt, "%v", l)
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
		counts := report.Operator(l.step.name)
		lost[l.gate] += counts.Out(l.other)
		for _, dropped := range counts.Dropped {
			lost[l.gate] += dropped
		}
		if lost[l.gate] >= int64(l.gate.int("limit")) && report.Operator(l.gate.name).Inputs[0].Queued > 0 {
			return errors.New(located(p.path, l.step.keyAt, l.String()))
		}
	}
	return nil
}

package pipefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir"
)

// checkDeadEnds refuses to drop an operator's results for want of a connection.
func (p *plan) checkDeadEnds() {
	// A misspelt connection may have been meant for any of them.
	if p.linksMissed || slices.ContainsFunc(p.links, func(l *link) bool { return p.step(l.from.step) == nil }) {
		return
	}
	for _, s := range p.steps {
		misspelt := func(l *link) bool { return l.from.step == s.name && findPort(s.outputs, l.from.port) == nil }
		if slices.ContainsFunc(s.outputs, s.isChosenInstead) || slices.ContainsFunc(p.links, misspelt) {
			continue
		}
		for _, out := range s.outputs {
			if isResultPort(out.name) && !s.connected(out.name) {
				p.add(s.keyAt, "%s.%s: this output goes nowhere; connect it, to a discard if it is not wanted", s.name, out.name)
			}
		}
	}
}

func isResultPort(name string) bool { return strings.HasPrefix(name, "out") }

// isChosenInstead reports whether an output such as rest or duplicates is connected, which may be all that is wanted.
func (s *step) isChosenInstead(out port) bool {
	return !isResultPort(out.name) && !isLatePort(out.name) && out.name != errorsPort && s.connected(out.name)
}

// checkLoops refuses a loop of data. The library only warns of one, as an
// operator written in Go can end it; none of the kinds can.
func (p *plan) checkLoops() {
	explanation, _ := p.pipeline.Explain(weir.Load{}) // its faults have been placed
	for _, c := range explanation.Connections {
		if !c.Feedback {
			continue
		}
		for _, l := range p.links {
			if l.wired && !l.input.Control && l.output.address() == c.From+"."+c.FromPort && l.input.address() == c.To+"."+c.ToPort {
				p.add(l.to.at, "%s %s %s closes a loop that would never end; a loop must close on a control input", l.from, arrow, l.to)
			}
		}
	}
}

// endlessWaits warns of each event-time without a lag that is fed by an input without an end.
func (p *plan) endlessWaits() (warnings []string) {
	for _, s := range p.steps {
		if !s.is("event-time") || s.has("lag") {
			continue
		}
		for _, l := range s.feeds("in") {
			from := p.step(l.from.step)
			broker := from.is("kafka-source") || from.is("jetstream-source")
			if from.bool("follow") || from.is("http-source") || from.is("mqtt-source") || broker && !from.bool("stop-at-end") {
				warnings = append(warnings, located(p.path, s.keyAt, fmt.Sprintf(
					"warning: %s: without a lag, windows close only at the end of input, and %s has no end", s.name, from.name)))
			}
		}
	}
	return warnings
}

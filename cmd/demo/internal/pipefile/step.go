package pipefile

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
)

// errorsPort is the output that every operator has for what it gives up on.
const errorsPort = "errors"

// stageMark parts a step's name from that of one of its stages, as in "totals/rows".
const stageMark = "/"

// noPort as a route hides an input that the step feeds itself.
const noPort = "none"

// step is one operator of the file, as it is built. It may take several of the
// library's operators: a main one under its own name, and stages around that.
type step struct {
	value
	plan *plan
	kind kind

	// clocks are the event-time operators before it.
	clocks []value
	// chain is the one that it is in, if any, and spec the window of an aggregate.
	chain *chain
	spec  window.Spec
	// plotted is the computed column that the live page draws.
	plotted atomic.Int64

	operators []*weir.Operator
	// routes gives the address of each port that is not the main operator's port of that name.
	routes map[string]string
	// inputs and outputs are the ports that the file can name.
	inputs, outputs []port
	// moreInputs and moreOutputs name those that are stages' alone. The main operator's own inputs are then hidden.
	moreInputs, moreOutputs []string
	// yielded gives the columns of outputs by port, and of any other under "".
	yielded map[string]columns
	// readers are the operators whose failures are unreadable input, which ends no run.
	readers    []*weir.Operator
	unreadable cli.Tally
	// unmatched counts the rows that a lookup found nothing for.
	unmatched cli.Tally
}

// port is a port of a step, with the operator and port that stand behind it.
type port struct {
	name     string
	operator string
	weir.PortInfo
}

func (p port) address() string { return p.operator + "." + p.Name }

// fault reports a mistake in one of the step's settings, unless one is known there already.
func (s *step) fault(v value, err error) {
	if err == nil {
		return
	}
	if s.wrong = true; !v.wrong {
		s.plan.add(v.at, "%s: %s: %v", s.name, v.name, err)
	}
}

// require reports a mistake in how the settings of a section go together.
func (s *step) require(ok bool, v value, message string) {
	if !ok && !v.wrong {
		s.plan.add(v.keyAt, "%s: %s", s.name, message)
	}
	s.wrong = s.wrong || !ok
}

// input returns a stream to build an input on. The file's connections feed it.
func input[T any](s *step) weir.Stream[T] { return weir.Pending[T](s.plan.pipeline) }

func (s *step) rows() weir.Stream[row] { return input[row](s) }

// main adopts the operator that has the step's name and, by default, its ports.
func (s *step) main(op *weir.Operator) *weir.Operator {
	if len(s.kind.pinned) > 0 && s.plan.front == nil {
		pinned := map[string]string{}
		for _, name := range s.kind.pinned {
			pinned[name] = s.get(name).String()
		}
		if _, found := pinned["zone"]; found {
			pinned["zone"] = s.zone(s.get("window"), s.value).String() // it may be the file's
		}
		settings := cli.Settings{Values: pinned, Upgradable: s.kind.upgradable, Operator: op}
		if _, found := pinned["compute"]; found {
			var columns []string
			for _, v := range s.get("compute").parts {
				columns = append(columns, v.name+"="+v.String())
			}
			settings = settings.WithAggregates("compute", columns)
		}
		op.Persist("settings", settings)
	}
	return s.adopt(op, s.name)
}

// stage adopts an operator that has none of the step's ports.
func (s *step) stage(label string, op *weir.Operator) *weir.Operator {
	return s.adopt(op, s.stageName(label))
}

func (s *step) stageName(label string) string {
	name := s.name + stageMark + label
	if s.plan.front != nil {
		return cmp.Or(s.plan.front.Names[name], name)
	}
	return name
}

// before adopts a stage whose input "in" stands for the step's port.
func (s *step) before(port, label string, op *weir.Operator) *weir.Operator {
	s.routes[port] = s.stageName(label) + ".in"
	return s.stage(label, op)
}

// after adopts a stage whose output "out" stands for the step's port.
func (s *step) after(port, label string, op *weir.Operator) {
	s.routes[port] = s.stage(label, op).Name() + ".out"
}

// entry returns the rows of an input that is a stage of its own.
func (s *step) entry(port string) weir.Stream[row] {
	rows := ops.Map(s.rows(), func(r row) row { return r })
	s.expose(&s.moreInputs, port, s.adopt(rows.Operator(), s.name+stageMark+"from "+port).Name()+".in")
	return rows
}

// exit makes rows an output of the step.
func (s *step) exit(port string, rows weir.Stream[row]) {
	s.expose(&s.moreOutputs, port, s.adopt(ops.Map(rows, func(r row) row { return r }).Operator(), s.name+stageMark+"to "+port).Name()+".out")
}

func (s *step) expose(ports *[]string, port, address string) {
	*ports, s.routes[port] = append(*ports, port), address
}

func (s *step) adopt(op *weir.Operator, name string) *weir.Operator {
	if s.has("group") {
		op.InGroup(s.string("group"))
	}
	if s.has("supervision") {
		op.Supervised(policyOf(s.get("supervision")))
	}
	s.operators, s.plan.owners[name] = append(s.operators, op), s
	for _, stage := range []string{"order", "locate", "locate" + stageMark + "order"} { // the library may add these
		s.plan.owners[name+stageMark+stage] = s
	}
	return op.Named(name)
}

// reads marks an operator whose failures are unreadable input.
func (s *step) reads(op *weir.Operator) { s.readers = append(s.readers, op) }

// connected reports whether anything reads one of the step's outputs.
func (s *step) connected(output string) bool {
	return s.linked(output) || s.plan.front != nil && slices.Contains(s.plan.front.Taps, s.name+"."+output)
}

// linked reports whether the file connects one of the step's outputs.
func (s *step) linked(output string) bool {
	return slices.ContainsFunc(s.plan.links, func(l *link) bool { return l.from.step == s.name && l.from.port == output })
}

func (s *step) path(name string) string { return s.plan.resolve(s.get(name).text) }

// zone returns the first zone that one of the sections names, or else the file's.
func (s *step) zone(sections ...value) *time.Location {
	for _, v := range append(sections, s.plan.value) {
		if zone := as[*time.Location](v.get("zone")); zone != nil {
			return zone
		}
	}
	return time.UTC
}

package pipefile

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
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
	if len(s.kind.pinned) > 0 {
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

// before adopts a stage whose input "in" stands for the step's port.
func (s *step) before(port, label string, op *weir.Operator) *weir.Operator {
	s.routes[port] = s.name + stageMark + label + ".in"
	return s.adopt(op, s.name+stageMark+label)
}

// after adopts a stage whose output "out" stands for the step's port.
func (s *step) after(port, label string, op *weir.Operator) {
	s.routes[port] = s.name + stageMark + label + ".out"
	s.adopt(op, s.name+stageMark+label)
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
	s.plan.owners[name+stageMark+"order"] = s // the library may add that stage
	return op.Named(name)
}

// reads marks an operator whose failures are unreadable input.
func (s *step) reads(op *weir.Operator) { s.readers = append(s.readers, op) }

// connected reports whether the file connects one of the step's outputs.
func (s *step) connected(output string) bool {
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

// addErrorOutput turns the failures of all the step's operators into rows, if the
// file asks for them. Otherwise it counts unreadable input, and other failures end the run.
func (s *step) addErrorOutput() {
	wanted, failing := s.connected(errorsPort), s.readers
	if wanted {
		failing = s.operators
	}
	if len(failing) == 0 {
		return
	}
	failures := input[failure](s)
	for _, op := range failing {
		weir.Connect(weir.Errors[any](op), failures)
	}
	if wanted {
		s.after(errorsPort, errorsPort, ops.Map(failures, s.failureRow).Operator())
		s.yields(errorsPort, exactly(failureColumns()...))
		return
	}
	s.adopt(weir.ToFunc(failures, func(_ context.Context, f failure) error {
		s.unreadable.Add(placeOf(f))
		return nil
	}), s.name+stageMark+"unreadable").Persist("tally", &s.unreadable)
}

type failure = weir.Failure[any]

func failureColumns() []string { return []string{"operator", "file", "line", "reason", "text"} }

func (s *step) failureRow(f failure) row {
	if change, ok := f.Tuple.(rowChange); ok {
		f.Tuple = change.Value
	}
	place, shown := placeOf(f), f.Text
	switch t := f.Tuple.(type) {
	case row:
		shown = t.String()
	case recent:
		shown = t[len(t)-1].String()
	case tuple:
		shown = t.Head.Row.String()
	case typesys.Message:
		shown = messageRow(t).String()
	case string, []byte:
		shown = fmt.Sprintf("%s", t)
	}
	return typesys.NewRow(failureColumns(), []typesys.Value{
		typesys.TextValue(s.name), typesys.TextValue(place.Input), typesys.IntValue(place.Line), typesys.TextValue(place.Reason), typesys.TextValue(shown),
	})
}

// placeOf says where the input of a failure came from, as far as that is known.
func placeOf(f failure) cli.Place {
	place := cli.Place{Reason: withoutPanic(f.Reason)}
	if f.Key != "" {
		place.Reason = "key " + f.Key + ": " + place.Reason
	}
	switch t := f.Tuple.(type) {
	case nil:
		place.Input, place.Line = f.Input, f.Position
	case row:
		place.Input, place.Line = t.Input(), t.Line()
	case recent:
		place.Input, place.Line = t[len(t)-1].Input(), t[len(t)-1].Line()
	case tuple:
		place.Input, place.Line = t.Head.Row.Input(), t.Head.Row.Line()
	}
	return place
}

package pipefile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/yamldoc"
	"github.com/weir/weir/typesys"
)

const arrow = "->"

// mostLinks keeps the graph's checks quick.
const mostLinks = 2000

// link is one connection of the file.
type link struct {
	from, to   end
	conversion typesys.Conversion
	// output and input are the ports, once both have been found and wired.
	output, input port
	wired         bool
}

// end is one end of a link, as the file names it.
type end struct {
	step, port string
	at         yamldoc.Position
}

func (e end) String() string { return e.step + "." + e.port }

func newEnd(text, defaultPort string, at yamldoc.Position) end {
	name, port, named := strings.Cut(strings.TrimSpace(text), ".")
	if !named {
		port = defaultPort
	}
	return end{name, port, at}
}

func (p *plan) readLinks() {
	connections := p.get("connections")
	for _, v := range connections.parts {
		before := len(p.links)
		switch from, to := v.get("from"), v.get("to"); {
		case v.string("chain") != "" && !from.given && !to.given:
			p.readChain(v.get("chain"))
		case v.string("from") != "" && v.string("to") != "" && !v.has("chain"):
			p.links = append(p.links, &link{from: newEnd(from.text, "out", from.at), to: newEnd(to.text, "in", to.at)})
		case !v.wrong:
			p.add(v.at, "a connection is either a chain such as a.out -> b.in, or has both from and to")
		}
		if len(p.links) > before {
			p.links[len(p.links)-1].conversion, _ = typesys.ParseConversion(v.string("conversion")) // its form has checked it
		} else {
			p.linksMissed = true
		}
	}
	if len(p.links) > mostLinks {
		p.add(connections.keyAt, "there are more than the limit of %d connections", mostLinks)
		p.links, p.linksMissed = p.links[:mostLinks], true
	}
	for _, l := range p.links {
		p.linksTo[l.to.step] = append(p.linksTo[l.to.step], l)
	}
}

// readChain reads "a -> b -> c". A port named in the middle is the input; the chain goes on from "out".
func (p *plan) readChain(chain value) {
	if !strings.Contains(chain.text, arrow) {
		p.add(chain.at, "a connection needs an arrow, as in a.out -> b.in")
		return
	}
	at := chain.at
	if chain.quoted {
		at.Column++
	}
	var from end
	for i, part := range strings.Split(chain.text, arrow) {
		start := at
		start.Column += len(part) - len(strings.TrimLeft(part, " "))
		at.Column += utf8.RuneCountInString(part) + len(arrow)
		if i == 0 {
			from = newEnd(part, "out", start)
			continue
		}
		to := newEnd(part, "in", start)
		p.links = append(p.links, &link{from: from, to: to})
		from = end{to.step, "out", start}
	}
}

// findPorts learns each step's ports from the operators that it built, and gives them their types.
func (p *plan) findPorts() {
	explanation, _ := p.pipeline.Explain(weir.Load{}) // nothing is connected yet, so there are faults
	ports := map[string]port{}
	for _, op := range explanation.Operators {
		for _, info := range slices.Concat(op.Inputs, op.Outputs) {
			ports[op.Name+"."+info.Name] = port{info.Name, op.Name, info}
		}
	}
	for _, op := range explanation.Operators {
		if s := p.step(op.Name); s != nil && len(s.operators) > 0 {
			routed := func(name string) port {
				found := ports[cmp.Or(s.routes[name], s.name+"."+name)]
				found.name = name
				return found
			}
			for _, info := range op.Inputs {
				if s.routes[info.Name] != noPort && s.moreInputs == nil {
					s.inputs = append(s.inputs, routed(info.Name))
				}
			}
			for _, name := range s.moreInputs {
				s.inputs = append(s.inputs, routed(name))
			}
			for _, info := range op.Outputs {
				if info.Name != errorsPort && !slices.Contains(s.moreOutputs, info.Name) {
					s.outputs = append(s.outputs, routed(info.Name))
				}
			}
			for _, name := range s.moreOutputs {
				s.outputs = append(s.outputs, routed(name))
			}
			s.outputs = append(s.outputs, routed(errorsPort))
			s.declareTypes()
		}
	}
}

// declareTypes applies the types that the file gives. Any other input takes rows or messages whatever they are called.
func (s *step) declareTypes() {
	declare := func(p *port, portType string) {
		for _, op := range s.operators {
			if op.Name() == p.operator {
				op.PortType(p.Name, portType)
				p.Type = portType
			}
		}
	}
	for i, in := range s.inputs {
		if in.Type == typesys.For[row]().String() || in.Type == typesys.For[typesys.Message]().String() {
			declare(&s.inputs[i], in.Type+".*")
		}
	}
	for _, given := range s.get("ports").parts {
		found := cmp.Or(findPort(s.inputs, given.name), findPort(s.outputs, given.name))
		if found == nil {
			s.plan.add(given.keyAt, "%s: %v", s.name, unknown("port", given.name, portNames(slices.Concat(s.inputs, s.outputs))))
		} else if !given.wrong {
			declare(found, given.text)
		}
	}
}

func findPort(ports []port, name string) *port {
	if i := slices.Index(portNames(ports), name); i >= 0 {
		return &ports[i]
	}
	return nil
}

func portNames(ports []port) []string {
	names := make([]string, len(ports))
	for i, p := range ports {
		names[i] = p.name
	}
	return names
}

func (p *plan) wire() {
	seen := map[string]*link{}
	for _, l := range p.links {
		output := p.portAt(l.from, "output", func(s *step) []port { return s.outputs })
		input := p.portAt(l.to, "input", func(s *step) []port { return s.inputs })
		spelled := l.from.String() + " " + arrow + " " + l.to.String()
		switch first := seen[spelled]; {
		case output == nil || input == nil:
		case first != nil:
			p.add(l.from.at, "%s is already connected on line %d, and would get each tuple twice", spelled, first.from.at.Line)
		default:
			seen[spelled], l.output, l.input, l.wired = l, *output, *input, true
			p.pipeline.Wire(output.address(), input.address(), l.conversion)
		}
	}
}

func (p *plan) portAt(e end, direction string, portsOf func(*step) []port) *port {
	s := p.step(e.step)
	if s == nil {
		var names []string
		for _, s := range p.steps {
			names = append(names, s.name)
		}
		p.add(e.at, "%v", unknown("operator", e.step, names))
		return nil
	}
	found := findPort(portsOf(s), e.port)
	if found == nil && len(s.operators) > 0 {
		p.add(e.at, "%s: %v", s.name, unknown(direction, e.port, portNames(portsOf(s))))
	}
	return found
}

// placeBuildErrors puts each fault that the library finds at its place in the file.
func (p *plan) placeBuildErrors() {
	var joined interface{ Unwrap() []error }
	if !errors.As(p.pipeline.Check(), &joined) {
		return
	}
	var found []*weir.BuildError
	cutOff := map[string]bool{}
	for _, err := range joined.Unwrap() {
		if fault, ok := errors.AsType[*weir.BuildError](err); !ok {
			p.add(p.at, "%v", err)
		} else if found = append(found, fault); fault.Code == "unconnected" && p.owners[fault.Operator] != nil {
			cutOff[p.owners[fault.Operator].name] = true
		}
	}
	for grew := true; grew; {
		grew = false
		for _, l := range p.links {
			if source := p.step(l.from.step); !cutOff[l.to.step] && (!l.wired || cutOff[l.from.step] || source.wrong) {
				cutOff[l.to.step], grew = true, true
			}
		}
	}
	faultless := len(p.list) == 0
	for _, fault := range found {
		if s := p.owners[fault.Operator]; s != nil {
			s.place(fault, cutOff[s.name])
		} else if faultless {
			p.add(p.get("operators").keyAt, "%v", fault)
		}
	}
}

// rowMakers says how to make rows of tuples of another port type.
var rowMakers = map[string]string{
	"string":  "to make rows of the lines of a stream, use read-blobs and then parse, in place of read-lines",
	"blob":    "put a parse between them",
	"message": "put a to-row between them",
}

// place reports a fault of the step, unless it only follows from another. CutOff says that something upstream is broken.
func (s *step) place(fault *weir.BuildError, cutOff bool) {
	at, subject, message := s.keyAt, s.name, strings.ReplaceAll(fault.Err.Error(), "\n", "; ")
	for _, in := range s.inputs {
		if s.moreInputs != nil && in.address() == fault.Operator+"."+fault.Port {
			fault.Port = in.name
		}
	}
	if strings.HasSuffix(fault.Operator, stageMark+"order") {
		fault.Port = "" // it is none of the file's
	}
	feed := s.feedBehind(fault)
	if fault.Port != "" {
		subject += "." + fault.Port
	}
	if feed != nil {
		at, message = feed.to.at, strings.ReplaceAll(message, feed.output.address(), feed.from.String())
	}
	switch code := fault.Code; {
	case code == "unconnected" && feed != nil, cutOff && (code == "no-event-time" || strings.HasPrefix(code, "punct")):
		return
	case code == "port-type" && feed != nil && strings.Contains(message, "(Go typesys.Row): the semantic types differ") && rowMakers[feed.output.Type] != "":
		message = fmt.Sprintf("it takes rows, but %s sends the type %s; %s", feed.from, feed.output.Type, rowMakers[feed.output.Type])
	case code == "unconnected", code == "port-type", code == "stream-crosses-group":
	case code == "invalid-type":
		at = s.get("ports").get(fault.Port).at
	case s.wrong:
		return
	case code == "no-event-time" && strings.Contains(message, "if they are a table"):
		message = "it needs event time, which one side of a join lacks; if that side is a table, use the kind lookup in place of the join, and otherwise give it an event-time too"
	case code == "no-event-time":
		message = "it needs event time; put an event-time operator before it"
	case code == "endless-table":
		message = strings.Replace(message, "give the table event times", "put an event-time operator before the table", 1)
	case code == "invalid-policy":
		if policy := s.policy(); !policy.wrong {
			s.plan.add(policy.keyAt, "supervision: %s", message)
		}
		return
	}
	s.plan.add(at, "%s: %s", subject, message)
}

// feedBehind returns the connection that a fault of an input is about, if there is one.
func (s *step) feedBehind(fault *weir.BuildError) (feed *link) {
	for _, l := range s.feeds(fault.Port) {
		if feed == nil || l.wired && strings.Contains(fault.Err.Error(), "from "+l.output.address()) {
			feed = l
		}
	}
	if feed != nil && !feed.wired {
		return &link{to: feed.to, from: feed.from, output: port{operator: feed.from.step, PortInfo: weir.PortInfo{Name: feed.from.port}}}
	}
	return feed
}

func (s *step) feeds(input string) (links []*link) {
	for _, l := range s.plan.linksTo[s.name] {
		if l.to.port == input {
			links = append(links, l)
		}
	}
	return links
}

// onlyPath follows the step's rows for as long as they have one way to go, apart from error outputs.
func (s *step) onlyPath() (path []*link) {
	for from := s.name; ; from = path[len(path)-1].to.step {
		leaving := slices.DeleteFunc(slices.Clone(s.plan.links), func(l *link) bool { return l.from.step != from || l.from.port == errorsPort })
		if len(leaving) != 1 || slices.Contains(path, leaving[0]) {
			return path
		}
		path = append(path, leaving[0])
	}
}

// policy returns the supervision section that applies to the step.
func (s *step) policy() value {
	for _, owner := range []value{s.value, s.plan.get("groups").get(s.string("group"))} {
		if owner.has("supervision") {
			return owner.get("supervision")
		}
	}
	return s.plan.get("supervision")
}

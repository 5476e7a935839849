package live

import (
	"io"
	"reflect"
	"slices"

	"github.com/weir/weir/internal/graph"
)

// isByteStream reports whether a port carries readers. One may last for the whole run, so the port's count says nothing of what flows.
func isByteStream(port *graph.Port) bool { return port.GoType == reflect.TypeFor[io.Reader]() }

func isBytes(port *graph.Port) bool {
	return isByteStream(port) || port.GoType == reflect.TypeFor[[]byte]()
}

// readPorts returns the ports on which a card's rows first appear, readable or not. That is further on where it sends them uncut.
func (o *outline) readPorts(c *card, uncut func(*graph.Port) bool) (ports []*graph.Port) {
	for _, out := range c.outputs {
		i := slices.IndexFunc(o.wires, func(w wire) bool { return w.from == out && !w.feedback && !o.isSink(o.cardOf[w.to.Op]) })
		switch {
		case i >= 0 && uncut(&out.Port):
			ports = append(ports, o.readPorts(o.cardOf[o.wires[i].to.Op], isBytes)...)
		case o.setsAside(out) != latePort:
			ports = append(ports, &out.Port)
		}
	}
	return ports
}

// followByteStreams gives the sender of a reader the signs of life of the operator that reads it.
func (m *meter) followByteStreams() {
	for _, c := range slices.Backward(m.Connections) {
		from, to := m.activities[c.From.Op], m.activities[c.To.Op]
		switch reader := m.cardOf[c.To.Op]; {
		case !isByteStream(&c.From.Port):
		case reader != nil && m.isSink(reader): // it only copies, and nothing counts that
			from.moved = m.now
		case to.moved.After(from.moved) || to.held:
			from.moved, from.waitedUntil = to.moved, to.waitedUntil
		}
	}
}

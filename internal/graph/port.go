package graph

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/weir/weir/typesys"
)

// Port is what inputs and outputs have in common. It has no methods, which the typed ports would each compile again.
type Port struct {
	Op     *Operator
	Name   string
	GoType reflect.Type
	Type   typesys.Type
}

func newPort(op *Operator, name string, goType reflect.Type, portType typesys.Type) Port {
	if err := typesys.CheckName(name); err != nil {
		op.Refuse(name, "invalid-port-name", err)
	}
	if op.port(name) != nil {
		op.Refuse(name, "invalid-port-name", errors.New("the operator has two ports of this name"))
	}
	return Port{Op: op, Name: name, GoType: goType, Type: portType}
}

func (op *Operator) port(name string) *Port {
	if i := slices.IndexFunc(op.Inputs, func(in *Input) bool { return in.Name == name }); i >= 0 {
		return &op.Inputs[i].Port
	}
	if i := slices.IndexFunc(op.Outputs, func(out *Output) bool { return out.Name == name }); i >= 0 {
		return &op.Outputs[i].Port
	}
	return nil
}

// SetPortType gives a port another type than its Go type implies.
func (op *Operator) SetPortType(name, text string) {
	p := op.port(name)
	if p == nil {
		op.Refuse(name, "unknown-port", errors.New("the operator has no such port"))
		return
	}
	portType, err := typesys.Parse(text)
	if err == nil && !portType.Accepts(p.GoType) {
		err = fmt.Errorf("port type %v cannot hold Go type %v, whose port type is %v", portType, p.GoType, p.Type)
	}
	if err != nil {
		op.Refuse(name, "invalid-type", err)
		return
	}
	p.Type = portType
}

func endpoint(p *Port) typesys.Endpoint { return typesys.Endpoint{Type: p.Type, GoType: p.GoType} }

func address(p *Port) string { return p.Op.Node.Name + "." + p.Name }

// Origin is an output port, or for a pending stream whatever is later connected to it.
type Origin struct {
	Port     *Output
	Connects []*Origin
}

// ports returns the outputs behind the origin.
func (o *Origin) ports(seen map[*Origin]bool) []*Output {
	if o == nil || seen[o] {
		return nil
	}
	if o.Port != nil {
		return []*Output{o.Port}
	}
	seen[o] = true
	var ports []*Output
	for _, connected := range o.Connects {
		ports = append(ports, connected.ports(seen)...)
	}
	return ports
}

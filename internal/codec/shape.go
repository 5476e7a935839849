package codec

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/weir/weir/internal/upgrade"
)

// maxShapeBytes bounds the work of reading a shape that is not our own.
const maxShapeBytes = 1 << 20

var errNoShape = errors.New("the data does not begin with a description of its type")

// Dropped is the type of a field that is no longer needed. It takes no room, and reads past whatever was saved in its place.
type Dropped struct{}

// A node describes one type. A shape is a list of nodes, the root first, which
// refer to each other by index.
type node struct {
	Kind   string      `msgpack:"kind"`
	Len    int64       `msgpack:"len,omitempty"`
	Key    int64       `msgpack:"key,omitempty"`
	Elem   int64       `msgpack:"elem,omitempty"`
	Fields []nodeField `msgpack:"fields,omitempty"`
}

type nodeField struct {
	Name string `msgpack:"name"`
	Type int64  `msgpack:"type"`
}

// kind is the name under which a plan's form is stored.
func (p *plan) kind() string {
	switch p.form {
	case formBytes:
		return "bytes"
	case formByteArray:
		return "byte array"
	case formTime:
		return "time"
	case formBinary:
		return "binary"
	case formPointer:
		return "pointer"
	default:
		return p.typ.Kind().String()
	}
}

func describe(root *plan) ([]byte, error) {
	var nodes []node
	indexes := map[*plan]int64{}
	var visit func(p *plan) int64
	visit = func(p *plan) int64 {
		if i, seen := indexes[p]; seen || p == nil {
			return i
		}
		i := int64(len(nodes))
		indexes[p] = i
		nodes = append(nodes, node{})
		n := node{Kind: p.kind(), Len: int64(p.length), Key: visit(p.key), Elem: visit(p.elem)}
		for _, f := range p.fields {
			n.Fields = append(n.Fields, nodeField{Name: f.name, Type: visit(f.plan)})
		}
		nodes[i] = n
		return i
	}
	visit(root)
	var shape bytes.Buffer
	enc := msgpack.NewEncoder(&shape)
	enc.UseCompactInts(true)
	err := enc.Encode(nodes)
	return shape.Bytes(), err
}

// adaptToStored reads the shape at the start of data. It returns a plan that
// decodes values of that shape into root's type, and the rest of data.
func adaptToStored(root *plan, data []byte, rules *upgrade.Rules) (*plan, []byte, error) {
	end, err := scan(data[:min(len(data), maxShapeBytes)], nil)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", errNoShape, err)
	}
	a := adapter{done: map[pairing]*plan{}}
	if err := msgpack.Unmarshal(data[:end], &a.nodes); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", errNoShape, err)
	}
	adapted, err := a.adapt(root, 0, &step{name: "value"}, rules)
	if err != nil {
		return nil, nil, err
	}
	for _, p := range a.done {
		p.measure()
	}
	return adapted, data[end:], nil
}

// A step is the last part of a field path. Paths are spelled out only for errors.
type step struct {
	parent *step
	name   string
}

func (s *step) String() string {
	var names []string
	for ; s != nil; s = s.parent {
		names = append(names, s.name)
	}
	slices.Reverse(names)
	return strings.Join(names, "")
}

type pairing struct {
	current *plan
	stored  int64
	rules   *upgrade.Rules
}

type adapter struct {
	nodes []node
	done  map[pairing]*plan
	// grown says that some struct has gained a field.
	grown bool
}

func (a *adapter) adapt(current *plan, stored int64, path *step, rules *upgrade.Rules) (*plan, error) {
	pair := pairing{current, stored, rules}
	if p := a.done[pair]; p != nil {
		return p, nil
	}
	if stored < 0 || stored >= int64(len(a.nodes)) {
		return nil, errNoShape
	}
	if current.typ == reflect.TypeFor[Dropped]() {
		return &plan{form: formSkipped}, nil
	}
	if p := a.conversion(current, stored, rules); p != nil {
		a.done[pair] = p
		return p, nil
	}
	n := a.nodes[stored]
	if n.Kind != current.kind() {
		return nil, fmt.Errorf("%s changed kind: it was saved as %q and is now %q", path, n.Kind, current.kind())
	}
	if n.Len != int64(current.length) {
		return nil, fmt.Errorf("%s changed length: it was saved with %d elements and now has %d", path, n.Len, current.length)
	}
	p := &plan{typ: current.typ, form: current.form, size: current.size, length: current.length}
	a.done[pair] = p
	var err error
	if current.key != nil {
		if p.key, err = a.adapt(current.key, n.Key, &step{path, "[key]"}, nil); err != nil {
			return nil, err
		}
	}
	if current.elem != nil {
		elemPath := path
		if current.form != formPointer {
			elemPath = &step{path, "[]"}
		}
		if p.elem, err = a.adapt(current.elem, n.Elem, elemPath, rules); err != nil {
			return nil, err
		}
	}
	p.fields, err = a.adaptFields(current, n.Fields, path, rules)
	return p, err
}

func (a *adapter) adaptFields(current *plan, stored []nodeField, path *step, rules *upgrade.Rules) ([]field, error) {
	var fields []field
	added := slices.Clone(current.fields)
	for _, s := range stored {
		named := func(f field) bool { return f.name == s.Name }
		i := slices.IndexFunc(added, named)
		switch {
		case slices.ContainsFunc(fields, named):
			return nil, errNoShape
		case i < 0 && !rules.Asked():
			return nil, fmt.Errorf("field %q of %s was saved and has been removed or renamed", s.Name, path)
		case i < 0:
			rules.Note(upgrade.Dropped, current.fieldName(s.Name))
			fields = append(fields, field{name: s.Name, plan: &plan{form: formSkipped}})
			continue
		}
		within := rules
		if added[i].isKey {
			within = nil
		}
		p, err := a.adapt(added[i].plan, s.Type, &step{path, "." + s.Name}, within)
		if err != nil {
			return nil, err
		}
		fields, added = append(fields, field{name: s.Name, offset: added[i].offset, plan: p}), slices.Delete(added, i, i+1)
	}
	for _, f := range added {
		a.grown = true
		rules.Note(upgrade.Started, current.fieldName(f.name))
	}
	return fields, nil
}

func (p *plan) fieldName(name string) string {
	owner, _, _ := strings.Cut(p.typ.Name(), "[")
	return "field " + strings.TrimPrefix(owner+"."+name, ".")
}

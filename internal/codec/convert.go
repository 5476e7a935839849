package codec

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/weir/weir/internal/upgrade"
)

// NewConversion returns what makes a To of each value that was saved as a From.
func NewConversion[From, To any](convert func(From) (To, error)) (upgrade.Conversion, error) {
	c := upgrade.Conversion{From: reflect.TypeFor[From](), To: reflect.TypeFor[To](), Apply: func(from, to unsafe.Pointer) (err error) {
		*(*To)(to), err = convert(*(*From)(from))
		return err
	}}
	from, to := compiledFor(c.From), compiledFor(c.To)
	if from.err != nil || to.err != nil {
		return c, errors.Join(from.err, to.err)
	}
	var a adapter
	if err := msgpack.Unmarshal(from.shape, &a.nodes); err != nil {
		return c, err
	}
	if a.exactly(to.root, 0) != nil {
		return c, fmt.Errorf("%v and %v are saved alike, so converted state could not be told from the old; rename a field", c.From, c.To)
	}
	return c, nil
}

// conversion returns a plan that converts the stored type to the current one, or nil if the rules have none.
func (a *adapter) conversion(current *plan, stored int64, rules *upgrade.Rules) *plan {
	for _, c := range rules.Conversions() {
		if c.To != current.typ {
			continue
		}
		if old := a.exactly(compiledFor(c.From).root, stored); old != nil {
			rules.Note(upgrade.Changed, fmt.Sprintf("type %v, converted to %v", c.From, c.To))
			return &plan{typ: current.typ, form: formConverted, size: current.size, elem: old, convert: c.Apply}
		}
	}
	return nil
}

// exactly returns a plan that reads the stored type as a candidate, or nil unless they have the same fields.
func (a *adapter) exactly(candidate *plan, stored int64) *plan {
	strict := adapter{nodes: a.nodes, done: map[pairing]*plan{}}
	p, err := strict.adapt(candidate, stored, &step{}, nil)
	if err != nil || strict.grown {
		return nil
	}
	for _, part := range strict.done {
		part.measure()
	}
	return p
}

func (d *decoder) converted(p *plan, at unsafe.Pointer, depth int) {
	old := reflect.New(p.elem.typ).UnsafePointer()
	d.decode(p.elem, old, depth)
	if d.err != nil {
		return
	}
	if err := p.convert(old, at); err != nil {
		d.failf("converting %v to %v: %w", p.elem.typ, p.typ, err)
	}
}

func (d *decoder) skip() {
	length, err := scan(d.data[d.pos:], nil)
	if err != nil {
		d.failf("%w", err)
	}
	d.take(length)
}

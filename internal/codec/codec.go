// Package codec saves Go values as msgpack and restores them exactly.
//
// The msgpack library's own reflection skips unexported fields, forgets time
// zones, wraps integers and trusts lengths, so values go through plans that are
// compiled once per type. The output is ordinary msgpack.
//
// Values are kept, identities are not: two pointers to one value come back as
// two values, and a time loses its monotonic reading.
package codec

import (
	"bytes"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/weir/weir/internal/upgrade"
)

// MaxDepth is how deeply arrays and maps may nest.
const MaxDepth = 200

// envelope opens a payload: an array of the shape and the value.
var envelope = msgpcode.FixedArrayLow | 2

// Check returns nil if values of T round-trip exactly. Otherwise its error
// names the type, the path of the field at fault and how to mend it.
func Check[T any]() error {
	return compiledFor(reflect.TypeFor[T]()).err
}

// Marshal encodes v after a description of T's shape. Equal values give equal bytes.
func Marshal[T any](v T) ([]byte, error) {
	return compiledFor(reflect.TypeFor[T]()).marshal(unsafe.Pointer(&v))
}

func (c *compiled) marshal(at unsafe.Pointer) ([]byte, error) {
	if c.err != nil {
		return nil, c.err
	}
	dst := make([]byte, 0, 1+len(c.shape)+64)
	dst = append(append(dst, envelope), c.shape...)
	data, err := encode(dst, c.root, at, 1) // the envelope is the first level
	if err != nil {
		return nil, fmt.Errorf("cannot save %s: %w", c.root.typ, err)
	}
	return data, nil
}

// Unmarshal replaces *v with the value that Marshal wrote to data, and keeps no
// reference to data. T may have gained or reordered struct fields since; any
// other change is refused by name. On an error *v is left as it was.
func Unmarshal[T any](data []byte, v *T) error { return Upgrade(data, v, nil) }

// Upgrade is [Unmarshal] that also drops fields and converts values, if the rules allow it.
func Upgrade[T any](data []byte, v *T, rules *upgrade.Rules) error {
	var fresh T
	err := compiledFor(reflect.TypeFor[T]()).unmarshal(data, unsafe.Pointer(&fresh), rules)
	if err == nil {
		*v = fresh
	}
	return err
}

func (c *compiled) unmarshal(data []byte, at unsafe.Pointer, rules *upgrade.Rules) error {
	if c.err != nil {
		return c.err
	}
	if err := c.decode(data, at, rules); err != nil {
		return fmt.Errorf("cannot restore %s: %w", c.root.typ, err)
	}
	return nil
}

func (c *compiled) decode(data []byte, at unsafe.Pointer, rules *upgrade.Rules) error {
	if len(data) == 0 || data[0] != envelope {
		return errNoShape
	}
	root := c.root
	value, same := bytes.CutPrefix(data[1:], c.shape)
	if !same {
		var err error
		if root, value, err = adaptToStored(c.root, data[1:], rules); err != nil {
			return err
		}
	}
	d := decoder{reader: reader{data: value}, unclaimed: len(value)}
	d.decode(root, at, 1)
	if left := len(value) - d.pos; left > 0 {
		d.failf("%d trailing bytes", left)
	}
	return d.err
}

package codec

import (
	"bytes"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/weir/weir/internal/upgrade"
)

// Encoder writes many values of one type, whose shape is saved once.
type Encoder[T any] = *encoder[T]

// encoder is used by pointer, as a method of a value is compiled for both the value and its pointer.
type encoder[T any] compiled

// NewEncoder returns an encoder. If T does not pass [Check], each Append fails.
func NewEncoder[T any]() Encoder[T] { return Encoder[T](compiledFor(reflect.TypeFor[T]())) }

// Shape returns what [NewDecoder] needs.
func (e *encoder[T]) Shape() []byte { return e.shape }

// Append appends a value.
func (e *encoder[T]) Append(dst []byte, v *T) ([]byte, error) {
	return (*compiled)(e).appendValue(dst, unsafe.Pointer(v))
}

func (c *compiled) appendValue(dst []byte, at unsafe.Pointer) ([]byte, error) {
	if c.err != nil {
		return dst, c.err
	}
	dst, err := encodePieces(dst, c.pieces, at)
	if err != nil {
		return dst, fmt.Errorf("cannot save %s: %w", c.root.typ, err)
	}
	return dst, nil
}

// AppendInt appends what [Input.Int] reads.
func AppendInt(dst []byte, n int64) []byte { return appendInt(dst, n) }

// AppendBytes appends what [Input.Bytes] reads, for each of the values.
func AppendBytes(dst []byte, values ...[]byte) (_ []byte, err error) {
	for i := 0; i < len(values) && err == nil; i++ {
		dst, err = appendRaw(dst, &binFamily, values[i])
	}
	return dst, err
}

// Decoder reads what an [Encoder] wrote.
type Decoder[T any] struct{ pieces []piece }

// NewDecoder returns a decoder of values that were saved with a shape, which may differ from T's as in [Unmarshal].
func NewDecoder[T any](shape []byte) (Decoder[T], error) { return UpgradeDecoder[T](shape, nil) }

// UpgradeDecoder is [NewDecoder] for a shape that may differ as in [Upgrade].
func UpgradeDecoder[T any](shape []byte, rules *upgrade.Rules) (Decoder[T], error) {
	pieces, err := compiledFor(reflect.TypeFor[T]()).piecesToRead(shape, rules)
	return Decoder[T]{pieces}, err
}

func (c *compiled) piecesToRead(shape []byte, rules *upgrade.Rules) ([]piece, error) {
	if c.err != nil || bytes.Equal(shape, c.shape) {
		return c.pieces, c.err
	}
	root, _, err := adaptToStored(c.root, shape, rules)
	if err != nil {
		return nil, fmt.Errorf("cannot restore %s: %w", c.root.typ, err)
	}
	return []piece{{kind: pieceByPlan, depth: 1, plan: root}}, nil
}

// Read replaces *v with the next value, and keeps no reference to the input.
func (d *Decoder[T]) Read(in *Input, v *T) {
	var zero T
	*v = zero
	in.decoder.decodePieces(d.pieces, unsafe.Pointer(v))
}

// Input is a run of values. It keeps its first error and from then on reads zeros.
type Input struct{ decoder decoder }

// Reset starts on other data.
func (in *Input) Reset(data []byte) {
	in.decoder.reader, in.decoder.unclaimed = reader{data: data}, len(data)
}

// More reports whether there is more to read.
func (in *Input) More() bool { return in.decoder.pos < len(in.decoder.data) }

// Int reads an integer.
func (in *Input) Int() int64 { return in.decoder.signed(8) }

// Bytes reads bytes, which share the input's memory.
func (in *Input) Bytes() []byte { return in.decoder.raw(&binFamily) }

// Skip reads past a value of any type.
func (in *Input) Skip() { in.decoder.skip() }

// Rest returns what has not been read.
func (in *Input) Rest() []byte { return in.decoder.data[in.decoder.pos:] }

// Fail stops the input, for a value that makes no sense.
func (in *Input) Fail(err error) { in.decoder.failf("%w", err) }

// Err returns the first error.
func (in *Input) Err() error { return in.decoder.err }

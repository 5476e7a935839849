package graph

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/punctuation"
	"github.com/weir/weir/typesys"
)

// Output is the part of an output port that does not depend on its tuple type.
type Output struct {
	Port
	Outlet *actors.Outlet
	Mode   punctuation.OutputMode
	// Preserves is the input that was named as the source of its markers, if one was.
	Preserves *Input
	// Connected says, once the run has begun, that something reads the port.
	Connected bool
	// Twin, if not nil, is an output of another operator that gets the same connections.
	Twin *Output
	// canSave says whether tuples waiting behind the port can be saved.
	canSave func() error
	// reject submits a failure, on an error output.
	reject func(*actors.Failure) bool
}

// TypedOutput is an output port.
type TypedOutput[T any] struct {
	Output
	Typed *actors.TypedOutlet[T]
}

// NewOutput adds an output port to the operator.
func NewOutput[T any](op *Operator, name string, mode punctuation.OutputMode) *TypedOutput[T] {
	port := newPort(op, name, reflect.TypeFor[T](), typesys.For[T]())
	out := &TypedOutput[T]{Output{Port: port, Mode: mode, canSave: codec.Check[T]}, actors.NewOutlet[T](op.Node, name)}
	out.Outlet, op.Outputs = &out.Typed.Outlet, append(op.Outputs, &out.Output)
	out.Typed.Check, _ = any(typesys.Message.Check).(func(T) error)
	return out
}

// MarkerSource returns the input whose window markers the port passes on, or nil.
func (out *Output) MarkerSource() *Input {
	switch {
	case out.Mode != punctuation.Preserving:
		return nil
	case out.Preserves == nil && len(out.Op.Inputs) == 1:
		return out.Op.Inputs[0]
	default:
		return out.Preserves
	}
}

// DataInputs returns the inputs whose tuples may come out of the port.
func (out *Output) DataInputs() []*Input {
	if source := out.MarkerSource(); source != nil {
		return []*Input{source}
	}
	return slices.DeleteFunc(slices.Clone(out.Op.Inputs), func(in *Input) bool { return in.Inlet.Control })
}

// Punctuate sends a window marker of the operator's own.
func (out *Output) Punctuate() error {
	if out.Mode != punctuation.Generating {
		return actors.Fatal(fmt.Errorf("output %q is %v, so it may not make window markers; declare it Generating", out.Name, out.Mode))
	}
	out.Outlet.Mark(punctuation.Mark{Kind: punctuation.Window})
	return nil
}

// Forward passes on a window marker that came from the named input.
func (out *Output) Forward(input string) error {
	switch source := out.MarkerSource(); {
	case source == nil:
		return actors.Fatal(fmt.Errorf("output %q is %v, so it may not forward window markers; declare it Preserving", out.Name, out.Mode))
	case source.Name != input:
		return actors.Fatal(fmt.Errorf("output %q preserves the window markers of input %q, not those of %q", out.Name, source.Name, input))
	case !out.Outlet.Forward(source.Inlet):
		return actors.Fatal(fmt.Errorf("output %q is Preserving, so it may not forward more window markers than input %q received", out.Name, source.Name))
	}
	return nil
}

package codec

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func convert[To, From any](t *testing.T, v From) (got To, err error) {
	t.Helper()
	err = Unmarshal(marshal(t, v), &got)
	return got, err
}

func errorOf[T any](_ T, err error) error { return err }

// decodeValue decodes value as if it followed T's own shape.
func decodeValue[T any](value string) error {
	shape := compiledFor(reflect.TypeFor[T]()).shape
	return Unmarshal(append(append([]byte{envelope}, shape...), value...), new(T))
}

func TestCheckNamesTheFieldAndTheMend(t *testing.T) {
	type row struct{ Extra map[string]any }
	type state struct{ Rows []*row }
	wantError(t, Check[state](), "codec.state", "value.Rows[].Extra[]", "concrete type", `msgpack:"-"`)
	wantError(t, Check[error](), "interface")
	wantError(t, Check[[]func()](), "not data")
	wantError(t, Check[chan int](), "not data")
	wantError(t, Check[unsafe.Pointer](), "not data")
	wantError(t, Check[map[struct{ P *int }]int](), "value[key]", "address")
	wantError(t, Check[*time.Location](), "store the name")
	wantError(t, errorOf(Marshal[any](1)), "interface")
	wantError(t, errorOf(Marshal[any](1)), "interface")
	wantError(t, Unmarshal(marshal(t, 1), new(any)), "interface")

	type cached struct {
		N    int
		Memo any `msgpack:"-"`
	}
	if got := roundTrip(t, cached{1, "x"}); got != (cached{N: 1}) {
		t.Errorf("got %v", got)
	}
	wantError(t, errorOf(Marshal(map[cached]int{{1, "x"}: 1, {1, "y"}: 2})), "two keys")
}

func TestChangedTypes(t *testing.T) {
	type before struct {
		A    int
		B    string
		Kids []before
	}
	type label string
	type after struct {
		Kids  []after
		Added *float64
		B     label
		A     int
	}
	got, err := convert[map[label]after](t, map[string]before{"k": {1, "b", []before{{A: 2}}}})
	if want := (map[label]after{"k": {A: 1, B: "b", Kids: []after{{A: 2}}}}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	wantError(t, errorOf(convert[[]before](t, []after{})), `"Added" of value[]`, "removed")
	wantError(t, errorOf(convert[struct{ N int32 }](t, struct{ N int64 }{})), "value.N", `"int64"`, `"int32"`)
	wantError(t, errorOf(convert[map[int]bool](t, map[string]bool{})), "value[key]", "changed kind")
	wantError(t, errorOf(convert[[3]int](t, [2]int{})), "changed length")
	wantError(t, errorOf(convert[*int](t, 1)), "pointer")
}

func TestCyclesAndDepth(t *testing.T) {
	type loop *loop
	var self loop
	self = &self
	ring := &tree{}
	ring.next = ring
	for _, err := range []error{errorOf(Marshal(self)), errorOf(Marshal(ring))} {
		wantError(t, err, "pointer cycle")
	}

	type nest []nest
	var deepest nest
	for range MaxDepth - 1 {
		deepest = nest{deepest}
	}
	if !reflect.DeepEqual(roundTrip(t, deepest), deepest) {
		t.Error("the deepest value changed")
	}
	wantError(t, errorOf(Marshal(nest{deepest})), "200 levels")
	wantError(t, decodeValue[nest](strings.Repeat("\x91", MaxDepth)+"\xc0"), "200 levels")
}

func TestBadValues(t *testing.T) {
	wantError(t, decodeValue[int8]("\xcd\x01\x2c"), "out of range for int8")
	wantError(t, decodeValue[int64]("\xcf\x80\x00\x00\x00\x00\x00\x00\x00"), "out of range")
	wantError(t, decodeValue[uint64]("\xff"), "out of range")
	wantError(t, decodeValue[uint8]("\xcd\x01\x00"), "out of range")
	wantError(t, decodeValue[int]("\x01\x02"), "trailing")
	wantError(t, decodeValue[[]int64]("\xdd\x01\x00\x00\x00"), "claims a length")
	wantError(t, decodeValue[[][1000]int64]("\x93\x00\x00\x00"), "more than the data can hold")
	wantError(t, decodeValue[[][]int]("\x93\x92\x00\x00"), "more than the data can hold")
	wantError(t, decodeValue[map[int]int]("\x82\x01\x01\x01\x02"), "repeats a key")

	data := marshal(t, fullSample())
	for end := range data {
		kept := sample{I: 7}
		if err := Unmarshal(data[:end], &kept); err == nil || !reflect.DeepEqual(kept, sample{I: 7}) || Validate(data[:end]) == nil {
			t.Fatalf("cut at %d: got %+v, %v", end, kept, err)
		}
	}
}

type unsavable struct{}

func (unsavable) MarshalBinary() ([]byte, error) { return nil, errors.ErrUnsupported }
func (*unsavable) UnmarshalBinary([]byte) error  { return errors.ErrUnsupported }

func TestErrorsOfBinaryMethodsAreKept(t *testing.T) {
	data, err := Marshal([]unsavable{{}})
	if !errors.Is(err, errors.ErrUnsupported) || data != nil {
		t.Errorf("got %q, %v", data, err)
	}
	if err := decodeValue[unsavable]("\xc4\x00"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}

func TestValidate(t *testing.T) {
	nested := func(levels int) []byte { return append(bytes.Repeat([]byte{0x91}, levels), 0) }
	for _, good := range [][]byte{nested(MaxDepth), {0xd4, 1, 2}, {0xc7, 1, 9, 0}, {0x81, 0xc0, 0xc3}} {
		if err := Validate(good); err != nil {
			t.Errorf("%x: %v", good, err)
		}
	}
	wantError(t, Validate(nested(MaxDepth+1)), "200 levels")
	wantError(t, Validate(nested(8<<20)), "200 levels")
	wantError(t, Validate([]byte{0xdf, 1, 0, 0, 0}), "claims a length")
	wantError(t, Validate([]byte{0x81, 1}), "ends early")
	wantError(t, Validate([]byte{0xc7, 1, 9}), "ends early")
	wantError(t, Validate([]byte{0xc1}), "not msgpack")
	wantError(t, Validate([]byte{1, 2}), "trailing")
}

package payload

import (
	"bytes"
	"fmt"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/weir/weir/internal/codec"
)

// Msgpack writes MessagePack that other programs can read.
//
// A struct is a map, named by msgpack tags or else json tags. Names match as in
// [JSON]: exactly, or else in any case; unknown ones are skipped, and nil is a zero
// value. The options are omitempty, omitzero (neither asks an IsZero method) and
// as_array. A struct whose fields are all unexported is refused, unless it has
// the methods below. An embedded struct's fields count as the outer one's, and may
// not repeat a name. A number that does not fit its field is an error.
//
// A row is a map wherever it stands, and holds binary as base64 and times as RFC 3339.
// A time.Time field reads that text too, and is written as a timestamp without its
// zone. A []byte field refuses text, which may or may not be base64.
//
// A type's own msgpack, binary or text marshal methods are used, in that order, as
// github.com/vmihailenco/msgpack does; its JSON methods and msgpack.Register are not.
// Only maps with string keys are written in a fixed order, and a value must not point back to itself.
//
// Lengths and nesting are checked before a message is decoded. They cannot be
// checked inside an extension, so one that holds msgpack, or an interned string, may be refused.
// So is a message whose slices, maps and pointers would take more than 256 MiB.
func Msgpack[T any]() Codec[T] { return msgpackCodec[T]{} }

// msgpackCodec walks structs and containers, and leaves all that they hold to the library.
// The library's own walk has no hook but a global one, and breaks the rules of [Msgpack]:
//   - omitempty drops any struct without exported fields, such as a netip.Addr, and omitzero is ignored;
//   - a name in another case is skipped, a number that does not fit wraps, and a time cannot be text;
//   - a nested row is written in Weir's private format, and most maps in random order;
//   - 100 KB of nils can make it allocate more than a gigabyte.
type msgpackCodec[T any] struct{}

func (msgpackCodec[T]) Encode(value T) ([]byte, error) {
	var body bytes.Buffer
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(&body)
	encoder.SetCustomStructTag("json")
	encoder.SetSortMapKeys(true)
	err := packer{encoder}.value(reflect.ValueOf(&value).Elem())
	return body.Bytes(), err
}

func (msgpackCodec[T]) Decode(data []byte) (value T, err error) {
	if err := checkSize(data); err != nil {
		return value, err
	}
	body, err := codec.NewReader(data)
	if err != nil {
		return value, err
	}
	if data[0] == msgpcode.Nil && !acceptsNull[T]() {
		return value, errNull
	}
	// Some well-formed input panics, such as an array as a map's key.
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("msgpack: %v", recovered)
		}
	}()
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	decoder.Reset(body)
	decoder.SetCustomStructTag("json")
	err = (&unpacker{Decoder: decoder}).value(reflect.ValueOf(&value).Elem())
	return value, err
}

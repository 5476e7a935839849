// Package payload turns tuples into the bodies of broker messages and back.
//
// [JSON] and [Msgpack] work for structs and for [typesys.Row]. Any other format
// needs only a [Codec].
package payload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/weir/weir/internal/jsonscan"
	"github.com/weir/weir/typesys"
)

// Codec encodes and decodes one tuple for each message. It must be safe for concurrent use.
type Codec[T any] interface {
	// Encode returns a message body, which becomes the caller's.
	Encode(value T) ([]byte, error)
	// Decode reads a body that may come from anywhere, and keeps no reference to it.
	Decode(data []byte) (T, error)
}

var errNull = errors.New("the message is null")

func checkSize(data []byte) error {
	if len(data) > typesys.MaxMessageSize {
		return fmt.Errorf("%w: it has %d bytes, and the limit is %d", typesys.ErrTooLarge, len(data), typesys.MaxMessageSize)
	}
	return nil
}

// acceptsNull reports whether T can tell null from a zero value.
func acceptsNull[T any]() bool {
	kind := reflect.TypeFor[T]().Kind()
	return kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Slice || kind == reflect.Map
}

// JSON follows the rules of [encoding/json]. It refuses nesting beyond 200
// levels, a null that would pass for T's zero value, and a message whose slices, maps and
// pointers would take more than 256 MiB. What a type's own UnmarshalJSON takes is not counted.
func JSON[T any]() Codec[T] { return jsonCodec[T]{} }

type jsonCodec[T any] struct{}

func (jsonCodec[T]) Encode(value T) ([]byte, error) {
	if row, ok := any(&value).(*typesys.Row); ok {
		return row.AppendJSON(nil), nil
	}
	return json.Marshal(&value)
}

func (jsonCodec[T]) Decode(data []byte) (value T, err error) {
	if err := checkSize(data); err != nil {
		return value, err
	}
	if string(bytes.TrimSpace(data)) == "null" && !acceptsNull[T]() {
		return value, errNull
	}
	if row, ok := any(&value).(*typesys.Row); ok {
		err = row.UnmarshalJSON(data)
		return value, err
	}
	// Each level takes two bytes, so a short message cannot nest too deeply.
	if costly := mayPassBudget(reflect.TypeFor[T](), len(data)); costly || len(data) > 2*jsonscan.MaxDepth {
		text, err := jsonscan.Check(string(data))
		if err == nil && costly {
			_, err = (&jsonEstimate{text: text}).value(0, reflect.TypeFor[T]())
		}
		if err != nil {
			return value, err
		}
	}
	err = json.Unmarshal(data, &value)
	return value, err
}

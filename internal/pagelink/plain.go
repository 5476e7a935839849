package pagelink

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
)

// Plain is the dialect of a pipeline that is written in Go.
type Plain struct{}

// Card implements [Dialect].
func (Plain) Card(operator, kind string) (cardName, cardKind string) { return operator, kind }

// Port implements [Dialect].
func (Plain) Port(_, port string) string { return port }

// Target implements [Dialect].
func (Plain) Target(string) string { return "" }

// Title implements [Dialect].
func (Plain) Title(title string) string { return title }

// Note implements [Dialect].
func (Plain) Note(_, text string) string { return text }

// Finite implements [Dialect].
func (Plain) Finite() bool { return false }

// Tuple implements [Dialect].
func (Plain) Tuple(_ string, tuple any) (origin, text string) {
	if row, ok := tuple.(interface {
		Input() string
		Line() int64
	}); ok {
		origin = Origin(row.Input(), row.Line())
	}
	return origin, Text(tuple)
}

// Reason implements [Dialect].
func (Plain) Reason(err error) (text string, badInput bool) {
	return fmt.Sprint(err), false // fmt survives an Error method that panics
}

// Keys implements [Dialect]. A key that is no string is read as JSON.
func (Plain) Keys(text string, keyType reflect.Type) ([]any, error) {
	key := reflect.New(keyType)
	switch {
	case keyType.Size() == 0: // there is only one
	case keyType.Kind() == reflect.String:
		key.Elem().SetString(text)
	default:
		err := json.Unmarshal([]byte(text), key.Interface())
		if err != nil {
			return nil, fmt.Errorf("its keys have the type %v, and %.100q is not one in JSON", keyType, text)
		}
	}
	return []any{key.Elem().Interface()}, nil
}

// Value implements [Dialect].
func (Plain) Value(_ string, value any) string { return Text(value) }

// AdviseLag implements [Dialect].
func (Plain) AdviseLag(string) string { return "Replace weir.UntilEnd with weir.Lag." }

// AdviseKeeping implements [Dialect].
func (Plain) AdviseKeeping(card, port string) string {
	return fmt.Sprintf("Connect the output %q of %s to a sink to keep them.", port, card)
}

// Origin spells a place in an input, or is empty if there is none.
func Origin(input string, line int64) string {
	if input == "" {
		return ""
	}
	return input + ":" + strconv.FormatInt(line, 10)
}

// Text shows a key, a tuple or a value: by its String method, or else as JSON where that says anything.
func Text(value any) string {
	switch value := value.(type) {
	case nil, struct{}:
		return ""
	case []byte:
		return string(value)
	case fmt.Stringer, error:
		return fmt.Sprint(value)
	}
	if reflect.TypeOf(value).Kind() != reflect.String {
		if text, err := json.Marshal(value); err == nil && string(text) != "{}" {
			return string(text)
		}
	}
	return fmt.Sprintf("%+v", value)
}

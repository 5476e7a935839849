package payload

import (
	"reflect"
	"sync"

	"github.com/weir/weir/internal/jsonscan"
)

var (
	anySliceType = reflect.TypeFor[[]any]()
	anyMapType   = reflect.TypeFor[map[string]any]()
	// weights holds the result of weigh for each type of tuple.
	weights sync.Map
)

// mayPassBudget reports whether JSON of that length could take more than the budget as a t. Most cannot, and need no walk.
func mayPassBudget(t reflect.Type, length int) bool {
	weight, known := weights.Load(t)
	if !known {
		weight, _ = weights.LoadOrStore(t, weigh(t, map[reflect.Type]bool{}))
	}
	return weight.(uint64)*uint64(length) > memoryBudget
}

// weigh bounds what one byte of JSON can cost: the sum of every kind of allocation that a t can hold.
func weigh(t reflect.Type, seen map[reflect.Type]bool) (weight uint64) {
	if seen[t] || jsonLayoutOf(t).opaque {
		return 0
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface:
		return uint64(anySliceType.Size()) + weigh(anySliceType, seen) + weigh(anyMapType, seen)
	case reflect.Pointer, reflect.Slice:
		return uint64(t.Elem().Size()) + weigh(t.Elem(), seen)
	case reflect.Array:
		return weigh(t.Elem(), seen)
	case reflect.Map:
		return uint64(mapSize(t, 1)) + weigh(t.Elem(), seen)
	}
	l := jsonLayoutOf(t)
	for _, f := range l.fields {
		weight += weigh(f.holds, seen)
	}
	return weight + uint64(l.embedded)
}

// jsonEstimate adds up what encoding/json would allocate for valid text, which has no hook for a limit.
type jsonEstimate struct {
	budget
	text string
}

// value returns the offset after the value at i. It goes into a t, or nowhere if t is nil.
func (e *jsonEstimate) value(i int, t reflect.Type) (end int, err error) {
	opener := e.text[i]
	if opener == 'n' {
		t = nil
	}
	for ; t != nil && t.Kind() == reflect.Pointer; t = t.Elem() {
		if err := e.spend(1, t.Elem().Size()); err != nil {
			return 0, err
		}
	}
	if t == nil || opener != '[' && opener != '{' || jsonLayoutOf(t).opaque {
		return jsonscan.Value(e.text, i, 0), nil
	}
	if t.Kind() == reflect.Interface {
		if t = anyMapType; opener == '[' {
			t = anySliceType
		}
		if err := e.spend(1, t.Size()); err != nil {
			return 0, err
		}
	}
	switch kind := t.Kind(); {
	case opener == '[' && (kind == reflect.Slice || kind == reflect.Array):
		end, count, err := e.items(i, func(string) reflect.Type { return t.Elem() })
		if err == nil && kind == reflect.Slice {
			err = e.spend(count, t.Elem().Size())
		}
		return end, err
	case opener == '{' && kind == reflect.Map:
		end, count, err := e.items(i, func(string) reflect.Type { return t.Elem() })
		if err == nil {
			err = e.spend(1, mapSize(t, count))
		}
		return end, err
	case opener == '{' && kind == reflect.Struct:
		l := jsonLayoutOf(t)
		end, count, err := e.items(i, l.find)
		if err == nil && count > 0 {
			err = e.spend(1, l.embedded)
		}
		return end, err
	}
	return jsonscan.Value(e.text, i, 0), nil
}

// items walks the array or object at i. TypeOf is given each member's name, still quoted.
func (e *jsonEstimate) items(i int, typeOf func(quoted string) reflect.Type) (end, count int, err error) {
	isObject := e.text[i] == '{'
	for i = jsonscan.Space(e.text, i+1); e.text[i] != ']' && e.text[i] != '}'; count++ {
		name := ""
		if isObject {
			nameEnd, start := jsonscan.Key(e.text, i)
			name, i = e.text[i:nameEnd], start
		}
		if i, err = e.value(i, typeOf(name)); err != nil {
			return 0, 0, err
		}
		if i = jsonscan.Space(e.text, i); e.text[i] == ',' {
			i = jsonscan.Space(e.text, i+1)
		}
	}
	return i + 1, count, nil
}

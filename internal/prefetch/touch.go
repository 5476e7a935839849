package prefetch

import (
	"reflect"
	"unsafe"
)

// Touch fetches many things at once, by reading a byte at each end of each. In a tight loop those
// misses overlap, and unlike a burst of hints, none is dropped. Call Done after the loop, or the compiler removes it.
type Touch byte

// Span returns t after reading both ends of so many bytes, at least one.
func (t Touch) Span(first unsafe.Pointer, bytes uintptr) Touch {
	return t + *(*Touch)(first) + *(*Touch)(unsafe.Add(first, bytes-1))
}

// Text is Span for a string, which may be empty.
func (t Touch) Text(text string) Touch {
	if text == "" {
		return t
	}
	return t + Touch(text[0]+text[len(text)-1])
}

// Done does nothing.
//
//go:noinline
func (Touch) Done() {}

// Stride is how many items' work outlasts a cache miss.
const Stride = 8

// Ahead is for a loop over items that has reached one whose index is a multiple
// of [Stride]. It returns those to hint at now, so many strides before their turn.
func Ahead[T any](items []T, reached, strides int) []T {
	from, to := reached+strides*Stride, reached+(strides+1)*Stride
	if reached == 0 {
		from = 0
	}
	return items[min(from, len(items)):min(to, len(items))]
}

// Burst has room for the addresses of a call of [Spans].
type Burst [256]unsafe.Pointer

// Spans fetches so many bytes, at least one, at each of many addresses, and waits for them.
// The addresses are worked out first because a processor looks only a few hundred instructions
// ahead. The shorter the loop that misses the cache, the more of its misses overlap.
func Spans(firsts []unsafe.Pointer, bytes uintptr) {
	hintSpans(firsts, bytes-1)
	var touch Touch
	for _, first := range firsts {
		touch = touch.Span(first, bytes)
	}
	touch.Done()
}

// Rows fetches rows of an array that is cut into chunks of 1<<chunkBits. A negative number stands for the first.
// It waits for many rows. For a few it only gives hints, as they are likely to be [Ahead] of other work.
func Rows(chunks []unsafe.Pointer, chunkBits uint, stride uintptr, rows []int32) {
	if stride == 0 {
		return
	}
	few := len(rows) <= 2*Stride
	if stride > 2*line {
		betweenEnds(chunks, chunkBits, stride, rows, few)
	}
	if few {
		for _, row := range rows {
			first := rowAt(chunks, chunkBits, stride, row)
			Lines(first, unsafe.Add(first, stride-1))
		}
		return
	}
	var firsts Burst
	for len(rows) > 0 {
		block := rows[:min(len(rows), len(firsts))]
		for i, row := range block {
			firsts[i] = rowAt(chunks, chunkBits, stride, row)
		}
		Spans(firsts[:len(block)], stride)
		rows = rows[len(block):]
	}
}

// line is the size of a cache line.
const line = 64

// betweenEnds fetches the middle of wide [Rows].
func betweenEnds(chunks []unsafe.Pointer, chunkBits uint, stride uintptr, rows []int32, few bool) {
	var touch Touch
	for _, row := range rows {
		for first, offset := rowAt(chunks, chunkBits, stride, row), uintptr(line); offset < stride; offset += line {
			if few {
				Line(unsafe.Add(first, offset))
			} else {
				touch = touch.Span(unsafe.Add(first, offset), 1)
			}
		}
	}
	touch.Done()
}

func rowAt(chunks []unsafe.Pointer, chunkBits uint, stride uintptr, row int32) unsafe.Pointer {
	at, chunkBits := uintptr(max(row, 0)), chunkBits&31
	return unsafe.Add(chunks[at>>chunkBits], at&(1<<chunkBits-1)*stride)
}

// Texts fetches the text of n strings, which lie stride bytes apart.
func Texts(first *string, stride uintptr, n int) {
	var touch Touch
	for i := range uintptr(n) {
		touch = touch.Text(*(*string)(unsafe.Add(unsafe.Pointer(first), i*stride)))
	}
	touch.Done()
}

// Strings lists where the first few strings in a T are.
type Strings[T any] []uintptr

// StringsOf finds them.
func StringsOf[T any]() Strings[T] {
	const most = 4
	offsets := Offsets(reflect.TypeFor[T](), func(t reflect.Type) bool { return t.Kind() == reflect.String })
	return offsets[:min(len(offsets), most)]
}

// Fetch fetches the strings of some values.
func (s Strings[T]) Fetch(values []T) {
	for i := 0; i < len(s) && len(values) > 0; i++ {
		Texts((*string)(unsafe.Add(unsafe.Pointer(&values[0]), s[i])), unsafe.Sizeof(values[0]), len(values))
	}
}

// Hint asks for the strings of a value.
func (s Strings[T]) Hint(value *T) {
	for _, offset := range s {
		Text(*(*string)(unsafe.Add(unsafe.Pointer(value), offset)))
	}
}

// Offsets returns where a value and the fields of its structs have a type that is wanted.
func Offsets(t reflect.Type, wanted func(reflect.Type) bool) (offsets []uintptr) {
	if wanted(t) {
		return []uintptr{0}
	}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		for _, offset := range Offsets(t.Field(i).Type, wanted) {
			offsets = append(offsets, t.Field(i).Offset+offset)
		}
	}
	return offsets
}

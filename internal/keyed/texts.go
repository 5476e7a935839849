package keyed

import (
	"reflect"
	"unsafe"

	"github.com/weir/weir/internal/prefetch"
)

// Texts knows where the strings in a key are.
type Texts[K comparable] struct{ offsets []uintptr }

// TextsOf finds the strings in keys of type K.
func TextsOf[K comparable]() (texts Texts[K]) {
	leaves, _ := flatten(reflect.TypeFor[K](), 0, nil)
	for _, l := range leaves {
		if l.kind == leafString {
			texts.offsets = append(texts.offsets, l.offset)
		}
	}
	return texts
}

// Prefetch is a hint that a key is about to be compared.
func (t Texts[K]) Prefetch(key *K) {
	for _, offset := range t.offsets {
		if text := *(*string)(unsafe.Add(unsafe.Pointer(key), offset)); text != "" {
			prefetch.Lines(unsafe.Pointer(unsafe.StringData(text)), unsafe.Pointer(unsafe.StringData(text[len(text)-1:])))
		}
	}
}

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

// Any reports whether a key has a string.
func (t Texts[K]) Any() bool { return len(t.offsets) > 0 }

// Prefetch is a hint that a key is about to be compared.
func (t Texts[K]) Prefetch(key *K) {
	for _, offset := range t.offsets {
		prefetch.Texts((*string)(unsafe.Add(unsafe.Pointer(key), offset)), 0, 1)
	}
}

// Package footprint estimates how much memory a value keeps alive.
package footprint

import (
	"reflect"
	"slices"
	"time"
	"unsafe"
)

var timeType = reflect.TypeFor[time.Time]()

// HoldsKind reports whether t is, or has a field or element that is, of one of the kinds.
// A time.Time counts as a plain value, since nothing changes through its pointer.
func HoldsKind(t reflect.Type, kinds ...reflect.Kind) bool {
	switch {
	case t == timeType:
		return false
	case t.Kind() == reflect.Array:
		return HoldsKind(t.Elem(), kinds...)
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if HoldsKind(field.Type, kinds...) {
				return true
			}
		}
	}
	return slices.Contains(kinds, t.Kind())
}

// batchBytes bounds the tuples of a batch, without what they point to.
const batchBytes = 4 << 20

// BatchLen returns how many values of T fit in a batch, which is at least one.
func BatchLen[T any]() int { return max(1, batchBytes/max(1, int(reflect.TypeFor[T]().Size()))) }

// Heap estimates the memory that an allocation takes. An eighth is added for
// the allocator's size classes, its own records and the pages that it keeps in hand.
func Heap(bytes int64) int64 { return (bytes+15)&^15 + bytes>>3 }

// Array is [Heap] for so many values in one allocation.
func Array[E any](count int) int64 { return Heap(int64(count) * int64(unsafe.Sizeof(*new(E)))) }

// Slice is [Heap] for all of a slice's room, without what its items point to.
func Slice[E any](s []E) int64 { return Array[E](cap(s)) }

// Each is [Heap] for so many values that are allocated one by one.
func Each[E any](count int) int64 { return int64(count) * Array[E](1) }

// HoldsPointers reports whether a stale value of the type could keep memory alive.
func HoldsPointers(t reflect.Type) bool {
	switch kind := t.Kind(); kind {
	case reflect.Array:
		return HoldsPointers(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if HoldsPointers(field.Type) {
				return true
			}
		}
		return false
	default:
		return kind > reflect.Complex128
	}
}

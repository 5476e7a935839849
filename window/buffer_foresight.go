package window

import (
	"unsafe"

	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
)

// bufferForesight has what only Weir's own operators use of a [Buffer]; see [state.Holder].
type bufferForesight[K comparable, T, S any] struct {
	buffer *Buffer[K, T, S]
	found  []*Partition[K, T, S]
}

type foresightHolder[K comparable, T, S any] = state.Holder[bufferForesight[K, T, S]] //nolint:unused // package state calls its promoted method

// Foresee is a hint that tuples of up to [state.Sight] keys are about to be inserted into a window
// without panes. If the window is large, it returns the partitions that it finds. The list is valid until the next call.
func (f *bufferForesight[K, T, S]) Foresee(keys []K) []*Partition[K, T, S] {
	table := f.buffer.partitions.table
	if !table.Values().Large() {
		return nil
	}
	var slots [state.Sight]state.Slot
	table.Warm(keys, slots[:])
	f.found = f.found[:0]
	var touch prefetch.Touch
	for _, slot := range slots[:len(keys)] {
		if slot != absent {
			p := *table.At(slot)
			touch = touch.Span(unsafe.Pointer(&p.size), unsafe.Offsetof(p.bytes)-unsafe.Offsetof(p.size))
			f.found = append(f.found, p)
		}
	}
	touch.Done()
	return f.found
}

package agg

import (
	"unsafe"

	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
)

// queueHolder lets Weir's own operators fetch what the next push to a [Sliding] will touch.
type queueHolder = state.Holder[prefetch.Chain] //nolint:unused // package state calls its promoted method

// Hint implements [prefetch.Chain].
func (in *queueInput[T]) Hint(depth prefetch.Depth) (deeper bool) {
	switch depth {
	case 0:
		prefetch.Record(in)
	case 1:
		prefetch.Line(unsafe.Pointer(unsafe.SliceData(in.writers)))
	default:
		for _, w := range in.writers {
			deeper = w.Hint(depth-2) || deeper
		}
	}
	return deeper || depth < 2
}

// Hint implements [prefetch.Chain].
func (w *stackWriter[T, V, A, R]) Hint(depth prefetch.Depth) bool {
	if depth == 0 {
		prefetch.Record(w)
	} else if c := &w.column; len(c.values) > 0 {
		prefetch.Line(unsafe.Pointer(c.values.at(c.span.tail)))
	}
	return depth == 0
}

// Hint implements [prefetch.Chain].
func (c *presentQueueColumn[T, V]) Hint(depth prefetch.Depth) bool { return c.inner.Hint(depth) }

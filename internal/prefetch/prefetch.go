//go:build amd64 || arm64

// Package prefetch asks the processor for memory ahead of its use. A hint does not wait,
// so the work in between hides the cache miss. Where there is no such work, see [Touch].
package prefetch

import "unsafe"

// Line fetches the cache line at an address. It changes nothing, and never faults.
//
//go:noescape
func Line(address unsafe.Pointer)

// Lines is Line for two addresses, such as the ends of a small record, in one call.
//
//go:noescape
func Lines(first, second unsafe.Pointer)

// hintSpans is Lines for each address and the one so many bytes after it.
//
//go:noescape
func hintSpans(firsts []unsafe.Pointer, last uintptr)

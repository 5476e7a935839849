//go:build !amd64 && !arm64

package prefetch

import "unsafe"

// Line does nothing on this architecture.
func Line(unsafe.Pointer) {}

// Lines does nothing on this architecture.
func Lines(_, _ unsafe.Pointer) {}

func hintSpans([]unsafe.Pointer, uintptr) {}

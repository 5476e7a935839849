package prefetch

import "unsafe"

// Record fetches both ends of a small value that is not empty. Taking the address
// of its last field would wait for it, as the check for nil is a load.
func Record[T any](record *T) {
	Lines(unsafe.Pointer(record), unsafe.Add(unsafe.Pointer(record), unsafe.Sizeof(*record)-1))
}

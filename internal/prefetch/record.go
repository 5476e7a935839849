package prefetch

import "unsafe"

// Record fetches both ends of a small value that is not empty. Taking the address
// of its last field would wait for it, as the check for nil is a load.
func Record[T any](record *T) {
	Lines(unsafe.Pointer(record), unsafe.Add(unsafe.Pointer(record), unsafe.Sizeof(*record)-1))
}

// Text asks for both ends of a string.
func Text(text string) {
	if first := unsafe.Pointer(unsafe.StringData(text)); text != "" {
		Lines(first, unsafe.Add(first, len(text)-1))
	}
}

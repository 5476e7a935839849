// Package hugepage allocates large tables that are used in random order. On
// ordinary pages, each 4 KiB of one costs a fault and nearly each access a TLB miss.
package hugepage

import "unsafe"

const (
	pageBytes = 2 << 20
	// smallTable is the size from which a table is worth moving to huge pages, with what lies around it.
	smallTable = 128 << 10
)

// Make is make([]E, n), on huge pages where the system gives them on request.
// The whole slice is likely to become resident, so it is for tables that fill evenly.
func Make[E any](n int) []E {
	table := make([]E, n)
	bytes := uintptr(n) * unsafe.Sizeof(*new(E))
	start := unsafe.Pointer(unsafe.SliceData(table))
	if bytes >= smallTable && bytes < 2*pageBytes {
		collapse(uintptr(start)&^(pageBytes-1), (uintptr(start)+bytes+pageBytes-1)&^(pageBytes-1))
	} else if skip := -uintptr(start) % pageBytes; bytes >= skip+pageBytes {
		request(unsafe.Slice((*byte)(unsafe.Add(start, skip)), (bytes-skip)&^(pageBytes-1)))
	}
	return table
}

// Package hugepage allocates large tables that are used in random order. On
// ordinary pages, each 4 KiB of one costs a fault and nearly each access a TLB miss.
package hugepage

import "unsafe"

const (
	pageBytes = 2 << 20
	// smallTable is the size from which a table asks for the huge pages that it lies in, and shares them with its neighbours.
	smallTable = 128 << 10
)

// Make is make([]E, n), on huge pages where the system gives them on request.
// The whole slice is likely to become resident, so it is for tables that fill evenly.
func Make[E any](n int) []E {
	table := make([]E, n)
	if bytes := uintptr(n) * unsafe.Sizeof(*new(E)); bytes >= smallTable {
		start := uintptr(unsafe.Pointer(unsafe.SliceData(table)))
		request(start&^(pageBytes-1), (start+bytes+pageBytes-1)&^(pageBytes-1))
	}
	return table
}

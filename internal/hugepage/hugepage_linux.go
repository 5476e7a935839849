package hugepage

import (
	"syscall"
)

// request is only advice: a kernel that refuses it goes on with ordinary pages.
func request(pages []byte) { _ = syscall.Madvise(pages, syscall.MADV_HUGEPAGE) }

// collapse moves a part of the heap to huge pages at once. A kernel before 6.1 refuses.
func collapse(from, to uintptr) {
	const madviseCollapse = 25
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, from, to-from, madviseCollapse)
}

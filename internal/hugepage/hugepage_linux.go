package hugepage

import "syscall"

// request is only advice: a kernel that refuses it goes on with ordinary pages.
func request(pages []byte) { _ = syscall.Madvise(pages, syscall.MADV_HUGEPAGE) }

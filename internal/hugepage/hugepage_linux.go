package hugepage

import "syscall"

// request is only advice: a kernel that refuses it goes on with ordinary pages.
// MADV_COLLAPSE would act sooner, but it can stall the process, and overrides the system's setting.
func request(from, to uintptr) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, from, to-from, syscall.MADV_HUGEPAGE)
}

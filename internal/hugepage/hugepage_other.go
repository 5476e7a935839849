//go:build !linux

package hugepage

func request(_, _ uintptr) {}

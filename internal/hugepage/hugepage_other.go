//go:build !linux

package hugepage

func request([]byte) {}

func collapse(_, _ uintptr) {}

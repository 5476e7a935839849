package cli

import (
	"os"
	"path/filepath"
	"strings"
)

// Standard is the path that stands for standard input or output.
const Standard = "-"

// SameFile reports whether path, or stream if path is "-", is the regular file that output names or would create.
func SameFile(path string, stream *os.File, output string) bool {
	a, errA := stat(path, stream)
	b, errB := stat(output, os.Stdout)
	switch {
	case errA == nil && errB == nil:
		return a.Mode().IsRegular() && os.SameFile(a, b)
	case errA == nil || errB == nil || filepath.Base(path) != filepath.Base(output):
		return false
	}
	a, errA = os.Stat(filepath.Dir(path))
	b, errB = os.Stat(filepath.Dir(output))
	return errA == nil && errB == nil && os.SameFile(a, b)
}

func stat(path string, stream *os.File) (os.FileInfo, error) {
	if path == Standard {
		return stream.Stat()
	}
	return os.Stat(path)
}

// InPartition reports whether path lies in a folder of root whose name has the form column=value.
func InPartition(path, root string) bool {
	top, err := os.Stat(root)
	if resolved, unresolved := filepath.EvalSymlinks(path); unresolved == nil {
		path = resolved
	}
	for dir, _ := filepath.Abs(filepath.Dir(path)); err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if parent, missing := os.Stat(filepath.Dir(dir)); missing == nil && os.SameFile(parent, top) {
			return strings.Contains(filepath.Base(dir), "=")
		}
	}
	return false
}

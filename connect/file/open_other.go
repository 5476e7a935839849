//go:build !windows

package file

import "os"

// openShared opens a file for reading, and lets others rename or remove it meanwhile.
func openShared(path string) (*os.File, error) { return os.Open(path) }

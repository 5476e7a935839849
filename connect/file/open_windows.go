package file

import (
	"os"
	"path/filepath"
)

// openShared opens a file for reading, and lets others rename or remove it meanwhile.
// [os.Open] does not allow that on Windows, but [os.OpenInRoot] does.
func openShared(path string) (*os.File, error) {
	target, err := filepath.EvalSymlinks(path)
	if err == nil {
		var f *os.File
		f, err = os.OpenInRoot(filepath.Dir(target), filepath.Base(target))
		if err == nil {
			return f, nil
		}
	}
	// A file can be readable where its folder is not, and this error names the path as it was given.
	return os.Open(path)
}

package pebble

import "github.com/cockroachdb/pebble/v2/vfs"

// disk implements state.Disk with Pebble's sorted tables. It leaves out Pebble's database, which takes
// several times as long to read a key: its caller knows which table to read, and what has been deleted.
type disk struct {
	files  fileSet
	remove func() error
}

func open(files vfs.FS, path string, remove func() error) (*disk, error) {
	return &disk{files: fileSet{fs: files, path: path, all: map[*file]bool{}}, remove: remove}, files.MkdirAll(path, 0o700)
}

// Close reports only that the files could not be removed, as nothing in them matters any more.
func (d *disk) Close() error {
	d.files.close()
	return d.remove()
}

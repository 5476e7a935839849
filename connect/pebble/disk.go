package pebble

import (
	"container/list"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// disk implements state.Disk with Pebble's sorted tables. It leaves out Pebble's database, which takes
// several times as long to read a key: its caller knows which table to read, and what has been deleted.
type disk struct {
	files  fileSet
	remove func() error
	// readAhead has buffers for tables that are being read in order.
	readAhead sync.Pool

	mu sync.Mutex
	// opened lists the readers that have an index in memory, the latest to be opened last.
	opened     list.List
	mostOpened int
}

func open(files vfs.FS, path string, memory int64, remove func() error) (*disk, error) {
	const perTable, leastOpened = 16 << 10, 256
	d := &disk{files: fileSet{fs: files, path: path, all: map[*file]bool{}}, remove: remove, mostOpened: int(max(memory/perTable, leastOpened))}
	d.readAhead.New = func() any { return new([]byte) }
	return d, files.MkdirAll(path, 0o700)
}

// noteOpened lists a reader, and shuts others if too many are open.
func (d *disk) noteOpened(r *tableReader) *list.Element {
	d.mu.Lock()
	defer d.mu.Unlock()
	for place := d.opened.Front(); place != nil && d.opened.Len() >= d.mostOpened; {
		other := place.Value.(*tableReader) // the list has nothing else
		if place = place.Next(); other.mu.TryLock() {
			other.shut()
			other.mu.Unlock()
		}
	}
	return d.opened.PushBack(r)
}

// Close reports only that the files could not be removed, as nothing in them matters any more.
func (d *disk) Close() error {
	d.files.close()
	for r := d.firstOpened(); r != nil; r = d.firstOpened() {
		r.forget()
	}
	return d.remove()
}

func (d *disk) firstOpened() *tableReader {
	d.mu.Lock()
	defer d.mu.Unlock()
	if first := d.opened.Front(); first != nil {
		return first.Value.(*tableReader) // as above
	}
	return nil
}

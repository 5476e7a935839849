package pebble

import (
	"container/list"
	"errors"
	"iter"
	"math"
	"sync"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/state"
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

// keyPrefix keeps a key from being empty.
const keyPrefix = 'k'

const tableFormat = sstable.TableFormatPebblev2

// closeSeparators orders keys as Pebble's default does, but keeps a block's key in the index close to the block's own.
// Any key between the two would read that block in vain, and all the keys of the next page lie before that page's.
var closeSeparators = func() sstable.Comparer {
	const closeBytes = 3
	comparer := *sstable.DefaultComparer
	comparer.Separator = func(dst, a, b []byte) []byte {
		kept := closeBytes
		for i := 0; i < min(len(a), len(b)) && a[i] == b[i]; i++ {
			kept++
		}
		kept = min(kept, len(a))
		return comparer.Successor(append(dst, a[:kept]...), a[kept:])
	}
	return comparer
}()

// Write gives each page a block of its own, and the table one index, so that finding a page takes one read.
func (d *disk) Write(pages iter.Seq2[[]byte, []byte]) (state.Pages, error) {
	f, err := d.files.begin()
	if err != nil {
		return nil, err
	}
	start := f.size
	if err := writeTable(f, pages); err != nil {
		return nil, err
	}
	t := &table{disk: d, file: f, start: start, size: f.size - start}
	d.files.tidying.Lock()
	defer d.files.tidying.Unlock()
	return t, d.files.end(t)
}

func writeTable(f *file, pages iter.Seq2[[]byte, []byte]) (err error) {
	w := sstable.NewWriter(f, sstable.WriterOptions{
		TableFormat: tableFormat, Comparer: &closeSeparators, Compression: sstable.NoCompression, BlockSize: 64, IndexBlockSize: math.MaxInt32,
	})
	defer func() { err = errors.Join(err, w.Close()) }()
	prefixed := []byte{keyPrefix}
	for key, page := range pages {
		prefixed = append(prefixed[:1], key...)
		if err := w.Set(prefixed, page); err != nil {
			return err
		}
	}
	return nil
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

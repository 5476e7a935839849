package pebble

import (
	"errors"
	"iter"
	"math"
	"sync"

	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/state"
)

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

// batchBytes is how many bytes of pages a second goroutine writes while the next are made.
const batchBytes = 256 << 10

func writeTable(f *file, pages iter.Seq2[[]byte, []byte]) (err error) {
	w := sstable.NewWriter(f, sstable.WriterOptions{
		TableFormat: tableFormat, Comparer: &closeSeparators, Compression: sstable.NoCompression, BlockSize: 64, IndexBlockSize: math.MaxInt32,
	})
	var filling, full batch
	var writing sync.WaitGroup
	var failure error
	defer func() {
		writing.Wait() // the iterator may have panicked
		err = errors.Join(err, w.Close())
	}()
	for key, page := range pages {
		filling.add(key, page)
		if len(filling.data) < batchBytes {
			continue
		}
		writing.Wait()
		if failure != nil {
			return failure
		}
		filling, full = batch{full.data[:0], full.ends[:0]}, filling
		writing.Go(func() { failure = full.writeTo(w) })
	}
	writing.Wait()
	if failure != nil {
		return failure
	}
	return filling.writeTo(w)
}

// batch has keys and pages in turn, and where each ends.
type batch struct {
	data []byte
	ends []pageEnd
}

type pageEnd struct{ key, page int }

func (b *batch) add(key, page []byte) {
	b.data = append(append(append(b.data, keyPrefix), key...), page...)
	b.ends = append(b.ends, pageEnd{len(b.data) - len(page), len(b.data)})
}

func (b *batch) writeTo(w *sstable.Writer) (err error) {
	defer fault.Into(&err)
	start := 0
	for _, end := range b.ends {
		if err := w.Set(b.data[start:end.key], b.data[end.key:end.page]); err != nil {
			return err
		}
		start = end.page
	}
	return nil
}

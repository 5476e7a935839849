package pebble

import (
	"errors"
	"iter"
	"sync"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/state"
)

// keyPrefix keeps a key from being empty.
const keyPrefix = 'k'

const checksum = block.ChecksumTypeCRC32c

// Write gives each page, unless it is tiny, a block of its own, so that finding it takes one read.
func (d *disk) Write(pages iter.Seq2[[]byte, []byte]) (state.Pages, error) {
	f, err := d.files.begin()
	if err != nil {
		return nil, err
	}
	t := &table{files: &d.files, file: f, start: f.size}
	if err := t.write(pages); err != nil {
		return nil, err
	}
	d.files.tidying.Lock()
	defer d.files.tidying.Unlock()
	return t, d.files.end(t)
}

// batchBytes is how many bytes of pages a second goroutine writes while the next are made.
const batchBytes = 256 << 10

func (t *table) write(pages iter.Seq2[[]byte, []byte]) (err error) {
	w := &tableWriter{table: t, Writer: sstable.NewWriter(t.file, sstable.WriterOptions{
		TableFormat: sstable.TableFormatPebblev2, Compression: sstable.NoCompression, Checksum: checksum, BlockSize: 64, IndexBlockSize: 64 << 10,
	})}
	var filling, full batch
	var writing sync.WaitGroup
	var failure error
	defer func() {
		writing.Wait() // the iterator may have panicked
		err = errors.Join(err, w.close())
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

// tableWriter learns where the blocks end from the file's size. Pebble writes them end to end, each once it is given the next key.
type tableWriter struct {
	*sstable.Writer
	table   *table
	lastKey []byte
}

func (w *tableWriter) add(key, page []byte) error {
	t := w.table
	err := w.Set(key, page)
	if written := t.file.size - t.start; written > t.size {
		t.size = written
		t.index.add(written, w.lastKey, key)
	}
	w.lastKey = append(w.lastKey[:0], key...)
	return err
}

func (w *tableWriter) close() error {
	if err := w.Close(); err != nil {
		return err
	}
	metadata, err := w.Metadata()
	if err != nil {
		return err
	}
	t := w.table
	if w.lastKey != nil {
		t.index.add(int64(metadata.Properties.DataSize), w.lastKey, nil)
	}
	t.index.finish()
	t.size = t.file.size - t.start
	return nil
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

func (b *batch) writeTo(w *tableWriter) (err error) {
	defer fault.Into(&err)
	start := 0
	for _, end := range b.ends {
		if err := w.add(b.data[start:end.key], b.data[end.key:end.page]); err != nil {
			return err
		}
		start = end.page
	}
	return nil
}

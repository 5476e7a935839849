package pebble

import (
	"container/list"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/objstorage"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
)

// table implements state.Pages, with a part of a file.
type table struct {
	disk        *disk
	file        *file
	start, size int64

	mu sync.Mutex
	// These are nil unless the table is open.
	opened *openTable
	place  *list.Element
}

// openTable reads a table. It is also Pebble's way to the file, an objstorage.Readable.
type openTable struct {
	table   *table
	reader  *sstable.Reader
	pages   sstable.Iterator
	buffers block.BufferPool
	key     []byte // scratch

	// While ahead is not nil, it has the table's bytes from aheadFrom on, and is filled with about aheadLen.
	ahead     *[]byte
	aheadFrom int64
	aheadLen  int
}

func (t *table) open() (err error) {
	o := &openTable{table: t, key: []byte{keyPrefix}}
	if o.reader, err = sstable.NewReader(context.Background(), o, sstable.ReaderOptions{}); err != nil {
		return err
	}
	o.buffers.Init(2) // the index and a page
	o.pages, err = o.reader.NewPointIter(context.Background(), sstable.IterOptions{Env: sstable.ReadEnv{Block: block.ReadEnv{BufferPool: &o.buffers}}})
	if t.opened = o; err != nil {
		t.shut()
		return err
	}
	t.disk.noteOpened(t)
	return nil
}

// shut frees memory that the collector may not know of. The table's lock is held.
func (t *table) shut() {
	if o := t.opened; o != nil {
		if o.pages != nil {
			_ = o.pages.Close() // it repeats what a read has reported
		}
		o.buffers.Release()
		_ = o.reader.Close()
	}
	t.opened, t.place = nil, nil
}

func (t *table) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.place != nil {
		t.disk.mu.Lock()
		t.disk.opened.Remove(t.place)
		t.disk.mu.Unlock()
	}
	t.shut()
}

func (t *table) Remove() error {
	t.forget()
	return t.disk.files.release(t.file)
}

func (t *table) Read(dst, from []byte, atLeast int) ([]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.opened == nil {
		if err := t.open(); err != nil {
			return dst, err
		}
	}
	o, enough := t.opened, len(dst)+atLeast
	if atLeast > 0 {
		o.ahead, o.aheadLen = t.disk.readAhead.Get().(*[]byte), atLeast+atLeast/8 // the pool has nothing else
		*o.ahead = (*o.ahead)[:0]
		defer o.endReadAhead()
	}
	o.key = append(o.key[:1], from...)
	for page := o.pages.SeekGE(o.key, 0); page != nil; page = o.pages.Next() {
		if dst = append(dst, page.InPlaceValue()...); len(dst) >= enough {
			break
		}
		o.aheadLen = min(o.aheadLen, enough-len(dst))
	}
	return dst, o.pages.Error()
}

func (o *openTable) endReadAhead() {
	o.table.disk.readAhead.Put(o.ahead)
	o.ahead = nil
}

func (o *openTable) ReadAt(_ context.Context, data []byte, at int64) error {
	if o.ahead == nil {
		return o.table.readAt(data, at)
	}
	if at < o.aheadFrom || at+int64(len(data)) > o.aheadFrom+int64(len(*o.ahead)) {
		size := max(len(data), int(min(int64(len(data)+o.aheadLen), o.table.size-at)))
		filled := slices.Grow((*o.ahead)[:0], size)[:size]
		if err := o.table.readAt(filled, at); err != nil {
			return err
		}
		*o.ahead, o.aheadFrom = filled, at
	}
	copy(data, (*o.ahead)[at-o.aheadFrom:])
	return nil
}

func (t *table) readAt(data []byte, at int64) error {
	n, err := t.file.ReadAt(data, t.start+at)
	switch {
	case n == len(data):
		return nil
	case err == io.EOF: //nolint:errorlint // ReadAt returns it as it is
		return io.ErrUnexpectedEOF // the end of a file must not pass for the end of a source
	}
	return err
}

func (o *openTable) Size() int64 { return o.table.size }

func (o *openTable) Close() error { return nil }

func (o *openTable) NewReadHandle(objstorage.ReadBeforeSize) objstorage.ReadHandle {
	return new(objstorage.MakeNoopReadHandle(o))
}

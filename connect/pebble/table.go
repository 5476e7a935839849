package pebble

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/objstorage"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
)

// table implements state.Pages, with a part of a file.
type table struct {
	disk *disk
	// A move changes file and start, under the locks of both readers.
	file        *file
	start, size int64
	// Each of these holds the index once it is used, so the second is only for when the first is busy.
	readers [2]tableReader
}

// tableReader is also Pebble's way to the file, an objstorage.Readable.
type tableReader struct {
	mu    sync.Mutex
	table *table
	// These are set while it is open. Place is in the disk's list.
	file    *sstable.Reader
	pages   sstable.Iterator
	buffers block.BufferPool
	place   *list.Element

	key []byte // scratch
	// While ahead is not nil, it has the table's bytes from aheadFrom on, and is filled with about aheadLen.
	ahead     *[]byte
	aheadFrom int64
	aheadLen  int
}

func (t *table) Remove() error {
	for i := range t.readers {
		t.readers[i].forget()
	}
	return t.disk.files.release(t)
}

func (t *table) Read(dst, from []byte, atLeast int) ([]byte, error) {
	const mostAhead = 128 << 10
	r := &t.readers[0]
	if !r.mu.TryLock() {
		r = &t.readers[1]
		r.mu.Lock()
	}
	defer r.mu.Unlock()
	if r.pages == nil {
		if err := r.open(t); err != nil {
			return dst, err
		}
	}
	if atLeast > 0 {
		r.ahead, r.aheadLen = t.disk.readAhead.Get().(*[]byte), min(atLeast+atLeast/8, mostAhead) // the pool has nothing else
		*r.ahead = (*r.ahead)[:0]
		defer r.endReadAhead()
	}
	r.key = append(append(r.key[:0], keyPrefix), from...)
	enough := len(dst) + atLeast
	for page := r.pages.SeekGE(r.key, 0); page != nil; page = r.pages.Next() {
		if dst = append(dst, page.InPlaceValue()...); len(dst) >= enough {
			break
		}
		r.aheadLen = min(r.aheadLen, enough-len(dst))
	}
	return dst, r.pages.Error()
}

func (r *tableReader) open(t *table) error {
	r.table = t
	file, err := sstable.NewReader(context.Background(), r, sstable.ReaderOptions{})
	if err != nil {
		return err
	}
	// No checksum covers the version, and another would read the pages differently.
	if format, err := file.TableFormat(); err != nil || format != tableFormat {
		return errors.Join(fmt.Errorf("a table in %s is damaged: it has the wrong version", t.file.name), err, file.Close())
	}
	r.buffers.Init(2) // the index and a page
	pages, err := file.NewPointIter(context.Background(), sstable.IterOptions{Env: sstable.ReadEnv{Block: block.ReadEnv{BufferPool: &r.buffers}}})
	if err != nil {
		r.buffers.Release()
		return err
	}
	r.file, r.pages, r.place = file, pages, t.disk.noteOpened(r)
	return nil
}

// shut frees memory that the collector may not know of. The reader's lock is held, and the disk's.
func (r *tableReader) shut() {
	r.table.disk.opened.Remove(r.place)
	_ = r.pages.Close() // it repeats what a read has reported
	r.buffers.Release()
	_ = r.file.Close()
	r.file, r.pages, r.place = nil, nil, nil
}

func (r *tableReader) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pages != nil {
		r.table.disk.mu.Lock()
		defer r.table.disk.mu.Unlock()
		r.shut()
	}
}

func (r *tableReader) endReadAhead() {
	r.table.disk.readAhead.Put(r.ahead)
	r.ahead = nil
}

func (r *tableReader) ReadAt(_ context.Context, data []byte, at int64) error {
	if r.ahead == nil {
		return r.table.readAt(data, at)
	}
	if at < r.aheadFrom || at+int64(len(data)) > r.aheadFrom+int64(len(*r.ahead)) {
		size := max(len(data), int(min(int64(len(data)+r.aheadLen), r.table.size-at)))
		filled := slices.Grow((*r.ahead)[:0], size)[:size]
		if err := r.table.readAt(filled, at); err != nil {
			return err
		}
		*r.ahead, r.aheadFrom = filled, at
	}
	copy(data, (*r.ahead)[at-r.aheadFrom:])
	return nil
}

func (t *table) readAt(data []byte, at int64) error {
	n, err := t.file.ReadAt(data, t.start+at)
	switch {
	case n == len(data):
		return nil
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF // the end of a file must not pass for the end of a source
	}
	return err
}

func (r *tableReader) Size() int64 { return r.table.size }

func (*tableReader) Close() error { return nil }

func (r *tableReader) NewReadHandle(objstorage.ReadBeforeSize) objstorage.ReadHandle {
	return new(objstorage.MakeNoopReadHandle(r))
}

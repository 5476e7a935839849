package pebble

import (
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/rowblk"
)

// table implements state.Pages, with a part of a file.
type table struct {
	files *fileSet
	index index
	size  int64
	// moving guards file and start.
	moving sync.RWMutex
	file   *file
	start  int64
}

// tableReader is scratch space for one read.
type tableReader struct {
	key, blocks []byte
	pages       rowblk.Iter
}

var tableReaders = sync.Pool{New: func() any { return new(tableReader) }}

func (t *table) Remove() error { return t.files.release(t) }

func (t *table) Read(dst, from []byte, atLeast int) (_ []byte, err error) {
	const mostAtOnce = 128 << 10
	r := tableReaders.Get().(*tableReader) // the pool has nothing else
	defer tableReaders.Put(r)
	r.key = append(append(r.key[:0], keyPrefix), from...)
	x, enough := &t.index, len(dst)+max(atLeast, 1)
	for next := x.find(r.key); next < len(x.ends) && len(dst) < enough; {
		start, end := x.start(next), next+1
		for end < len(x.ends) && x.start(end)-start < int64(min(enough-len(dst), mostAtOnce)) {
			end++
		}
		size := int(x.start(end) - start)
		r.blocks = slices.Grow(r.blocks[:0], size)[:size]
		err = t.readAt(r.blocks, start)
		for ; next < end && err == nil; next++ {
			dst, err = r.appendPages(dst, r.blocks[x.start(next)-start:x.start(next+1)-start], x.start(next), enough)
		}
		if err != nil {
			break
		}
	}
	return dst, err
}

// appendPages checks the block from a place in the table, and appends its pages from the reader's key on, until there is enough.
func (r *tableReader) appendPages(dst, data []byte, at int64, enough int) ([]byte, error) {
	length, keys := len(data)-block.TrailerLen, sstable.DefaultComparer
	if err := block.ValidateChecksum(checksum, data, block.Handle{Offset: uint64(at), Length: uint64(length)}); err != nil {
		return dst, err
	}
	if err := r.pages.Init(keys.Compare, keys.ComparePointSuffixes, keys.Split, data[:length], block.NoTransforms); err != nil {
		return dst, err
	}
	for page := r.pages.SeekGE(r.key, 0); page != nil && len(dst) < enough; page = r.pages.Next() {
		dst = append(dst, page.InPlaceValue()...)
	}
	return dst, nil
}

func (t *table) readAt(data []byte, at int64) error {
	t.moving.RLock()
	defer t.moving.RUnlock()
	n, err := t.file.ReadAt(data, t.start+at)
	switch {
	case n == len(data):
		return nil
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF // the end of a file must not pass for the end of a source
	}
	return err
}

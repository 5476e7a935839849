package pebble

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// fileBytes is from what size a file takes no further table.
const fileBytes = 8 << 20

// fileSet lets small tables share a file, as there may be many thousands. It removes a
// full file once less than a quarter of it is in use, after copying the tables that are left to another.
type fileSet struct {
	fs   vfs.FS
	path string

	// tidying keeps a table from being removed while it moves. It comes before any other lock.
	tidying  sync.Mutex
	mu       sync.Mutex
	numbered int
	// all is nil once closed. Roomy has those that can take a table and are not being written.
	all   map[*file]bool
	roomy []*file
}

// file implements objstorage.Writable, for one table after another.
type file struct {
	vfs.File
	name   string
	buffer *bufio.Writer
	size   int64
	// The set's lock guards these.
	tables map[*table]bool
	used   int64
	full   bool
}

func (f *file) Write(data []byte) error {
	n, err := f.buffer.Write(data)
	f.size += int64(n)
	return err
}

func (f *file) Finish() error { return f.buffer.Flush() }

func (f *file) Abort() {}

// begin returns a file that the caller alone may append one table to, until end.
func (s *fileSet) begin() (*file, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		return nil, fs.ErrClosed
	}
	if last := len(s.roomy) - 1; last >= 0 {
		f := s.roomy[last]
		s.roomy = s.roomy[:last]
		return f, nil
	}
	s.numbered++
	name := filepath.Join(s.path, fmt.Sprintf("%d.tables", s.numbered))
	created, err := s.fs.Create(name, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	f := &file{File: created, name: name, buffer: bufio.NewWriterSize(created, 256<<10), tables: map[*table]bool{}}
	s.all[f] = true
	return f, nil
}

// end follows a table that was written whole. It needs the lock for tidying.
func (s *fileSet) end(t *table) error {
	f := t.file
	s.mu.Lock()
	f.tables[t], f.used, f.full = true, f.used+t.size, f.size >= fileBytes
	if f.full {
		f.buffer = nil
	} else {
		s.roomy = append(s.roomy, f)
	}
	s.mu.Unlock()
	return s.tidy(f)
}

func (s *fileSet) release(t *table) error {
	s.tidying.Lock()
	defer s.tidying.Unlock()
	s.forget(t)
	return s.tidy(t.file)
}

func (s *fileSet) forget(t *table) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(t.file.tables, t)
	t.file.used -= t.size
}

// tidy needs the lock for that. A file whose tables cannot all be moved stays, as other shards may read them.
func (s *fileSet) tidy(f *file) error {
	s.mu.Lock()
	sparse := f.full && f.used < f.size/4 && s.all[f]
	s.mu.Unlock()
	if !sparse {
		return nil
	}
	for t := range f.tables {
		if err := s.move(t); err != nil {
			return err
		}
	}
	s.mu.Lock()
	delete(s.all, f)
	s.mu.Unlock()
	return errors.Join(f.Close(), s.fs.Remove(f.name))
}

func (s *fileSet) move(t *table) error {
	to, err := s.begin()
	if err != nil {
		return err
	}
	start := to.size
	copied, err := io.Copy(to.buffer, io.NewSectionReader(t.file, t.start, t.size))
	if to.size += copied; err == nil && copied < t.size {
		err = io.ErrUnexpectedEOF
	}
	if err = cmp.Or(err, to.Finish()); err != nil {
		return err
	}
	s.forget(t)
	t.moving.Lock()
	t.file, t.start = to, start
	t.moving.Unlock()
	return s.end(t)
}

func (s *fileSet) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for f := range s.all {
		_ = f.Close() // nothing in it matters any more
	}
	s.all = nil
}

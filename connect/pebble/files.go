package pebble

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// fileBytes is from what size a file takes no further table.
const fileBytes = 8 << 20

// fileSet lets small tables share a file, as there may be many thousands. It removes a file with its last table.
type fileSet struct {
	fs   vfs.FS
	path string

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
	tables int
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
		s.roomy, f.tables = s.roomy[:last], f.tables+1
		return f, nil
	}
	s.numbered++
	name := filepath.Join(s.path, fmt.Sprintf("%d.tables", s.numbered))
	created, err := s.fs.Create(name, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	f := &file{File: created, name: name, buffer: bufio.NewWriterSize(created, 256<<10), tables: 1}
	s.all[f] = true
	return f, nil
}

// end follows a table that was written whole.
func (s *fileSet) end(f *file) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.full = f.size >= fileBytes; f.full {
		f.buffer = nil
	} else {
		s.roomy = append(s.roomy, f)
	}
}

// release gives up one of a file's tables.
func (s *fileSet) release(f *file) error {
	s.mu.Lock()
	f.tables--
	unused := f.tables == 0 && f.full && s.all[f]
	if unused {
		delete(s.all, f)
	}
	s.mu.Unlock()
	if !unused {
		return nil
	}
	return errors.Join(f.Close(), s.fs.Remove(f.name))
}

func (s *fileSet) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for f := range s.all {
		_ = f.Close() // nothing in it matters any more
	}
	s.all = nil
}

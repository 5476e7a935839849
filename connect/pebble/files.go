package pebble

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// scratchFiles skips syncs, and keeps failed writes from Pebble, which ends the process if its
// manifest cannot be written and waits for ever if a memtable cannot. The first is kept for the run to fail with.
type scratchFiles struct {
	vfs.FS
	failure atomic.Pointer[error]
}

func (s *scratchFiles) fail(err error) {
	if err != nil {
		s.failure.CompareAndSwap(nil, &err)
	}
}

func (s *scratchFiles) err() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (s *scratchFiles) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := s.FS.Create(name, category)
	if err != nil {
		s.fail(err)
		file, err = vfs.NewMem().Create("lost", category)
	}
	return scratchFile{file, s}, err
}

// Rename keeps Open from failing, after which it leaves a goroutine behind.
func (s *scratchFiles) Rename(from, to string) error {
	s.fail(s.FS.Rename(from, to))
	return nil
}

func (s *scratchFiles) OpenDir(name string) (vfs.File, error) {
	dir, err := s.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return scratchFile{dir, s}, nil
}

type scratchFile struct {
	vfs.File
	files *scratchFiles
}

func (f scratchFile) Write(data []byte) (int, error) {
	if f.files.err() == nil {
		_, err := f.File.Write(data)
		f.files.fail(err)
	}
	return len(data), nil
}

func (f scratchFile) Close() error {
	f.files.fail(f.File.Close())
	return nil
}

func (scratchFile) Sync() error                  { return nil }
func (scratchFile) SyncData() error              { return nil }
func (scratchFile) SyncTo(int64) (bool, error)   { return true, nil }
func (scratchFile) Preallocate(_, _ int64) error { return nil }

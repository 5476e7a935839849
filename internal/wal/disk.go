package wal

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/weir/weir/internal/folders"
)

// folder is all that a log asks of the disk, so that tests can fail each step.
type folder interface {
	// lock creates the folder if need be, and fails with errLocked instead of waiting.
	lock() (io.Closer, error)
	names() ([]string, error)
	read(name string) ([]byte, error)
	// open creates a file that is missing.
	open(name string) (file, error)
	remove(name string) error
	sync() error
}

type file interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

var errLocked = errors.New("it is in use by another run")

// osFolder is the path of a real folder. It holds users' data, so only its owner may read it.
type osFolder string

func (f osFolder) path(name string) string          { return filepath.Join(string(f), name) }
func (f osFolder) read(name string) ([]byte, error) { return os.ReadFile(f.path(name)) }
func (f osFolder) remove(name string) error         { return os.Remove(f.path(name)) }

func (f osFolder) open(name string) (file, error) {
	return os.OpenFile(f.path(name), os.O_RDWR|os.O_CREATE, 0o600)
}

func (f osFolder) lock() (io.Closer, error) {
	path, err := filepath.Abs(string(f))
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return nil, err
	}
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		_ = osFolder(filepath.Dir(path)).sync() // one that is not ours to open is not new either
	}
	lock := flock.New(f.path("log.lock"))
	held, err := lock.TryLock()
	if err == nil && !held {
		err = errLocked
	}
	return lock, err
}

func (f osFolder) names() ([]string, error) { return folders.Names(string(f)) }

func (f osFolder) sync() error { return folders.Sync(string(f)) }

// writeSynced writes data at a place in a file.
func writeSynced(f file, data []byte, at int64) error {
	if _, err := f.WriteAt(data, at); err != nil {
		return err
	}
	return f.Sync()
}

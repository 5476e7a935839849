package supervisor

import (
	"io"
	"os"

	"github.com/gofrs/flock"

	"github.com/weir/weir/internal/folders"
)

// fileSystem is all that the directory store asks of the disk, so that tests can fail each step.
type fileSystem interface {
	stat(path string) error
	mkdir(path string) error
	// lock fails with ErrLocked instead of waiting.
	lock(path string) (io.Closer, error)
	names(dir string) ([]string, error)
	read(path string) ([]byte, error)
	// create empties a file that exists.
	create(path string) (syncedFile, error)
	rename(from, to string) error
	remove(path string) error
	syncDir(path string) error
}

type syncedFile interface {
	io.WriteCloser
	Sync() error
}

// osFiles is the real disk. State holds users' data, so only its owner may read it.
type osFiles struct{}

func (osFiles) mkdir(path string) error          { return os.Mkdir(path, 0o700) }
func (osFiles) read(path string) ([]byte, error) { return os.ReadFile(path) }
func (osFiles) rename(from, to string) error     { return os.Rename(from, to) }
func (osFiles) remove(path string) error         { return os.Remove(path) }

func (osFiles) stat(path string) error {
	_, err := os.Stat(path)
	return err
}

func (osFiles) lock(path string) (io.Closer, error) {
	lock := flock.New(path)
	held, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !held {
		return nil, ErrLocked
	}
	return lock, nil
}

func (osFiles) names(dir string) ([]string, error) { return folders.Names(dir) }

func (osFiles) create(path string) (syncedFile, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

func (osFiles) syncDir(path string) error { return folders.Sync(path) }

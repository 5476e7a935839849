// Package pebble gives a pipeline room on disk for state that does not fit in memory:
//
//	p := weir.New("visits", weir.WithStateMemory(256<<20, pebble.Dir("scratch")))
//
// The room holds sorted tables in Pebble's format, which are never synced. Checkpoints never depend on it.
package pebble

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/state"
)

const (
	folderPrefix = "weir-scratch-"
	lockName     = "lock"
	// dataName is made once the lock is held, so a folder that has it and is not locked was left by a crash.
	dataName = "data"
)

// Dir is scratch space in the directory at path, which is created if need be, or with an empty
// path in the system's temporary one. Each run makes a folder there that only its owner can read,
// and removes it at its end. It also removes those that killed runs have left. Other files are left alone.
func Dir(path string) weir.Scratch { return dirOn(vfs.Default, path) }

func dirOn(files vfs.FS, path string) weir.Scratch {
	return state.NewScratch(func() (state.Disk, error) {
		folder, remove, err := makeFolder(cmp.Or(path, os.TempDir()))
		if err != nil {
			return nil, err
		}
		d, err := open(files, filepath.Join(folder, dataName), remove)
		if err != nil {
			return nil, errors.Join(err, remove())
		}
		return d, nil
	})
}

func makeFolder(parent string) (folder string, remove func() error, err error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", nil, err
	}
	entries, _ := os.ReadDir(parent) // what is missed now waits for a later run
	for _, entry := range entries {
		removeIfAbandoned(parent, entry)
	}
	if folder, err = os.MkdirTemp(parent, folderPrefix); err != nil {
		return "", nil, err
	}
	lock := flock.New(filepath.Join(folder, lockName))
	remove = func() error {
		return errors.Join(os.RemoveAll(filepath.Join(folder, dataName)), lock.Close(), os.RemoveAll(folder))
	}
	if err := lock.Lock(); err != nil {
		return "", nil, errors.Join(err, remove())
	}
	return folder, remove, nil
}

func removeIfAbandoned(parent string, entry fs.DirEntry) {
	if !entry.IsDir() || !strings.HasPrefix(entry.Name(), folderPrefix) {
		return
	}
	folder := filepath.Join(parent, entry.Name())
	if _, err := os.Stat(filepath.Join(folder, dataName)); err != nil {
		return
	}
	lock := flock.New(filepath.Join(folder, lockName))
	free, _ := lock.TryLock()
	_ = lock.Close()
	if free {
		_ = os.RemoveAll(folder)
	}
}

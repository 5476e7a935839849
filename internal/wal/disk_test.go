package wal

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
)

// memFolder is a disk that knows what has been synced, and can fail any step.
type memFolder struct {
	mu            sync.Mutex
	files, synced map[string]*memFile
	steps, syncs  int
	// fail says whether a step that changes the disk, numbered from 1, fails.
	fail func(step int) bool
	// full refuses whatever needs more space.
	full bool
	// syncing, if not nil, holds up each sync of a file until it is closed.
	syncing chan struct{}
}

type memFile struct {
	folder       *memFolder
	data, synced []byte
}

var errDisk = errors.New("the disk failed")

func newMemFolder() *memFolder {
	return &memFolder{files: map[string]*memFile{}, synced: map[string]*memFile{}}
}

func (m *memFolder) step(change func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.steps++; m.fail != nil && m.fail(m.steps) {
		return errDisk
	}
	change()
	return nil
}

// killed returns the disk as a killed process leaves it.
func (m *memFolder) killed() *memFolder {
	after := newMemFolder()
	for name, f := range m.files {
		after.files[name] = &memFile{after, bytes.Clone(f.data), bytes.Clone(f.synced)}
		if m.synced[name] == f {
			after.synced[name] = after.files[name]
		}
	}
	return after
}

// afterPowerLoss keeps all that was synced, and of the rest any names, sectors and length.
func (m *memFolder) afterPowerLoss(random *rand.Rand) *memFolder {
	after, either := newMemFolder(), maps.Clone(m.synced)
	maps.Copy(either, m.files)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		f := either[name]
		if m.files[name] != m.synced[name] && random.IntN(2) == 0 {
			continue
		}
		data := bytes.Clone(f.synced)
		if grown := len(f.data) - len(data); grown > 0 && !bytes.HasPrefix(f.data, []byte(headMagic)) {
			data = append(data, make([]byte, min(random.IntN(2*grown), grown))...)
		} else if grown > 0 {
			data = make([]byte, len(f.data))
		}
		for at := 0; at < min(len(data), len(f.data)); at += sectorLen {
			if random.IntN(3) > 0 {
				copy(data[at:min(at+sectorLen, len(data))], f.data[at:])
			}
		}
		after.files[name] = &memFile{after, data, bytes.Clone(data)}
	}
	after.synced = maps.Clone(after.files)
	return after
}

func (m *memFolder) size() (bytes int) {
	for _, f := range m.files {
		bytes += len(f.data)
	}
	return bytes
}

func (m *memFolder) lock() (io.Closer, error) { return io.NopCloser(nil), m.step(func() {}) }

func (m *memFolder) names() ([]string, error) { return slices.Sorted(maps.Keys(m.files)), nil }

func (m *memFolder) read(name string) ([]byte, error) {
	if m.files[name] == nil {
		return nil, fs.ErrNotExist
	}
	return bytes.Clone(m.files[name].data), nil
}

func (m *memFolder) open(name string) (file, error) {
	m.mu.Lock()
	f := m.files[name]
	m.mu.Unlock()
	if f != nil {
		return f, nil
	}
	f = &memFile{folder: m}
	return f, m.step(func() { m.files[name] = f })
}

func (m *memFolder) remove(name string) error { return m.step(func() { delete(m.files, name) }) }

func (m *memFolder) sync() error { return m.step(func() { m.synced = maps.Clone(m.files) }) }

func (f *memFile) Close() error { return nil }

func (f *memFile) ReadAt(into []byte, at int64) (int, error) {
	f.folder.mu.Lock()
	defer f.folder.mu.Unlock()
	return bytes.NewReader(f.data).ReadAt(into, at)
}

// WriteAt takes two steps to grow a file, so that a failure can leave half.
func (f *memFile) WriteAt(data []byte, at int64) (int, error) {
	write := func(data []byte) error {
		return f.folder.step(func() {
			f.data = append(f.data, make([]byte, max(int(at)+len(data)-len(f.data), 0))...)
			copy(f.data[at:], data)
		})
	}
	if !bytes.HasPrefix(data, []byte(headMagic)) {
		if err := write(data[:len(data)/2]); err != nil {
			return 0, err
		}
		if f.folder.full {
			return 0, syscall.ENOSPC
		}
	}
	return len(data), write(data)
}

func (f *memFile) Truncate(size int64) error { return f.folder.step(func() { f.data = f.data[:size] }) }

func (f *memFile) Sync() error {
	if f.folder.syncing != nil {
		<-f.folder.syncing
	}
	return f.folder.step(func() { f.synced, f.folder.syncs = bytes.Clone(f.data), f.folder.syncs+1 })
}

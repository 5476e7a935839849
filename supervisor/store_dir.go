package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	lockFileName = "lock"
	// One name serves every save, as the lock allows one writer. So crashes leave at most one such file.
	tempFileName     = "checkpoint.tmp"
	checkpointPrefix = "checkpoint-"
	segmentPrefix    = "segment-"
	checkpointSuffix = ".weir"
)

// Dir returns a [SegmentStore] that keeps each checkpoint and segment as a file in the directory
// at path. Open creates the directory if need be and locks it against other runs,
// in this process or another. A save is atomic and synced.
//
// List and Load need no Open and take no lock, so Latest(ctx, Dir(path)) reads
// the checkpoints of a running job without disturbing it.
func Dir(path string, opts ...StoreOption) Store {
	return &dirStore{files: osFiles{}, path: path, retention: newRetention(opts)}
}

type dirStore struct {
	files     fileSystem
	path      string
	retention retention

	mu   sync.Mutex // orders all that changes the directory
	lock io.Closer  // nil unless open
	// unsynced says that the directory may not hold the newest segments after a power cut.
	unsynced bool
}

func (s *dirStore) Open(ctx context.Context) error {
	if err := cmp.Or(s.retention.check(), ctx.Err()); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.open(); err != nil {
		return fmt.Errorf("open checkpoint directory %q: %w", s.path, err)
	}
	return nil
}

func (s *dirStore) open() error {
	if s.lock != nil {
		return ErrLocked
	}
	if s.path == "" {
		return errors.New("the path is empty")
	}
	if err := s.makeDir(filepath.Clean(s.path)); err != nil {
		return err
	}
	lock, err := s.files.lock(filepath.Join(s.path, lockFileName))
	if err != nil {
		return err
	}
	// A killed run may have renamed a checkpoint without syncing. It must be durable before anyone resumes from it.
	if err := s.files.syncDir(s.path); err != nil {
		return errors.Join(err, lock.Close())
	}
	s.lock = lock
	return nil
}

// makeDir creates path and its missing parents durably.
func (s *dirStore) makeDir(path string) error {
	parent := filepath.Dir(path)
	err := s.files.stat(path)
	if err == nil {
		// A killed run may have made it without syncing. Usually it is old, and
		// its parent may be read-only or not ours to open, so this may fail.
		_ = s.files.syncDir(parent)
		return nil
	}
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := s.makeDir(parent); err != nil {
		return err
	}
	if err := s.files.mkdir(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return s.files.syncDir(parent)
}

func (s *dirStore) List(ctx context.Context) ([]uint64, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	names, err := s.files.names(s.path)
	if err != nil {
		return nil, fmt.Errorf("list checkpoints: %w", err)
	}
	var ids []uint64
	for _, name := range names {
		digits := strings.TrimSuffix(strings.TrimPrefix(name, checkpointPrefix), checkpointSuffix)
		if id, err := strconv.ParseUint(digits, 10, 64); err == nil && name == checkpointFileName(id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

func (s *dirStore) Load(ctx context.Context, id uint64) ([]byte, error) { return Assemble(ctx, s, id) }

func (s *dirStore) LoadManifest(ctx context.Context, id uint64) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return s.files.read(s.pathOf(id))
}

func (s *dirStore) Save(ctx context.Context, id uint64, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.save(ctx, id, data); err != nil {
		return fmt.Errorf("save checkpoint %d in %q: %w", id, s.path, err)
	}
	return nil
}

func (s *dirStore) save(ctx context.Context, id uint64, data []byte) error {
	if s.lock == nil {
		return errNotOpen
	}
	stored, err := s.List(ctx)
	if err != nil {
		return err
	}
	expired, err := s.retention.expiredBy(id, stored)
	if err != nil {
		return err
	}
	if s.unsynced {
		if err := s.files.syncDir(s.path); err != nil {
			return err
		}
		s.unsynced = false
	}
	temp := filepath.Join(s.path, tempFileName)
	if err = s.writeSynced(temp, data); err == nil {
		err = s.files.rename(temp, s.pathOf(id))
	}
	if err != nil {
		_ = s.files.remove(temp) // frees a full disk; the next save overwrites it anyway
		return err
	}
	if err := s.files.syncDir(s.path); err != nil {
		return err
	}
	for _, old := range expired {
		_ = s.files.remove(s.pathOf(old)) // the save has succeeded, and the next one tries again
	}
	return nil
}

func (s *dirStore) writeSynced(path string, data []byte) error {
	f, err := s.files.create(path)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func (s *dirStore) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock == nil {
		return nil
	}
	lock := s.lock
	s.lock = nil
	return lock.Close()
}

func (s *dirStore) pathOf(id uint64) string { return filepath.Join(s.path, checkpointFileName(id)) }

func checkpointFileName(id uint64) string {
	return fmt.Sprintf("%s%020d%s", checkpointPrefix, id, checkpointSuffix)
}

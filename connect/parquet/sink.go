package parquet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/weir/weir"
	"github.com/weir/weir/actors"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/folders"
	"github.com/weir/weir/internal/upgrade"
)

// spoolSuffix ends the name of the file in which rows wait.
const spoolSuffix = ".rows.tmp"

type rulesHolder = upgrade.Holder //nolint:unused // package upgrade calls its promoted method

// Sink writes a Parquet file when its stream ends. Until then the rows wait beside it as JSON Lines, in a
// file whose name ends in .rows.tmp. On a regular file it is a [weir.Committer], which makes output exactly-once.
type Sink[T any] struct {
	rulesHolder //nolint:unused // package upgrade calls its promoted method
	path        string
	writer      io.Writer
	expected    []string

	run       context.Context
	spool     *file.Sink[T]
	spoolPath string
	// size is that of the Parquet file, or 0 until it has been written.
	size int64
}

type savedSink struct {
	Path  string
	Size  int64
	Spool []byte
}

// NewSink returns a sink for structs or [typesys.Row] values, which replaces the file at path. The path "-" is standard
// output. Columns are named as [file.JSONLinesSink] names them, and each gets the narrowest type that holds all its values.
func NewSink[T any](path string) *Sink[T] {
	s := &Sink[T]{path: path, spoolPath: path + spoolSuffix, spool: file.JSONLinesSink[T](path + spoolSuffix)}
	upgrade.Guard(s, s.checkUnused)
	if path == "-" {
		s.path, s.writer = "standard output", os.Stdout
	}
	return s
}

// Writer sends the output to w, which it does not close, and returns s. The path then only names the output in errors.
func (s *Sink[T]) Writer(w io.Writer) *Sink[T] {
	s.writer = w
	return s
}

// Expect names columns that come first, and are in the file even if no row has them. It returns s.
func (s *Sink[T]) Expect(columns ...string) *Sink[T] {
	s.expected = columns
	return s
}

// Open starts the file in which rows wait, or after Restore cuts it back to its saved length.
func (s *Sink[T]) Open(ctx context.Context) error {
	if s.run = ctx; s.size > 0 {
		return s.Commit(ctx)
	}
	if info, err := os.Stat(s.path); s.writer == nil && err == nil && info.IsDir() {
		return fmt.Errorf("%s is a directory, not a file", s.path)
	}
	if s.CheckPersistent() != nil {
		temporary, err := os.CreateTemp("", "weir*"+spoolSuffix)
		if err != nil {
			return err
		}
		if err := temporary.Close(); err != nil {
			return err
		}
		s.spoolPath, s.spool = temporary.Name(), file.JSONLinesSink[T](temporary.Name())
	}
	return s.spool.Open(ctx)
}

// Write adds one row.
func (s *Sink[T]) Write(ctx context.Context, value T) error {
	if s.size > 0 {
		return weir.Fatal(fmt.Errorf("%s is complete, and can take no more rows", s.path))
	}
	return s.spool.Write(ctx, value)
}

// Close writes the Parquet file, unless the run has failed or been stopped. With checkpoints, the last Snapshot does.
func (s *Sink[T]) Close() error {
	err := s.spool.Close()
	if weir.HasCheckpoints(s.run) {
		return err
	}
	if err == nil && s.run.Err() == nil {
		err = s.finish()
	}
	return errors.Join(err, os.Remove(s.spoolPath))
}

func (s *Sink[T]) finish() error {
	columns, err := survey(s.run, s.spoolPath, s.expected)
	if err == nil {
		err = s.replace(func(out io.Writer) error { return columns.write(s.run, s.spoolPath, out) })
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", s.path, err)
	}
	return nil
}

func (s *Sink[T]) replace(write func(io.Writer) error) error {
	if s.writer != nil {
		return write(s.writer)
	}
	f, err := os.Create(s.path)
	if err != nil {
		return err
	}
	if err = write(f); err == nil && weir.HasCheckpoints(s.run) {
		if err = f.Sync(); err == nil {
			_ = folders.Sync(filepath.Dir(s.path)) // a folder that may be written but not read cannot be synced
			s.size, err = f.Seek(0, io.SeekCurrent)
		}
	}
	return errors.Join(err, f.Close())
}

// CheckPersistent returns [file.ErrNotReplayable] unless the output is a regular file.
func (s *Sink[T]) CheckPersistent() error {
	if info, err := os.Stat(s.path); s.writer != nil || err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s %w", s.path, file.ErrNotReplayable)
	}
	return nil
}

// Snapshot makes the waiting rows durable. Once the stream has ended, it writes the Parquet file.
func (s *Sink[T]) Snapshot() (_ []byte, err error) {
	saved := savedSink{Path: s.path}
	if s.size == 0 && s.ended() {
		if err = s.spool.Close(); err == nil {
			err = s.finish()
		}
	} else if s.size == 0 {
		saved.Spool, err = s.spool.Snapshot()
	}
	if err != nil {
		return nil, err
	}
	saved.Size = s.size
	return codec.Marshal(saved)
}

// ended tells the last checkpoint from a suspension. Close cannot, and comes too late to be saved.
func (s *Sink[T]) ended() bool {
	return s.run != nil && weir.HasCheckpoints(s.run) && actors.NodeOf(s.run).Stats.Finished.Load()
}

// Commit removes the waiting rows once no checkpoint needs them.
func (s *Sink[T]) Commit(context.Context) error {
	if s.size == 0 {
		return nil
	}
	if err := os.Remove(s.spoolPath); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// Restore returns [file.ErrChanged] unless the waiting rows, or the finished file, are still there. An upgrade may name a new file instead.
func (s *Sink[T]) Restore(snapshot []byte) error {
	var saved savedSink
	if err := errors.Join(s.CheckPersistent(), codec.Unmarshal(snapshot, &saved)); err != nil {
		return err
	}
	if saved.Size > 0 {
		if info, err := os.Stat(s.path); err != nil || info.Size() != saved.Size {
			return fmt.Errorf("%s %w: it is not the file of %d bytes that was written", s.path, file.ErrChanged, saved.Size)
		}
		s.size = saved.Size
		return nil
	}
	if saved.Path != s.path && upgrade.Of(s).Asked() {
		if err := s.checkUnused(); err != nil {
			return err
		}
	}
	s.size = 0
	upgrade.Give(s.spool, upgrade.Of(s))
	return s.spool.Restore(saved.Spool)
}

// checkUnused keeps an upgrade from replacing a file, which may hold the results so far.
func (s *Sink[T]) checkUnused() error {
	if info, err := os.Stat(s.path); err == nil && info.Size() > 0 {
		return fmt.Errorf("%s has content, and a sink that starts empty would replace it; write to a new file", s.path)
	}
	return nil
}

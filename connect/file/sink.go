package file

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	blame "github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/folders"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/internal/upgrade"
)

const sinkBuffer = 64 << 10

// Sink writes one record on each line. It is a [weir.Sink], a [weir.Flusher]
// and, on a regular file, [weir.Persistent], which makes output exactly-once.
type Sink[T any] struct {
	rulesHolder //nolint:unused // package upgrade calls its promoted method
	path        string
	format      format
	options     writeSettings
	writer      io.Writer

	encoder *encoder[T]
	out     io.Writer
	file    *os.File
	buffer  []byte
	written sinkState
	// restored is where Open rolls the file back to.
	restored sinkState
	// synced is the size that is known to be durable, or -1.
	synced int64
	// failed is the write error that ended the output.
	failed error
}

type sinkState struct {
	Path      string
	Format    format
	Delimiter rune
	Columns   []string
	Size      int64
	// Sum is the CRC-32 of the first Size bytes.
	Sum uint32
}

// CSVSink writes structs or [typesys.Row] values as CSV with a header,
// replacing the file at path. The path "-" is standard output. Columns are
// named as [CSV] names them, and times are RFC 3339.
func CSVSink[T any](path string) *Sink[T] { return newSink[T](path, formatCSV) }

// JSONLinesSink writes values as JSON Lines, replacing the file at path. The
// path "-" is standard output. NaN and the infinities are null.
func JSONLinesSink[T any](path string) *Sink[T] { return newSink[T](path, formatJSONLines) }

func newSink[T any](path string, f format) *Sink[T] {
	s := &Sink[T]{path: path, format: f}
	upgrade.Guard(s, s.checkUnused)
	if path == "-" {
		s.path, s.writer = "standard output", os.Stdout
	}
	return s
}

// With applies the options and returns s.
func (s *Sink[T]) With(options ...SinkOption) *Sink[T] {
	s.options = option.Apply(s.options, options)
	return s
}

// Writer sends the output to w, which it does not close, and returns s. The
// path then only names the output in errors.
func (s *Sink[T]) Writer(w io.Writer) *Sink[T] {
	s.writer = w
	return s
}

// Open creates the file, or after Restore cuts it back to its saved length.
func (s *Sink[T]) Open(context.Context) (err error) {
	if s.encoder, err = newEncoder[T](s.format, s.options); err != nil {
		return err
	}
	s.out, s.buffer, s.written, s.synced, s.failed = s.writer, nil, s.restored, -1, nil
	if s.writer == nil {
		if err := s.openFile(); err != nil {
			return err
		}
	}
	if s.encoder.columns == nil || s.encoder.row != nil && s.format == formatCSV && sameNames(s.encoder.columns, s.restored.Columns) {
		s.encoder.columns = s.restored.Columns
	}
	s.startCSV()
	return nil
}

func (s *Sink[T]) openFile() error {
	f, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE, 0o666) //nolint:gosec // as os.Create
	if err != nil {
		return err
	}
	if s.CheckPersistent() == nil {
		if err = f.Truncate(s.written.Size); err == nil {
			_, err = f.Seek(s.written.Size, io.SeekStart)
		}
	}
	if err != nil {
		return errors.Join(err, f.Close())
	}
	s.file, s.out = f, f
	return nil
}

// startCSV writes the header if nothing precedes it and the columns are known.
func (s *Sink[T]) startCSV() {
	if s.format == formatCSV && len(s.encoder.columns) > 0 && s.written.Size == 0 && len(s.buffer) == 0 {
		s.buffer = append(s.encoder.appendHeader(s.buffer), '\n')
	}
}

// Write adds one record. An error in writing the file is [weir.Fatal].
func (s *Sink[T]) Write(ctx context.Context, value T) (err error) {
	if s.failed != nil {
		return s.failed
	}
	*s.encoder.scratch = value
	if s.format == formatCSV && s.encoder.columns == nil {
		// The first row names the columns.
		if _, err := s.encoder.appendScratch(nil); err != nil {
			return blame.BadTuple(err)
		}
		s.startCSV()
	}
	if s.buffer, err = s.encoder.appendScratch(s.buffer); err != nil {
		return blame.BadTuple(err)
	}
	if s.buffer = append(s.buffer, '\n'); len(s.buffer) >= sinkBuffer {
		return s.Flush(ctx)
	}
	return nil
}

// Flush writes out what is buffered.
func (s *Sink[T]) Flush(context.Context) error {
	if s.failed == nil && len(s.buffer) > 0 {
		_, err := s.out.Write(s.buffer)
		s.fail(err)
		s.written.Size += int64(len(s.buffer))
		s.written.Sum = crc32.Update(s.written.Sum, crc32.IEEETable, s.buffer)
		s.buffer = s.buffer[:0]
	}
	return s.failed
}

func (s *Sink[T]) fail(err error) {
	if err != nil && s.failed == nil {
		s.failed = weir.Fatal(fmt.Errorf("writing %s: %w", s.path, err))
	}
}

// Close flushes, and closes the file.
func (s *Sink[T]) Close() error {
	s.fail(s.Flush(context.Background()))
	if s.file != nil {
		s.fail(s.file.Close())
		s.file = nil
	}
	return s.failed
}

// CheckPersistent returns [ErrNotReplayable] unless the output is a regular file.
func (s *Sink[T]) CheckPersistent() error {
	if info, err := os.Stat(s.path); s.writer != nil || err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s %w", s.path, ErrNotReplayable)
	}
	return nil
}

// Snapshot makes the output durable and saves its length.
func (s *Sink[T]) Snapshot() ([]byte, error) {
	if err := s.CheckPersistent(); err != nil {
		return nil, err
	}
	if s.Flush(context.Background()) == nil && s.encoder != nil && s.synced != s.written.Size {
		if s.fail(s.sync()); s.synced < 0 {
			syncDirectory(filepath.Dir(s.path))
		}
		s.synced = s.written.Size
	}
	if s.failed != nil {
		return nil, s.failed
	}
	state := s.written
	if state.Format, state.Delimiter = s.format, s.options.Delimiter; s.encoder != nil {
		state.Columns = s.encoder.columns
	}
	state.Path = s.path
	return codec.Marshal(state)
}

// sync also serves a snapshot that is taken after Close.
func (s *Sink[T]) sync() error {
	if s.file != nil {
		return s.file.Sync()
	}
	f, err := os.OpenFile(s.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// syncDirectory makes a new file's name durable. A folder that may be written but not read cannot be synced.
func syncDirectory(path string) { _ = folders.Sync(path) }

// Restore returns [ErrChanged] unless the file starts with what had been
// written at the snapshot. It leaves the file alone. An upgrade may name a new file instead.
func (s *Sink[T]) Restore(snapshot []byte) error {
	var state sinkState
	fresh, err := newEncoder[T](s.format, s.options)
	if err := errors.Join(err, s.CheckPersistent(), codec.Unmarshal(snapshot, &state)); err != nil {
		return err
	}
	reshaped := s.checkLayout(state, fresh)
	if err = reshaped; err == nil {
		err = verifyWritten(s.path, state)
	}
	switch asked := upgrade.Of(s).Asked(); {
	case asked && (err != nil || state.Size == 0) && isElsewhere(state.Path, s.path):
		err = errors.Join(s.checkUnused(), checkLeft(state))
		state = s.startEmpty()
	// The same file in the same layout has been lost, not replaced.
	case asked && err != nil && s.isNew(fresh) && (reshaped != nil || state.Path != s.path):
		state, err = s.startEmpty(), nil
	}
	if err != nil {
		return err
	}
	s.restored, s.written, s.encoder, s.failed = state, state, nil, nil
	return nil
}

func (s *Sink[T]) checkLayout(state sinkState, fresh *encoder[T]) error {
	if state.Size == 0 {
		return nil
	}
	if state.Format != s.format || state.Delimiter != s.options.Delimiter {
		return fmt.Errorf("the format of %s %w", s.path, ErrChanged)
	}
	return s.checkColumns(state.Columns, fresh)
}

// verifyWritten checks that the file at path starts with what was written.
func verifyWritten(path string, state sinkState) error {
	if state.Size == 0 {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%s %w: %w", path, ErrChanged, err)
	}
	defer func() { _ = f.Close() }()
	sum := crc32.NewIEEE()
	switch size, err := io.CopyN(sum, f, state.Size); {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%s %w: it has %d of the %d bytes written", path, ErrChanged, size, state.Size)
	case err != nil:
		return err
	case sum.Sum32() != state.Sum:
		return fmt.Errorf("%s %w: the %d bytes written are different", path, ErrChanged, state.Size)
	}
	return nil
}

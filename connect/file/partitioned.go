package file

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	blame "github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/upgrade"
)

// mostOpenParts is how many files a partitioned sink keeps open.
const mostOpenParts = 128

// PartitionedSink writes each record to a file of its partition. Like a [Sink], it is exactly-once.
type PartitionedSink[T any] struct {
	rulesHolder //nolint:unused // package upgrade calls its promoted method
	dir         string
	newSink     func(path string) *Sink[T]
	folders     func(T) []string
	fileName    string

	// parts has the files by their path under dir. Open lists those that are, oldest first.
	parts map[string]*partFile[T]
	open  []*partFile[T]
	list  *os.File
	// restored is what Open goes back to.
	restored map[string][]byte

	last        *partFile[T]
	lastFolders []string
}

type partFile[T any] struct {
	*Sink[T]
	// saved is its snapshot, or nil if it has been written to since.
	saved []byte
}

// Partitioned writes each record under dir, into the nested folders that the function names, such as
// "day=2025-03-03". Each has one file, part.csv, part.tsv or part.jsonl, which newSink writes: pass [CSVSink],
// [JSONLinesSink] or a function that adds options. Characters that a name cannot hold, and any "=" after its first, are percent-encoded.
//
// The sink lists its files in dir/.weir-parts. A run that does not resume removes those of the last one, and no others.
func Partitioned[T any](dir string, newSink func(path string) *Sink[T], folders func(T) []string) *PartitionedSink[T] {
	s := &PartitionedSink[T]{dir: dir, newSink: newSink, folders: folders}
	upgrade.Guard(s, func() error {
		if listed, _ := s.listed(); len(listed) > 0 {
			return fmt.Errorf("%s has output, and a sink that starts empty would remove it; write to a new folder", dir)
		}
		return nil
	})
	return s
}

// Open removes the files that came after the checkpoint, and cuts the others back.
func (s *PartitionedSink[T]) Open(ctx context.Context) error {
	if s.dir == "" || s.newSink == nil || s.folders == nil {
		return errors.New("a partitioned sink needs a folder and both functions")
	}
	model := s.newSink(filepath.Join(s.dir, "part"))
	if _, err := newEncoder[T](model.format, model.options); err != nil {
		return err
	}
	switch {
	case model.format != formatCSV:
		s.fileName = "part.jsonl"
	case model.options.Delimiter == '\t':
		s.fileName = "part.tsv"
	default:
		s.fileName = "part.csv"
	}
	s.parts, s.open, s.last = map[string]*partFile[T]{}, nil, nil
	for name, saved := range s.restored {
		part := &partFile[T]{s.newSink(s.pathOf(name)), saved}
		if err := codec.Unmarshal(saved, &part.restored); err != nil {
			return err
		}
		if err := errors.Join(part.Open(ctx), part.rest()); err != nil {
			return err
		}
		s.parts[name] = part
	}
	return s.openList()
}

func (s *PartitionedSink[T]) pathOf(name string) string {
	return filepath.Join(s.dir, filepath.FromSlash(name))
}

// rest closes the file in such a way that Open goes on at its end.
func (p *partFile[T]) rest() error {
	err := p.Close()
	if p.restored, p.buffer = p.written, nil; p.encoder != nil {
		p.restored.Columns = p.encoder.columns
	}
	return err
}

// Write adds one record to its partition's file.
func (s *PartitionedSink[T]) Write(ctx context.Context, value T) error {
	folders := s.folders(value)
	if s.last == nil || !slices.Equal(folders, s.lastFolders) {
		name, err := partName(folders)
		if err != nil {
			return blame.BadTuple(err)
		}
		if s.last, err = s.use(ctx, path.Join(name, s.fileName)); err != nil {
			return weir.Fatal(err)
		}
		s.lastFolders = append(s.lastFolders[:0], folders...)
	}
	s.last.saved = nil
	return s.last.Write(ctx, value)
}

// use returns a partition's file, open.
func (s *PartitionedSink[T]) use(ctx context.Context, name string) (*partFile[T], error) {
	part := s.parts[name]
	if part == nil {
		if err := s.announce(name); err != nil {
			return nil, err
		}
		part = &partFile[T]{Sink: s.newSink(s.pathOf(name))}
		s.parts[strings.Clone(name)] = part
	}
	if part.file != nil {
		return part, nil
	}
	if len(s.open) == mostOpenParts {
		if err := s.open[0].rest(); err != nil {
			return nil, err
		}
		s.open = s.open[1:]
	}
	s.open = append(s.open, part)
	return part, part.Open(ctx)
}

// Flush writes out what is buffered.
func (s *PartitionedSink[T]) Flush(ctx context.Context) (err error) {
	for _, part := range s.open {
		err = errors.Join(err, part.Flush(ctx))
	}
	return err
}

// Close flushes, and closes the files.
func (s *PartitionedSink[T]) Close() (err error) {
	for _, part := range s.open {
		err = errors.Join(err, part.rest())
	}
	if s.open, s.last = nil, nil; s.list != nil {
		err, s.list = errors.Join(err, s.list.Close()), nil
	}
	return err
}

// Snapshot makes the output durable and saves the length of each file.
func (s *PartitionedSink[T]) Snapshot() (_ []byte, err error) {
	saved := map[string][]byte{}
	for name, part := range s.parts {
		if part.saved == nil {
			if part.saved, err = part.Snapshot(); err != nil {
				return nil, err
			}
		}
		saved[name] = part.saved
	}
	return codec.Marshal(saved)
}

// Restore returns [ErrChanged] unless each file starts with what had been written at the snapshot. It leaves the files alone.
func (s *PartitionedSink[T]) Restore(snapshot []byte) error {
	var saved map[string][]byte
	if err := codec.Unmarshal(snapshot, &saved); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		if err := s.newSink(s.pathOf(name)).Restore(saved[name]); err != nil {
			return err
		}
	}
	s.restored = saved
	return nil
}

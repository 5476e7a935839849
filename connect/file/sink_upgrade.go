package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/weir/weir/internal/upgrade"
)

type rulesHolder = upgrade.Holder //nolint:unused // package upgrade calls its promoted method

// checkColumns refuses to go on with a file under other columns. Rows can be written in the order that the file has.
func (s *Sink[T]) checkColumns(saved []string, fresh *encoder[T]) error {
	switch {
	case fresh.columns == nil, slices.Equal(saved, fresh.columns):
	case s.format != formatCSV && (saved == nil || !upgrade.Of(s).Asked()):
	case (fresh.row != nil || s.format != formatCSV) && sameNames(saved, fresh.columns):
	default:
		return fmt.Errorf("the columns of %s %w: from %q to %q; write to a new file", s.path, ErrChanged, saved, fresh.columns)
	}
	return nil
}

func sameNames(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// checkUnused keeps an upgrade from replacing a file, which may hold the results so far.
func (s *Sink[T]) checkUnused() error {
	fresh, err := newEncoder[T](s.format, s.options)
	if err == nil && !s.isNew(fresh) {
		err = fmt.Errorf("%s has content, and a sink that starts empty would replace it; write to a new file", s.path)
	}
	return err
}

// startEmpty tells the upgrade of a new file, and returns its state.
func (s *Sink[T]) startEmpty() sinkState {
	upgrade.Of(s).Note(upgrade.Started, "file "+s.path)
	return sinkState{}
}

// isElsewhere reports whether a saved path still has a file, and the present path does not name that one.
func isElsewhere(saved, present string) bool {
	old, err := os.Stat(saved)
	now, _ := os.Stat(present)
	return err == nil && !os.SameFile(old, now)
}

// checkLeft keeps an upgrade from writing to a new file what a run that crashed has left in the old one.
// It does not cut that back, as the job no longer names it.
func checkLeft(state sinkState) error {
	info, err := os.Stat(state.Path)
	if err != nil || info.Size() <= state.Size || verifyWritten(state.Path, state) != nil {
		return nil
	}
	return fmt.Errorf("%s has rows from after the checkpoint, which the new file would repeat; resume and suspend the old job first, or cut %[1]s to its first %d bytes", state.Path, state.Size)
}

// isNew reports whether the file has nothing to lose. An upgrade that crashed may have left a header.
func (s *Sink[T]) isNew(fresh *encoder[T]) bool {
	var header []byte
	if s.format == formatCSV && len(fresh.columns) > 0 {
		header = append(fresh.appendHeader(nil), '\n')
	}
	info, err := os.Stat(s.path)
	if err != nil || info.Size() > int64(len(header)) {
		return errors.Is(err, fs.ErrNotExist)
	}
	text, err := os.ReadFile(s.path)
	return err == nil && slices.Equal(text, header[:min(len(text), len(header))])
}

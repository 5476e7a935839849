package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/codec"
)

type sourceState struct {
	Options string
	Inputs  []inputState
}

type inputState struct {
	Name  string
	At    position
	Ended bool
}

// CheckPersistent returns [ErrNotReplayable] if an input is standard input or another pipe.
func (s *Source[T]) CheckPersistent() error {
	for _, sp := range s.splits {
		if sp.isPipe() {
			return fmt.Errorf("%s %w", sp.name, ErrNotReplayable)
		}
	}
	return nil
}

// Snapshot saves each input's place after the last row that Read handed over.
func (s *Source[T]) Snapshot() ([]byte, error) {
	if err := s.CheckPersistent(); err != nil {
		return nil, err
	}
	state := sourceState{Options: s.req.meaning()}
	for _, sp := range s.splits {
		state.Inputs = append(state.Inputs, inputState{Name: sp.name, At: sp.position(), Ended: sp.ended})
	}
	return codec.Marshal(state)
}

// Restore reads each input up to its saved place, and returns [ErrChanged]
// unless that text is as it was. A followed file is also looked for under the
// names that rotation gives it.
func (s *Source[T]) Restore(snapshot []byte) error {
	var state sourceState
	if err := errors.Join(s.check(), s.CheckPersistent(), codec.Unmarshal(snapshot, &state)); err != nil {
		return err
	}
	if now := s.req.meaning(); state.Options != now {
		return fmt.Errorf("the options %w: from %s to %s", ErrChanged, state.Options, now)
	}
	if len(state.Inputs) != len(s.splits) {
		return fmt.Errorf("the number of inputs %w: from %d to %d", ErrChanged, len(state.Inputs), len(s.splits))
	}
	rotated := make([]string, len(s.splits))
	for i, sp := range s.splits {
		saved := &state.Inputs[i]
		if filepath.Base(saved.Name) != filepath.Base(sp.name) {
			return fmt.Errorf("input %d %w: from %s to %s", i+1, ErrChanged, saved.Name, sp.name)
		}
		if lay := saved.At.Layout; lay == nil && saved.At.Offset != 0 || lay != nil && lay.Format == formatCSV && len(lay.Marks) != len(lay.Columns) {
			return fmt.Errorf("the saved position in %s is damaged", sp.name)
		}
		more, err := verify(&s.req, sp.name, saved.At)
		if err != nil && s.req.Follow {
			rotated[i], err = findRotated(&s.req, sp.name, saved.At, err)
		}
		if err != nil {
			return err
		}
		saved.Ended = saved.Ended && !more && !s.req.Follow
	}
	for i, sp := range s.splits {
		sp.start, sp.ended, sp.rotated = state.Inputs[i].At, state.Inputs[i].Ended, rotated[i]
	}
	return nil
}

// verify checks that a file starts with the text before at, and reports whether more follows.
func verify(req *request, path string, at position) (more bool, err error) {
	st, err := openFile(req, path)
	if err != nil {
		return false, err
	}
	defer st.close()
	switch sum, err := checksum(context.Background(), st.text, at.Offset); {
	case errors.Is(err, io.EOF):
		return false, fmt.Errorf("%s %w: it is shorter than the %d lines (%d bytes) already read", path, ErrChanged, at.Lines, at.Offset)
	case err != nil:
		return false, fmt.Errorf("%s: %w", path, err)
	case sum != at.Sum:
		return false, fmt.Errorf("%s %w: the %d lines (%d bytes) already read are different", path, ErrChanged, at.Lines, at.Offset)
	}
	if at.MidLine && st.lineGoesOn() {
		return false, fmt.Errorf("%s %w: line %d, the last one read, has become longer", path, ErrChanged, at.Lines+1)
	}
	return len(st.fill(nil, 1, 0)) > 0 || !st.ended(), nil
}

// findRotated returns the file beside path that holds the text before at, or
// else notFound. It refuses to skip a file that was rotated after that one.
func findRotated(req *request, path string, at position, notFound error) (string, error) {
	dir, base := filepath.Split(path)
	entries, err := os.ReadDir(filepath.Clean(dir))
	if err != nil {
		return "", notFound
	}
	extension := filepath.Ext(base)
	stem := strings.TrimSuffix(base, extension)
	const stamp = `[._-][0-9][0-9T:._-]*`
	numbered, err := regexp.Compile(fmt.Sprintf(`^%[1]s(%[2]s%[3]s|%[3]s%[2]s)(\.gz|\.zst)?$`, regexp.QuoteMeta(stem), regexp.QuoteMeta(extension), stamp))
	if err != nil {
		return "", notFound
	}
	var found, newest os.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() || entry.Name() == base || !strings.HasPrefix(entry.Name(), stem) {
			continue
		}
		if _, err := verify(req, filepath.Join(dir, entry.Name()), at); err == nil {
			if found == nil || info.ModTime().After(found.ModTime()) {
				found = info
			}
		} else if numbered.MatchString(entry.Name()) && info.Size() > 0 && (newest == nil || info.ModTime().After(newest.ModTime())) {
			newest = info
		}
	}
	switch {
	case found == nil:
		return "", fmt.Errorf("%w, and no rotated copy is beside it", notFound)
	case newest != nil && newest.ModTime().After(found.ModTime()):
		return "", fmt.Errorf("%s %w: it was rotated to %s and then again, so the rows of %s would be skipped", path, ErrChanged, found.Name(), newest.Name())
	}
	return filepath.Join(dir, found.Name()), nil
}

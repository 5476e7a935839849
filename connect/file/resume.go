package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/weir/weir/internal/codec"
)

type sourceState struct {
	Options string
	Inputs  []inputState
	// Picked is what converters were asked for.
	Picked []string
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
	state := sourceState{Options: s.req.meaning(), Picked: s.req.picked()}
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
	rotated, hadEnded := make([]string, len(s.splits)), !s.req.Follow && !slices.ContainsFunc(state.Inputs, func(in inputState) bool { return !in.Ended })
	for i, sp := range s.splits {
		saved := &state.Inputs[i]
		if filepath.Base(saved.Name) != filepath.Base(sp.name) {
			return fmt.Errorf("input %d %w: from %s to %s", i+1, ErrChanged, saved.Name, sp.name)
		}
		if lay := saved.At.Layout; lay == nil && saved.At.Offset != 0 || lay != nil && !lay.suits(&s.req) {
			return fmt.Errorf("the saved position in %s is damaged", sp.name)
		}
		more, err := verifyPicked(&s.req, state.Picked, sp.name, &saved.At)
		if s.req.Follow {
			rotated[i], err = findRotated(&s.req, sp.name, saved.At, err)
		}
		if err != nil {
			return err
		}
		saved.Ended = saved.Ended && !more && !s.req.Follow
	}
	for i, sp := range s.splits {
		sp.start, sp.ended, sp.rotated = state.Inputs[i].At, state.Inputs[i].Ended, rotated[i]
		sp.grewTooLate = hadEnded && !sp.ended
	}
	return nil
}

// verify checks that a file starts with the text before at, and reports whether more follows.
func verify(req *request, path string, at position) (more bool, err error) {
	st, err := openFile(req, path, at.Layout)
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

package pipefile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/connect/file"
)

// resumingSource says at once what a resumed run leaves unread, and how to load a table anew.
type resumingSource[T any] struct {
	clockedSource[T]
	step *step
}

// Restore implements weir.Persistent.
func (r resumingSource[T]) Restore(snapshot []byte) error {
	err, advice := r.clockedSource.Restore(snapshot), r.step.reloadAdvice()
	switch {
	case advice != "" && errors.Is(err, file.ErrChanged):
		return &changedTable{err, advice}
	case err != nil:
		return err
	case advice != "":
		advice = ". " + advice
	}
	for _, warning := range r.Warnings() {
		r.step.plan.warnOnce(warning, advice)
	}
	return nil
}

// changedTable refuses to resume with another table than the one that was saved.
type changedTable struct {
	error
	advice string
}

func (e *changedTable) Unwrap() error { return e.error }

// IsChangedTable reports whether a job did not resume because the file of a lookup's table has changed.
func IsChangedTable(err error) bool { return errors.As(err, new(*changedTable)) }

// tablePath returns the steps from a file-source to the lookup that reads it first and once, or nil if it is no such table.
func (s *step) tablePath() []string {
	if !s.is("file-source") {
		return nil
	}
	names := []string{s.name}
	for _, l := range s.onlyPath() {
		names = append(names, l.to.step)
		if next := s.plan.step(l.to.step); next.is("lookup") && l.to.port == "table" && !next.isTimed("table") {
			return names
		}
	}
	return nil
}

func (s *step) reloadAdvice() string {
	switch names := s.tablePath(); {
	case names == nil:
		return ""
	case s.plan.front != nil:
		return "A job keeps the table that it began with; for another, use a new --state directory"
	default:
		return fmt.Sprintf("To load the table anew, have dropped: [%s] in the file, and run with --upgrade", strings.Join(names, ", "))
	}
}

// tableSum tells one content of a table's files from another. It is empty for any other step.
func (s *step) tableSum() string {
	if s.tablePath() == nil {
		return ""
	}
	sum := xxhash.New()
	for _, path := range s.get("path").parts {
		f, err := os.Open(s.plan.resolve(path.text))
		if err == nil { // the source reports a file that cannot be read
			_, _ = io.Copy(sum, f)
			_ = f.Close()
		}
	}
	return fmt.Sprintf("%x", sum.Sum64())
}

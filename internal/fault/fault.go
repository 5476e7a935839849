// Package fault sorts errors by what can be done about them.
package fault

import "errors"

// ErrReset asks for the pipeline to go back to its last checkpoint.
var ErrReset = errors.New("reset to the last checkpoint")

// Fatal marks an error that is not retried.
func Fatal(err error) error { return fatalError{err} }

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// Retriable reports whether err leaves the run able to go on from where it is.
func Retriable(err error) bool {
	return !errors.As(err, new(fatalError)) && !errors.Is(err, ErrReset)
}

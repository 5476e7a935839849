// Package fault sorts errors by what can be done about them.
package fault

import (
	"cmp"
	"errors"
	"sync"

	"github.com/weir/weir/internal/panics"
)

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

// raised carries an error out of a call, such as Submit, that returns none.
type raised struct{ err error }

// Raise ends the innermost [Guard] with err.
func Raise(err error) { panic(raised{err}) }

// Guard turns a panic of run into an error.
func Guard(run func() error) (err error) {
	defer Into(&err)
	return run()
}

// Into turns a panic or a [Raise] into *err. Defer it directly.
func Into(err *error) { Set(err, recover()) }

// Set is [Into] for a caller that has recovered already.
func Set(err *error, recovered any) {
	switch recovered := recovered.(type) {
	case nil:
	case raised:
		*err = recovered.err
	default:
		*err = panics.Capture(recovered)
	}
}

// Together guards count calls that run side by side, the first on the caller's goroutine. Of several errors it returns the first.
func Together(count int, run func(i int)) error {
	if count == 0 {
		return nil
	}
	errs := make([]error, count)
	guarded := func(i int) {
		defer Into(&errs[i])
		run(i)
	}
	var others sync.WaitGroup
	for i := 1; i < count; i++ {
		others.Go(func() { guarded(i) })
	}
	guarded(0)
	others.Wait()
	return cmp.Or(errs...)
}

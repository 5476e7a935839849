package graph

import "github.com/weir/weir/actors"

// Check sees each tuple of an input before the handler. Its code is compiled only for the tuple types that have one.
type Check struct {
	// wrap takes a pointer to any kind of tuple handler.
	wrap func(input string, handler any)
}

// NewCheck returns a check for inputs of type T. An error ends the run.
func NewCheck[T any](check func(T) error) *Check {
	return &Check{func(input string, handler any) { wrapHandler(input, handler, check) }}
}

func wrapHandler[T any](input string, handler any, check func(T) error) {
	switch place := handler.(type) {
	case *func(T) error:
		handle := *place
		*place = func(tuple T) error {
			if err := checkAll(input, check, tuple); err != nil {
				return err
			}
			return handle(tuple)
		}
	case *func([]T, []int64) error:
		handle := *place
		*place = func(tuples []T, times []int64) error {
			if err := checkAll(input, check, tuples...); err != nil {
				return err
			}
			return handle(tuples, times)
		}
	case *func(*actors.Batch[T]) error:
		handle := *place
		*place = func(batch *actors.Batch[T]) error {
			if err := checkAll(input, check, batch.Tuples...); err != nil {
				return err
			}
			return handle(batch)
		}
	default:
		panic("weir: an input has a check for another tuple type")
	}
}

func checkAll[T any](input string, check func(T) error, tuples ...T) error {
	for i := range tuples {
		if err := check(tuples[i]); err != nil {
			return &actors.Failure{Input: input, Tuple: tuples[i], Err: actors.Fatal(err)}
		}
	}
	return nil
}

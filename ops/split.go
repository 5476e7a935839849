package ops

import (
	"fmt"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/option"
)

// Split sends each tuple to the one of its outputs, "out0", "out1" and so on,
// that index names. A negative index drops the tuple, and one that is too large
// wraps around. Markers go to all outputs.
func Split[T any](stream weir.Stream[T], outputs int, index func(T) int) []weir.Stream[T] {
	r := newRouter(stream, outputs, index != nil)
	r.in.OnTuple(func(tuple T) error { return r.send(tuple, index(tuple)) })
	return r.streams
}

// SplitToMany is [Split] with a list of indexes for each tuple. A repeated index repeats the tuple.
func SplitToMany[T any](stream weir.Stream[T], outputs int, indexes func(T) []int) []weir.Stream[T] {
	r := newRouter(stream, outputs, indexes != nil)
	r.in.OnTuple(func(tuple T) error { return r.send(tuple, indexes(tuple)...) })
	return r.streams
}

// SplitOption changes what [SplitByKey] does with a key that is not in its table.
type SplitOption func(*splitSettings)

type splitSettings struct {
	hasDefault bool
	indexes    []int
}

// DefaultRoute gives the indexes for keys that are not in the table. With none, their tuples are dropped.
func DefaultRoute(indexes ...int) SplitOption {
	return func(s *splitSettings) { s.hasDefault, s.indexes = true, slices.Clone(indexes) }
}

// SplitByKey is [SplitToMany] with the indexes looked up in a table. Without a
// [DefaultRoute], a tuple whose key is not there goes to the error output.
func SplitByKey[K comparable, T any](in Keyed[K, T], outputs int, table map[K][]int, options ...SplitOption) []weir.Stream[T] {
	r := newRouter(in.stream, outputs, in.key != nil)
	s := option.Apply(splitSettings{}, options)
	routes := make(map[K][]int, len(table))
	for key, indexes := range table {
		routes[key] = slices.Clone(indexes)
	}
	r.in.OnTuple(func(tuple T) error {
		key := in.key(tuple)
		if indexes, found := routes[key]; found {
			return r.send(tuple, indexes...)
		}
		if s.hasDefault {
			return r.send(tuple, s.indexes...)
		}
		return r.in.Reject(tuple, fmt.Errorf("key %.200q is not in the table, and there is no default route", fmt.Sprint(key)))
	})
	return r.streams
}

type router[T any] struct {
	in       *weir.Input[T]
	outs     []*weir.Output[T]
	streams  []weir.Stream[T]
	unrouted weir.Counter
}

func newRouter[T any](stream weir.Stream[T], outputs int, hasFunction bool) *router[T] {
	op, in, outs, streams := fanOut[T, T](stream, "split", outputs)
	op.Require(hasFunction, "the function is nil")
	return &router[T]{in, outs, streams, op.DropCounter("no route")}
}

func (r *router[T]) send(tuple T, indexes ...int) error {
	routed := false
	for _, index := range indexes {
		if index >= 0 {
			r.outs[index%len(r.outs)].Submit(tuple)
			routed = true
		}
	}
	if !routed {
		r.unrouted.Add(1)
	}
	return nil
}

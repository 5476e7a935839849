package ops

import (
	"strconv"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/keyedop"
	"github.com/weir/weir/internal/option"
	"github.com/weir/weir/punctuation"
)

// maxNumberedPorts keeps a mistyped count from exhausting memory while building.
const maxNumberedPorts = 4096

// fanOut starts a stateless operator whose input, "in", passes its markers to the outputs
// "out0", "out1" and so on. A count that is refused still gives one to build on.
func fanOut[T, U any](stream weir.Stream[T], kind string, count int) (*weir.Operator, *weir.Input[T], []*weir.Output[U], []weir.Stream[U]) {
	op := weir.NewOperator(stream.Pipeline(), kind).Stateless()
	if !op.Require(count >= 1 && count <= maxNumberedPorts, "it needs from 1 to %d outputs, not %d", maxNumberedPorts, count) {
		count = 1
	}
	in := weir.NewInput(op, "in", stream)
	outs, streams := make([]*weir.Output[U], count), make([]weir.Stream[U], count)
	for i := range outs {
		outs[i] = weir.NewOutput[U](op, "out"+strconv.Itoa(i), weir.Preserving)
		streams[i] = outs[i].Stream()
	}
	return op, in, outs, streams
}

// sideOutput is an optional output. While nothing reads it, its tuples count as dropped.
type sideOutput[T any] struct {
	*weir.Output[T]
	dropped weir.Counter
}

func newSideOutput[T any](op *weir.Operator, name string, mode punctuation.OutputMode, reason string) sideOutput[T] {
	return sideOutput[T]{weir.NewOutput[T](op, name, mode), op.DropCounter(reason)}
}

func (s sideOutput[T]) divert(tuple T, eventTime int64) {
	if s.Connected() {
		s.SubmitAt(tuple, eventTime)
	} else {
		s.dropped.Add(1)
	}
}

// shardLightly is [weir.ShardByKey] for a handler that does little, and so by default leaves half the cores to other operators.
func shardLightly[K comparable, T, R any](op *weir.Operator, in *weir.Input[T], out *weir.Output[R], keyOf func(T) K, handler func(K, T) error) *weir.Sharded[K, R] {
	keyedop.Lighten(declared(op))
	return weir.ShardByKey(in, out, keyOf, handler)
}

// divert shows takes each result of an operator that is about to be sharded, in order and in the
// operator's own actor. Takes reports true if it has dealt with the result.
func divert[R any](op *weir.Operator, takes func(result R, time int64) bool) {
	graph.Attach(declared(op), func() *keyedop.Diversion[R] { return &keyedop.Diversion[R]{Takes: takes} })
}

// BufferOption changes how much a [Barrier], a [Pair] or a [Delay] holds.
type BufferOption func(*bufferSettings)

type bufferSettings struct{ size int }

// BufferSize makes an input wait once so many tuples are held for it. Zero is read as one.
func BufferSize(tuples int) BufferOption { return func(s *bufferSettings) { s.size = tuples } }

func bufferSize(op *weir.Operator, byDefault int, options []BufferOption) int {
	size := option.Apply(bufferSettings{byDefault}, options).size
	op.Require(size >= 0, "the buffer size cannot be %d", size)
	return max(size, 1)
}

// caveat adds a note to the pipeline's explanation.
func caveat(op *weir.Operator, kind weir.NoteKind, text string) {
	op.OnExplain(func(weir.Load) []weir.Note { return []weir.Note{{Kind: kind, Text: text}} })
}

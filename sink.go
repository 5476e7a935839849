package weir

import (
	"context"
	"iter"
	"sync"

	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
)

// To adds a sink that takes the stream. Its port is named "in".
func To[T any](stream Stream[T], sink Sink[T]) *Operator {
	if sink == nil {
		return ToFunc(stream, nil)
	}
	op := ToFunc(stream, sink.Write)
	op.OnOpen(func() error { return sink.Open(op.Context()) })
	op.OnClose(sink.Close)
	if flusher, ok := sink.(Flusher); ok {
		op.OnIdle(func() error { return flusher.Flush(op.Context()) })
	}
	if output, ok := sink.(Persistent); ok {
		op.Persist("output", output)
		op.declared.Rewindable = true
	}
	if committer, ok := sink.(Committer); ok {
		op.node.Hooks.Commit = func() error { return committer.Commit(op.Context()) }
		op.declared.Rewindable = false
	}
	return op
}

// ToFunc adds a sink that calls write for each tuple, one at a time. After a
// crash or a reset, it sees again what came since the last checkpoint.
func ToFunc[T any](stream Stream[T], write func(context.Context, T) error) *Operator {
	op := NewOperator(stream.pipeline, "sink")
	op.Require(write != nil, "the sink is nil")
	texts := prefetch.StringsOf[T]()
	NewInput(op, "in", stream).OnBatch(func(batch *Batch[T]) error {
		ctx, tuples := op.Context(), batch.Tuples
		for i := range tuples {
			// Not for every tuple: it would cost more than a cheap sink does.
			if i%stopCheckEvery == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			// Text that another core has written is not in this one's cache.
			if i%state.Sight == 0 {
				texts.Fetch(tuples[i:min(i+state.Sight, len(tuples))])
			}
			if err := write(ctx, tuples[i]); err != nil {
				return err
			}
			batch.Done = i + 1
		}
		return nil
	})
	return op
}

// stopCheckEvery is how many tuples a sink writes between looks at whether the run has ended.
const stopCheckEvery = 8

// ToSlice adds a sink that appends to a slice, which may be read once the run is over.
func ToSlice[T any](stream Stream[T], tuples *[]T) *Operator {
	op := ToFunc(stream, func(_ context.Context, tuple T) error {
		*tuples = append(*tuples, tuple)
		return nil
	})
	op.Require(tuples != nil, "the pointer to the slice is nil")
	return op
}

// ToChan adds a sink that sends to a channel, and closes it when the stream or the run ends.
func ToChan[T any](stream Stream[T], tuples chan<- T) *Operator {
	op := ToFunc(stream, func(ctx context.Context, tuple T) error {
		select {
		case tuples <- tuple:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if op.Require(tuples != nil, "the channel is nil") {
		op.atLast(func() { close(tuples) })
	}
	return op
}

// atLast calls finish once, as soon as the sink is sure to get no more tuples.
func (op *Operator) atLast(finish func()) {
	op.node.Hooks.Finish = sync.OnceFunc(finish)
	// With a store, a reset can bring tuples after the end.
	if op.pipeline.declared.Config.Store == nil {
		op.OnEnd(func() error {
			op.node.Hooks.Finish()
			return nil
		})
	}
}

// ToSeq adds a sink, and returns an iterator over its tuples, to be ranged over
// once after [Pipeline.Start]. The pipeline waits for the loop. The loop ends
// with the stream or the run, so ask [Run.Wait] whether all went well. After a
// break, the remaining tuples are dropped and counted.
func ToSeq[T any](stream Stream[T]) iter.Seq[T] {
	op := NewOperator(stream.pipeline, "sink")
	dropped := op.DropCounter("iterator stopped")
	spans, stopped := make(chan []T), make(chan struct{})
	offer := func(span []T) (taken bool, err error) {
		select {
		case spans <- span:
			return true, nil
		case <-stopped:
			return false, nil
		case <-op.Context().Done():
			return false, op.Context().Err()
		}
	}
	// The loop's tuples are copies, in two buffers used in turn: by the time it
	// takes one, it is done with the other.
	var buffers [2][]T
	NewInput(op, "in", stream).OnBatch(func(batch *Batch[T]) error {
		tuples := batch.Tuples
		if len(tuples) == 0 {
			return nil
		}
		buffers[0] = append(buffers[0][:0], tuples...)
		if taken, err := offer(buffers[0]); !taken {
			if err == nil {
				dropped.Add(len(tuples))
			}
			return err
		}
		buffers[0], buffers[1] = buffers[1], buffers[0]
		if !op.node.HasStore() {
			return nil
		}
		// A checkpoint must not count what the loop has yet to see, so wait until it asks for more.
		_, err := offer(nil)
		return err
	})
	op.atLast(func() { close(spans) })
	stop := sync.OnceFunc(func() { close(stopped) })
	return func(yield func(T) bool) {
		defer stop()
		for span := range spans {
			for i, tuple := range span {
				if !yield(tuple) {
					dropped.Add(len(span) - i - 1)
					return
				}
			}
		}
	}
}

package stream

import (
	"context"
	"errors"
	"io"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/pump"
)

// FromBlobs joins blobs into a stream, which it sends on as soon as the first has
// come. A window marker ends the stream, and the next blob starts another. The
// input waits while the stream is not being read. Tuples for a stream that its
// consumer has closed are counted as dropped.
func FromBlobs(blobs weir.Stream[[]byte]) weir.Stream[io.Reader] {
	return produce(blobs, "blobsToStream", func(dst, blob []byte) []byte { return append(dst, blob...) })
}

// FromLines is [FromBlobs] for lines, each of which it ends with a line feed.
func FromLines(lines weir.Stream[string]) weir.Stream[io.Reader] {
	return produce(lines, "linesToStream", func(dst []byte, line string) []byte { return append(append(dst, line...), '\n') })
}

func produce[T any](tuples weir.Stream[T], kind string, appendTuple func([]byte, T) []byte) weir.Stream[io.Reader] {
	op := weir.NewOperator(tuples.Pipeline(), kind)
	op.Persist("position", unsavable{})
	// Watermarks would pile up behind the stream being read, and use up the credit needed to write it.
	op.HoldWatermarks()
	in := weir.NewInput(op, "in", tuples).Pausable()
	out := weir.NewOutput[io.Reader](op, "out", weir.Free)
	unread := op.DropCounter("stream not read")

	var writer *io.PipeWriter
	var forget func() bool
	open := func() {
		if writer != nil {
			return
		}
		r, w := io.Pipe()
		ctx := op.Context()
		writer, forget = w, context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
		if out.Submit(r); !out.Connected() {
			_ = r.Close() // always nil
		}
	}
	end := func() error {
		if writer != nil {
			forget()
			_ = writer.Close() // always nil
			writer = nil
		}
		return nil
	}
	var buffer []byte
	in.OnSpan(func(span []T, _ []int64) error {
		open()
		count := 0
		for buffer = buffer[:0]; count < len(span) && len(buffer) < pump.ChunkSize; count++ {
			buffer = appendTuple(buffer, span[count])
		}
		in.Handled(count)
		in.PauseAll()
		op.Go(func(context.Context) error {
			_, err := writer.Write(buffer)
			return err
		}, func(err error) error {
			if in.Resume(); errors.Is(err, io.ErrClosedPipe) {
				unread.Add(count)
				return nil
			}
			return weir.Fatal(err)
		})
		return nil
	})
	in.OnMarker(func(weir.Marker) error {
		open()
		return end()
	})
	op.OnEnd(end)
	return out.Stream()
}

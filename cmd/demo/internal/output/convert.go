package output

import (
	"context"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/typesys"
)

// SinkOf returns the target's sink for values that rowOf makes rows of. No sink
// reads a row's values after it has written them, so rowOf may reuse their memory.
func SinkOf[T any](t Target, rowOf func(T) typesys.Row) weir.Sink[T] {
	if t.Format == Parquet {
		return parquetSinkOf(t, rowOf)
	}
	rows := t.sink()
	if saved, ok := rows.(*file.Sink[typesys.Row]); ok {
		return &fileConverter[T]{saved, rowOf}
	}
	return &converter[T]{rows, rowOf}
}

type rowSink interface {
	weir.Sink[typesys.Row]
	weir.Flusher
}

type converter[T any] struct {
	rowSink
	rowOf func(T) typesys.Row
}

func (c *converter[T]) Write(ctx context.Context, value T) error {
	return c.rowSink.Write(ctx, c.rowOf(value))
}

// fileConverter embeds the sink itself, and so takes part in checkpoints and upgrades as that does.
type fileConverter[T any] struct {
	*file.Sink[typesys.Row]
	rowOf func(T) typesys.Row
}

func (c *fileConverter[T]) Write(ctx context.Context, value T) error {
	return c.Sink.Write(ctx, c.rowOf(value))
}

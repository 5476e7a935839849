package output

import (
	"context"

	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/connect/parquet"
	"github.com/weir/weir/typesys"
)

// ParquetSink embeds the sink itself, and so takes part in checkpoints and upgrades as that does.
type ParquetSink[T any] struct {
	*parquet.Sink[typesys.Row]
	rowOf func(T) typesys.Row
	// columns, unless it is empty, has all that are written. Values is room for theirs.
	columns []string
	values  []typesys.Value
}

func parquetSinkOf[T any](t Target, rowOf func(T) typesys.Row) *ParquetSink[T] {
	sink := parquet.NewSink[typesys.Row](t.Path).Expect(t.Options.Columns...)
	if t.Path == cli.Standard {
		sink.Writer(t.Stdout)
	}
	return &ParquetSink[T]{Sink: sink, rowOf: rowOf, columns: t.Options.Columns, values: make([]typesys.Value, len(t.Options.Columns))}
}

// Write implements weir.Sink.
func (s *ParquetSink[T]) Write(ctx context.Context, value T) error {
	r := s.rowOf(value)
	if len(s.columns) > 0 {
		for i, name := range s.columns {
			s.values[i] = r.Get(name)
		}
		r = typesys.NewRow(s.columns, s.values)
	}
	return s.Sink.Write(ctx, r)
}

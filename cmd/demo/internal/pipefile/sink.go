package pipefile

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/output"
	"github.com/weir/weir/cmd/demo/internal/table"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/typesys"
)

// target says where a file-sink writes, and how.
func (s *step) target() output.Target {
	target := output.Target{Path: s.writes(s.get("path")), Stdout: s.plan.stdout, Options: output.Options{
		Columns: s.names(s.get("columns"), s.from("in")), Delimiter: as[rune](s.get("delimiter")), RawText: s.bool("raw-csv"),
	}}
	target.Format, _ = output.ChooseFormat(s.string("format"), target.Path, s.plan.terminal) // its form has checked it
	return target
}

func buildFileSink(s *step) {
	in, target := s.from("in"), s.target()
	s.require(!s.has("delimiter") || target.Format == output.CSV, s.get("delimiter"), "delimiter needs format: csv")
	if s.has("partition-by") || s.has("partition-time") {
		buildPartitionedSink(s, target)
		return
	}
	written := target.Sink()
	if aligned, ok := written.(*table.Sink); ok {
		s.require(s.plan.storeName() == "" || s.wrong, s.get("format"), "with checkpoints the format must be csv, tsv, jsonl or parquet")
		sink := &tableSink{Sink: aligned}
		s.main(weir.To(s.rows(), sink))
		s.plan.whenWired = append(s.plan.whenWired, func() {
			if sink.Live = s.plan.endless; !s.has("columns") {
				sink.header.names = knownColumns(in)
				sink.Columns = sink.header.names
			}
			sink.awaitsRow = sink.Columns == nil
		})
		return
	}
	if sink, ok := written.(*output.ParquetSink[row]); ok && !s.has("columns") {
		s.plan.whenWired = append(s.plan.whenWired, func() { sink.Expect(outerColumns(in)...) })
	}
	csv, ok := written.(*file.Sink[row])
	if ok && target.Format == output.JSONLines && s.plan.front != nil {
		// They are saved, so that an upgrade cannot change them in the middle of a file.
		s.plan.whenWired = append(s.plan.whenWired, func() { csv.With(file.Columns(knownColumns(in)...)) })
	}
	if !ok || target.Format == output.JSONLines || s.has("columns") {
		s.main(weir.To(s.rows(), written))
		return
	}
	headed := &headedSink{Sink: csv}
	s.main(weir.To(s.rows(), headed))
	// With the columns known, the header is there without rows, and fits rows that lack some.
	s.plan.whenWired = append(s.plan.whenWired, func() {
		headed.header.names = knownColumns(in)
		csv.With(file.Columns(headed.header.names...))
	})
}

// knownColumns returns the columns that are expected, or nil.
func knownColumns(in columns) []string {
	if set := in(); set != nil && set.header {
		return set.names
	}
	return nil
}

// outerColumns returns the columns that are known, without the fields within them.
func outerColumns(in columns) []string {
	set := in()
	if set == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(set.names), func(name string) bool { return within(set.names, name) })
}

// header holds columns that the user did not choose, so a row with others must not be cut down to them.
type header struct {
	names []string
	// fitting are the names of the last row that fitted, as most rows have the same.
	fitting []string
}

func (h *header) fit(r row) error {
	if h.names == nil || slices.Equal(r.Names(), h.fitting) {
		return nil
	}
	taken := make([]bool, len(h.names))
	for _, name := range r.Names() {
		i := typesys.FindName(h.names, name)
		if i < 0 || taken[i] {
			return fmt.Errorf("the row has a column %q that the header lacks; list the columns to write, or use format: jsonl", name)
		}
		taken[i] = true
	}
	h.fitting = r.Names()
	return nil
}

// headedSink writes CSV under the columns that are expected, or else those of the first row.
type headedSink struct {
	*file.Sink[row]
	header header
}

func (h *headedSink) Write(ctx context.Context, r row) error {
	if err := h.header.fit(r); err != nil {
		return err
	}
	return h.Sink.Write(ctx, r)
}

// tableSink writes a table, whose columns are those of the first row unless they are known before.
type tableSink struct {
	*table.Sink
	header header
	// awaitsRow says that the first row is yet to name the columns.
	awaitsRow bool
}

func (t *tableSink) Write(ctx context.Context, r row) error {
	if t.awaitsRow {
		t.header.names, t.awaitsRow = r.Names(), false
		t.Head(r.Names())
	}
	if err := t.header.fit(r); err != nil {
		return err
	}
	return t.Sink.Write(ctx, pick(r, t.Columns))
}

func pick(r row, names []string) row {
	values := make([]typesys.Value, len(names))
	for i, name := range names {
		values[i] = r.Get(name)
	}
	return typesys.NewRow(names, values)
}

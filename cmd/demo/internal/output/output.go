// Package output writes rows in the formats that the commands offer.
package output

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/cmd/demo/internal/table"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/typesys"
)

// The formats.
const (
	CSV       = "csv"
	TSV       = "tsv"
	JSONLines = "jsonl"
	Table     = "table"
	Parquet   = "parquet"
)

// ChooseFormat checks --format, or picks its default.
func ChooseFormat(format, out string, terminal bool) (string, error) {
	switch format {
	case CSV, TSV, JSONLines, Parquet, Table:
		return format, nil
	case "":
	default:
		return "", fmt.Errorf("--format must be csv, tsv, jsonl, parquet or table, not %q", format)
	}
	switch strings.ToLower(filepath.Ext(out)) {
	case ".jsonl", ".ndjson", ".json":
		return JSONLines, nil
	case ".tsv":
		return TSV, nil
	case ".parquet":
		return Parquet, nil
	}
	if out == cli.Standard && terminal {
		return Table, nil
	}
	return CSV, nil
}

// Options says how rows are written as CSV.
type Options struct {
	Columns   []string
	Delimiter rune
	RawText   bool
}

// ForSink returns the options of a file sink or formatter.
func (o Options) ForSink() []file.SinkOption {
	options := []file.SinkOption{file.Columns(o.Columns...), file.SinkDelimiter(o.Delimiter)}
	if o.RawText {
		options = append(options, file.RawText())
	}
	return options
}

// Target says where rows go, and in which format.
type Target struct {
	Format, Path string
	// Stdout takes the path "-", and can keep clear of a progress line.
	Stdout  io.Writer
	Options Options
	// Live makes a table show rows as they come.
	Live bool
}

// Sink returns a sink that writes there.
func (t Target) Sink() weir.Sink[typesys.Row] {
	if t.Format == Parquet {
		return parquetSinkOf(t, func(r typesys.Row) typesys.Row { return r })
	}
	return t.sink()
}

func (t Target) sink() rowSink {
	if t.Format == Table {
		return &table.Sink{Columns: t.Options.Columns, Path: t.Path, Stdout: t.Stdout, Live: t.Live}
	}
	return t.File(t.Path)
}

// File returns a sink that writes to a path in the target's format, which is neither the table nor Parquet.
func (t Target) File(path string) *file.Sink[typesys.Row] {
	sink := file.CSVSink[typesys.Row](path)
	switch t.Format {
	case JSONLines:
		sink = file.JSONLinesSink[typesys.Row](path)
	case TSV:
		t.Options.Delimiter = '\t'
	}
	if sink.With(t.Options.ForSink()...); path == cli.Standard {
		sink.Writer(t.Stdout)
	}
	return sink
}

// Package table writes rows in aligned columns, for people to read.
package table

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/typesys"
)

const (
	// pageRows is how many rows are held back to measure their columns.
	pageRows = 10_000
	// widestPadding keeps one long cell from spreading every row out.
	widestPadding = 60
)

// Sink is a weir.Sink that writes a table with control characters escaped. A stream has
// no last row to measure, so columns may widen from one page of rows to the next.
type Sink struct {
	// Columns may be left nil until [Sink.Head].
	Columns []string
	// Path names the file to write, or is "-" for Stdout.
	Path   string
	Stdout io.Writer
	// Live writes rows as they come instead of waiting for a page.
	Live bool

	file    *os.File
	out     *bufio.Writer
	page    [][]string
	widths  []int
	hasText []bool
	started bool
}

// Open implements weir.Sink.
func (s *Sink) Open(context.Context) (err error) {
	out := s.Stdout
	if s.Path != "-" {
		if s.file, err = os.Create(s.Path); err != nil {
			return err
		}
		out = s.file
	}
	s.out = bufio.NewWriter(out)
	if s.Columns != nil {
		s.Head(s.Columns)
	}
	return nil
}

// Head names the columns of an open sink that has none.
func (s *Sink) Head(columns []string) {
	s.Columns, s.widths, s.hasText = columns, make([]int, len(columns)), make([]bool, len(columns))
	s.hold(columns)
}

// Write implements weir.Sink. The row's fields are the sink's columns, in order.
func (s *Sink) Write(_ context.Context, row typesys.Row) error {
	cells := make([]string, len(s.Columns))
	for i := range cells {
		cells[i] = row.At(i).String()
		s.hasText[i] = s.hasText[i] || cells[i] != "" && row.At(i).Kind() != typesys.KindNumber
	}
	if s.hold(cells); len(s.page) < pageRows {
		return nil
	}
	return s.writePage()
}

func (s *Sink) hold(cells []string) {
	escaped := make([]string, len(cells))
	for i, cell := range cells {
		escaped[i] = cli.Escape(cell)
		s.widths[i] = max(s.widths[i], min(text.StringWidth(escaped[i]), widestPadding))
	}
	s.page = append(s.page, escaped)
}

// Flush implements weir.Flusher.
func (s *Sink) Flush(context.Context) error {
	if !s.Live || !s.started && len(s.page) < 2 {
		return nil
	}
	return s.writePage()
}

func (s *Sink) writePage() error {
	for _, cells := range s.page {
		s.writeLine(cells)
		if !s.started {
			for i, width := range s.widths {
				cells[i] = strings.Repeat("-", width)
			}
			s.writeLine(cells)
			s.started = true
		}
	}
	s.page = s.page[:0]
	return weir.Fatal(s.out.Flush())
}

// writeLine sets numbers to the right, and text to the left. Errors wait in s.out.
func (s *Sink) writeLine(cells []string) {
	padded := make([]string, len(cells))
	for i, cell := range cells {
		padding := strings.Repeat(" ", max(s.widths[i]-text.StringWidth(cell), 0))
		if padded[i] = padding + cell; s.hasText[i] {
			padded[i] = cell + padding
		}
	}
	_, _ = s.out.WriteString(strings.TrimRight(strings.Join(padded, "  "), " ") + "\n")
}

// Close implements weir.Sink.
func (s *Sink) Close() error {
	err := s.writePage()
	if s.file != nil {
		err = errors.Join(err, s.file.Close())
	}
	return err
}

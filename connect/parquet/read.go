package parquet

import (
	"bytes"
	"fmt"
	"io"

	pq "github.com/parquet-go/parquet-go"

	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/internal/fault"
)

// magic includes the byte that starts a page's header or the footer, so that a CSV file may have a column PAR1.
const magic = "PAR1\x15"

// Input has a file source read the inputs that are Parquet, beside those that are text. A row is
// read as if it were a line of JSON. Add [file.OnlyFields] to read only the columns that are needed.
func Input() file.Option { return file.Convert(magic, convert) }

// Read reads Parquet files into structs or [typesys.Row], as [file.JSONLines] reads
// JSON. It reads only the columns that a struct has fields for. The path "-" is standard input.
func Read[T any](paths ...string) *file.Source[T] {
	return file.JSONLines[T](paths...).With(Input())
}

func convert(in io.ReaderAt, size int64, fields []string) (_ io.Reader, columns []string, err error) {
	rows := new(rowReader)
	// The library panics at some kinds of damage.
	err = fault.Guard(func() error {
		opened, err := pq.OpenFile(in, size, pq.SkipPageIndex(true), pq.SkipBloomFilters(true))
		if err != nil {
			return err
		}
		for _, column := range opened.Root().Columns() {
			columns = append(columns, column.Name())
		}
		rows.root, rows.groups = newNode(opened.Root(), fields), opened.RowGroups()
		rows.root.optional, rows.root.repeated = false, false
		return nil
	})
	if err != nil {
		return nil, nil, damaged(err)
	}
	return rows, columns, nil
}

// damaged does not wrap the cause, which may be an io.EOF that would pass for the end of the rows.
func damaged(cause error) error {
	return fmt.Errorf("the Parquet file cannot be read, and may be cut off or damaged: %s", cause.Error())
}

// rowReader gives a file's rows as JSON Lines.
type rowReader struct {
	root *node
	// groups are those that are yet to be started, and left is how many rows the current one has to go.
	groups []pq.RowGroup
	left   int64
	text   bytes.Buffer
	err    error
}

func (r *rowReader) Read(p []byte) (int, error) {
	if r.text.Len() == 0 && r.err == nil {
		r.text.Reset()
		if err := fault.Guard(func() error { return r.fill(len(p)) }); err != nil {
			r.err = damaged(err)
		}
	}
	if r.text.Len() == 0 && r.err != nil {
		return 0, r.err
	}
	return r.text.Read(p)
}

// fill adds whole rows until there are size bytes, or no more.
func (r *rowReader) fill(size int) error {
	for r.text.Len() < size {
		if r.left > 0 {
			r.text.Write(append(r.root.appendValue(r.text.AvailableBuffer()), '\n'))
			r.left--
			continue
		}
		for _, leaf := range r.root.leaves {
			if err := leaf.finish(); err != nil {
				return err
			}
		}
		if len(r.groups) == 0 {
			r.err = io.EOF
			return nil
		}
		for _, leaf := range r.root.leaves {
			leaf.pages = r.groups[0].ColumnChunks()[leaf.column.Index()].Pages()
		}
		r.left, r.groups = r.groups[0].NumRows(), r.groups[1:]
	}
	return nil
}

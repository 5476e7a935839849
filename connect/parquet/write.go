package parquet

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	pq "github.com/parquet-go/parquet-go"

	"github.com/weir/weir/internal/jsonscan"
)

const (
	// A row group is held in memory until it has so many rows, or they took so many bytes as JSON.
	groupRows, groupBytes = 1 << 17, 64 << 20
	dictionaryBytes       = 1 << 20
	// mostColumns keeps rows whose names are data from taking all memory.
	mostColumns = 10_000
)

// table is the columns of a file, in the order in which they turned up.
type table struct {
	columns []*column
	byName  map[string]*column
}

func (t *table) column(name string) *column {
	if t.byName[name] == nil {
		c := &column{name: strings.Clone(name), place: len(t.columns), possible: anyType}
		t.columns, t.byName[c.name] = append(t.columns, c), c
	}
	return t.byName[name]
}

// survey finds the columns of a file of JSON Lines, and their types.
func survey(ctx context.Context, path string, expected []string) (*table, error) {
	t := &table{byName: map[string]*column{}}
	for _, name := range expected {
		t.column(name)
	}
	return t, eachLine(ctx, path, func(line string) error {
		if line[0] != '{' {
			return fmt.Errorf("a row must be a struct or an object, not %.60s", line)
		}
		for name, raw := range jsonscan.Members(line) {
			t.column(name).see(raw)
		}
		if len(t.columns) > mostColumns {
			return fmt.Errorf("the rows have more than the limit of %d columns", mostColumns)
		}
		return nil
	})
}

// orderedGroup keeps the order of its fields, which the library's would sort by name.
type orderedGroup struct {
	pq.Group
	fields []pq.Field
}

func (g orderedGroup) Fields() []pq.Field { return g.fields }

func (t *table) schema() *pq.Schema {
	group := pq.Group{}
	for _, c := range t.columns {
		group[c.name] = pq.Optional(c.node())
	}
	fields := group.Fields()
	slices.SortFunc(fields, func(a, b pq.Field) int { return t.byName[a.Name()].place - t.byName[b.Name()].place })
	return pq.NewSchema("row", orderedGroup{group, fields})
}

// write converts the file that was surveyed.
func (t *table) write(ctx context.Context, path string, out io.Writer) error {
	// Pages of the first version, and Snappy, are what every reader knows.
	writer := pq.NewWriter(out, t.schema(), pq.Compression(&pq.Snappy), pq.DataPageVersion(1),
		pq.MaxRowsPerRowGroup(groupRows), pq.DictionaryMaxBytes(dictionaryBytes))
	rows, held := []pq.Row{make(pq.Row, len(t.columns))}, 0
	err := eachLine(ctx, path, func(line string) error {
		for i, c := range t.columns {
			rows[0][i] = c.value("null")
		}
		for name, raw := range jsonscan.Members(line) {
			c := t.byName[name]
			rows[0][c.place] = c.value(raw)
		}
		if _, err := writer.WriteRows(rows); err != nil {
			return err
		}
		if held += len(line); held < groupBytes {
			return nil
		}
		held = 0
		return writer.Flush()
	})
	if err != nil {
		return err
	}
	return writer.Close()
}

func eachLine(ctx context.Context, path string, visit func(line string) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	for text := bufio.NewReaderSize(f, 64<<10); ctx.Err() == nil; {
		line, err := text.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(line); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

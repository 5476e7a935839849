package file

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/csvscan"
	"github.com/weir/weir/typesys"
)

// csvScanner picks fields out of delimited text.
type csvScanner struct {
	csvscan.Scanner
	layout *layout
	req    *request
	// later is the latest header, unless that is the layout's. Columns and marks are those in force.
	later, columns []string
	marks          []typesys.DecimalMark
	picks          []pick
	// shortest is the fewest cells that a row may have.
	shortest int
	// located says that the latest record has Starts but no Cells yet.
	located bool
	// starts marks the first cells that a header, a comment or a blank row may have.
	starts cellFilter
	// known holds the layout's columns in lower case, once a row has looked like a header.
	known map[string]bool
}

// pick says which column fills a field.
type pick struct {
	field, column int
	mark          typesys.DecimalMark
}

func newCSVScanner(req *request, lay *layout) *csvScanner {
	c := isolate(csvScanner{Scanner: lay.dialect(), layout: lay, req: req})
	c.Cells, c.Starts = isolated[string](c.Columns + 1)[:0], isolated[int](c.Columns + 2)[:0]
	c.starts.fill(lay)
	c.use(nil)
	return c
}

// use reads rows under a later header from now on, or with nil under the layout's.
func (c *csvScanner) use(later []string) {
	c.later, c.columns, c.marks, c.picks = later, c.layout.Columns, c.layout.Marks, nil
	if later != nil {
		marks := make(map[string]typesys.DecimalMark, len(c.columns))
		for i, name := range c.columns {
			marks[name] = c.marks[i]
		}
		c.columns, c.marks = later, nil
		for _, name := range later {
			c.marks = append(c.marks, cmp.Or(marks[name], c.layout.TextMark))
		}
	}
	// A lone cell is a note below the table, unless it has to be a time.
	needed, least := 0, 2
	for i, field := range c.req.fields {
		if column := typesys.FindName(c.columns, field.Name); column >= 0 {
			c.picks, needed = append(c.picks, pick{i, column, c.marks[column]}), max(needed, column+1)
			if field.Time && !field.Optional {
				least = 1
			}
		}
	}
	c.shortest = min(max(cmp.Or(needed, len(c.columns)), least), len(c.columns))
}

func (c *csvScanner) scan(s string, r *Record) (size, breaks int, err error) {
	size = c.Locate(s)
	// A row that is as wide as the header, and does not start as anything else may, needs only the wanted cells.
	width := len(c.columns)
	c.located = size > 0 && len(c.Starts) == width+1 && !c.starts.mayHold(c.Unquote(c.Written(s, 0)))
	if c.located {
		r.text = s[:c.Starts[width]-1]
		values := r.values
		for _, p := range c.picks {
			values[p.field] = typesys.TextValue(c.Unquote(c.Written(s, p.column))).WithDecimal(p.mark)
		}
		return size, 1, nil
	}
	return c.scanAny(s, size, r)
}

// scanAny reads any record, of which Locate has found the given size.
func (c *csvScanner) scanAny(s string, located int, r *Record) (size, breaks int, err error) {
	size, breaks = located, 1
	if located > 0 && s[0] != 0 {
		c.FillCells(s)
	} else {
		size, breaks, err = c.SplitAny(s, true)
	}
	r.text = csvscan.TrimLineEnd(s[:size])
	if s[0] == 0 {
		r.text = strings.TrimLeft(r.text, "\x00")
	}
	if header, found := c.laterHeader(r.text, err == nil); found {
		return size, breaks, c.change(header, r)
	}
	width := len(c.columns)
	switch {
	case breaks <= 1 && c.isComment(r.text, err == nil):
		r.text, err = "", nil
	case err != nil:
	case csvscan.Blank(c.Cells), r.text == endOfFileMark:
		r.text = ""
	case len(c.Cells) < width && (len(c.Cells) < c.shortest || breaks == 0 && c.mayBeCutOff()), len(c.Cells) > width && !csvscan.Blank(c.Cells[width:]):
		err = fmt.Errorf("the header has %d columns, but the row has %d", width, len(c.Cells))
	default:
		for _, p := range c.picks {
			r.values[p.field] = typesys.TextValue(c.Cells[p.column]).WithDecimal(p.mark)
		}
	}
	return size, breaks, err
}

// mayBeCutOff is for a short last row without its line end, which is whole only if the rows above are no longer.
func (c *csvScanner) mayBeCutOff() bool {
	return c.req.Follow || c.later != nil || len(c.Cells) != c.layout.Widest
}

// endOfFileMark is what DOS programs append to a text file.
const endOfFileMark = "\x1a"

// cells returns the cells of the latest record, whose text it is given. They may be fewer than the columns.
func (c *csvScanner) cells(text string) []string {
	if c.located {
		c.FillCells(text)
	}
	return c.Cells[:min(len(c.Cells), len(c.columns))]
}

func (c *csvScanner) row(text string) typesys.Row {
	return rowOf(c.columns, c.cells(text), c.marks, len(text))
}

// rowOf copies cells of about size bytes into a row. The columns beyond them are empty.
func rowOf(columns, cells []string, marks []typesys.DecimalMark, size int) typesys.Row {
	var own strings.Builder
	own.Grow(size)
	values := make([]typesys.Value, len(columns))
	for i := range values {
		start := own.Len()
		if i < len(cells) {
			own.WriteString(cells[i])
		}
		values[i] = typesys.TextValue(own.String()[start:]).WithDecimal(marks[i])
	}
	return typesys.NewRow(columns, values)
}

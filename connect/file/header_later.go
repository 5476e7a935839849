package file

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/csvscan"
	"github.com/weir/weir/internal/textio"
	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

// cellFilter is a set of cells, known only by their first byte and their size, which is quick enough for every row.
type cellFilter [256]uint64

func (f *cellFilter) mayHold(cell string) bool {
	return cell == "" || f[cell[0]]>>(len(cell)&63)&1 != 0
}

// fill adds a layout's names in either case, and all that starts with #, the delimiter or no visible ASCII character.
func (f *cellFilter) fill(l *layout) {
	for b := range f {
		if b <= ' ' || b > '~' || b == '#' || b == int(l.Delimiter) {
			f[b] = ^uint64(0)
		}
	}
	written, _, _ := strings.Cut(l.Header, string(rune(l.Delimiter)))
	header := l.dialect()
	_, _, _ = header.Split(l.Header, true) // if it is broken, so is a row that repeats it
	for _, name := range slices.Concat(l.Columns, l.Twice, header.Cells[:min(len(header.Cells), 1)], []string{written, strings.Trim(written, `"`)}) {
		if name == "" {
			continue
		}
		f[name[0]] |= 1 << (len(name) & 63)
		if name[0]|0x20-'a' < 26 {
			f[name[0]^0x20] |= 1 << (len(name) & 63)
		}
	}
}

// laterHeader spots where files were joined end to end, and returns the columns from there on, or nil for the layout's.
// Split says that the text's cells have been read.
func (c *csvScanner) laterHeader(text string, split bool) (columns []string, found bool) {
	if len(c.layout.Columns) < 2 || text == "" {
		return nil, false
	}
	if strings.TrimPrefix(text, textio.BOM) == c.layout.Header {
		return nil, true
	}
	if c.layout.Comment == directiveMark {
		columns, _ = directiveFields(text)
	} else if split && c.mayBeHeader() {
		columns = c.headerCells()
	}
	if columns == nil {
		return nil, false
	}
	columns, _ = nameColumns(columns)
	if slices.Equal(columns, c.layout.Columns) {
		return nil, true
	}
	return columns, true
}

// mayBeHeader turns most rows down, and all that the fast path takes.
func (c *csvScanner) mayBeHeader() bool {
	if len(c.Cells) == len(c.columns) && !c.starts.mayHold(c.Cells[0]) {
		return false
	}
	names := 0
	for _, cell := range c.Cells {
		if c.starts.mayHold(cell) {
			names++
		}
	}
	return 2*names > len(c.Cells)
}

// headerCells returns the latest record's cells if most are the layout's names, no other starts like a number, and it cannot be a row.
func (c *csvScanner) headerCells() []string {
	if c.known == nil {
		c.known = map[string]bool{}
		for _, name := range slices.Concat(c.layout.Columns, c.layout.Twice) {
			c.known[strings.ToLower(name)] = true
		}
	}
	var names []string
	known, others, used := 0, 0, 0
	for i, cell := range c.Cells {
		name := strings.TrimSpace(textio.UTF8(strings.TrimPrefix(cell, textio.BOM)))
		if i == 0 && !c.known[strings.ToLower(name)] {
			name = strings.Trim(withoutHash(name), `"`)
		}
		switch {
		case name == "":
		case c.known[strings.ToLower(name)]:
			known, used = known+1, i+1
		case startsNumber(name):
			return nil
		default:
			others, used = others+1, i+1
		}
		names = append(names, name)
	}
	// One name in every cell is a row whose values happen to spell it.
	if known < 2 || known <= others || used > csvscan.MaxCells || len(slices.Compact(slices.Clone(names[:used]))) == 1 {
		return nil
	}
	if c.mayBeData(names[:used]) {
		return nil
	}
	return names[:used]
}

// mayBeData reports whether names in a new order could be the values of a row: none stands where a number or a time belongs.
func (c *csvScanner) mayBeData(names []string) bool {
	if len(names) > len(c.columns) || strings.HasPrefix(c.Cells[0], textio.BOM) {
		return false
	}
	names, _ = nameColumns(names)
	if slices.EqualFunc(names, c.layout.Columns, strings.EqualFold) {
		return false
	}
	for i, column := range c.columns[:len(names)] {
		isTime := func(p pick) bool { return p.column == i && c.req.fields[p.field].Time }
		if strings.TrimSpace(c.Cells[i]) != "" && (slices.Contains(c.layout.Numeric, column) || slices.ContainsFunc(c.picks, isTime)) {
			return false
		}
	}
	return true
}

// numericColumns lists the columns that hold numbers or times with few exceptions, down to what may be another header.
func numericColumns(columns []string, rows []sampleRow) (numeric []string) {
	const mostCells = 2000 // keeps a wide table quick to open
	isName := make(map[string]bool, len(columns))
	for _, name := range columns {
		isName[strings.ToLower(name)] = true
	}
	clock, _ := timeparse.New("dmy", nil)
	clock.SetYear(2000)
	leads, seen := make([]int, len(columns)), 0
	for at, row := range rows {
		names, left := 0, len(rows)-at
		for _, cell := range row.cells {
			if isName[strings.ToLower(strings.TrimSpace(cell))] {
				names++
			}
		}
		if 2*names > row.used && seen == 0 {
			continue
		}
		if 2*names > row.used || seen > mostCells {
			break
		}
		seen += len(row.cells)
		for i, cell := range row.cells[:min(len(row.cells), len(columns))] {
			switch {
			case leads[i]+left <= 0, leads[i] > 2*left: // the rows that are left cannot change the verdict
			case typesys.TextValue(cell).Missing():
			case isNumberOrTime(cell, &clock):
				leads[i]++
			default:
				leads[i] -= 2
			}
		}
	}
	for i, name := range columns {
		if leads[i] > 0 {
			numeric = append(numeric, name)
		}
	}
	return numeric
}

// isNumberOrTime also takes amounts, and whatever is digits with slashes or colons between them.
func isNumberOrTime(cell string, clock *timeparse.Parser) bool {
	if !strings.ContainsAny(cell, "0123456789") {
		return false
	}
	digits := withoutUnit(strings.TrimSpace(cell))
	if strings.Trim(digits, "0123456789,/: ") == "" {
		return true
	}
	if _, err := typesys.TextValue(digits).Decimal(); err == nil {
		return true
	}
	_, err := clock.Parse(cell)
	return err == nil
}

// change takes up a later header, which must have the wanted fields.
func (c *csvScanner) change(columns []string, r *Record) error {
	if columns != nil {
		if missing := checkNames(c.req.fields, "its header", columns, nil); missing != nil {
			return fmt.Errorf("%w, and %s", errOtherTable, missing.Error())
		}
	}
	r.text = ""
	if !slices.Equal(columns, c.later) {
		r.useHeader(columns)
		r.passes = change{kind: headerChange, header: columns}
	}
	return nil
}

func startsNumber(cell string) bool {
	cell = strings.TrimLeft(cell, `"+-−.($€£ `)
	return cell != "" && cell[0]-'0' <= 9
}

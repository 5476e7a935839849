package file

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/csvscan"
	"github.com/weir/weir/internal/textio"
	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

// How many records are looked at to find the header, and how far down it may be.
const (
	headerSample = 100
	mostTitles   = 50
)

const usualDelimiters = ",\t;|"

var delimitingComma = regexp.MustCompile(`\D,|,\D`)

// sampleRow is a record of the sample under one guess at the delimiter.
type sampleRow struct {
	text  string
	cells []string
	// used is the width without trailing empty cells.
	used int
	end  int
}

// candidate is a row that may be the header.
type candidate struct {
	sampleRow
	delimiter byte
	// matches counts the wanted fields that it names.
	matches int
	// fits and misfits count the rows below that are and are not as wide.
	fits, misfits int
	below         []sampleRow
}

// better prefers the header that names more wanted fields, then the one that explains more rows.
func (c candidate) better(other candidate) bool {
	return cmp.Or(cmp.Compare(c.matches, other.matches), cmp.Compare(min(c.used, 2), min(other.used, 2)),
		cmp.Compare(c.fits-c.misfits, other.fits-other.misfits), cmp.Compare(c.used, other.used)) > 0
}

// detectCSV finds the delimiter and the header in whole lines. Unless it must
// decide, it waits for a header that names every wanted field or has a row below.
func (l *layout) detectCSV(req *request, sample string, mustDecide bool) error {
	if header := l.findDirective(req, sample); header.cells != nil && req.Header == nil {
		if header.fits == 0 && !mustDecide {
			return errShortSample
		}
		if names, _ := directiveFields(header.text); names != nil {
			l.Comment = directiveMark
		}
		return l.adoptHeader(req, header, sample[:header.end])
	}
	delimiters, skipped := usualDelimiters, skipComments(sample, l.Newline)
	line, _, _ := strings.Cut(sample, string(rune(l.Newline)))
	if hint := strings.Trim(line, "\"\r"); len(hint) >= 5 && strings.EqualFold(hint[:4], "sep=") && strings.Trim(hint[5:], ",;") == "" {
		delimiters, skipped = hint[4:5], min(len(line)+1, len(sample))
	}
	if req.Delimiter != 0 {
		delimiters = string(req.Delimiter)
	}
	wanted := req.required()
	var best candidate
	triedAbsent := false
	for _, delimiter := range []byte(delimiters) {
		// All delimiters that the sample lacks give the same rows, whose one cell cannot beat a header with every wanted field.
		absent := strings.IndexByte(sample, delimiter) < 0
		if absent && (triedAbsent || req.Header == nil && best.used > 1 && best.matches == len(wanted)) {
			continue
		}
		triedAbsent = triedAbsent || absent
		rows := splitSample(l.dialectWith(delimiter), sample, skipped)
		c := findHeader(rows, wanted)
		if req.Header != nil {
			c = givenHeader(rows, req.Header)
		}
		// With no header line to show the delimiter, commas that fit as well as another are likelier to be decimal marks.
		winsTie := len(req.Header) > 1 && best.delimiter == ',' && c.fits > 0 && (delimiter != '|' || !delimitingComma.MatchString(sample))
		if best.delimiter == 0 || c.better(best) || winsTie && !best.better(c) {
			best, best.delimiter = c, delimiter
		}
	}
	named := best.matches > 0 && best.matches == len(wanted)
	tabular := best.fits > 0 && (best.used > 1 || len(wanted) == 0)
	if !mustDecide && !named && !tabular && len(best.below) < 10 && (req.Header == nil || len(best.below) == 0) {
		return errShortSample
	}
	if req.Header != nil && best.text == "" && strings.HasPrefix(sample, commentMark) {
		l.Comment = commentMark
	}
	return l.adoptHeader(req, best, sample[:max(best.end, skipped)])
}

// givenHeader stands above the rows, unless the first of them says the same.
func givenHeader(rows []sampleRow, names []string) candidate {
	c := candidate{sampleRow: sampleRow{cells: names, used: len(names)}, below: rows}
	if len(rows) > 0 && slices.EqualFunc(rows[0].cells, names, strings.EqualFold) {
		c.text, c.end = rows[0].text, rows[0].end
	}
	c.measure()
	return c
}

func (c *candidate) measure() {
	for _, below := range c.below {
		if len(below.cells) >= c.used && below.used <= len(c.cells) {
			c.fits++
		} else {
			c.misfits++
		}
	}
}

func splitSample(scanner csvscan.Scanner, sample string, start int) []sampleRow {
	rows := make([]sampleRow, 0, headerSample)
	for start < len(sample) && len(rows) < headerSample {
		size, _, err := scanner.Split(sample[start:], true)
		text := textio.UTF8(csvscan.TrimLineEnd(sample[start : start+size]))
		start += size
		if err == nil && csvscan.Blank(scanner.Cells) {
			continue
		}
		row := sampleRow{text: text, cells: []string{text}, used: 1, end: start}
		if err == nil {
			row.cells = make([]string, 0, len(scanner.Cells))
			for i, cell := range scanner.Cells {
				if row.cells = append(row.cells, strings.Clone(textio.UTF8(cell))); strings.TrimSpace(cell) != "" {
					row.used = i + 1
				}
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// findHeader returns the first row that names the most wanted fields, else the
// first that looks like a table's header, else the first.
func findHeader(rows []sampleRow, wanted []Field) (best candidate) {
	tabular, titles := false, 0
	for i, row := range rows[:min(len(rows), mostTitles)] {
		c := candidate{sampleRow: row, below: rows[i+1:]}
		var names []string
		for _, field := range wanted {
			if names == nil && !field.isIn(row.cells) {
				names, _ = nameColumns(unhashed(row.cells, wanted))
			}
			if field.isIn(row.cells) || field.isIn(names) {
				c.matches++
			}
		}
		c.measure()
		if i > 0 && !strings.HasPrefix(rows[i-1].text, "#") {
			titles++
		}
		namesMore := i == 0 || c.matches > best.matches
		if !namesMore && (c.matches < best.matches || tabular || c.matches > 0 && best.used != 1) {
			continue
		}
		heads := c.fits > 0 && c.fits >= c.misfits && titles <= max(5, c.fits) && row.holdsNames(i == 0)
		if namesMore || heads {
			best, tabular = c, heads
		}
		if tabular && best.matches == len(wanted) {
			break
		}
	}
	return best
}

// holdsNames reports whether most cells are filled and, below a file's first
// row, whether none is a number or a time.
func (r sampleRow) holdsNames(first bool) bool {
	if r.used <= 1 {
		return false
	}
	filled := 0
	clock, _ := timeparse.New("dmy", nil)
	for _, cell := range r.cells {
		if strings.TrimSpace(cell) != "" {
			filled++
		}
		_, notNumber := typesys.TextValue(cell).Float()
		_, notTime := clock.Parse(cell)
		if !first && (notNumber == nil || notTime == nil) {
			return false
		}
	}
	return 2*filled > len(r.cells) || filled == r.used-1 && r.cells[0] == ""
}

// unhashed drops the # that makes a header a comment, if a field is wanted by the name behind it. Else it may be part of the name.
func unhashed(cells []string, wanted []Field) []string {
	if len(cells) == 0 || !strings.HasPrefix(cells[0], "#") {
		return cells
	}
	bare := slices.Concat([]string{withoutHash(cells[0])}, cells[1:])
	if slices.ContainsFunc(wanted, func(f Field) bool { return f.isIn(bare) && !f.isIn(cells) }) {
		return bare
	}
	return cells
}

// adoptHeader takes the columns from a header. Top is the text before the first row.
func (l *layout) adoptHeader(req *request, header candidate, top string) error {
	if len(header.cells) > mostColumns {
		return ErrTooManyColumns
	}
	width := header.used
	for _, row := range header.below {
		if row.used <= len(header.cells) {
			width = max(width, row.used)
		}
	}
	l.Delimiter, l.Header, l.Start = header.delimiter, strings.Clone(header.text), len(top)
	l.Lines = int64(strings.Count(top, string(rune(l.Newline))))
	l.Columns, l.Twice = nameColumns(unhashed(header.cells[:width], req.fields))
	l.Marks, l.Numeric = make([]typesys.DecimalMark, width), numericColumns(l.Columns, header.below)
	line := l.Header
	if line == "" && len(header.below) > 0 {
		line = header.below[0].text
	}
	l.Padded = width > 1 && strings.Count(line, string(rune(l.Delimiter))+" ") >= width-1
	commented := strings.HasPrefix(top, commentMark) || strings.Contains(top, string(rune(l.Newline))+commentMark)
	if commented && l.Comment == "" && width > 1 && !strings.HasPrefix(l.Columns[0], "#") {
		l.Comment = commentMark
	}
	return nil
}

// continuesIn reports whether text starts with a row of this layout and no
// header, as when a log is rotated under a writer that does not notice.
func (l *layout) continuesIn(text string, final bool) bool {
	if l == nil || l.Format != formatCSV || len(l.Columns) == 0 || l.Comment != "" && strings.HasPrefix(text, l.Comment) {
		return false
	}
	dialect := l.dialect()
	if !final {
		text = text[:dialect.Cut(text)]
	}
	rows := splitSample(dialect, text, 0)
	if len(rows) == 0 || len(rows[0].cells) < len(l.Columns) || rows[0].used > len(l.Columns) {
		return false
	}
	var columns []Field
	for _, name := range l.Columns {
		columns = append(columns, Field{Name: name})
	}
	return findHeader(rows, columns).matches*2 < len(l.Columns)
}

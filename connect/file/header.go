package file

import (
	"cmp"
	"fmt"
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
	delimiters, skipped := ",\t;|", 0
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
		// All delimiters that the sample lacks give the same rows.
		absent := strings.IndexByte(sample, delimiter) < 0
		if absent && triedAbsent {
			continue
		}
		triedAbsent = triedAbsent || absent
		rows := splitSample(csvscan.Scanner{Delimiter: delimiter, Newline: l.Newline}, sample, skipped)
		if c := findHeader(rows, wanted); best.delimiter == 0 || c.better(best) {
			best, best.delimiter = c, delimiter
		}
	}
	named := best.matches > 0 && best.matches == len(wanted)
	tabular := best.fits > 0 && (best.used > 1 || len(wanted) == 0)
	if !mustDecide && !named && !tabular && len(best.below) < 10 {
		return errShortSample
	}
	l.Delimiter, l.Header, l.Start = best.delimiter, strings.Clone(best.text), max(best.end, skipped)
	l.nameColumns(best)
	return nil
}

func splitSample(scanner csvscan.Scanner, sample string, start int) (rows []sampleRow) {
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
func findHeader(rows []sampleRow, wanted []string) (best candidate) {
	tabular := false
	for i, row := range rows[:min(len(rows), mostTitles)] {
		c := candidate{sampleRow: row, below: rows[i+1:]}
		for _, name := range wanted {
			if typesys.FindName(row.cells, name) >= 0 {
				c.matches++
			}
		}
		for _, below := range c.below {
			if len(below.cells) >= row.used && below.used <= len(row.cells) {
				c.fits++
			} else {
				c.misfits++
			}
		}
		namesMore := i == 0 || c.matches > best.matches
		if !namesMore && (c.matches < best.matches || tabular || c.matches > 0 && best.used != 1) {
			continue
		}
		heads := c.fits > 0 && c.fits >= c.misfits && i <= max(5, c.fits) && row.holdsNames(i == 0)
		if namesMore || heads {
			best, tabular = c, heads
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

func (l *layout) nameColumns(header candidate) {
	width := header.used
	for _, row := range header.below {
		if row.used <= len(header.cells) {
			width = max(width, row.used)
		}
	}
	for i, name := range header.cells[:width] {
		if name = strings.TrimSpace(name); name == "" {
			name = fmt.Sprintf("column%d", i+1)
		}
		l.Columns = append(l.Columns, name)
	}
	l.Padded = width > 1 && strings.Count(l.Header, string(rune(l.Delimiter))+" ") >= width-1
	l.Marks = make([]typesys.DecimalMark, width)
}

// continuesIn reports whether text starts with a row of this layout and no
// header, as when a log is rotated under a writer that does not notice.
func (l *layout) continuesIn(text string, final bool) bool {
	if l == nil || l.Format != formatCSV || len(l.Columns) == 0 {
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
	return findHeader(rows, l.Columns).matches*2 < len(l.Columns)
}

// checkColumns refuses a CSV file that lacks a wanted field or has it twice.
func (l *layout) checkColumns(req *request, input string) error {
	if l.Format != formatCSV || len(l.Columns) == 0 {
		return nil
	}
	for _, field := range req.fields {
		switch i := typesys.FindName(l.Columns, field.Name); {
		case i < 0 && !field.Optional:
			return missingColumn(input, field.Name, l.Columns)
		case i >= 0 && slices.Contains(l.Columns[:i], l.Columns[i]):
			return &ColumnError{Input: input, Name: field.Name, Columns: l.Columns, Repeated: true}
		}
	}
	return nil
}

// markEvidence records which decimal marks some numbers can only be read with.
type markEvidence struct{ point, comma bool }

func (e *markEvidence) add(cell string) {
	if !strings.ContainsAny(cell, ".,") || strings.Trim(cell, "0123456789.,+-−eE '’\u00a0\u202f") != "" {
		return
	}
	_, byPoint := typesys.TextValue(cell).WithDecimal(typesys.DecimalPoint).Decimal()
	_, byComma := typesys.TextValue(cell).WithDecimal(typesys.DecimalComma).Decimal()
	e.point = e.point || byPoint == nil && byComma != nil
	e.comma = e.comma || byComma == nil && byPoint != nil && strings.Contains(cell, ",")
}

// or returns the mark that the evidence shows, or fallback if there is none.
func (e markEvidence) or(fallback typesys.DecimalMark) typesys.DecimalMark {
	switch {
	case e.point && e.comma:
		return typesys.DecimalUnknown
	case e.point:
		return typesys.DecimalPoint
	case e.comma:
		return typesys.DecimalComma
	}
	return fallback
}

// chooseMarks gives each column the mark that its own numbers show, else the whole file's.
func (l *layout) chooseMarks(chosen typesys.DecimalMark, columns []markSurvey) {
	var file markEvidence
	for _, column := range columns {
		file.point, file.comma = file.point || column.point, file.comma || column.comma
	}
	usual := typesys.DecimalDefault
	if l.Delimiter == ';' {
		usual = typesys.DecimalUnknown
	}
	// Beside comma delimiters, one column of "1,5" says little about the others.
	if l.Delimiter != ',' || !file.comma {
		usual = file.or(usual)
	}
	for i, column := range columns {
		l.Marks[i] = cmp.Or(chosen, column.or(usual))
	}
}

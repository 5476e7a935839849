package file

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/csvscan"
	"github.com/weir/weir/internal/textio"
)

// What starts a comment: under a #fields line any #, and else only one with a space, as an id may be #7.
const (
	directiveMark = "#"
	commentMark   = "# "
)

func withoutHash(name string) string { return strings.TrimLeft(name, "# \t") }

// directiveFields reads the line "#fields a b" of Zeek's logs and of the W3C's extended ones. It returns nil for any other.
func directiveFields(line string) (names []string, separator byte) {
	const word = "#fields"
	if len(line) <= len(word) || !strings.EqualFold(line[:len(word)], word) || strings.IndexByte(": \t", line[len(word)]) < 0 {
		return nil, 0
	}
	list := textio.UTF8(strings.Trim(line[len(word):], ": \t\r"))
	if i := strings.IndexAny(list, usualDelimiters); i >= 0 {
		return strings.SplitN(list, list[i:i+1], mostColumns+1), list[i]
	}
	if list == "" {
		return nil, 0
	}
	return strings.SplitN(list, " ", mostColumns+1), ' '
}

// findDirective returns the header that the comments at the top give in a form of their own, such as #fields, with no cells if there is none.
func (l *layout) findDirective(req *request, sample string) (header candidate) {
	end := 0
	var comment sampleRow
	for line := range strings.SplitAfterSeq(sample, string(rune(l.Newline))) {
		end += len(line)
		line = strings.TrimRight(line, "\r\n")
		if line == "" {
			continue
		}
		if !strings.HasPrefix(line, directiveMark) {
			if header.cells == nil {
				header = spacedHeader(comment, line, req.required())
			}
			// CloudFront parts its names by spaces and its cells by tabs.
			for _, delimiter := range []byte(usualDelimiters) {
				if header.delimiter == ' ' && strings.Count(line, string(rune(delimiter))) == len(header.cells)-1 {
					header.delimiter = delimiter
				}
			}
			header.fits++
			break
		}
		comment = sampleRow{text: line, end: end}
		if names, separator := directiveFields(line); names != nil {
			header = candidate{sampleRow: sampleRow{text: line, cells: names, used: len(names), end: end}, delimiter: separator}
		}
	}
	if req.Delimiter != 0 {
		header.delimiter = byte(req.Delimiter)
	}
	return header
}

// spacedHeader takes a comment such as "# time value" for the header, if it has the wanted fields and the row below as many cells.
func spacedHeader(comment sampleRow, row string, wanted []Field) candidate {
	names := strings.Fields(withoutHash(textio.UTF8(comment.text)))
	cells := strings.Split(row, "\t")
	if len(cells) == 1 {
		cells = strings.Split(row, " ")
	}
	misplaced := func(f Field) bool { return !f.isIn(names) || f.isIn(cells) }
	if len(names) < 2 || len(names) != len(cells) || len(wanted) == 0 || slices.ContainsFunc(wanted, misplaced) ||
		strings.ContainsAny(comment.text, usualDelimiters) || strings.ContainsAny(row, ",;|") {
		return candidate{}
	}
	comment.cells, comment.used = names, len(names)
	return candidate{sampleRow: comment, delimiter: ' '}
}

// skipComments returns where the last few lines start of a long comment at the top. The header may be among those.
func skipComments(sample string, newline byte) int {
	const few = 10
	var starts []int
	start := 0
	for line := range strings.SplitAfterSeq(sample, string(rune(newline))) {
		if len(line) < 2 || line[0] != '#' || strings.IndexByte("# \t\r\n", line[1]) < 0 {
			break
		}
		starts, start = append(starts, start), start+len(line)
	}
	if len(starts) < mostTitles-few {
		return 0
	}
	return starts[len(starts)-few]
}

// directive matches the lines that Zeek's logs and the W3C's have beside their rows.
var directive = regexp.MustCompile(`^#([A-Za-z-]+:|(separator|set_separator|empty_field|unset_field|path|open|close|types)\b)`)

// isComment reports whether a line starts as the layout's comments do, and cannot be a row.
// Split says that its cells have been read.
func (c *csvScanner) isComment(line string, split bool) bool {
	switch mark, width := c.layout.Comment, len(c.columns); {
	case mark == "" || !strings.HasPrefix(line, mark):
		return false
	case !split, mark == directiveMark && directive.MatchString(line), c.Delimiter == ' ' && c.Cells[0] == directiveMark:
		return true
	case len(c.Cells) < width:
		return len(c.Cells) < c.shortest || !slices.ContainsFunc(c.Cells[1:], startsNumber)
	default:
		return !csvscan.Blank(c.Cells[width:])
	}
}

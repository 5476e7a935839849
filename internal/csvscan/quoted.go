package csvscan

import (
	"cmp"
	"strings"
	"unsafe"
)

func (c *Scanner) splitQuoted(s string, final, quoting bool) (size int, broken bool) {
	c.Cells, c.unescaped = c.Cells[:0], c.unescaped[:0]
	// A crash can leave a run of zero bytes where the next line was to start.
	for i := len(s) - len(strings.TrimLeft(s, "\x00")); ; i++ {
		var cell string
		if open := c.skipSpaces(s, i); quoting && open < len(s) && s[open] == c.quote() {
			cell, i = c.quoted(s, open+1)
			if i < 0 {
				return 0, final || i == swallows
			}
			for i < len(s) && s[i] != c.Newline && s[i] != c.Delimiter && (s[i] == ' ' || s[i] == '\r') {
				i++
			}
		} else {
			start := i
			for i < len(s) && s[i] != c.Delimiter && s[i] != c.Newline {
				i++
			}
			cell = s[start:i]
			if i == len(s) || s[i] == c.Newline {
				cell = TrimLineEnd(cell)
			}
			if c.Padded {
				cell = strings.Trim(cell, " ")
			}
		}
		if len(c.Cells) <= MaxCells {
			c.Cells = append(c.Cells, cell)
		} else if cell != "" {
			c.Cells[MaxCells] = cell
		}
		switch {
		case i == len(s) && final:
			return i, false
		case i == len(s):
			return 0, false
		case s[i] == c.Newline:
			return i + 1, false
		case s[i] != c.Delimiter:
			return 0, true
		}
	}
}

func (c *Scanner) skipSpaces(s string, i int) int {
	for i < len(s) && s[i] == ' ' && c.Delimiter != ' ' {
		i++
	}
	return i
}

// What quoted returns in place of an offset.
const (
	unclosed = -1
	swallows = -2
)

// quoted reads the cell whose text begins at start, and returns the offset after its closing quote.
func (c *Scanner) quoted(s string, start int) (cell string, end int) {
	doubled := false
	for end = start; ; end, doubled = end+2, true {
		next := strings.IndexByte(s[end:], c.quote())
		if next < 0 {
			if c.swallowsRecords(s[start:]) {
				return "", swallows
			}
			return "", unclosed
		}
		end += next
		if end+1 == len(s) || s[end+1] != c.quote() {
			break
		}
	}
	cell = s[start:end]
	multiline := c.lineEnd(cell) > 0
	if multiline && c.swallowsRecords(cell) {
		return "", swallows
	}
	if doubled || multiline {
		cell = c.unescape(cell)
	}
	return cell, end + 1
}

func (c *Scanner) swallowsRecords(s string) bool {
	if c.Columns < 2 {
		return false
	}
	for run := 0; run < maxSwallowed; {
		end := c.lineEnd(s)
		if end == 0 {
			return false
		}
		run++
		if c.width(s[:end]) != c.Columns {
			run = 0
		}
		s = s[end:]
	}
	return true
}

// unescape undoubles quotes and makes each line end a line feed.
func (c *Scanner) unescape(cell string) string {
	start := len(c.unescaped)
	for i := 0; i < len(cell); i++ {
		b := cell[i]
		switch {
		case b == c.quote(), b == '\r' && strings.HasPrefix(cell[i+1:], "\n"):
			i++
			b = cell[i]
		case b == c.Newline:
			b = '\n'
		}
		c.unescaped = append(c.unescaped, b)
	}
	return unsafe.String(&c.unescaped[start], len(c.unescaped)-start)
}

// quotesAreText judges the record that splitQuoted has just read, or waits for the end of.
// It looks no further than the record does, so that it decides alike wherever a block ends.
func (c *Scanner) quotesAreText(s string, size int, broken, final bool) bool {
	first, rest, _ := strings.Cut(s, string(rune(c.Newline)))
	width := c.width(first)
	switch {
	case broken:
		return width >= c.Columns
	case width < c.Columns:
		return false
	case width == c.Columns && size > 0 && len(c.Cells) != c.Columns:
		return true
	case size > 0 && size <= len(first)+1:
		return false
	}
	// The quote runs on into the next line. If that is a whole row too, it was never meant to.
	second, _, whole := strings.Cut(strings.TrimLeft(rest, "\r\n"), string(rune(c.Newline)))
	return width > 1 && (whole || final) && (c.width(second) == width || c.Columns > 1 && c.width(second) == c.Columns)
}

// width counts the cells of a line without quoting.
func (c *Scanner) width(line string) int { return strings.Count(line, string(rune(c.Delimiter))) + 1 }

func (c *Scanner) quote() byte { return cmp.Or(c.Quote, '"') }

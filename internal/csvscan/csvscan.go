// Package csvscan splits delimited text into records and cells.
//
// It reads valid CSV as encoding/csv does. Where a quote is broken it gives up
// on that line alone, and it does so in the same place wherever the text is cut
// into blocks.
package csvscan

import (
	"errors"
	"strings"
)

// ErrQuote reports a line that was given up.
var ErrQuote = errors.New("a quoted cell is not closed properly")

// maxSwallowed is how many lines in a row, each with a whole record's
// delimiters, prove that the quote before them was left open by mistake.
// Without it one stray quote would stall a live input for megabytes.
const maxSwallowed = 20

// MaxCells is the most columns that a table may have. A record's cells beyond one more are not kept.
const MaxCells = 100_000

// Quoting says what a quote at the start of a cell does.
type Quoting uint8

// The kinds of quoting.
const (
	// Strict quotes always open a cell.
	Strict Quoting = iota
	// Lenient quotes are text where that explains the lines better, as much TSV has no quoting.
	Lenient
	// Literal quotes are always text.
	Literal
)

// Scanner splits records. Set its dialect before use.
type Scanner struct {
	Delimiter byte
	// Newline is '\n', which also covers CRLF, or '\r'.
	Newline byte
	// Padded drops the spaces around unquoted cells.
	Padded bool
	// Columns is the width of a record, or 0 if unknown.
	Columns int
	Quoting Quoting
	// Quote replaces the double quote, unless it is 0.
	Quote byte

	// Cells holds the latest record, until the next call.
	Cells []string
	// Starts holds where Locate found each cell, and where one more would start.
	Starts []int
	// quotes counts those in that line.
	quotes    int
	unescaped []byte
}

// Fits reports whether Cells fills the columns, with nothing but empty cells beyond them.
func (c *Scanner) Fits() bool {
	if len(c.Cells) < c.Columns {
		return false
	}
	return c.Columns == 0 || Blank(c.Cells[c.Columns:])
}

// Blank reports whether cells hold nothing but space.
func Blank(cells []string) bool {
	for _, cell := range cells {
		if cell != "" && cell[0]-'!' < 0x5f || strings.TrimSpace(cell) != "" {
			return false
		}
	}
	return true
}

// Split reads the first record of s into Cells, and returns its size with its
// line end and how many line ends that includes. Unless s is final, the size is
// 0 if the record may go on beyond s.
func (c *Scanner) Split(s string, final bool) (size, breaks int, err error) {
	size = c.Locate(s)
	if size > 0 && s[0] != 0 {
		c.FillCells(s)
		return size, 1, nil
	}
	return c.SplitAny(s, final)
}

// SplitAny is Split without its fast path.
func (c *Scanner) SplitAny(s string, final bool) (size, breaks int, err error) {
	size, broken := c.splitQuoted(s, final, c.Quoting != Literal)
	breaks = strings.Count(s[:size], string(rune(c.Newline)))
	broken = broken || breaks > 0 && c.lineEnd(s) != size && !c.Fits()
	if c.Quoting == Lenient && c.quotesAreText(s, size, broken, final) {
		size, broken = c.splitQuoted(s, final, false)
		breaks = strings.Count(s[:size], string(rune(c.Newline)))
	}
	if !broken {
		return size, breaks, nil
	}
	if size = c.lineEnd(s); size > 0 {
		return size, 1, ErrQuote
	}
	if !final {
		return 0, 0, nil
	}
	return len(s), 0, ErrQuote
}

func (c *Scanner) lineEnd(s string) int { return strings.IndexByte(s, c.Newline) + 1 }

// TrimLineEnd drops the line feeds and carriage returns that end s.
func TrimLineEnd(s string) string {
	for s != "" && (s[len(s)-1] == '\n' || s[len(s)-1] == '\r') {
		s = s[:len(s)-1]
	}
	return s
}

// Cut returns the size of the whole records at the start of s, of which more is to come.
func (c *Scanner) Cut(s string) int {
	for done := 0; ; {
		quote := strings.IndexByte(s[done:], c.quote())
		if quote < 0 {
			return done + strings.LastIndexByte(s[done:], c.Newline) + 1
		}
		done += strings.LastIndexByte(s[done:done+quote], c.Newline) + 1
		size := c.Locate(s[done:])
		if size == 0 || s[done] == 0 {
			size, _, _ = c.SplitAny(s[done:], false)
		}
		if size == 0 {
			return done
		}
		done += size
	}
}

package csvscan

import (
	"math/bits"
	"strings"
)

// Locate is the fast path of Split. It only finds where the cells of the first line start, for [Scanner.Written]. It returns
// the line's size with its line end. That is 0 if the line is very long or near the end of s, or unless
// each quote is doubled or encloses a whole cell of the line.
func (c *Scanner) Locate(s string) int {
	if c.Padded || c.Quote != 0 {
		return 0
	}
	starts, quotes := append(c.Starts[:0], 0), 0
	for i := 0; i+stride < len(s) && i+stride < MaxCells; i += stride {
		delimiters, stops := classify(s[i:], c.Delimiter, c.Newline)
		for ; ; stops &= stops - 1 {
			before := delimiters & (stops ^ (stops - 1))
			delimiters ^= before
			// The loop turns once for each cell, which is predictable.
			for ; quotes%2 == 0 && before != 0; before &= before - 1 {
				starts = append(starts, i+1+bits.TrailingZeros64(before))
			}
			if stops == 0 {
				break
			}
			at, last := i+bits.TrailingZeros64(stops), starts[len(starts)-1]
			if s[at] != '"' && quotes%2 == 0 {
				c.Starts, c.quotes, c.unescaped = append(starts, last+len(TrimLineEnd(s[last:at]))+1), quotes, c.unescaped[:0]
				return at + 1
			}
			opens := quotes%2 == 0
			if s[at] != '"' || c.Quoting != Strict || opens && at != last && s[at-1] != '"' || !opens && !c.mayFollowQuote(s[at+1:]) {
				return 0
			}
			quotes++
		}
	}
	return 0
}

func (c *Scanner) mayFollowQuote(rest string) bool {
	return rest[0] == c.Delimiter || rest[0] == c.Newline || rest[0] == '"' || strings.HasPrefix(rest, "\r\n")
}

// Written returns a cell of the line that Locate has read from s, with any quotes.
func (c *Scanner) Written(s string, column int) string {
	return s[c.Starts[column] : c.Starts[column+1]-1]
}

// Unquote returns the text of what Written has. As two methods they are small enough to be inlined.
func (c *Scanner) Unquote(cell string) string {
	if c.quotes == 0 {
		return cell
	}
	return c.unquote(cell)
}

func (c *Scanner) unquote(cell string) string {
	if cell == "" || cell[0] != '"' {
		return cell
	}
	cell = cell[1 : len(cell)-1]
	if strings.IndexByte(cell, '"') >= 0 {
		return c.unescape(cell)
	}
	return cell
}

// FillCells sets Cells from the line that Locate has read from s.
func (c *Scanner) FillCells(s string) {
	cells := c.Cells[:0]
	for column := range len(c.Starts) - 1 {
		cells = append(cells, c.Unquote(c.Written(s, column)))
	}
	c.Cells = cells
}

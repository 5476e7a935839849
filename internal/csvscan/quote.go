package csvscan

import (
	"strings"

	"github.com/weir/weir/internal/jsonscan"
)

// special is 1 for the bytes that need quotes whatever the delimiter. Spreadsheets
// split at semicolons and tabs too, depending on their language.
var special = [256]uint8{'"': 1, '\n': 1, '\r': 1, ';': 1, '\t': 1, ',': 1}

// AppendCell appends a cell, quoted if it needs to be.
func AppendCell(dst []byte, cell string, delimiter byte) []byte {
	if !needsQuotes(cell, delimiter) {
		return append(dst, cell...)
	}
	dst = append(dst, '"')
	dst = append(dst, strings.ReplaceAll(cell, `"`, `""`)...)
	return append(dst, '"')
}

func needsQuotes(cell string, delimiter byte) bool {
	if cell == "" {
		return false
	}
	var found uint8
	if len(cell) < 8 || maySpecial(cell) {
		for i := range len(cell) {
			found |= special[cell[i]]
		}
	}
	return found != 0 || cell[0] == ' ' || cell[len(cell)-1] == ' ' || special[delimiter] == 0 && strings.IndexByte(cell, delimiter) >= 0
}

// maySpecial reports whether text of at least eight bytes has a special one, or a rare control character.
func maySpecial(text string) bool {
	const ones = 0x0101010101010101
	// A byte's top bit is set by the borrow from a zero, or from anything up to a carriage return.
	marks := func(w uint64) uint64 {
		return ((w ^ '"'*ones - ones) | (w ^ ','*ones - ones) | (w ^ ';'*ones - ones) | (w - ('\r'+1)*ones)) &^ w
	}
	found := marks(jsonscan.Word(text[len(text)-8:]))
	for ; len(text) > 8; text = text[8:] {
		found |= marks(jsonscan.Word(text))
	}
	return found&(0x80*ones) != 0
}

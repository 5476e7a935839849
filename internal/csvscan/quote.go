package csvscan

import (
	"encoding/binary"
	"strings"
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
	rest := cell
	for ; len(rest) >= 8; rest = rest[8:] {
		if maySpecial(binary.LittleEndian.Uint64([]byte(rest[:8]))) {
			found |= special[rest[0]] | special[rest[1]] | special[rest[2]] | special[rest[3]] | special[rest[4]] | special[rest[5]] | special[rest[6]] | special[rest[7]]
		}
	}
	for i := range len(rest) {
		found |= special[rest[i]]
	}
	return found != 0 || cell[0] == ' ' || cell[len(cell)-1] == ' ' || special[delimiter] == 0 && strings.IndexByte(cell, delimiter) >= 0
}

// maySpecial reports whether one of eight bytes is a semicolon or is below '-', as all others that are special are.
func maySpecial(word uint64) bool {
	const ones = 0x0101010101010101
	semicolons := word ^ ';'*ones
	return ((word-'-'*ones)&^word|(semicolons-ones)&^semicolons)&(0x80*ones) != 0
}

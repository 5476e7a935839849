package live

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

const (
	maxNameBytes = 120
	maxTextBytes = 2000
)

// shorten bounds a name. The checksum keeps apart names that start alike.
func shorten(name string) string {
	if len(name) <= maxNameBytes {
		return name
	}
	return fmt.Sprintf("%s… %08x", strings.ToValidUTF8(name[:maxNameBytes], ""), crc32.ChecksumIEEE([]byte(name)))
}

// clip bounds a text, and copies it, as it may be a slice of something much larger.
func clip(text string) string {
	if len(text) > maxTextBytes {
		return strings.ToValidUTF8(text[:maxTextBytes], "") + "…"
	}
	return strings.Clone(text)
}

// roughly rounds a number to two significant digits.
func roughly(n float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'e', 1, 64), 64) // it has just been written
	return "about " + strconv.FormatFloat(rounded, 'f', -1, 64)
}

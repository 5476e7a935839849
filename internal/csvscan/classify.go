package csvscan

import (
	"strings"

	"github.com/weir/weir/internal/jsonscan"
)

// stride is how many bytes are classified at once.
const stride = 64

// classifyByWords looks at the first [stride] bytes of s. Delimiters has a bit for each delimiter.
// The lowest bit of stops is that of the first newline or quote.
func classifyByWords(s string, delimiter, newline byte) (delimiters, stops uint64) {
	line := s[:stride]
	if end := strings.IndexByte(line, newline); end >= 0 {
		line, stops = line[:end], 1<<end
	}
	if quote := strings.IndexByte(line, '"'); quote >= 0 {
		stops = 1 << quote
	}
	const ones, lows, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	wanted := ones * uint64(delimiter)
	eight := func(w uint64) uint64 {
		w ^= wanted
		return ^(w&lows + lows | w | lows) * gather >> 56
	}
	return eight(jsonscan.Word(s)) | eight(jsonscan.Word(s[8:16]))<<8 | eight(jsonscan.Word(s[16:24]))<<16 |
		eight(jsonscan.Word(s[24:32]))<<24 | eight(jsonscan.Word(s[32:40]))<<32 | eight(jsonscan.Word(s[40:48]))<<40 |
		eight(jsonscan.Word(s[48:56]))<<48 | eight(jsonscan.Word(s[56:64]))<<56, stops
}

package file

import (
	"strings"

	"github.com/weir/weir/internal/jsonscan"
)

// betweenElements returns the size of the brackets, commas and space that start s.
func betweenElements(s string) int { return len(s) - len(strings.TrimLeft(s, "[], \t\r\n\x00")) }

// elementSize finds the end of the element that starts s by its brackets, or
// returns 0 if it goes on. One that was cut off ends where the next begins: at
// opener, a line break with the indentation and brace of every element.
func elementSize(s, opener string) int {
	depth, quoted := 0, false
	for i := 0; i < len(s); i++ {
		if quoted {
			if i = jsonscan.Plain(s, i); i == len(s) {
				break
			}
		}
		switch b := s[i]; {
		case b == '\n' || b == '\r':
			if quoted = false; depth == 0 || opener != "" && strings.HasPrefix(s[i:], opener) {
				return i
			}
		case quoted && b == '\\' && i+1 < len(s) && s[i+1] >= ' ':
			i++
		case b == '"':
			quoted = !quoted
		case quoted:
		case b == '{' || b == '[':
			depth++
		case depth == 0 && (b == ',' || b == ']'):
			return i
		case b == '}' || b == ']':
			if depth--; depth <= 0 {
				return i + 1
			}
		}
	}
	return 0
}

// wholeElements returns the size of those at the start of s.
func wholeElements(s, opener string) int {
	for done := 0; ; {
		done += betweenElements(s[done:])
		size := elementSize(s[done:], opener)
		if size == 0 {
			return done
		}
		done += size
	}
}

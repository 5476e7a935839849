package file

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/weir/weir/internal/jsonscan"
	"github.com/weir/weir/typesys"
)

// The fast path reads plain members: those that are spelled as expected and hold
// a string without escapes, a number, a boolean or null. It never passes a line end.

// pattern is a [member] as the fast path sees it.
type pattern struct {
	// lead holds the member's lead, and mask is 0xff for each byte of that.
	lead, mask [32]byte
	size       int
	// span is the index of the span that takes the value.
	span int
	// width is how long the member was last time.
	width int //nolint:unused // the assembly uses it
}

// span is where a value lies, without its quotes. The zero span is an absent value.
type span struct {
	start, end int
	kind       typesys.ValueKind
}

// plainMembers reads from the member at offset i and the given place, and notes the values in
// j.spans. It returns the offset and place of the first member that it leaves to the caller.
func (j *jsonScanner) plainMembers(s string, i, place int) (int, int) {
	i, count := readPlain(s, i, j.patterns[min(place, len(j.patterns)):], j.spans)
	return i, place + count
}

// takeSpan returns the value that a span marks in s, and clears the span.
func (j *jsonScanner) takeSpan(s string, at *span) typesys.Value {
	v := typesys.RawValue(at.kind, s[at.start:at.end]).WithDecimal(j.mark)
	*at = span{}
	return v
}

// wordAt is [jsonscan.Word] without its checks. The caller knows that s has eight bytes from i on.
func wordAt(s string, i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(s)), i))[:])
}

// differs is zero if a word of the lead matches the text.
func (p *pattern) differs(text uint64, at int) uint64 {
	return text&binary.LittleEndian.Uint64(p.mask[at:]) ^ binary.LittleEndian.Uint64(p.lead[at:])
}

// readPlainByWords reads a member for each pattern from offset i on, and returns where it stopped
// and how many it read. It may stop before a plain member, as it does near the end of s.
func readPlainByWords(s string, i int, patterns []pattern, spans []span) (next, count int) {
	for ; count < len(patterns); count++ {
		p := &patterns[count]
		start := i + p.size
		// This covers every wordAt below but the loop's, which checks for itself.
		if start+16 > len(s) {
			break
		}
		differs := p.differs(wordAt(s, i), 0) | p.differs(wordAt(s, i+8), 8)
		if p.size > 16 {
			differs |= p.differs(wordAt(s, i+16), 16) | p.differs(wordAt(s, i+24), 24)
		}
		if differs != 0 {
			break
		}
		kind, end := typesys.KindBool, start
		switch word := wordAt(s, start); {
		case byte(word) == '"':
			// This is jsonscan.Plain without the call. It starts on the word at hand, with the quote blotted out.
			hits := jsonscan.NotPlain(word | 0x40)
			for hits == 0 && end+16 <= len(s) {
				end += 8
				hits = jsonscan.NotPlain(wordAt(s, end))
			}
			if end += bits.TrailingZeros64(hits) >> 3; hits == 0 || s[end] != '"' {
				return i, count
			}
			kind, start, i = typesys.KindText, start+1, end+1
		case byte(word) <= '9':
			// Most numbers are a few digits, and the rest are left to Number.
			kind, end = typesys.KindNumber, start+jsonscan.LeadingDigits(word)
			if byte(word) < '1' || s[end] != ',' && s[end] != '}' {
				if end = jsonscan.Number(s, start); end < 0 {
					return i, count
				}
			}
			i = end
		case uint32(word) == 't'|'r'<<8|'u'<<16|'e'<<24:
			end += len("true")
			i = end
		case word&(1<<40-1) == 'f'|'a'<<8|'l'<<16|'s'<<24|'e'<<32:
			end += len("false")
			i = end
		case uint32(word) == 'n'|'u'<<8|'l'<<16|'l'<<24:
			kind, i = typesys.KindNull, start+len("null")
		default:
			return i, count
		}
		spans[p.span] = span{start, end, kind}
	}
	return i, count
}

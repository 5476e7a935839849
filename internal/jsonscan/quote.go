package jsonscan

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"
	hexDigits     = "0123456789abcdef"
)

func hex4(s string) rune {
	if len(s) < 4 {
		return -1
	}
	n, err := strconv.ParseUint(s[:4], 16, 16)
	if err != nil {
		return -1
	}
	return rune(n)
}

// Unquote returns the text of a valid string. It allocates only for escapes.
func Unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	return string(AppendUnquoted(nil, quoted))
}

// AppendUnquoted appends the text of a valid string. Half a surrogate pair becomes U+FFFD.
func AppendUnquoted(dst []byte, quoted string) []byte {
	for s := quoted[1 : len(quoted)-1]; ; {
		plain, rest, found := strings.Cut(s, `\`)
		if dst = append(dst, plain...); !found {
			return dst
		}
		if rest[0] != 'u' {
			dst, s = append(dst, escapedBytes[strings.IndexByte(escapeLetters, rest[0])]), rest[1:]
			continue
		}
		r := hex4(rest[1:])
		s = rest[5:]
		if strings.HasPrefix(s, `\u`) {
			if pair := utf16.DecodeRune(r, hex4(s[2:])); pair != utf8.RuneError {
				r, s = pair, s[6:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

// AppendQuoted appends s as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendQuoted(dst []byte, s string) []byte {
	if plainASCII(s) {
		return append(append(append(dst, '"'), s...), '"')
	}
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	dst = append(dst, '"')
	for {
		i := Plain(s, 0)
		if dst = append(dst, s[:i]...); i == len(s) {
			return append(dst, '"')
		}
		if k := strings.IndexByte(escapedBytes, s[i]); k >= 0 {
			dst = append(dst, '\\', escapeLetters[k])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[s[i]>>4], hexDigits[s[i]&15])
		}
		s = s[i+1:]
	}
}

// plainASCII reports whether s can stand between quotes as it is, without a look at its encoding.
func plainASCII(s string) bool {
	if len(s) < 8 {
		for i := range len(s) {
			if b := s[i]; b-' ' >= utf8.RuneSelf-' ' || b == '"' || b == '\\' {
				return false
			}
		}
		return true
	}
	last := Word(s[len(s)-8:])
	found := NotPlain(last) | last
	for ; len(s) > 8; s = s[8:] {
		found |= NotPlain(Word(s)) | Word(s)
	}
	return found&highs == 0
}

// AppendCompact appends a valid value without the space between its parts.
func AppendCompact(dst []byte, raw string) []byte {
	for i := Space(raw, 0); i < len(raw); i = Space(raw, i) {
		end := i + 1
		if raw[i] == '"' {
			if end, _ = String(raw, i); end < 0 {
				end = len(raw)
			}
		}
		dst, i = append(dst, raw[i:end]...), end
	}
	return dst
}

// AppendFloat appends f in the fewest digits that read back as a float of that
// many bits, or null for NaN and the infinities.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(dst, "null"...)
	}
	format := byte('f')
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'e'
	}
	return strconv.AppendFloat(dst, f, format, -1, bits)
}

package timeparse

import "strings"

// Join appends to dst the one time that several columns spell: a date and a clock, or a year,
// a month, a day and so on. For a pattern, it puts a space between them.
func (p *Parser) Join(dst []byte, parts []string) []byte {
	dateParts, counted := 1, false
	for i, part := range parts {
		part = strings.TrimSpace(part)
		if whole, cut := strings.CutSuffix(part, ".0"); cut && isShortNumber(whole) {
			part = whole // a data frame turns a column with gaps into floats
		}
		number := isShortNumber(part)
		switch {
		case i == 0:
			if number || !strings.ContainsAny(part, "0123456789") {
				dateParts = 3
			}
		case p.layout != "":
			dst = append(dst, ' ')
		case i < dateParts && !strings.Contains(part, ":"):
			dst = append(dst, '-')
		case i > dateParts && counted && part != "" && isDigit(part[0]):
			dst = append(dst, ':')
			if twoDigits(part) > 99 {
				dst = append(dst, '0')
			}
		default:
			dst = append(dst, ' ')
		}
		dst, counted = append(dst, part...), number
	}
	return dst
}

func isShortNumber(s string) bool {
	_, digits := leadingNumber(s)
	return digits > 0 && digits <= 4 && digits == len(s)
}

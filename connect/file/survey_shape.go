package file

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/internal/jsonscan"
)

// markSurvey gathers a column's [markEvidence]. What a number shows depends
// only on its shape, and a column has few shapes, so it looks at each once.
type markSurvey struct {
	markEvidence
	seen [16]uint64
}

// The classes of byte in a shape, which take three bits each. Zero is a byte that no number has.
const (
	shapeZero = iota + 1
	shapeDigit
	shapePoint
	shapeComma
	shapePlus
	shapeMinus
	// shapeRare may be in a number, which then has no shape.
	shapeRare

	longestShape = 64 / 3
)

var shapeClasses = func() (classes [256]uint8) {
	for class, members := range []string{shapeZero: "0", shapeDigit: "123456789", shapePoint: ".", shapeComma: ",",
		shapePlus: "+", shapeMinus: "-", shapeRare: "−eE '’\u00a0\u202f"} {
		for _, member := range []byte(members) {
			classes[member] = uint8(class)
		}
	}
	return classes
}()

func (m *markSurvey) add(cell string) {
	if !mayShowMark(cell) {
		return
	}
	cell = withoutUnit(cell)
	shape, shapeless := uint64(0), len(cell) > longestShape
	for i := range len(cell) {
		class := shapeClasses[cell[i]]
		if class == 0 {
			return
		}
		// A zero differs from other digits only where it may lead the number.
		if class == shapeZero && shape != 0 && shape&7 < shapePlus {
			class = shapeDigit
		}
		shape, shapeless = shape<<3|uint64(class), shapeless || class == shapeRare
	}
	if !shapeless {
		slot := &m.seen[shape*0x9e3779b97f4a7c15>>60]
		if *slot == shape {
			return
		}
		*slot = shape
	}
	m.markEvidence.add(cell)
}

// mayShowMark is a plain loop, as most cells are too short to repay a call. It stops
// early at a time, in which a byte that no number has lies between two digits.
func mayShowMark(cell string) bool {
	for i := range len(cell) {
		switch class := shapeClasses[cell[i]]; {
		case class == shapePoint || class == shapeComma:
			return true
		case class == 0 && i > 0 && i+1 < len(cell) && cell[i-1]-'0' <= 9 && cell[i+1]-'0' <= 9:
			return false
		}
	}
	return false
}

// withoutUnit leaves out a currency before a number and a short unit after it, as amounts show the decimal mark too.
func withoutUnit(cell string) string {
	const longestUnit = 8
	inNumber := func(b byte) bool { return shapeClasses[b] != 0 && b < utf8.RuneSelf }
	if cell == "" || inNumber(cell[0]) && inNumber(cell[len(cell)-1]) {
		return cell
	}
	number := strings.TrimLeftFunc(cell, func(r rune) bool { return r == '(' || r == ' ' || r >= '$' && unicode.Is(unicode.Sc, r) })
	if code, rest, _ := strings.Cut(number[:min(len(number), 5)], " "); len(code) == 3 && rest != "" && code[0] >= 'A' && code == strings.ToUpper(code) {
		number = number[4:]
	}
	if digits := strings.TrimRightFunc(number, func(r rune) bool { return r < '0' || r > '9' }); len(number)-len(digits) <= longestUnit {
		return digits
	}
	return number
}

// rowNames holds the quoted names of a JSON row that nests no object, to tell quickly that another row has the same.
type rowNames []string

func (n *rowNames) adopt(row string) {
	*n = (*n)[:0]
	if strings.LastIndexByte(row, '{') != 0 {
		return
	}
	for name := range jsonscan.Members(row) {
		if strings.ContainsAny(name, `"\`) {
			*n = (*n)[:0]
			return
		}
		*n = append(*n, `"`+name+`"`)
	}
}

// match reports whether a valid row surely has no other name. A name is before a colon, and that may be in a string too.
func (n rowNames) match(row string) bool {
	if strings.IndexByte(row[1:], '{') >= 0 {
		return false
	}
	for {
		before, after, found := strings.Cut(row, ":")
		switch {
		case !found:
			return true
		case before == "" || before[len(before)-1] > '"':
		case len(n) > 0 && strings.HasSuffix(before, n[0]) && !strings.HasSuffix(before[:len(before)-len(n[0])], `\`):
			n = n[1:]
		default:
			return false
		}
		row = after
	}
}

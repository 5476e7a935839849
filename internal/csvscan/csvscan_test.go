package csvscan

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func splitAll(c *Scanner, s string) (records []string) {
	for s != "" {
		size, _, err := c.Split(s, true)
		if err != nil {
			records = append(records, "broken "+s[:size])
		} else if TrimLineEnd(s[:size]) != "" {
			records = append(records, fmt.Sprintf("%q", c.Cells))
		}
		s = s[size:]
	}
	return records
}

// checkFastPath compares Locate with the scanner's slow path, from the start of each line.
func checkFastPath(t *testing.T, c *Scanner, text string) {
	t.Helper()
	for rest := text + strings.Repeat("\n", stride); len(rest) > stride; rest = rest[c.lineEnd(rest):] {
		if size := c.Locate(rest); size > 0 && rest[0] != 0 {
			c.FillCells(rest)
			got := fmt.Sprintf("%q", c.Cells)
			if want, breaks, err := c.SplitAny(rest, true); size != want || breaks != 1 || err != nil || got != fmt.Sprintf("%q", c.Cells) {
				t.Fatalf("%q is %d bytes with %s, but %d with %q, %v", rest, size, got, want, c.Cells, err)
			}
		}
	}
}

func TestQuotedCellsTakeTheFastPath(t *testing.T) {
	c, line := &Scanner{Delimiter: ',', Newline: '\n'}, `"a",b,"","c,""d""",`+strings.Repeat(" ", stride)+`,""""`+"\r\n"
	size := c.Locate(line + strings.Repeat("\n", stride))
	c.FillCells(line)
	if want := []string{"a", "b", "", `c,"d"`, strings.Repeat(" ", stride), `"`}; size != len(line) || !slices.Equal(c.Cells, want) {
		t.Errorf("got %d bytes with %q", size, c.Cells)
	}
}

func checkText(t *testing.T, text string, cutAt, columns int) {
	t.Helper()
	for _, quoting := range []Quoting{Strict, Lenient, Literal} {
		c := &Scanner{Delimiter: ',', Newline: '\n', Columns: columns, Quoting: quoting}
		checkFastPath(t, c, text)
		whole := splitAll(c, text)
		n := c.Cut(text[:cutAt])
		if parts := append(splitAll(c, text[:n]), splitAll(c, text[n:])...); !slices.Equal(parts, whole) {
			t.Fatalf("%q with quoting %d cut at %d gives %q, whole %q", text, quoting, n, parts, whole)
		}
	}
	// The library keeps all but one carriage return before a line end, and zero bytes that start a line.
	reader := csv.NewReader(strings.NewReader(text))
	reader.FieldsPerRecord = -1
	rows, err := reader.ReadAll()
	if err != nil || strings.Contains(text, "\r\r") || strings.Contains("\n"+text, "\n\x00") {
		return
	}
	var want []string
	for _, row := range rows {
		want = append(want, fmt.Sprintf("%q", row))
	}
	if got := splitAll(&Scanner{Delimiter: ',', Newline: '\n'}, text); !slices.Equal(got, want) {
		t.Fatalf("%q gives %q, encoding/csv %q", text, got, want)
	}
}

func TestAgreesWithLibraryWhereverCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{",", ",", ",", "\n", "\r\n", "a", "-12", "#", "é", " ", "\v", "long enough text", `,"x,y",`, `,"""x""",`, ",\"\"\r\n", ",\"a\"\"\nb\",", `"`}
	for i := range 5000 {
		var text strings.Builder
		for range random.IntN(80) {
			text.WriteString(pieces[random.IntN(len(pieces)-i%4)])
		}
		checkText(t, text.String(), random.IntN(text.Len()+1), random.IntN(4))
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("a,\"b\"\"\r\nc\"\n"+strings.Repeat("1,-2\n", 30), uint(9), uint8(2))
	f.Fuzz(func(t *testing.T, text string, cutAt uint, columns uint8) {
		checkText(t, text, int(cutAt%uint(len(text)+1)), int(columns%4))
	})
}

func TestOpenQuoteIsGivenUpWithoutWaitingForTheEnd(t *testing.T) {
	c := &Scanner{Delimiter: ',', Newline: '\n', Columns: 2}
	size, _, err := c.Split("a,\"b\n"+strings.Repeat("c,d\n", maxSwallowed), false)
	if size != 5 || !errors.Is(err, ErrQuote) {
		t.Fatalf("got %d, %v", size, err)
	}
}

func FuzzAppendCell(f *testing.F) {
	f.Add(" a,\"b\"\n")
	f.Fuzz(func(t *testing.T, cell string) {
		c := &Scanner{Delimiter: ',', Newline: '\n'}
		_, _, err := c.Split(string(AppendCell([]byte("x,"), cell, ','))+"\n", true)
		if want := []string{"x", strings.ReplaceAll(cell, "\r\n", "\n")}; err != nil || !slices.Equal(c.Cells, want) {
			t.Fatalf("%q came back as %q, %v", cell, c.Cells, err)
		}
	})
}

func TestClassifyAgreesWithALoop(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		text := []byte(strings.Repeat("a", stride))
		for range random.IntN(8) {
			text[random.IntN(stride)] = ",;\n\r\"\xac\x00-"[random.IntN(8)]
		}
		delimiter, newline := ",;"[random.IntN(2)], "\n\r"[random.IntN(2)]
		var wantDelimiters, wantStops uint64
		for i, b := range text {
			switch b {
			case delimiter:
				wantDelimiters |= 1 << i
			case newline, '"':
				wantStops |= 1 << i
			}
		}
		for _, f := range []func(string, byte, byte) (uint64, uint64){classify, classifyByWords} {
			if delimiters, stops := f(string(text), delimiter, newline); delimiters != wantDelimiters || stops != wantStops {
				t.Fatalf("%q gives %b and %b", text, delimiters, stops)
			}
		}
	}
}

func TestEachSpecialByteNeedsQuotesAnywhere(t *testing.T) {
	for size := 1; size < 12; size++ {
		for at := range size {
			for b := range 256 {
				cell := []byte(strings.Repeat("a", size))
				cell[at] = byte(b)
				want := strings.IndexByte("|\"\n\r;\t,", byte(b)) >= 0 || b == ' ' && (at == 0 || at == size-1)
				if got := needsQuotes(string(cell), '|'); got != want {
					t.Fatalf("%q: got %t", cell, got)
				}
			}
		}
	}
}

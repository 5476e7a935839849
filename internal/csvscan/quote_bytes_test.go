package csvscan

import (
	"strings"
	"testing"
)

func TestASpecialByteIsFoundAtEveryPlace(t *testing.T) {
	for b := range 256 {
		for at := 1; at < 19; at++ {
			cell := []byte("abcdefgh\xffjklmnopqrst")
			cell[at] = byte(b)
			if got, want := needsQuotes(string(cell), ','), strings.IndexByte("\"\n\r;\t,", byte(b)) >= 0; got != want {
				t.Errorf("%q needs quotes: %t, want %t", cell, got, want)
			}
		}
	}
}

package hugepage

import (
	"slices"
	"testing"
)

func TestMakeGivesZerosOfEverySize(t *testing.T) {
	for _, n := range []int{0, 1, pageBytes / 24, pageBytes / 4} {
		if table := Make[[3]int64](n); !slices.Equal(table, make([][3]int64, n)) {
			t.Errorf("a table of %d has length %d, or is not zero", n, len(table))
		}
	}
	if table := Make[struct{}](pageBytes); len(table) != pageBytes {
		t.Errorf("a table of empty elements has length %d", len(table))
	}
}

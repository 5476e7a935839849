package prefetch

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

func TestLineChangesNothingAndNeverFaults(t *testing.T) {
	value := 7
	Line(unsafe.Pointer(&value))
	Line(nil)
	texts := []string{"", "text"}
	Texts(&texts[0], unsafe.Sizeof(""), len(texts))
	Texts(nil, 0, 0)
	Lines(nil, unsafe.Pointer(&value))
	if value != 7 {
		t.Errorf("the value became %d", value)
	}
}

func TestRowsChangesNothingForAnyCountOrWidth(t *testing.T) {
	const chunkBits, chunkCount = 4, 3
	for _, stride := range []int{1, 24, line, 5 * line} {
		var memory [chunkCount][]byte
		var chunks []unsafe.Pointer
		for i := range memory {
			memory[i] = slices.Repeat([]byte{7}, stride<<chunkBits)
			chunks = append(chunks, unsafe.Pointer(&memory[i][0]))
		}
		for _, count := range []int{0, 1, 2*Stride + 1, len(Burst{}), 2*len(Burst{}) + 1} {
			rows := make([]int32, count)
			for i := range rows {
				rows[i] = int32(i%(chunkCount<<chunkBits+1) - 1)
			}
			Rows(chunks, chunkBits, uintptr(stride), rows)
		}
		for _, chunk := range memory {
			if slices.Min(chunk) != 7 || slices.Max(chunk) != 7 {
				t.Errorf("rows of %d bytes were changed", stride)
			}
		}
	}
}

func TestAheadGivesEachItemOnceAndBeforeItsTurn(t *testing.T) {
	for count := range 5 * Stride {
		for strides := 1; strides <= 2; strides++ {
			items := rand.Perm(count)
			var given []int
			for reached := 0; reached < count; reached += Stride {
				given = append(given, Ahead(items, reached, strides)...)
				if len(given) < min(reached+Stride, count) {
					t.Fatalf("at item %d of %d, only %d were given", reached, count, len(given))
				}
			}
			if !slices.Equal(given, items) {
				t.Fatalf("got %v, want %v", given, items)
			}
		}
	}
}

func TestStringsOfLooksIntoStructsButNotBehindPointers(t *testing.T) {
	type name string
	var value struct {
		count   int
		pointer *string
		first   string
		inner   struct {
			flag   bool
			second name
		}
	}
	got := stringsIn(value)
	if want := []uintptr{unsafe.Offsetof(value.first), unsafe.Offsetof(value.inner) + unsafe.Offsetof(value.inner.second)}; !slices.Equal(got, want) {
		t.Errorf("got offsets %v, want %v", got, want)
	}
}

func stringsIn[T any](T) []uintptr { return StringsOf[T]() }

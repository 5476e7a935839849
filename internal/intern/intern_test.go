package intern

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// The texts differ little, have every size, and overfill the cache.
func TestGetReturnsWhatBelongsToTheText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	copies, spellings := Cache{}, Cache{Spell: func(text string) string { return "<" + text + ">" }}
	for range 8 * mostShort {
		text := []byte(strings.Repeat("\x00", random.IntN(2*longestShort)))
		for range min(len(text), random.IntN(4)) {
			text[random.IntN(len(text))] = byte(random.IntN(16))
		}
		want := string(text)
		copies.resting = 0
		if copied, spelled := copies.Get(want), spellings.Get(want); copied != want || spelled != "<"+want+">" {
			t.Fatalf("%q became %q and %q", want, copied, spelled)
		}
	}
}

func TestARepeatedTextCostsNoAllocation(t *testing.T) {
	var c Cache
	for _, size := range []int{1, 5, longestShort, 100} {
		text := strings.Repeat("a", size)
		if allocations := testing.AllocsPerRun(10, func() { c.Get(text) }); allocations > 0 {
			t.Errorf("%d bytes: %v allocations", size, allocations)
		}
	}
}

func TestACacheThatSeldomHitsRestsAndComesBack(t *testing.T) {
	for _, format := range []string{"%d", "%036d"} {
		spelt := 0
		c := Cache{Spell: func(text string) string { spelt++; return text + "!" }}
		for i := 0; c.resting == 0; i++ {
			if c.Get(fmt.Sprintf(format, i)); i > 2*mostLongBytes/64 {
				t.Fatalf("%s: unique texts never put the cache to rest", format)
			}
		}
		repeated, rest := fmt.Sprintf(format, -1), c.resting
		spelt = 0
		for range rest + 100 {
			if got := c.Get(repeated); got != repeated+"!" {
				t.Fatalf("%q became %q", repeated, got)
			}
		}
		if spelt != rest+1 {
			t.Errorf("%s: spelt %d times after a rest of %d", format, spelt, rest)
		}
	}
}

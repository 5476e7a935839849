package pebble

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAnyKeyFindsTheFirstPageFromIt(t *testing.T) {
	d, _ := openForTest(t)
	for seed := range uint64(200) {
		dice := rand.New(rand.NewPCG(seed, 3))
		// Keys share long runs, are the start of one another, and hold the bytes that pad a word.
		stems := [][]byte{nil, bytes.Repeat([]byte{0xff}, dice.IntN(20)), make([]byte, dice.IntN(20)), []byte("a long start that many keys share")}
		stems, longest := stems[dice.IntN(len(stems)):], 1+dice.IntN(14)
		randomKey := func() []byte {
			key := slices.Clone(stems[dice.IntN(len(stems))])
			for range dice.IntN(longest) {
				key = append(key, []byte{0, 1, 0xff}[dice.IntN(3)])
			}
			return key
		}
		keys := make([][]byte, dice.IntN(1<<dice.IntN(9)))
		for i := range keys {
			keys[i] = randomKey()
		}
		slices.SortFunc(keys, bytes.Compare)
		keys = slices.CompactFunc(keys, bytes.Equal)
		page := func(i int) []byte { return append(bytes.Repeat([]byte{'p'}, 1+i*37%100), keys[i]...) }
		table, err := d.Write(func(yield func(key, page []byte) bool) {
			for i := 0; i < len(keys) && yield(keys[i], page(i)); i++ {
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		for range 100 {
			from := randomKey()
			from = from[:min(dice.IntN(4*len(from)+1), len(from))]
			var want []byte
			if i, _ := slices.BinarySearchFunc(keys, from, bytes.Compare); i < len(keys) {
				want = page(i)
			}
			if got, err := table.Read(nil, from, 0); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("seed %d: read %q from %q, want %q: %v", seed, got, from, want, err)
			}
		}
	}
}

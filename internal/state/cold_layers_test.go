package state_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/state"
)

// putLayers gives some keys, in order, a further entry each.
func putLayers(cold *state.Cold, keys []string, entry string) {
	cold.Put(state.Leaving{
		Count: len(keys),
		Slot:  func(i int) state.Slot { return state.Slot(i) },
		Key:   func(i int) []byte { return []byte(keys[i]) },
		Entry: func(dst []byte, _ int) ([]byte, error) { return append(dst, entry...), nil },
	})
}

func TestLayersKeepTheirOrder(t *testing.T) {
	joined := false
	for seed := range uint64(20) {
		dice := rand.New(rand.NewPCG(seed, 2))
		spill, onDisk := newSpill(t, 1<<dice.IntN(17), nil)
		// An entry starts with a plus. Combining turns all but the first into commas, and marks the result.
		cold := spill.NewLayers(func(dst, entries []byte) []byte {
			return fmt.Appendf(dst, "+!%s", strings.ReplaceAll(string(entries[1:]), "+", ","))
		})
		plain := func(entries string) string {
			if strings.LastIndex(entries, "+!") > 0 {
				t.Fatalf("seed %d: %q was combined without its oldest layer", seed, entries)
			}
			return strings.NewReplacer("!", "", ",", "+").Replace(entries)
		}
		twin, keys := map[string]string{}, 1+dice.IntN(1<<(3+dice.IntN(10)))
		for round := range 100 {
			fresh := map[string]bool{}
			for range []int{dice.IntN(6), keys}[(50-round%50)/50] {
				fresh[fmt.Sprint(dice.IntN(keys))] = true
			}
			for key := range fresh {
				twin[key] += fmt.Sprint("+", round)
			}
			putLayers(cold, slices.Sorted(maps.Keys(fresh)), fmt.Sprint("+", round))
			for range dice.IntN(3) {
				key, taken := fmt.Sprint(dice.IntN(keys)), ""
				cold.Expect([]byte(key))
				for older := range cold.TakeLayers([]byte(key)) {
					taken = string(older) + taken
				}
				if plain(taken) != twin[key] {
					t.Fatalf("seed %d: took %q for %s, want %q", seed, taken, key, twin[key])
				}
				delete(twin, key)
			}
			if round%10 != 9 {
				continue
			}
			scanned, records, size := map[string]string{}, 0, 0
			for cursor := cold.Scan(1); cursor.Next(); records++ {
				scanned[string(cursor.Key)] += string(cursor.Entry)
				size, joined = size+len(cursor.Entry), joined || strings.Count(string(cursor.Entry), "+") > 1
			}
			if !maps.EqualFunc(scanned, twin, func(got, want string) bool { return plain(got) == want }) || cold.Len() != records || onDisk.Load() != int64(size) {
				t.Fatalf("seed %d: holds %d in %d bytes: %v, want %v", seed, cold.Len(), onDisk.Load(), scanned, twin)
			}
		}
	}
	if !joined {
		t.Error("no merge left out an older run")
	}
}

func TestLayersTakeAboutTwiceTheRoomOfTheirKeysAtMost(t *testing.T) {
	const keys, each = 20_000, 1000
	spill, onDisk := newSpill(t, 1<<20, nil)
	cold := spill.NewLayers(func(dst, entries []byte) []byte { return append(dst, entries[0]) })
	dice := rand.New(rand.NewPCG(1, 3))
	for pass := range 6 {
		for some := range slices.Chunk(dice.Perm(keys), each) {
			var names []string
			for _, key := range some {
				names = append(names, fmt.Sprint(key))
			}
			putLayers(cold, slices.Sorted(slices.Values(names)), "x")
			if onDisk.Load() > 5*keys/2 {
				t.Fatalf("pass %d: %d layers for %d keys", pass, onDisk.Load(), keys)
			}
		}
		if got := cold.Keys(); got < keys*8/10 || got > keys*12/10 || pass == 0 && got != keys {
			t.Errorf("pass %d: %d keys, want %d", pass, got, keys)
		}
	}
}

package state

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTableAgainstMap(t *testing.T) {
	for _, keys := range []int{5, 300, 30_000} {
		checkTable(t, keys, func(n int) int { return n * 1_000_003 })
		checkTable(t, keys, func(n int) string { return fmt.Sprint("key ", n) })
		checkTable(t, keys, func(n int) float64 { return float64(n - keys/4) })
	}
}

func checkTable[K cmp.Ordered](t *testing.T, keyCount int, keyOf func(int) K) {
	t.Helper()
	random, table, model := rand.New(rand.NewPCG(3, 4)), NewTable[K, int](), map[K]int{}
	for step := 1; step < 600; step++ {
		keys := make([]K, random.IntN(1<<random.IntN(10)))
		for i := range keys {
			keys[i] = keyOf(random.IntN(keyCount))
		}
		slots, before := make([]Slot, len(keys)), len(model)
		added := table.InsertAll(keys, slots, nil)
		for i, key := range keys {
			if table.Key(slots[i]) != key || table.Find(key) != slots[i] || *table.Values().At(slots[i]) != model[key] {
				t.Fatalf("step %d: key %v has the slot of %v, with %d", step, key, table.Key(slots[i]), *table.At(slots[i]))
			}
			*table.At(slots[i]), model[key] = step, step
		}
		if table.Len() != len(model) || len(added) != len(model)-before {
			t.Fatalf("step %d: %d keys and %d new ones, want %d and %d", step, table.Len(), len(added), len(model), len(model)-before)
		}
		gone := slices.Compact(slices.Sorted(slices.Values(slots[:len(slots)/3])))
		if step%40 == 0 { // most keys leave at once, as when a window closes
			gone = slices.DeleteFunc(slices.Collect(table.Slots()), func(Slot) bool { return random.IntN(8) == 0 })
		}
		for _, slot := range gone {
			delete(model, table.Key(slot))
		}
		table.RemoveAll(gone)
		if step == 100 {
			table.Clear()
			clear(model)
		}
	}
	var sorted []K
	for _, slot := range table.Sorted() {
		sorted = append(sorted, table.Key(slot))
	}
	if !slices.Equal(sorted, slices.Sorted(maps.Keys(model))) {
		t.Errorf("the %d sorted keys differ from the map's %d", len(sorted), len(model))
	}
}

func TestKeysWithOneHashStayApart(t *testing.T) {
	table := NewTable[string, struct{}]()
	a, b, c := table.AddHashed("a", 7), table.AddHashed("b", 7), table.AddHashed("c", 7)
	table.Remove(a)
	slots := make([]Slot, 3)
	table.guess([]string{"a", "b", "c"}, []uint64{7, 7, 7}, slots)
	if table.FindHashed("a", 7) != Absent || table.FindHashed("c", 7) != c || !slices.Equal(slots, []Slot{Absent, b, Absent}) {
		t.Errorf("the guesses are %v", slots)
	}
}

func TestKeysThatCrowdAFewBucketsAreFound(t *testing.T) {
	for seed := range uint64(40) {
		random, table, model := rand.New(rand.NewPCG(seed, 5)), NewTable[int, struct{}](), map[int]Slot{}
		// Five homes, the last bucket among them, and many keys with one tag.
		hash := func(key int) uint64 { return uint64(key%3)<<56 | uint64(key%5-2)<<40>>8 }
		for range 2000 {
			key := random.IntN(2 << (seed % 8))
			want, held := model[key]
			got, added := table.insert(key, hash(key))
			if added == held || held && got != want || table.FindHashed(key, hash(key)) != got {
				t.Fatalf("seed %d: key %d is in slot %d, added %v; want %d, held %v", seed, key, got, added, want, held)
			}
			model[key] = got
			if held {
				table.Remove(got)
				delete(model, key)
			}
		}
	}
}

func TestAllNaNsAreOneKey(t *testing.T) {
	table, slots := NewTable[float64, struct{}](), make([]Slot, 3)
	table.Insert(math.NaN())
	if table.InsertAll([]float64{-math.NaN(), 1, math.NaN()}, slots, nil); table.Len() != 2 || slots[0] != slots[2] {
		t.Errorf("%d keys in the slots %v", table.Len(), slots)
	}
}

func TestAColumnKeepsItsValuesAsItGrows(t *testing.T) {
	var column Column[string]
	for slot := Slot(0); slot < 3*chunkLen; slot += 1 + slot/50 {
		*column.Cover(slot) = fmt.Sprint(slot)
	}
	for slot := Slot(0); slot < 3*chunkLen; slot += 1 + slot/50 {
		if got := *column.At(slot); got != fmt.Sprint(slot) || !column.Has(slot) {
			t.Fatalf("slot %d has %q", slot, got)
		}
	}
}

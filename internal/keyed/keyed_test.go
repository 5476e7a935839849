package keyed

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// checkKeys compares order, sort, hash and index with what want implies.
func checkKeys[K comparable](t *testing.T, draw func(*rand.Rand) K, want func(a, b K) int) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	compare, sorter, hasher := Compare[K](), NewSorter[K](), NewHasher[K]()
	for _, n := range []int{0, 1, 30, 2000} {
		keys, order := make([]K, n), make([]int32, n)
		for i := range keys {
			keys[i], order[i] = draw(random), int32(i)
		}
		slices.SortStableFunc(order, func(a, b int32) int { return want(keys[a], keys[b]) })
		if !slices.Equal(sorter.Order(keys), order) {
			t.Fatalf("%d keys of type %T are sorted wrongly", n, keys)
		}
		var index Index[K]
		hashes, distinct := make([]uint64, n), 0
		hasher.HashAll(keys, hashes)
		for i, at := range order {
			a, b := keys[at], keys[random.IntN(n)]
			if compare(a, b) != want(a, b) || Equal(a, b) != (want(a, b) == 0) {
				t.Fatalf("compare(%v, %v) = %d, want %d", a, b, compare(a, b), want(a, b))
			}
			if i == 0 || want(a, keys[order[i-1]]) != 0 {
				distinct++
			}
			index.Put(a, hasher.Hash(a), at)
		}
		found := make([]int32, n)
		index.Lookup(keys, hashes, found)
		for i, at := range found {
			if at == Absent || want(keys[i], keys[at]) != 0 || index.Len() != distinct {
				t.Fatalf("key %v found as %d among %d keys, want %d keys", keys[i], at, index.Len(), distinct)
			}
		}
	}
}

func drawFloat(r *rand.Rand) float64 {
	return []float64{math.NaN(), -math.NaN(), 0, math.Copysign(0, -1), math.Inf(-1), math.Inf(1), r.NormFloat64()}[r.IntN(7)]
}

func drawText(r *rand.Rand) string {
	text := strings.Repeat("prefix-", r.IntN(3))
	for range r.IntN(10) {
		text += []string{"\x00", "a", "\xff"}[r.IntN(3)]
	}
	return text
}

func TestKeyTypes(t *testing.T) {
	checkKeys(t, func(r *rand.Rand) int64 { return int64(r.Uint64()) >> r.IntN(64) }, cmp.Compare)
	checkKeys(t, func(r *rand.Rand) int8 { return int8(r.Uint32()) }, cmp.Compare)
	checkKeys(t, (*rand.Rand).Uint32, cmp.Compare)
	checkKeys(t, drawFloat, cmp.Compare)
	checkKeys(t, drawText, cmp.Compare)
	checkKeys(t, func(*rand.Rand) struct{} { return struct{}{} }, func(_, _ struct{}) int { return 0 })
	checkKeys(t, func(r *rand.Rand) time.Time { return time.Unix(r.Int64N(9)-4, r.Int64N(9)).UTC() }, time.Time.Compare)

	type padded struct {
		small uint8
		bytes [3]uint8
		_     int32
		flag  uint8
		wide  int64
		text  string
	}
	checkKeys(t, func(r *rand.Rand) padded {
		return padded{small: uint8(r.IntN(2)), bytes: [3]uint8{2: uint8(r.IntN(2))}, flag: uint8(r.IntN(2)), wide: r.Int64N(3) - 1, text: drawText(r)}
	}, func(a, b padded) int {
		return cmp.Or(cmp.Compare(a.small, b.small), slices.Compare(a.bytes[:], b.bytes[:]), cmp.Compare(a.flag, b.flag), cmp.Compare(a.wide, b.wide), cmp.Compare(a.text, b.text))
	})
	checkKeys(t, drawID, cmp.Compare)

	type record struct {
		text string
		pair [2]int16
		real float32
	}
	checkKeys(t, func(r *rand.Rand) record {
		return record{drawText(r), [2]int16{int16(r.IntN(3) - 1), int16(r.IntN(2))}, float32(drawFloat(r))}
	}, func(a, b record) int {
		return cmp.Or(cmp.Compare(a.text, b.text), slices.Compare(a.pair[:], b.pair[:]), cmp.Compare(a.real, b.real))
	})

	checkKeys(t, func(r *rand.Rand) any { return []any{drawFloat(r), drawText(r)}[r.IntN(2)] }, func(a, b any) int {
		x, aText := a.(string)
		y, bText := b.(string)
		f, _ := a.(float64)
		g, _ := b.(float64)
		switch {
		case aText == bText:
			return cmp.Or(cmp.Compare(x, y), cmp.Compare(f, g))
		case aText:
			return 1
		default:
			return -1
		}
	})
}

func TestPointersGoByContentButStayDistinct(t *testing.T) {
	compare, one, twin, two := Compare[*int](), new(1), new(1), new(2)
	if compare(nil, one) >= 0 || compare(two, one) <= 0 || compare(one, twin) == 0 || compare(one, one) != 0 {
		t.Error("pointers are in the wrong order")
	}
}

func TestIndexAgainstMap(t *testing.T) {
	for _, keys := range []int{5, 300, 30_000} {
		checkIndex(t, keys, func(n int) int { return n })
		checkIndex(t, keys, func(n int) int { return n * 1_000_003 })
		checkIndex(t, keys, func(n int) int32 { return int32(n - keys/4) })
		checkIndex(t, keys, func(n int) float64 { return float64(n) })
	}
}

// checkIndex covers close, scattered and mixed keys, by how keyOf spreads them.
func checkIndex[K comparable](t *testing.T, keys int, keyOf func(int) K) {
	t.Helper()
	random, hasher := rand.New(rand.NewPCG(3, 4)), NewHasher[K]()
	var index Index[K]
	model := map[K]int32{}
	for step := range int32(50_000) {
		key := keyOf(random.IntN(keys))
		want, held := model[key]
		if !held {
			want = Absent
		}
		var looked [1]int32
		index.Lookup([]K{key}, []uint64{hasher.Hash(key)}, looked[:])
		if got := index.Get(key, hasher.Hash(key)); got != want || looked[0] != want || index.Len() != len(model) {
			t.Fatalf("step %d: key %v has %d and %d, want %d", step, key, got, looked[0], want)
		}
		switch {
		case step == 10_000:
			index.Clear()
			clear(model)
		case random.IntN(3) == 0:
			index.Delete(key, hasher.Hash(key))
			delete(model, key)
		default:
			index.Put(key, hasher.Hash(key), step)
			model[key] = step
		}
	}
	if all := maps.Collect(index.All()); !maps.Equal(all, model) {
		t.Errorf("All gave %d keys, want %d", len(all), len(model))
	}
}

package keyed

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// checkKeys compares order, sort and hash with what want implies.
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
		hashes := make([]uint64, n)
		hasher.HashAll(keys, hashes)
		for i, at := range order {
			a, b := keys[at], keys[random.IntN(n)]
			if compare(a, b) != want(a, b) || Equal(a, b) != (want(a, b) == 0) {
				t.Fatalf("compare(%v, %v) = %d, want %d", a, b, compare(a, b), want(a, b))
			}
			if previous := order[max(i-1, 0)]; hashes[at] != hasher.Hash(a) || want(a, keys[previous]) == 0 && hashes[at] != hashes[previous] {
				t.Fatalf("the key %v has two hashes", a)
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

func TestIdenticalKeysAreEqualAndHaveTheSameWords(t *testing.T) {
	text := strings.Repeat("key", 2)
	same, copied, shorter := text, strings.Clone(text), text[:3]
	if !Identical(&text, &same) || Identical(&text, &copied) || Identical(&text, &shorter) {
		t.Error("only a string with the same memory and length is identical")
	}
	if a, b := [3]int{1, 2, 3}, [3]int{1, 2, 4}; Identical(&a, &b) {
		t.Error("longer keys were compared by their first words")
	}
	if nan := [2]float64{math.NaN(), 1}; !Identical(&nan, &nan) || !Equal(nan, nan) {
		t.Error("a NaN is the same key as itself")
	}
}

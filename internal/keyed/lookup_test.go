package keyed

import (
	"math/rand/v2"
	"testing"
)

func TestLookupEqualsGet(t *testing.T) {
	for _, count := range []int{0, 3, 40, 700, 6000, 20_000} {
		random := rand.New(rand.NewPCG(uint64(count), 2))
		// Few distinct hashes make long probes, and different keys with one tag.
		hash := func(key int64) uint64 { return mix(uint64(key % int64(count/2+1))) }
		var index Index[int64]
		keys := make([]int64, count+300)
		for i := range keys {
			if keys[i] = random.Int64N(1 << random.IntN(50)); i < count {
				index.Put(keys[i], hash(keys[i]), int32(i))
			}
		}
		hashes, values := make([]uint64, len(keys)), make([]int32, len(keys))
		for i, key := range keys {
			hashes[i] = hash(key)
		}
		index.Lookup(keys, hashes, values)
		for i, key := range keys {
			if want := index.Get(key, hashes[i]); values[i] != want {
				t.Fatalf("%d keys: key %d gives %d, want %d", count, key, values[i], want)
			}
		}
	}
}

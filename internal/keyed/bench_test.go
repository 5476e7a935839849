package keyed

import (
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"testing"
)

func drawID(r *rand.Rand) string {
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<16), r.IntN(1<<16), r.Int64N(1<<48))
}

func drawMany[K any](count int, draw func(*rand.Rand) K) []K {
	random, keys := rand.New(rand.NewPCG(1, 1)), make([]K, count)
	for i := range keys {
		keys[i] = draw(random)
	}
	return keys
}

// eachBlock gives work one block of keys at a time, b.N keys in all.
func eachBlock[K any](b *testing.B, keys []K, work func(block []K)) {
	for i := 0; i < b.N; i += hashBlock {
		work(keys[i%len(keys):][:hashBlock])
	}
}

func benchmarkHash[K comparable](b *testing.B, name string, draw func(*rand.Rand) K) {
	keys, hasher, hashes := drawMany(1024, draw), NewHasher[K](), make([]uint64, hashBlock)
	b.Run(name+"/HashAll", func(b *testing.B) { eachBlock(b, keys, func(block []K) { hasher.HashAll(block, hashes) }) })
	b.Run(name+"/maphash", func(b *testing.B) {
		eachBlock(b, keys, func(block []K) {
			for i, key := range block {
				hashes[i] = maphash.Comparable(seed, key)
			}
		})
	})
}

func BenchmarkHash(b *testing.B) {
	type textAndNumber struct {
		text   string
		number int
	}
	benchmarkHash(b, "int", (*rand.Rand).Int64)
	benchmarkHash(b, "id", drawID)
	benchmarkHash(b, "two ints", func(r *rand.Rand) [2]int { return [2]int{r.Int(), r.Int()} })
	benchmarkHash(b, "id and int", func(r *rand.Rand) textAndNumber { return textAndNumber{drawID(r), r.Int()} })
}

func benchmarkSort[K comparable](b *testing.B, name string, draw func(*rand.Rand) K) {
	for _, count := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprintf("%s/%d", name, count), func(b *testing.B) {
			keys, sorter := drawMany(max(count, 20_000), draw), NewSorter[K]()
			rand.New(rand.NewPCG(5, 6)).Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
			for i := 0; b.Loop(); i += count {
				sorter.Order(keys[i%len(keys):][:count])
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/key")
		})
	}
}

func BenchmarkSort(b *testing.B) {
	benchmarkSort(b, "small int", func(r *rand.Rand) int { return r.IntN(1_000_000) })
	benchmarkSort(b, "int", (*rand.Rand).Int64)
	benchmarkSort(b, "id", drawID)
}

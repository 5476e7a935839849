package state

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/hugepage"
)

// filter is a Bloom filter. A key sets six bits of one word, so a test costs one cache miss.
type filter []uint64

// newFilter gives each key two bytes, or fewer as all filters near their share of the memory.
func (m *Memory) newFilter(keys int) filter {
	const keysPerWord, leastWords = 4, 1 << 17
	budget := max(m.limit/8*3/8, leastWords)
	fairShare := float64(budget) / 2 * float64(keys) / float64(m.filtered.Add(int64(keys)))
	words := 1 + max(min(int64(keys/keysPerWord), int64(fairShare), budget-m.filterWords.Load()), 0)
	m.filterWords.Add(words)
	return hugepage.Make[uint64](int(words))
}

func (m *Memory) freeFilter(f filter, keys int) {
	m.filterWords.Add(-int64(len(f)))
	m.filtered.Add(-int64(keys))
}

// keyHash is a key as filters know it.
type keyHash struct{ place, bits uint64 }

func hashOf(key []byte) keyHash {
	h := keyHash{place: xxhash.Sum64(key)}
	for shift := 0; shift < 36; shift += 6 {
		h.bits |= 1 << (h.place >> shift & 63)
	}
	return h
}

func (c *Cold) hash(key []byte) keyHash { return hashOf(key[:len(key)-c.suffix]) }

func (f filter) word(h keyHash) *uint64 {
	at, _ := bits.Mul64(h.place, uint64(len(f)))
	return &f[at]
}

func (f filter) add(h keyHash) { *f.word(h) |= h.bits }

func (f filter) mayHold(h keyHash) bool { return *f.word(h)&h.bits == h.bits }

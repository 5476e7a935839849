package state

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/hugepage"
)

// filter is a Bloom filter. A key sets two bits in each word of one block, so a test costs one cache miss.
type filter []filterBlock

type filterBlock [4]uint64

// newFilter gives each key two bytes, or fewer as all filters near their share of the memory.
func (m *Memory) newFilter(keys int) filter {
	const blockBytes, keysPerBlock, leastBlocks = 32, 16, 1 << 15
	budget := max(m.limit/8*3/blockBytes, leastBlocks)
	fairShare := float64(budget) / 2 * float64(keys) / float64(m.filtered.Add(int64(keys)))
	blocks := 1 + max(min(int64(keys/keysPerBlock), int64(fairShare), budget-m.filterBlocks.Load()), 0)
	m.filterBlocks.Add(blocks)
	return hugepage.Make[filterBlock](int(blocks))
}

func (m *Memory) freeFilter(f filter, keys int) {
	m.filterBlocks.Add(-int64(len(f)))
	m.filtered.Add(-int64(keys))
}

// keyHash is a key as filters know it.
type keyHash struct {
	place uint64
	bits  filterBlock
}

func hashOf(key []byte) keyHash {
	h := keyHash{place: xxhash.Sum64(key)}
	mixed := bits.RotateLeft64(h.place, 32) * 0x9E3779B97F4A7C15 // the place has used up the high bits
	for i := range h.bits {
		h.bits[i], mixed = 1<<(mixed>>58)|1<<(mixed>>52&63), mixed<<12
	}
	return h
}

func (c *Cold) hash(key []byte) keyHash { return hashOf(key[:len(key)-c.suffix]) }

func (f filter) block(place uint64) *filterBlock {
	at, _ := bits.Mul64(place, uint64(len(f)))
	return &f[at]
}

func (f filter) addAll(hashes []keyHash) {
	for i := range hashes {
		b, bits := f.block(hashes[i].place), &hashes[i].bits
		*b = filterBlock{b[0] | bits[0], b[1] | bits[1], b[2] | bits[2], b[3] | bits[3]}
	}
}

func (f filter) mayHold(h *keyHash) bool {
	b := f.block(h.place)
	return h.bits[0]&^b[0]|h.bits[1]&^b[1]|h.bits[2]&^b[2]|h.bits[3]&^b[3] == 0
}

package state

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/hugepage"
)

// filter is a Bloom filter. A key sets two bits in each word of one block, so a test costs one cache miss.
type filter []filterBlock

type filterBlock [4]uint64

const filterBlockBytes = 32

// newFilter gives each key two bytes, or fewer as all filters near their share of the memory.
func (m *Memory) newFilter(keys int) filter {
	const leastBytes = 1 << 20
	budget := max(m.limit/8*3, leastBytes)
	fairShare := float64(budget) / 2 * float64(keys) / float64(m.filtered.Add(int64(keys)))
	blocks := 1 + max(min(2*int64(keys), int64(fairShare), budget-m.filterBytes.Load()-m.cached.Load()), 0)/filterBlockBytes
	m.filterBytes.Add(blocks * filterBlockBytes)
	return hugepage.Make[filterBlock](int(blocks))
}

func (m *Memory) freeFilter(f filter, keys int) {
	m.filterBytes.Add(-int64(len(f)) * filterBlockBytes)
	m.filtered.Add(-int64(keys))
}

// keyHash is a key as filters know it.
type keyHash struct {
	place uint64
	bits  filterBlock
}

func hashOf(key []byte) *keyHash { return new(keyHash).set(key) }

func (h *keyHash) set(key []byte) *keyHash {
	h.place = xxhash.Sum64(key)
	rest := h.place * 0x9E3779B97F4A7C15 >> 16 // the high bits of place choose the block
	for i := range h.bits {
		h.bits[i], rest = 1<<(rest&63)|1<<(rest>>6&63), rest>>12
	}
	return h
}

func (f filter) block(h *keyHash) *filterBlock {
	at, _ := bits.Mul64(h.place, uint64(len(f)))
	return &f[at]
}

// addTo takes a key with its suffix.
func (c *Cold) addTo(f filter, key []byte) {
	h := hashOf(key[:len(key)-c.suffix])
	for i, b := 0, f.block(h); i < len(b); i++ {
		b[i] |= h.bits[i]
	}
}

func (f filter) mayHold(h *keyHash) bool {
	b := f.block(h)
	return h.bits[0]&^b[0]|h.bits[1]&^b[1]|h.bits[2]&^b[2]|h.bits[3]&^b[3] == 0
}

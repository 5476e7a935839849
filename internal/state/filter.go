package state

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// filter is a Bloom filter that grows by adding layers. A key sets six bits of one word of one
// layer, so a test costs a cache miss for each layer, where the disk's own filters cost microseconds.
type filter struct {
	memory *Memory
	layers [][]uint64
	// added counts the keys, and room says how many more the last layer is meant for.
	added, room int64
}

const keysPerWord = 4

// reserve does nothing once all filters have used their memory. The last layer then gets fuller.
func (f *filter) reserve(keys int) {
	if f.room >= int64(keys) && len(f.layers) > 0 {
		return
	}
	words := max(int64(keys), f.added)/keysPerWord + 1
	if spare := (f.memory.limit/4 - f.memory.filters.Load()) / 8; words > spare {
		if len(f.layers) > 0 {
			return
		}
		words = max(spare, 1)
	}
	f.memory.filters.Add(8 * words)
	f.layers, f.room = append(f.layers, make([]uint64, words)), words*keysPerWord
}

func (f *filter) clear() {
	for _, layer := range f.layers {
		f.memory.filters.Add(-8 * int64(len(layer)))
	}
	*f = filter{memory: f.memory}
}

func filterBits(hash uint64) (mask uint64) {
	for range 6 {
		mask, hash = mask|1<<(hash&63), hash>>6
	}
	return mask
}

func wordOf(layer []uint64, hash uint64) *uint64 {
	at, _ := bits.Mul64(hash, uint64(len(layer)))
	return &layer[at]
}

func (f *filter) add(key []byte) {
	hash := xxhash.Sum64(key)
	*wordOf(f.layers[len(f.layers)-1], hash) |= filterBits(hash)
	f.added, f.room = f.added+1, f.room-1
}

func (f *filter) mayHold(key []byte) bool {
	hash := xxhash.Sum64(key)
	mask, found := filterBits(hash), false
	for _, layer := range f.layers {
		found = *wordOf(layer, hash)&mask == mask || found
	}
	return found
}

package keyed

import (
	"unsafe"

	"github.com/weir/weir/internal/prefetch"
)

// lookupBlock is how many keys are probed together; a byte numbers them.
const lookupBlock = 256

// Lookup does [Index.Get] for many keys, much faster.
func (x *Index[K]) Lookup(keys []K, hashes []uint64, values []int32) {
	if x.used == 0 {
		for i := range keys {
			values[i] = Absent
		}
		return
	}
	if len(x.buckets) <= smallIndex && x.used <= len(x.buckets)/sparse {
		x.lookupSparse(keys, hashes, values)
	} else {
		for from := 0; from < len(keys); from += lookupBlock {
			to := min(from+lookupBlock, len(keys))
			x.findTags(hashes[from:to], values[from:to])
			for _, offset := range x.texts.offsets {
				x.touchTexts(values[from:to], offset)
			}
			x.confirm(keys[from:to], hashes[from:to], values[from:to])
		}
	}
}

// lookupSparse serves buckets that are in the cache, with nearly every key in its home.
func (x *Index[K]) lookupSparse(keys []K, hashes []uint64, values []int32) {
	buckets, mask := x.buckets, uint32(len(x.buckets)-1)
	hashes, values = hashes[:len(keys)], values[:len(keys)]
	for n, key := range keys {
		tag, value := tagOf(hashes[n]), Absent
		for i := tag & mask; buckets[i].tag != 0; i = (i + 1) & mask {
			if b := &buckets[i]; b.tag == tag && (b.key == key || Equal(b.key, key)) {
				value = b.value
				break
			}
		}
		values[n] = value
	}
}

// findTags finds for each hash the first bucket that has its tag or is empty.
// It probes one step for every hash, then another for those that need it, and so
// on. No branch then depends on a bucket, so cache misses overlap and nothing is mispredicted.
func (x *Index[K]) findTags(hashes []uint64, places []int32) {
	buckets, mask, places := x.buckets, uint32(len(x.buckets)-1), places[:len(hashes)]
	var (
		pending [lookupBlock]uint8
		found   [lookupBlock]uint32
	)
	for n, hash := range hashes {
		home := tagOf(hash) & mask
		places[n], found[uint8(n)] = int32(home), buckets[home].tag
	}
	left := 0
	for n, hash := range hashes {
		pending[uint8(left)] = uint8(n)
		left += passesBy(found[uint8(n)], tagOf(hash))
	}
	for left > 0 {
		round := pending[:left]
		for _, n := range round {
			place := uint32(places[n]+1) & mask
			places[n], found[n] = int32(place), buckets[place].tag
		}
		left = 0
		for _, n := range round {
			pending[uint8(left)] = n
			left += passesBy(found[n], tagOf(hashes[n]))
		}
	}
}

// passesBy is 1 if a search for the wanted tag must go past a bucket with this one, and otherwise 0.
func passesBy(tag, wanted uint32) int {
	// Every tag but that of an empty bucket has its top bit set.
	differs := tag ^ wanted
	return int((differs | -differs) & tag >> 31)
}

// touchTexts loads both ends of a string in the key of each bucket. A loop that
// only loads overlaps more cache misses than one that compares.
//
//go:noinline
func (x *Index[K]) touchTexts(places []int32, offset uintptr) (sum byte) {
	buckets := x.buckets
	for _, place := range places {
		if text := *(*string)(unsafe.Add(unsafe.Pointer(&buckets[place].key), offset)); text != "" {
			sum += text[0] + text[len(text)-1]
		}
	}
	return sum
}

// confirm replaces each place from findTags with the key's value.
func (x *Index[K]) confirm(keys []K, hashes []uint64, values []int32) {
	buckets, values := x.buckets, values[:len(keys)]
	for n, key := range keys {
		switch b := &buckets[values[n]]; {
		case b.tag == 0:
			values[n] = Absent
		case b.key == key:
			values[n] = b.value
		default:
			values[n] = x.Get(key, hashes[n])
		}
	}
}

// Prefetch is a hint that the key is about to be looked up.
func (x *Index[K]) Prefetch(key K, hash uint64) {
	if x.used > 0 {
		prefetch.Line(unsafe.Pointer(&x.buckets[tagOf(hash)&uint32(len(x.buckets)-1)]))
	}
}

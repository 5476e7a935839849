package keyed

import (
	"iter"
	"math/bits"
	"unsafe"

	"github.com/weir/weir/internal/hugepage"
)

// Absent is the value of a key that an [Index] does not hold.
const Absent int32 = -1

// Index maps keys to non-negative numbers by open addressing. A bucket holds
// its key, so a lookup costs one cache miss. Every hash given to one index must
// come from one [Hasher]. The zero value is an empty index.
type Index[K comparable] struct {
	buckets []bucket[K] // a power of two, at most three quarters full
	used    int
	texts   Texts[K] // empty while the keys' strings are likely to stay in the cache
}

type bucket[K comparable] struct {
	key   K
	tag   uint32 // zero if empty; its low bits are the home bucket
	value int32
}

func tagOf(hash uint64) uint32 { return uint32(hash>>32) | 1<<31 }

// Len returns the number of keys.
func (x *Index[K]) Len() int { return x.used }

// Bytes returns the size of the index, without what keys point to.
func (x *Index[K]) Bytes() int64 {
	return int64(len(x.buckets)) * int64(unsafe.Sizeof(bucket[K]{}))
}

// probe returns the key's bucket, or the empty one where it would go.
func (x *Index[K]) probe(key K, tag uint32) uint32 {
	mask := uint32(len(x.buckets) - 1)
	for i := tag & mask; ; i = (i + 1) & mask {
		if b := &x.buckets[i]; b.tag == tag && Equal(b.key, key) || b.tag == 0 {
			return i
		}
	}
}

// Get returns a key's value, or [Absent].
func (x *Index[K]) Get(key K, hash uint64) int32 {
	if x.used == 0 {
		return Absent
	}
	if b := &x.buckets[x.probe(key, tagOf(hash))]; b.tag != 0 {
		return b.value
	}
	return Absent
}

// Put sets a key's value.
func (x *Index[K]) Put(key K, hash uint64, value int32) {
	x.makeRoom()
	tag := tagOf(hash)
	b := &x.buckets[x.probe(key, tag)]
	if b.tag == 0 {
		b.key, b.tag = key, tag
		x.used++
	}
	b.value = value
}

const (
	// smallIndex is the number of buckets up to which an index is likely to stay in the cache.
	smallIndex = 1 << 13
	// sparse is how many buckets for each key let nearly all keys lie in their home bucket.
	sparse = 8
)

// makeRoom makes room in the buckets for one more key.
func (x *Index[K]) makeRoom() {
	// A small index stays sparse, as a probe past the home bucket is mispredicted.
	size := len(x.buckets)
	if x.used >= size/4*3 || size >= 64 && size < smallIndex && x.used >= size/sparse {
		x.rehash(max(4, 2*size))
	}
}

// Reserve makes room for n more keys.
func (x *Index[K]) Reserve(n int) {
	if size := 1 << bits.Len(uint((x.used+n)/3*4+3)); n > 0 && size > len(x.buckets) {
		x.rehash(size)
	}
}

func (x *Index[K]) rehash(size int) {
	old, mask := x.buckets, uint32(size-1)
	x.buckets = hugepage.Make[bucket[K]](size)
	if size > smallIndex {
		x.texts = TextsOf[K]()
	}
	for _, b := range old {
		if b.tag != 0 {
			i := b.tag & mask
			for x.buckets[i].tag != 0 {
				i = (i + 1) & mask
			}
			x.buckets[i] = b
		}
	}
}

// Delete removes a key. It moves later keys back and leaves no tombstone, so an
// index through which keys pass does not grow.
func (x *Index[K]) Delete(key K, hash uint64) {
	if x.used == 0 {
		return
	}
	if place := x.probe(key, tagOf(hash)); x.buckets[place].tag != 0 {
		x.vacate(place)
	}
}

// vacate empties a bucket.
func (x *Index[K]) vacate(hole uint32) {
	buckets, mask := x.buckets, uint32(len(x.buckets)-1)
	for i := (hole + 1) & mask; buckets[i].tag != 0; i = (i + 1) & mask {
		if (i-buckets[i].tag)&mask >= (i-hole)&mask {
			buckets[hole], hole = buckets[i], i
		}
	}
	buckets[hole] = bucket[K]{}
	x.used--
}

// Clear removes every key. It keeps its memory unless little was in use.
func (x *Index[K]) Clear() {
	if x.used < len(x.buckets)/32 {
		x.buckets = nil
	}
	clear(x.buckets)
	x.used = 0
}

// All yields each key and value in no fixed order. The index must not change meanwhile.
func (x *Index[K]) All() iter.Seq2[K, int32] {
	return func(yield func(K, int32) bool) {
		for i := range x.buckets {
			if b := &x.buckets[i]; b.tag != 0 && !yield(b.key, b.value) {
				return
			}
		}
	}
}

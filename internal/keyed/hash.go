// Package keyed hashes, orders and sorts keys of any comparable type.
//
// Keys are the same when == says so, except that every NaN is the same as every
// other: otherwise each tuple with a NaN key would get a key of its own.
package keyed

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"reflect"
	"slices"
	"unsafe"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/prefetch"
)

// Equal reports whether two keys are the same.
func Equal[K comparable](a, b K) bool {
	return a == b || hasNaN(a) && sameEncoding(a, b)
}

// Identical reports that two keys are the same because they have the same two words, such as
// strings that share their text. It spares the call that == makes, but false says nothing.
func Identical[K comparable](a, b *K) bool {
	type words = [2]uintptr
	return unsafe.Sizeof(*a) == unsafe.Sizeof(words{}) && *(*words)(unsafe.Pointer(a)) == *(*words)(unsafe.Pointer(b))
}

// HasSpellings reports whether equal keys of a type can differ, as 0 and -0 do.
func HasSpellings[K comparable]() bool {
	return footprint.HoldsKind(reflect.TypeFor[K](), reflect.Float32, reflect.Float64, reflect.Complex64, reflect.Complex128, reflect.Interface)
}

// MustCompare panics, as a map does, on an interface that holds something that cannot
// be compared. Such a key then fails its own tuple, and not the batch that it is looked up with.
func MustCompare[K comparable](key K) { _ = hasNaN(key) }

// hasNaN is constant for types without floats or interfaces.
func hasNaN[K comparable](key K) bool {
	same := key
	return key != same
}

// seed is random, so input cannot be made to collide, and nothing that is saved or emitted may depend on a hash.
var seed = maphash.MakeSeed()

// Hasher hashes keys. All of one type agree within a process, so a hash can travel with its key.
type Hasher[K comparable] struct {
	// fields make up a key of strings and integers. Any other has none, and goes to package maphash.
	fields []hashedField
}

// hashedField is a string, or 1, 2, 4 or 8 bytes of integers, with secrets of its own.
type hashedField struct {
	leaf
	start, mask uint64
}

// NewHasher returns a hasher.
func NewHasher[K comparable]() Hasher[K] {
	var h Hasher[K]
	leaves, flat := flatten(reflect.TypeFor[K](), 0, nil)
	if !flat || slices.ContainsFunc(leaves, func(l leaf) bool { return l.kind == leafFloat }) {
		return h
	}
	for _, l := range leaves {
		// Neighbours of one size pair up, so that [16]byte is two words.
		for len(h.fields) > 0 && l.kind != leafString && l.size < 8 {
			last := h.fields[len(h.fields)-1]
			if last.size != l.size || last.offset+last.size != l.offset {
				break
			}
			l.offset, l.size, h.fields = last.offset, 2*l.size, h.fields[:len(h.fields)-1]
		}
		h.fields = append(h.fields, hashedField{l, maphash.Comparable(seed, l.offset), maphash.Comparable(seed, ^l.offset)})
	}
	return h
}

// Hash returns a key's hash. Like a map, it panics on an interface that holds
// something that cannot be compared.
func (h *Hasher[K]) Hash(key K) uint64 {
	if len(h.fields) == 0 {
		if hasNaN(key) {
			return maphash.Bytes(seed, encode(key))
		}
		return maphash.Comparable(seed, key)
	}
	return hashFields(h.fields, unsafe.Pointer(&key))
}

func hashFields(fields []hashedField, key unsafe.Pointer) (hash uint64) {
	for i := range fields {
		if field := &fields[i]; field.kind == leafString {
			hash = combine(hash, hashText(field.text(key), field.start, field.mask))
		} else {
			hash = combine(hash, mix(field.word(key)^field.start))
		}
	}
	return hash
}

// HashAll puts the hash of each key in hashes, which must be as long.
func (h *Hasher[K]) HashAll(keys []K, hashes []uint64) {
	h.HashSpaced(unsafe.SliceData(keys), unsafe.Sizeof(keys[0]), hashes[:len(keys)])
}

// HashSpaced fills hashes with those of keys that lie stride bytes apart.
func (h *Hasher[K]) HashSpaced(first *K, stride uintptr, hashes []uint64) {
	if len(h.fields) > 0 {
		hashAllFields(h.fields, hashes, unsafe.Pointer(first), stride)
		return
	}
	for i := range hashes {
		hashes[i] = h.Hash(*(*K)(unsafe.Add(unsafe.Pointer(first), uintptr(i)*stride)))
	}
}

func hashAllFields(fields []hashedField, hashes []uint64, keys unsafe.Pointer, stride uintptr) {
	fields[0].hashAll(hashes, keys, stride)
	for from := 0; len(fields) > 1 && from < len(hashes); from += hashBlock {
		var parts [hashBlock]uint64
		block := hashes[from:min(from+hashBlock, len(hashes))]
		for f := 1; f < len(fields); f++ {
			fields[f].hashAll(parts[:len(block)], unsafe.Add(keys, uintptr(from)*stride), stride)
			for i, part := range parts[:len(block)] {
				block[i] = combine(block[i], part)
			}
		}
	}
}

// hashBlock is how many keys with several fields are hashed together.
const hashBlock = 256

// combine adds a field's hash to that of the fields before it, which is zero if there are none.
func combine(hash, part uint64) uint64 { return bits.RotateLeft64(hash, 23)*spread + part }

// textBlock is how many strings are fetched together, so that their cache misses overlap.
const textBlock = 64

// hashAll hashes the field of as many keys as there are hashes.
func (f *hashedField) hashAll(hashes []uint64, keys unsafe.Pointer, stride uintptr) {
	switch l, start := f.leaf, f.start; {
	case l.kind == leafString:
		for from := 0; from < len(hashes); from += textBlock {
			block, first := hashes[from:min(from+textBlock, len(hashes))], unsafe.Add(keys, uintptr(from)*stride)
			prefetch.Texts((*string)(unsafe.Add(first, l.offset)), stride, len(block))
			for i := range block {
				block[i] = hashText(l.text(unsafe.Add(first, uintptr(i)*stride)), start, f.mask)
			}
		}
	case l.size == 8:
		for i := range hashes {
			hashes[i] = mix(load64(keys, int(l.offset)) ^ start)
			l.offset += stride
		}
	default:
		for i := range hashes {
			hashes[i] = mix(l.word(keys) ^ start)
			l.offset += stride
		}
	}
}

// hashText takes sixteen bytes to a multiplication. Both factors are masked by
// a secret, so no input can aim at making one zero.
func hashText(text string, hash, mask uint64) uint64 {
	switch p, n := unsafe.Pointer(unsafe.StringData(text)), len(text); {
	case n > 16:
		hash = fold(load64(p, 0)^mask, load64(p, 8)^hash)
		for at := 32; at < n; at += 16 {
			hash = fold(load64(p, at-16)^mask, load64(p, at-8)^hash)
		}
		hash = fold(load64(p, n-16)^mask, load64(p, n-8)^hash)
	case n >= 8:
		hash = fold(load64(p, 0)^mask, load64(p, n-8)^hash)
	case n >= 4:
		hash = fold(load32(p, 0)^mask, load32(p, n-4)^hash)
	case n > 0:
		hash = fold((uint64(text[0])<<8|uint64(text[n/2]))^mask, uint64(text[n-1])^hash)
	}
	return (hash + uint64(len(text))) * spread
}

func load64(p unsafe.Pointer, offset int) uint64 {
	return binary.NativeEndian.Uint64((*[8]byte)(unsafe.Add(p, offset))[:])
}

func load32(p unsafe.Pointer, offset int) uint64 {
	return uint64(binary.NativeEndian.Uint32((*[4]byte)(unsafe.Add(p, offset))[:]))
}

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

// spread carries a word's low bits into its high ones, which a table of keys uses.
const spread = 0xBF58476D1CE4E5B9

func mix(word uint64) uint64 { return fold(word, 0x9E3779B97F4A7C15) * spread }

// Shard maps a hash to one of n shards, by bits that a table of keys does not use.
func Shard(hash uint64, n int) int {
	return int(uint64(uint32(hash)) * uint64(n) >> 32)
}

// Pick returns, in scratch, the positions of the hashes that belong to one of n shards.
func Pick(scratch []int32, hashes []uint64, shard, n int) []int32 {
	positions, count := slices.Grow(scratch[:0], len(hashes))[:len(hashes)], 0
	for position, hash := range hashes {
		positions[count] = int32(position)
		// As a branch, this would be mispredicted.
		count += int(uint((Shard(hash, n)^shard)-1) >> (bits.UintSize - 1))
	}
	return positions[:count]
}

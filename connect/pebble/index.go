package pebble

import (
	"bytes"
	"encoding/binary"
	"sort"
)

// index finds a table's blocks by key. A search of Pebble's own index takes two cache misses for each of its steps, and this a few in all.
//
// Each block has a bound: the start of its last key, up to a few bytes past where the next block's differs.
// A key that shares the bound but lies after the block reads it in vain, which those bytes make rare.
type index struct {
	// ends has where each block ends in the table, and its bound in bounds.
	ends   []blockEnd
	bounds []byte
	// Once it is finished, shared has what all bounds started with, and words the first eight bytes left of each, which mostly tell them apart.
	shared []byte
	words  []uint64
}

type blockEnd struct {
	block int64
	bound int
}

// add takes a block, its last key and the next key, which is nil after the last block.
func (x *index) add(end int64, last, next []byte) {
	const closeBytes = 3
	if next != nil {
		last = last[:min(sharedBytes(last, next)+closeBytes, len(last))]
	}
	x.bounds = append(x.bounds, last...)
	x.ends = append(x.ends, blockEnd{end, len(x.bounds)})
}

func sharedBytes(a, b []byte) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// finish follows the last add.
func (x *index) finish() {
	shared := x.bounds
	for i := range x.ends {
		shared = shared[:sharedBytes(shared, x.bound(i))]
	}
	count := len(x.ends)
	done := index{make([]blockEnd, count), make([]byte, 0, len(x.bounds)-count*len(shared)), bytes.Clone(shared), make([]uint64, count)}
	for i, end := range x.ends {
		rest := x.bound(i)[len(shared):]
		done.bounds = append(done.bounds, rest...)
		done.ends[i], done.words[i] = blockEnd{end.block, len(done.bounds)}, wordOf(rest, 0xff) // a bound stands for all the keys that start with it
	}
	*x = done
}

func wordOf(key []byte, padding byte) uint64 {
	word := [8]byte{padding, padding, padding, padding, padding, padding, padding, padding}
	copy(word[:], key)
	return binary.BigEndian.Uint64(word[:])
}

func (x *index) before(block int) blockEnd {
	if block == 0 {
		return blockEnd{}
	}
	return x.ends[block-1]
}

func (x *index) bound(block int) []byte { return x.bounds[x.before(block).bound:x.ends[block].bound] }

// start returns where a block starts, or where the last ends.
func (x *index) start(block int) int64 { return x.before(block).block }

// find returns a block before which all keys are below this one. It is seldom not the last such.
func (x *index) find(key []byte) int {
	switch bytes.Compare(key[:min(len(key), len(x.shared))], x.shared) {
	case -1:
		return 0
	case 1:
		return len(x.words)
	}
	key = key[len(x.shared):]
	word := wordOf(key, 0)
	return sort.Search(len(x.words), func(i int) bool {
		if x.words[i] != word {
			return x.words[i] > word
		}
		bound := x.bound(i)
		return bytes.Compare(key[:min(len(key), len(bound))], bound) <= 0
	})
}

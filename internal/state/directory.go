package state

import (
	"unsafe"

	"github.com/weir/weir/internal/hugepage"
	"github.com/weir/weir/internal/prefetch"
)

// directory maps tags to the slots that may hold their keys, by open addressing.
// It holds no pointer, and is the same code for every type of key.
//
// Its methods do whole jobs, as Go does not inline them into a [Table] that is compiled in a user's package.
type directory struct {
	buckets    []bucket // a power of two, at most half full
	used       int
	hasRemoved bool
}

// A bucket holds the complement of its slot, so that an empty one has Absent.
type bucket struct {
	tag     tag // zero if empty
	notSlot Slot
}

// tag is the part of a hash that a directory keeps. Its low bits are its home bucket, and its top bit is set.
type tag = uint32

func tagOf(hash uint64) tag { return uint32(hash>>32) | 1<<31 }

const (
	// smallDirectory is the number of buckets up to which a directory is likely to stay in the cache.
	smallDirectory = 1 << 13
	// largeDirectory is the number from which a directory leaves the last cache too, and spends no memory on speed.
	largeDirectory = 1 << 18
	// lookupBlock is how many keys are looked up together; a byte numbers them.
	lookupBlock = 256
)

func (d *directory) mask() uint32 { return uint32(len(d.buckets) - 1) }

// bucketsPerKey is higher where memory is cheap, as a probe past the home bucket is mispredicted.
// Adding and removing a key mispredict several times over, which is worth a larger directory.
func (d *directory) bucketsPerKey() int {
	switch size := len(d.buckets); {
	case size >= 64 && size < smallDirectory:
		return 8
	case size >= 64 && size < largeDirectory && d.hasRemoved:
		return 4
	default:
		return 2
	}
}

// add may be given the empty bucket at which a search for the hash has just ended.
func (d *directory) add(hash uint64, slot Slot, free *bucket) tag {
	if size := len(d.buckets); d.used*d.bucketsPerKey() >= size {
		old := d.buckets
		free, d.buckets = nil, hugepage.Make[bucket](max(4, 2*size))
		for _, b := range old {
			if b.tag != 0 {
				d.place(b)
			}
		}
	}
	if free != nil {
		*free = bucket{tagOf(hash), ^slot}
	} else {
		d.place(bucket{tagOf(hash), ^slot})
	}
	d.used++
	return tagOf(hash)
}

func (d *directory) place(b bucket) {
	buckets, mask := d.buckets, d.mask()
	i := b.tag & mask
	for buckets[i].tag != 0 {
		i = (i + 1) & mask
	}
	buckets[i] = b
}

// remove moves later entries back and leaves no tombstone, so a directory through which keys pass does not grow.
func (d *directory) remove(t tag, slot Slot) {
	buckets, mask := d.buckets, d.mask()
	hole := t & mask
	for buckets[hole] != (bucket{t, ^slot}) {
		hole = (hole + 1) & mask
	}
	for i := (hole + 1) & mask; buckets[i].tag != 0; i = (i + 1) & mask {
		if (i-buckets[i].tag)&mask >= (i-hole)&mask {
			buckets[hole], hole = buckets[i], i
		}
	}
	buckets[hole] = bucket{}
	d.used, d.hasRemoved = d.used-1, true
}

// empty keeps the memory.
func (d *directory) empty() {
	clear(d.buckets)
	d.used, d.hasRemoved = 0, true
}

// hint asks for a tag's home.
func (d *directory) hint(t tag) { prefetch.Line(unsafe.Pointer(&d.buckets[t&d.mask()])) }

// fetch reads the homes of up to lookupBlock hashes at once.
func (d *directory) fetch(hashes []uint64) {
	var homes prefetch.Burst
	buckets, mask := d.buckets, d.mask()
	for i, hash := range hashes {
		homes[i] = unsafe.Pointer(&buckets[tagOf(hash)&mask])
	}
	prefetch.Spans(homes[:len(hashes)], 1)
}

// seek returns the first bucket with a hash's tag or none, so many steps or more from its home, and the steps to it.
func (d *directory) seek(hash uint64, steps uint32) (*bucket, uint32) {
	buckets, mask, wanted := d.buckets, d.mask(), tagOf(hash)
	for passesBy(buckets[(wanted+steps)&mask].tag, wanted) != 0 {
		steps++
	}
	return &buckets[(wanted+steps)&mask], steps
}

// guess finds for each of up to lookupBlock hashes the first slot with its tag, or Absent, and reports whether any is that.
// It probes one step for every hash, then another for those that need it, and so on.
// No branch then depends on a bucket, so cache misses overlap and nothing is mispredicted.
func (d *directory) guess(hashes []uint64, slots []Slot) (someAbsent bool) {
	buckets, mask, slots := d.buckets, d.mask(), slots[:len(hashes)]
	var pending [lookupBlock]uint8
	left, signs := 0, Slot(0)
	for n, hash := range hashes {
		wanted := tagOf(hash)
		b := &buckets[wanted&mask]
		slot := ^b.notSlot
		pending[uint8(left)], slots[n], signs = uint8(n), slot, signs|slot
		left += passesBy(b.tag, wanted)
	}
	for step := uint32(1); left > 0; step++ {
		round := pending[:left]
		left = 0
		for _, n := range round {
			wanted := tagOf(hashes[n])
			b := buckets[(wanted+step)&mask]
			pending[uint8(left)], slots[n] = n, ^b.notSlot
			left, signs = left+passesBy(b.tag, wanted), signs|^b.notSlot
		}
	}
	return signs < 0
}

// passesBy is 1 if a search for the wanted tag must go past a bucket with this one, and otherwise 0.
func passesBy(t, wanted tag) int {
	differs := t ^ wanted // its top bit is set only for an empty bucket
	return int(-differs &^ differs >> 31)
}

package keyed

import (
	"math/bits"
	"unsafe"

	"github.com/weir/weir/internal/prefetch"
)

// Directory is an [Index] for a caller that keeps the keys in records of its
// own. It maps a key's [Tag] to the numbers of the records that may hold the key,
// in eight bytes each, and removes one without hashing or comparing its key.
// The zero value is an empty directory.
type Directory struct{ index Index[struct{}] }

// Tag is the part of a hash that a [Directory] keeps.
type Tag uint32

// TagOf returns the tag of a hash.
func TagOf(hash uint64) Tag { return Tag(tagOf(hash)) }

// Place is a position in a [Directory]. It is valid until the next Reserve or Remove.
type Place = int32

// Len returns the number of entries.
func (d *Directory) Len() int { return d.index.used }

// Bytes returns the size of the directory.
func (d *Directory) Bytes() int64 { return d.index.Bytes() }

// Reserve makes room for n more entries. It must come before any search.
func (d *Directory) Reserve(n int) {
	// Buckets are small, so half of them can stay empty, which keeps searches and removals short.
	if least := 2 * (d.index.used + n); least >= len(d.index.buckets) {
		d.index.rehash(1 << bits.Len(uint(least)))
	}
}

func (d *Directory) bucket(place Place) *bucket[struct{}] {
	return &d.index.buckets[int(place)&(len(d.index.buckets)-1)]
}

// Home returns the place where the search for a tag starts. One that was
// stopped may go on from its place, also after an Add.
func (t Tag) Home() Place { return Place(t) }

// Seek returns the first entry with a tag at or after a place. If there is none,
// the number is [Absent] and the place is where Add would put it.
func (d *Directory) Seek(tag Tag, from Place) (place Place, number int32) {
	for place = from; ; place++ {
		switch b := d.bucket(place); b.tag {
		case uint32(tag):
			return place, b.value
		case 0:
			return place, Absent
		}
	}
}

// At returns the number at a place, or zero if it is empty.
func (d *Directory) At(place Place) int32 { return d.bucket(place).value }

// Add fills an empty place that Seek returned for the tag.
func (d *Directory) Add(place Place, tag Tag, number int32) {
	*d.bucket(place) = bucket[struct{}]{tag: uint32(tag), value: number}
	d.index.used++
}

// Set changes the number of an entry.
func (d *Directory) Set(place Place, number int32) { d.bucket(place).value = number }

// Remove removes an entry.
func (d *Directory) Remove(place Place) {
	d.index.vacate(uint32(place) & uint32(len(d.index.buckets)-1))
}

// Prefetch is a hint that a tag is about to be sought.
func (d *Directory) Prefetch(tag Tag) { prefetch.Line(unsafe.Pointer(d.bucket(tag.Home()))) }

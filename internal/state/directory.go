package state

import (
	"unsafe"

	"github.com/weir/weir/internal/hugepage"
	"github.com/weir/weir/internal/prefetch"
)

// directory maps tags to the slots that may hold their keys. It holds no pointer, and is the same code for every type of key.
//
// A tag has a home group, which nearly always has room. So finding, adding and removing
// a key each read one cache line, and take no branch that depends on how full that is.
//
// Its methods do whole jobs, as Go does not inline them into a [Table] that is compiled in a user's package.
type directory struct {
	groups []group // a power of two, at most half full
	used   int
}

// group fills half a cache line.
type group struct {
	// prints has in its low bytes the fingerprint of each slot, or zero for none. The
	// rest counts the keys that found the group full, and lie further on.
	prints uint64
	slots  [groupSlots]Slot
}

// tag is the part of a hash that a table keeps. Its low bits are its home group, and its top bit is set.
type tag = uint32

func tagOf(hash uint64) tag { return uint32(hash>>32) | 1<<31 }

// fingerprint has its top bit set, so [group.matching] cannot take an empty place for it.
func fingerprint(t tag) uint64 { return uint64(t >> 24) }

const (
	groupSlots = 6
	// eachPrint has a one in each fingerprint, and onePassed in the count above them.
	eachPrint = 0x010101010101
	onePassed = 1 << (8 * groupSlots)
	// smallDirectory is the number of groups up to which a directory is likely to stay in the cache.
	smallDirectory = 1 << 11
	// lookupBlock is how many keys are looked up together.
	lookupBlock = 256
)

// places has the top bit set in the bytes of some of a group's places.
type places uint64

// first returns 0 if there is none. It multiplies, as some processors are slow to count zeros.
func (p places) first() uint { return uint(p & -p * (0x000102030405 << 14) >> 61) }

func (p places) rest() places { return p & (p - 1) }

// matching returns the places with a fingerprint. After the first, it may have others too.
func (g *group) matching(wanted uint64) places {
	differs := g.prints ^ wanted*eachPrint
	return places((differs - eachPrint) &^ differs & (eachPrint << 7))
}

// slotAt returns the slot in the first of some places, or Absent. It has no branch.
func (g *group) slotAt(p places) Slot { return g.slots[p.first()] | Slot((int64(p)-1)>>63) }

// at returns the group that lies so many steps from a tag's home.
func (d *directory) at(t tag, steps int) *group { return &d.groups[(int(t)+steps)&(len(d.groups)-1)] }

func (d *directory) full() bool { return d.used >= len(d.groups)*groupSlots/2 }

// doubled returns an empty directory with twice the room.
func (d *directory) doubled() directory {
	return directory{groups: hugepage.Make[group](max(1, 2*len(d.groups)))}
}

// add needs a directory that is not full.
func (d *directory) add(t tag, slot Slot) {
	g := d.at(t, 0)
	for steps := 1; g.matching(0) == 0; steps++ {
		g.prints += onePassed
		g = d.at(t, steps)
	}
	place := g.matching(0).first()
	g.prints, g.slots[place] = g.prints|fingerprint(t)<<(8*place&63), slot
	d.used++
}

// remove leaves no tombstone, so a directory through which keys pass does not grow.
func (d *directory) remove(t tag, slot Slot) {
	d.used--
	for steps := 0; ; steps++ {
		g := d.at(t, steps)
		for found := g.matching(fingerprint(t)); found != 0; found = found.rest() {
			if place := found.first(); g.slots[place] == slot {
				g.prints &^= 0xFF << (8 * place & 63)
				return
			}
		}
		g.prints -= onePassed
	}
}

// first returns the first slot in a hash's home with its fingerprint, or Absent, and whether any key has passed that group.
func (d *directory) first(hash uint64) (slot Slot, passed bool) {
	if d.used == 0 {
		return Absent, false
	}
	g := d.at(tagOf(hash), 0)
	return g.slotAt(g.matching(fingerprint(tagOf(hash)))), g.prints >= onePassed
}

// search returns the slot that holds a key with a hash, or Absent.
func (d *directory) search(hash uint64, holds func(Slot) bool) Slot {
	for steps := range d.groups {
		g := d.at(tagOf(hash), steps)
		for found := g.matching(fingerprint(tagOf(hash))); found != 0; found = found.rest() {
			if slot := g.slotAt(found); holds(slot) {
				return slot
			}
		}
		if g.prints < onePassed {
			break
		}
	}
	return Absent
}

// guess does first for many hashes, in a directory that has had a key.
func (d *directory) guess(hashes []uint64, slots []Slot) {
	groups, mask, slots := d.groups, uint64(len(d.groups)-1), slots[:len(hashes)]
	for i, hash := range hashes {
		g := &groups[hash>>32&mask]
		slots[i] = g.slotAt(g.matching(fingerprint(tagOf(hash))))
	}
}

// warm fetches the homes of many hashes.
func (d *directory) warm(hashes []uint64) {
	if len(d.groups) > smallDirectory {
		var touch prefetch.Touch
		for _, hash := range hashes {
			touch = touch.Span(unsafe.Pointer(d.at(tagOf(hash), 0)), 1)
		}
		touch.Done()
	}
}

// hint asks for a tag's home.
func (d *directory) hint(t tag) { prefetch.Line(unsafe.Pointer(d.at(t, 0))) }

// Package intern keeps lasting copies of texts that repeat, as keys do.
package intern

import (
	"math/bits"
	"strings"

	"github.com/weir/weir/internal/jsonscan"
)

// Cache maps texts to lasting strings. Its size and its probing are bounded, so a
// column of unique ids costs copies but no growth, and little else. The zero value is ready, and
// is for one goroutine at a time.
type Cache struct {
	// Spell, if set, makes what stands for a text in place of its copy. It must not keep the text.
	Spell func(text string) string

	// short is an open-addressing table of the texts that fit a [spelling].
	short      []entry
	shortCount int
	shift      uint

	long      map[string]string
	longBytes int

	// hits and misses count since the cache last started again.
	hits, misses int
	// resting is how many more texts go past the cache.
	resting int
}

// spelling holds all of a short text and its size, so that a lookup visits no other memory.
// The zero value is no text's.
type spelling struct{ head, tail uint64 }

type entry struct {
	spelling
	value string
}

const (
	longestShort = 15
	mostProbes   = 8
	// A full cache starts again.
	mostShort     = 1 << 15
	mostLongBytes = 4 << 20
	// restPerMiss is how many texts go past a cache that did not pay, for each that it missed.
	restPerMiss = 128
)

// Get returns the lasting string for s, and keeps no reference to s.
func (c *Cache) Get(s string) string {
	if c.Skip() {
		return c.spell(s)
	}
	size := len(s)
	wanted := spelling{tail: uint64(size+1) << 56}
	switch {
	case size > longestShort:
		return c.getLong(s)
	case size >= 8:
		wanted.head, wanted.tail = jsonscan.Word(s), wanted.tail|jsonscan.Word(s[size-8:])>>8
	case size > 4:
		wanted.head = halfWord(s) | halfWord(s[size-4:])<<32
	case size > 0:
		wanted.head = uint64(s[0]) | uint64(s[(size-1)/2])<<8 | uint64(s[size/2])<<16 | uint64(s[size-1])<<24
	}
	if c.short != nil {
		nearby := c.nearby(wanted)
		for i := range nearby {
			if e := &nearby[i]; e.spelling == wanted {
				c.hits++
				return e.value
			}
		}
	}
	return c.addShort(entry{wanted, c.spell(s)})
}

// Skip reports whether the next text is to go past the cache, and if so counts it.
func (c *Cache) Skip() bool {
	if c.resting == 0 {
		return false
	}
	c.resting--
	return true
}

func (c *Cache) spell(s string) string {
	if c.Spell == nil {
		return strings.Clone(s)
	}
	return c.Spell(s)
}

func halfWord(s string) uint64 {
	_ = s[3]
	return uint64(uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24)
}

func (c *Cache) nearby(s spelling) *[mostProbes]entry {
	high, low := bits.Mul64(s.head^0xa0761d6478bd642f, s.tail^0xe7037ed1a0b428db)
	return (*[mostProbes]entry)(c.short[(high^low)*0x9e3779b97f4a7c15>>(c.shift&63):])
}

// addShort keeps a small table sparse, so that the first probe nearly always hits.
func (c *Cache) addShort(added entry) string {
	if c.shortCount == mostShort {
		c.startAgain()
	}
	c.shortCount++
	c.misses++
	if 8*c.shortCount > len(c.short) && len(c.short) < 2*mostShort {
		old, size := c.short, uint(bits.Len(uint(8*c.shortCount)))
		c.short, c.shift = make([]entry, 1<<size+mostProbes), 64-size
		for _, e := range old {
			if e.tail != 0 {
				c.place(e)
			}
		}
	}
	c.place(added)
	return added.value
}

// place takes the first free entry nearby, or else the last.
func (c *Cache) place(e entry) {
	nearby, i := c.nearby(e.spelling), 0
	for i < mostProbes-1 && nearby[i].tail != 0 {
		i++
	}
	nearby[i] = e
}

func (c *Cache) getLong(s string) string {
	const entryOverhead = 64
	value, ok := c.long[s]
	if ok {
		c.hits++
		return value
	}
	value = c.spell(s)
	size := len(s) + len(value) + entryOverhead
	if c.longBytes+size > mostLongBytes {
		c.startAgain()
	}
	if c.long == nil {
		c.long = map[string]string{}
	}
	c.longBytes += size
	c.misses++
	c.long[lasting(s, value)] = value
	return value
}

// lasting returns a copy of s. It takes that from value if it can, as it mostly can.
func lasting(s, value string) string {
	if at := strings.Index(value, s); at >= 0 {
		return value[at:][:len(s)]
	}
	return strings.Clone(s)
}

// startAgain empties a full cache. A miss costs several times as much as a copy,
// so a cache that missed more often than it hit rests before it tries again.
func (c *Cache) startAgain() {
	if c.hits < c.misses {
		c.resting = restPerMiss * c.misses
	}
	clear(c.short)
	clear(c.long)
	c.shortCount, c.longBytes, c.hits, c.misses = 0, 0, 0, 0
}

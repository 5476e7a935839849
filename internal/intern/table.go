package intern

import (
	"hash/maphash"
	"math"
	"strings"
	"sync"
	"unsafe"

	"github.com/weir/weir/internal/hugepage"
)

// Table keeps one copy of each text, for more texts than a [Cache] holds. The copies lie
// packed in a few slabs, so a repeat leaves no garbage and the collector has little to mark.
// One copy keeps its whole slab alive, so the table suits texts that die at about the same time.
// Goroutines share it, each through a [Queue].
type Table struct {
	seed     maphash.Seed
	lifetime uint64

	mutex   sync.Mutex
	buckets []bucket // a power of two, at most three quarters full
	used    int
	slabs   [][]byte // written bytes never change
	born    int64
}

// bucket needs no size: any bytes that equal a text will do as its copy.
type bucket struct {
	tag   uint32 // zero if empty; its low bits are the home bucket
	place uint32 // the slab, and below that the offset in it
}

const (
	offsetBits    = 22
	smallestSlab  = 1 << 20
	mostSlabs     = 1 << (32 - offsetBits)
	longestPacked = 512
	// leastForgotten is how many texts a table keeps however old they are.
	leastForgotten = 1 << 16
)

// Forever is the lifetime of texts that are needed until the end.
const Forever = math.MaxUint64

// NewTable returns a table that starts again once it is older than lifetime, by the
// clock that is given to [Queue.Add]. Copies that it has handed out stay valid.
func NewTable(lifetime uint64) *Table { return &Table{seed: maphash.MakeSeed(), lifetime: lifetime} }

func (t *Table) at(i uint32) *bucket { return &t.buckets[int(i)&(len(t.buckets)-1)] }

// seek returns the first bucket from i on that has the tag or is empty.
func (t *Table) seek(tag, i uint32) uint32 {
	for t.at(i).tag != tag && t.at(i).tag != 0 {
		i++
	}
	return i
}

// read returns size bytes from a place on, or as many as have been written.
func (t *Table) read(place uint32, size int) string {
	rest := t.slabs[place>>offsetBits][place&(1<<offsetBits-1):]
	return unsafe.String(unsafe.SliceData(rest), min(size, len(rest)))
}

func (t *Table) get(text string, tag uint32) string {
	if len(text) > longestPacked {
		return strings.Clone(text)
	}
	i := t.seek(tag, tag)
	for ; t.at(i).tag != 0; i = t.seek(tag, i+1) {
		if copied := t.read(t.at(i).place, len(text)); copied == text {
			return copied
		}
	}
	last := len(t.slabs) - 1
	place := uint32(last<<offsetBits | len(t.slabs[last]))
	t.slabs[last] = append(t.slabs[last], text...)
	*t.at(i) = bucket{tag, place}
	t.used++
	return t.read(place, len(text))
}

// makeRoom makes room for a step of texts.
func (t *Table) makeRoom(now int64) {
	age := uint64(max(now, t.born) - min(now, t.born))
	if t.slabs == nil || t.used >= leastForgotten && age > t.lifetime || len(t.slabs) == mostSlabs {
		t.forget(now)
	}
	if last := t.slabs[len(t.slabs)-1]; cap(last)-len(last) <= step*longestPacked {
		t.slabs = append(t.slabs, hugepage.Make[byte](min(2*cap(last), 1<<offsetBits))[:0])
	}
	if t.used+step <= len(t.buckets)/4*3 {
		return
	}
	old := t.buckets
	t.buckets = hugepage.Make[bucket](max(2*len(old), 1<<10))
	for _, b := range old {
		if b.tag != 0 {
			*t.at(t.seek(0, b.tag)) = b
		}
	}
}

// forget keeps the buckets, unless few were in use.
func (t *Table) forget(now int64) {
	if t.used < len(t.buckets)/8 {
		t.buckets = nil
	}
	clear(t.buckets)
	t.used, t.slabs, t.born = 0, [][]byte{make([]byte, 0, smallestSlab)}, now
}

package agg

import (
	"math/bits"
	"unsafe"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
)

// candidate is a value that may be new. Checkpoints know the aggregate by this type's name.
type candidate[V comparable] struct {
	nan   codec.Dropped // older checkpoints have it
	value V
}

// tallyEntry is a distinct value, with the time and arrival of its oldest tuple.
// N is int64, or where those numbers are not wanted it takes no room.
type tallyEntry[V comparable, N any] struct {
	count, time, arrival N
	candidate[V]
}

// tally is a set of values.
type tally[V comparable, N any] struct {
	entries  []tallyEntry[V, N]
	arrivals int64
	indirect int64 // the bytes that the values point to
	index    tallyIndex
}

// tallyIndex is a hash table of the entries' positions, which count from one. Above each are further bits
// of its hash, so that a miss seldom reads an entry. It is saved as nothing, and is built again on use.
type tallyIndex []uint32

func (tallyIndex) MarshalBinary() ([]byte, error) { return nil, nil }
func (*tallyIndex) UnmarshalBinary([]byte) error  { return nil }

// scanLimit is the size up to which a scan is cheaper than the index.
const scanLimit = 8

func (s *tally[V, N]) size() int64 {
	bytes := footprint.Slice(s.entries) + s.indirect
	if len(s.entries) > scanLimit {
		bytes += footprint.Array[uint32](placesFor(len(s.entries)))
	}
	return bytes
}

// placesFor leaves an index less than half full.
func placesFor(entries int) int { return 2 << bits.Len(uint(entries)) }

// tallier works on the tallies of one aggregate. Its hashes change no result, as entries keep their order.
type tallier[V comparable, N any] struct {
	hasher keyed.Hasher[V]
	// weigh is nil if a value points to nothing, and the others if entries have no numbers.
	weigh  func(*V) int64
	added  func(e *tallyEntry[V, N], time, arrival int64)
	merged func(e, later *tallyEntry[V, N], earlierArrivals int64)
}

// hash reads no value with a NaN, as what follows that in it may be incomparable.
func (t *tallier[V, N]) hash(v V) uint32 {
	if unequalToItself(v) {
		return 0
	}
	return uint32(t.hasher.Hash(v) >> 32)
}

func sameValue[V comparable](a, b V) bool { return a == b || unequalToItself(a) && unequalToItself(b) }

// entry returns a value's entry, which it adds if there is none.
func (t *tallier[V, N]) entry(s *tally[V, N], v V, hash uint32) *tallyEntry[V, N] {
	if len(s.entries) <= scanLimit {
		for i := range s.entries {
			if sameValue(s.entries[i].value, v) {
				return &s.entries[i]
			}
		}
		return t.newEntry(s, v)
	}
	if 2*len(s.entries) >= len(s.index) {
		t.reindex(s)
	}
	index, mask := s.index, uint32(len(s.index)-1)
	at := hash & mask
	for ; index[at] != 0; at = (at + 1) & mask {
		if (index[at]^hash)&^mask != 0 {
			continue
		}
		if e := &s.entries[index[at]&mask-1]; sameValue(e.value, v) {
			return e
		}
	}
	index[at] = hash&^mask | uint32(len(s.entries)+1)
	return t.newEntry(s, v)
}

func (t *tallier[V, N]) newEntry(s *tally[V, N], v V) *tallyEntry[V, N] {
	s.entries = append(s.entries, tallyEntry[V, N]{candidate: candidate[V]{value: v}})
	e := &s.entries[len(s.entries)-1]
	if t.weigh != nil {
		s.indirect += t.weigh(&e.value)
	}
	return e
}

func (t *tallier[V, N]) reindex(s *tally[V, N]) {
	index := make(tallyIndex, placesFor(len(s.entries)))
	mask := uint32(len(index) - 1)
	for i := range s.entries {
		hash := t.hash(s.entries[i].value)
		at := hash & mask
		for index[at] != 0 {
			at = (at + 1) & mask
		}
		index[at] = hash&^mask | uint32(i+1)
	}
	s.index = index
}

func (t *tallier[V, N]) add(s *tally[V, N], v V, hash uint32, time int64) {
	if e := t.entry(s, v, hash); t.added != nil {
		t.added(e, time, s.arrivals)
	}
	s.arrivals++
}

func (t *tallier[V, N]) merge(dst, src *tally[V, N]) {
	for i := range src.entries {
		later := &src.entries[i]
		if e := t.entry(dst, later.value, t.hash(later.value)); t.merged != nil {
			t.merged(e, later, dst.arrivals)
		}
	}
	dst.arrivals += src.arrivals
}

// fold takes a block of values in three passes, so that the cache misses of each pass overlap.
func (t *tallier[V, N]) fold(acc cell[tally[V, N]], rows []row, values []candidate[V], times []int64, held *state.Arrays) {
	var hashes [128]uint32
	for from := 0; from < len(rows); from += len(hashes) {
		block := rows[from:min(from+len(hashes), len(rows))]
		for i, r := range block {
			hashes[i] = t.hash(values[from+i].value)
			if r != nil && (i == 0 || r != block[i-1]) {
				prefetch.Line(unsafe.Add(unsafe.Pointer(r), acc.offset))
			}
		}
		for i, r := range block {
			if r != nil {
				acc.in(r).prefetch(hashes[i])
			}
		}
		for i, r := range block {
			if r == nil {
				continue
			}
			var time int64
			if times != nil {
				time = times[from+i]
			}
			s := acc.in(r)
			before := *s
			t.add(s, values[from+i].value, hashes[i], time)
			if len(s.entries) > len(before.entries) {
				held.Resize(before.size(), s.size())
			}
		}
	}
}

// prefetch fetches where a value's search begins, and where it is added.
func (s *tally[V, N]) prefetch(hash uint32) {
	if len(s.index) > 0 {
		prefetch.Lines(unsafe.Pointer(&s.index[hash&uint32(len(s.index)-1)]), unsafe.Pointer(&s.entries[len(s.entries)-1]))
	} else {
		prefetch.Line(unsafe.Pointer(unsafe.SliceData(s.entries)))
	}
}

package keyed

import (
	"encoding/binary"
	"math"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/hugepage"
	"github.com/weir/weir/internal/prefetch"
)

// Sorter sorts keys in the order of [Compare], by radix on one field at a time.
// It keeps its scratch space between calls.
type Sorter[K comparable] struct {
	radixSorter
	flat bool
	_    prefetch.Apart
}

// radixSorter is the same code for every type of key.
type radixSorter struct {
	leaves []leaf

	order, spareOrder []int32
	ranks, spareRanks []uint64
	counts            []int32 // a stack, with a part for each level of groupRanks
}

// NewSorter returns a sorter for keys of type K.
func NewSorter[K comparable]() *Sorter[K] {
	leaves, flat := flatten(reflect.TypeFor[K](), 0, nil)
	return &Sorter[K]{radixSorter: radixSorter{leaves: leaves}, flat: flat}
}

// Order returns the positions of keys from the least key to the greatest; equal
// keys keep their order. The result is valid until the next call.
func (s *Sorter[K]) Order(keys []K) []int32 {
	return s.OrderBy(len(keys), func(i int32) *K { return &keys[i] })
}

// OrderBy is [Sorter.Order] for n keys that lie elsewhere.
func (s *Sorter[K]) OrderBy(n int, keyAt func(i int32) *K) []int32 {
	if s.flat {
		return s.sort(n, *(*keysAt)(unsafe.Pointer(&keyAt)))
	}
	encoded := make([]string, n)
	for i := range encoded {
		encoded[i] = string(encode(*keyAt(int32(i))))
	}
	texts := radixSorter{leaves: []leaf{{kind: leafString}}}
	return texts.sort(n, func(i int32) unsafe.Pointer { return unsafe.Pointer(&encoded[i]) })
}

// Bytes estimates the scratch space, once n keys have been sorted.
func (s *Sorter[K]) Bytes(n int) int64 {
	const encodedKey = 64
	room := max(cap(s.order), n+n/8)
	bytes := 2*footprint.Array[int32](room) + 2*footprint.Array[uint64](room) + footprint.Slice(s.counts)
	if !s.flat {
		bytes += encodedKey * int64(n)
	}
	return bytes
}

// Release lets go of the scratch space.
func (s *Sorter[K]) Release() { s.radixSorter = radixSorter{leaves: s.leaves} }

// keysAt gives the address of the key at a position.
type keysAt func(position int32) unsafe.Pointer

func (s *radixSorter) sort(n int, keys keysAt) []int32 {
	s.order, s.spareOrder = resize(s.order, n), resize(s.spareOrder, n)
	s.ranks, s.spareRanks = resize(s.ranks, n), resize(s.spareRanks, n)
	for i := range s.order {
		s.order[i] = int32(i)
	}
	s.refine(keys, 0, n, s.leaves, 0)
	return s.order
}

func resize[E any](s []E, n int) []E {
	if cap(s) < n {
		return hugepage.Make[E](n + n/8)[:n]
	}
	return s[:n]
}

// textStep is how many bytes of a string one rank holds. Its last byte counts
// them, so that a string sorts before a longer one that starts with it.
const textStep = 7

func rankText(text string) uint64 {
	if len(text) > textStep {
		return binary.BigEndian.Uint64([]byte(text[:8]))&^0xff | textStep
	}
	var word [8]byte
	word[textStep] = byte(copy(word[:], text))
	return binary.BigEndian.Uint64(word[:])
}

// refine sorts order[from:to], whose keys agree before byte skip of leaves[0].
func (s *radixSorter) refine(keys keysAt, from, to int, leaves []leaf, skip int) {
	for to-from > 1 && len(leaves) > 0 {
		l := leaves[0]
		s.rank(keys, s.order[from:to], s.ranks[from:to], l, skip)
		if to-from > fewRanks {
			s.groupRanks(from, to)
		}
		insertionSort(s.ranks[from:to], s.order[from:to])
		if l.kind != leafString && len(leaves) == 1 {
			return
		}
		after := func(rank uint64) ([]leaf, int) {
			if l.kind == leafString && byte(rank) == textStep {
				return leaves, skip + textStep
			}
			return leaves[1:], 0
		}
		// Looping on the last run keeps the stack flat under a long shared prefix.
		run := from
		for i := from + 1; i < to; i++ {
			if rank := s.ranks[run]; s.ranks[i] != rank {
				if i-run > 1 {
					nextLeaves, nextSkip := after(rank)
					s.refine(keys, run, i, nextLeaves, nextSkip)
				}
				run = i
			}
		}
		from = run
		leaves, skip = after(s.ranks[run])
	}
}

// rank gives the key at each position its rank by one leaf.
func (s *radixSorter) rank(keys keysAt, positions []int32, ranks []uint64, l leaf, skip int) {
	switch ranks = ranks[:len(positions)]; {
	case l.kind == leafString:
		// A loop that only reads the texts lets their cache misses overlap.
		var texts [textBlock]string
		for from := 0; from < len(positions); from += textBlock {
			block := positions[from:min(from+textBlock, len(positions))]
			for i, position := range block {
				texts[i] = l.text(keys(position))
			}
			for i, text := range texts[:len(block)] {
				ranks[from+i] = rankText(text[skip:])
			}
		}
		if len(ranks) >= manyTexts {
			condense(ranks)
		}
	case l.kind == leafSigned && l.size == 8:
		for i, position := range positions {
			ranks[i] = load64(keys(position), int(l.offset)) ^ signBit
		}
	default:
		for i, position := range positions {
			ranks[i] = l.rank(keys(position))
		}
	}
}

// condense renumbers the characters in ranks of text, leaving out those that do
// not occur. Ids use few characters, and would otherwise crowd into few groups.
func condense(ranks []uint64) {
	var codes [256]uint64
	for _, r := range ranks {
		codes[r>>56], codes[byte(r>>48)], codes[byte(r>>40)], codes[byte(r>>32)] = 1, 1, 1, 1
		codes[byte(r>>24)], codes[byte(r>>16)], codes[byte(r>>8)] = 1, 1, 1
	}
	var base uint64
	for character, occurs := range &codes {
		codes[character], base = base, base+occurs
	}
	for i, r := range ranks {
		number := ((codes[r>>56]*base+codes[byte(r>>48)])*base+codes[byte(r>>40)])*base + codes[byte(r>>32)]
		number = ((number*base+codes[byte(r>>24)])*base+codes[byte(r>>16)])*base + codes[byte(r>>8)]
		ranks[i] = number<<8 | r&0xff
	}
}

const (
	// manyTexts is from how many ranks condense pays.
	manyTexts = 128
	// fewRanks is up to how many ranks are left to an insertion sort.
	fewRanks = 16
	// widestDigit keeps the counts of one pass in a near cache.
	widestDigit = 14
)

// groupRanks splits ranks[from:to] by their leading bits, stably, until each
// group is few or all alike. The groups are then in order.
func (s *radixSorter) groupRanks(from, to int) {
	ranks, order := s.ranks[from:to], s.order[from:to]
	least, greatest := bounds(ranks)
	if least == greatest {
		return
	}
	shift := max(bits.Len64(greatest-least)-min(bits.Len(uint(len(ranks)))+1, widestDigit), 0)
	base := len(s.counts)
	s.counts = append(s.counts, make([]int32, (greatest-least)>>shift+1)...)
	ends := s.counts[base:]
	largest := findStarts(ends, ranks, least, shift)
	scatter(ends, ranks, order, s.spareRanks[from:to], s.spareOrder[from:to], least, shift)
	copy(ranks, s.spareRanks[from:to])
	copy(order, s.spareOrder[from:to])
	if start := int32(0); largest > fewRanks && shift > 0 {
		for _, end := range ends {
			if end-start > fewRanks {
				s.groupRanks(from+int(start), from+int(end))
			}
			start = end
		}
	}
	s.counts = s.counts[:base]
}

func bounds(ranks []uint64) (least, greatest uint64) {
	least = math.MaxUint64
	for _, rank := range ranks {
		least, greatest = min(least, rank), max(greatest, rank)
	}
	return least, greatest
}

// findStarts turns zeros into the place where each digit's ranks will start.
func findStarts(starts []int32, ranks []uint64, least uint64, shift int) (largest int32) {
	for _, rank := range ranks {
		starts[(rank-least)>>(shift&63)]++
	}
	var total int32
	for digit, count := range starts {
		starts[digit], total, largest = total, total+count, max(largest, count)
	}
	return largest
}

// scatter moves each rank and its position to the next place for its digit.
func scatter(next []int32, ranks []uint64, order []int32, toRanks []uint64, toOrder []int32, least uint64, shift int) {
	order, toOrder = order[:len(ranks)], toOrder[:len(toRanks)]
	for i, rank := range ranks {
		digit := (rank - least) >> (shift & 63)
		at := next[digit]
		next[digit], toRanks[at], toOrder[at] = at+1, rank, order[i]
	}
}

// insertionSort sorts ranks stably and moves order with them.
func insertionSort(ranks []uint64, order []int32) {
	order = order[:len(ranks)]
	for i := 1; i < len(ranks); i++ {
		if rank := ranks[i]; ranks[i-1] > rank {
			position, j := order[i], i
			for ; j > 0 && ranks[j-1] > rank; j-- {
				ranks[j], order[j] = ranks[j-1], order[j-1]
			}
			ranks[j], order[j] = rank, position
		}
	}
}

package agg

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"

	"github.com/weir/weir/internal/footprint"
)

const (
	quantileAccuracy = 0.01
	quantileBins     = 4096 // for each sign; they span a ratio of about 1e35
	// fewValues is up to how many values are listed. A sketch takes kilobytes even for two.
	fewValues = 64
	// listTag starts a saved list. No saved sketch starts with it.
	listTag = 0
)

// logarithms never changes. Making it fails only for an accuracy outside (0, 1).
var logarithms, _ = mapping.NewLogarithmicMapping(quantileAccuracy)

// bin stands for values that are about equal, and orders as they do. It has their sign, and
// is zero for zero. Otherwise its size is the sketch's index plus firstIndex.
type bin int32

const firstIndex = 1 << 16

// binOf reports false for a value that a sketch cannot take.
func binOf(v float64) (b bin, inRange bool) {
	size := math.Abs(v)
	if size <= logarithms.MinIndexableValue() || math.IsNaN(v) || size > logarithms.MaxIndexableValue() {
		return 0, size < 1
	}
	b = bin(logarithms.Index(size) + firstIndex)
	if v < 0 {
		return -b, true
	}
	return b, true
}

func (b bin) index() int { return int(max(b, -b)) - firstIndex }

// bins counts the values in each bin. It is a list while they are few, and then a sketch. Both give the same answers.
type bins struct {
	list   []bin
	sketch *ddsketch.DDSketch
}

func (s *bins) add(b bin) {
	if s.sketch == nil && len(s.list) < fewValues {
		s.list = append(s.list, b)
		return
	}
	switch sketch := s.open(); {
	case b > 0:
		sketch.GetPositiveValueStore().Add(b.index())
	case b < 0:
		sketch.GetNegativeValueStore().Add(b.index())
	default:
		_ = sketch.Add(0) // it fails only for a value out of range
	}
}

// open returns the sketch, and makes that from the list if there is none.
func (s *bins) open() *ddsketch.DDSketch {
	if s.sketch == nil {
		list := s.list
		*s = bins{sketch: ddsketch.NewDDSketch(logarithms, store.NewCollapsingLowestDenseStore(quantileBins), store.NewCollapsingLowestDenseStore(quantileBins))}
		s.merge(&bins{list: list})
	}
	return s.sketch
}

func (s *bins) merge(other *bins) {
	for _, b := range other.list {
		s.add(b)
	}
	if other.sketch != nil {
		_ = s.open().MergeWith(other.sketch) // it fails only between sketches of different accuracies
	}
}

// at estimates the value that has so many below it, if there are more than that.
func (s *bins) at(rank float64) (estimate float64, found bool) {
	if s.sketch == nil {
		return s.listedAt(int(rank))
	}
	negative, positive, zeros := s.sketch.GetNegativeValueStore(), s.sketch.GetPositiveValueStore(), s.sketch.GetZeroCount()
	// The sketch's own query takes a fraction, which would round the rank again.
	switch beyond := rank - negative.TotalCount(); {
	case beyond < 0:
		return -logarithms.Value(negative.KeyAtRank(-beyond - 1)), true
	case beyond < zeros:
		return 0, true
	default:
		return logarithms.Value(positive.KeyAtRank(beyond - zeros)), beyond < zeros+positive.TotalCount()
	}
}

func (s *bins) listedAt(rank int) (estimate float64, found bool) {
	if rank >= len(s.list) {
		return 0, false
	}
	sorted := append(make([]bin, 0, fewValues), s.list...)
	slices.Sort(sorted)
	// A sketch has only so many bins of each sign, up to the one that is furthest from zero.
	switch b := sorted[rank]; {
	case b < 0:
		return -logarithms.Value(max(b.index(), sorted[0].index()-quantileBins+1)), true
	case b > 0:
		return logarithms.Value(max(b.index(), sorted[len(sorted)-1].index()-quantileBins+1)), true
	default:
		return 0, true
	}
}

func (s *bins) size() int64 {
	if s.sketch == nil {
		return footprint.Slice(s.list)
	}
	const overhead = 320
	return overhead + storeSize(s.sketch.GetNegativeValueStore()) + storeSize(s.sketch.GetPositiveValueStore())
}

func storeSize(s store.Store) int64 {
	if s.IsEmpty() {
		return 0
	}
	const spareBins = 64
	low, _ := s.MinIndex()
	high, _ := s.MaxIndex()
	// The store grows by append, and does not tell its capacity.
	return footprint.Array[float64](min(high-low+1+spareBins, quantileBins) * 5 / 4)
}

func (s bins) MarshalBinary() (data []byte, _ error) {
	if s.sketch != nil {
		s.sketch.Encode(&data, false)
	} else if len(s.list) > 0 {
		data = append(make([]byte, 0, 1+3*len(s.list)), listTag)
		for _, b := range s.list {
			data = binary.AppendVarint(data, int64(b))
		}
	}
	return data, nil
}

func (s *bins) UnmarshalBinary(data []byte) error {
	*s = bins{}
	if len(data) > 0 && data[0] != listTag {
		return s.open().DecodeAndMergeWith(data)
	}
	for at := 1; at < len(data); {
		b, size := binary.Varint(data[at:])
		if size <= 0 || b <= -2*firstIndex || b >= 2*firstIndex {
			return errDamaged
		}
		s.add(bin(b))
		at += size
	}
	return nil
}

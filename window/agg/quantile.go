package agg

import (
	"fmt"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/store"

	"github.com/weir/weir/internal/footprint"
)

const (
	quantileAccuracy = 0.01
	quantileBins     = 4096 // for each sign; they span a ratio of about 1e35
)

func badQuantile(q float64) (fault string, bad bool) {
	return fmt.Sprintf("q is %v; it must be from 0 to 1", q), math.IsNaN(q) || q < 0 || q > 1
}

// ExactQuantile gives the value at index q*(n-1) of the sorted values,
// interpolating between neighbours. It keeps every value. A NaN makes the result NaN.
func ExactQuantile[T any, N Number](value func(T) N, q float64) Aggregate[T, float64] {
	if fault, bad := badQuantile(q); bad {
		return invalid[T, float64]("ExactQuantile", fault)
	}
	return kernel[T, N, []N, float64]{
		name:    "ExactQuantile",
		extract: value,
		add:     func(values *[]N, v N, _ int64) { *values = append(*values, v) },
		merge:   func(dst, src *[]N) { *dst = append(*dst, *src...) },
		result:  func(values *[]N) (float64, error) { return interpolate(slices.Clone(*values), q), nil },
		size:    func(values *[]N) int64 { return footprint.Slice(*values) },

		keepsValues: true,
	}.aggregate()
}

func interpolate[N Number](values []N, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	if unequalToItself(values[0]) {
		return math.NaN()
	}
	index, fraction := math.Modf(q * float64(len(values)-1))
	low := float64(values[int(index)])
	if fraction == 0 {
		return low
	}
	high := float64(values[int(index)+1])
	if gap := high - low; !math.IsInf(gap, 0) && !math.IsNaN(gap) {
		return low + float64(gap*fraction)
	}
	return float64(low*(1-fraction)) + float64(high*fraction)
}

// Quantile estimates the value at index floor(q*(n-1)) of the sorted values to
// within 1%, in at most 64 KiB. The bound does not hold for values some 1e35
// times nearer to zero than the largest of their sign. The least and greatest
// values are exact, and a NaN makes the result NaN.
func Quantile[T any, N Number](value func(T) N, q float64) Aggregate[T, float64] {
	if fault, bad := badQuantile(q); bad {
		return invalid[T, float64]("Quantile", fault)
	}
	return kernel[T, N, quantiles, float64]{
		name:    "Quantile",
		extract: value,
		add:     func(s *quantiles, v N, _ int64) { s.add(float64(v)) },
		merge:   (*quantiles).merge,
		result:  func(s *quantiles) (float64, error) { return s.at(q), nil },
		size:    func(s *quantiles) int64 { return s.bins.size() },
	}.aggregate()
}

type quantiles struct {
	bins      bins
	count     int64
	low, high extreme[float64]
	// tooLow counts the values below the sketch's range, such as -Inf. Those
	// above it need no count: they are the ranks that are left over.
	tooLow int64
}

func (s *quantiles) add(v float64) {
	s.count++
	s.low, s.high = s.low.with(v, least), s.high.with(v, greatest)
	if err := s.bins.open().Add(v); err != nil && v < 0 {
		s.tooLow++
	}
}

func (s *quantiles) merge(other *quantiles) {
	if other.count == 0 {
		return
	}
	s.count += other.count
	s.tooLow += other.tooLow
	s.low, s.high = s.low.with(other.low.value, least), s.high.with(other.high.value, greatest)
	// This fails only between sketches of different accuracies.
	_ = s.bins.open().MergeWith(other.bins.sketch)
}

func (s *quantiles) at(q float64) float64 {
	rank := math.Floor(q * float64(s.count-1))
	if s.count == 0 || rank == 0 || rank < float64(s.tooLow) || math.IsNaN(s.low.value) {
		return s.low.value
	}
	sketch := s.bins.sketch
	negative, positive := sketch.GetNegativeValueStore(), sketch.GetPositiveValueStore()
	// The sketch's own query takes a fraction, which would round the rank again.
	var estimate float64
	switch beyond := rank - float64(s.tooLow) - negative.TotalCount(); {
	case rank == float64(s.count-1) || beyond >= sketch.GetZeroCount()+positive.TotalCount():
		return s.high.value
	case beyond < 0:
		estimate = -sketch.Value(negative.KeyAtRank(-beyond - 1))
	case beyond >= sketch.GetZeroCount():
		estimate = sketch.Value(positive.KeyAtRank(beyond - sketch.GetZeroCount()))
	}
	return min(max(estimate, s.low.value), s.high.value)
}

// bins is a sketch that is made on first use and can be saved.
type bins struct{ sketch *ddsketch.DDSketch }

func (b *bins) open() *ddsketch.DDSketch {
	if b.sketch == nil {
		// This fails only for an accuracy outside (0, 1).
		b.sketch, _ = ddsketch.LogCollapsingLowestDenseDDSketch(quantileAccuracy, quantileBins)
	}
	return b.sketch
}

func (b *bins) size() int64 {
	if b.sketch == nil {
		return 0
	}
	const overhead = 320
	return overhead + storeSize(b.sketch.GetNegativeValueStore()) + storeSize(b.sketch.GetPositiveValueStore())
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

func (b bins) MarshalBinary() (data []byte, _ error) {
	if b.sketch != nil {
		b.sketch.Encode(&data, false)
	}
	return data, nil
}

func (b *bins) UnmarshalBinary(data []byte) error {
	b.sketch = nil
	if len(data) == 0 {
		return nil
	}
	return b.open().DecodeAndMergeWith(data)
}

package agg

import (
	"fmt"
	"math"
	"slices"

	"github.com/weir/weir/internal/footprint"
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
	return aggregateOf(value, &kernel[N, []N, float64]{
		name:   "ExactQuantile",
		add:    func(values *[]N, v N, _ int64) { *values = append(*values, v) },
		merge:  func(dst, src *[]N) { *dst = append(*dst, *src...) },
		result: func(values *[]N) (float64, error) { return interpolate(slices.Clone(*values), q), nil },
		size:   func(values *[]N) int64 { return footprint.Slice(*values) },

		keepsValues: true,
	})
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
	return aggregateOf(value, &kernel[N, quantiles, float64]{
		name:   "Quantile",
		add:    func(s *quantiles, v N, _ int64) { s.add(float64(v)) },
		merge:  (*quantiles).merge,
		result: func(s *quantiles) (float64, error) { return s.at(q), nil },
		size:   func(s *quantiles) int64 { return s.bins.size() },
	})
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
	if b, inRange := binOf(v); inRange {
		s.bins.add(b)
	} else if v < 0 {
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
	s.bins.merge(&other.bins)
}

func (s *quantiles) at(q float64) float64 {
	rank := math.Floor(q * float64(s.count-1))
	if s.count == 0 || rank == 0 || rank < float64(s.tooLow) || math.IsNaN(s.low.value) {
		return s.low.value
	}
	estimate, found := s.bins.at(rank - float64(s.tooLow))
	if !found || rank == float64(s.count-1) {
		return s.high.value
	}
	return min(max(estimate, s.low.value), s.high.value)
}

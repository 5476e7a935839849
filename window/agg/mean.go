package agg

import "math"

// Mean gives the arithmetic mean, from an exact sum of integers or a compensated sum of floats.
func Mean[T any, N Number](value func(T) N) Aggregate[T, float64] {
	if isFloat[N]() {
		return aggregateOf(value, floatMeanKernel[N]())
	}
	return aggregateOf(value, intMeanKernel[N]())
}

type mean[S any] struct {
	sum   S
	count int64
}

func intMeanKernel[N Number]() *kernel[N, mean[int128], float64] {
	type acc = mean[int128]
	return &kernel[N, acc, float64]{
		name:   "Mean",
		add:    func(m *acc, v N, _ int64) { *m = acc{m.sum.plus(widen(v)), m.count + 1} },
		merge:  func(dst, src *acc) { *dst = acc{dst.sum.plus(src.sum), dst.count + src.count} },
		result: func(m *acc) (float64, error) { return m.sum.float() / float64(max(m.count, 1)), nil },
		fold:   foldIntMean[N],
	}
}

func floatMeanKernel[N Number]() *kernel[N, mean[floatSum], float64] {
	type acc = mean[floatSum]
	return &kernel[N, acc, float64]{
		name:   "Mean",
		add:    func(m *acc, v N, _ int64) { *m = acc{m.sum.add(float64(v)), m.count + 1} },
		merge:  func(dst, src *acc) { *dst = acc{dst.sum.plus(src.sum), dst.count + src.count} },
		result: func(m *acc) (float64, error) { return m.sum.float() / float64(max(m.count, 1)), nil },
		fold:   foldFloatMean[N],
	}
}

func foldIntMean[N Number](acc cell[mean[int128]], rows []row, values []N) {
	values = values[:len(rows)]
	for i, r := range rows {
		if r != nil {
			m := acc.in(r)
			m.sum = m.sum.plus(widen(values[i]))
			m.count++
		}
	}
}

func foldFloatMean[N Number](acc cell[mean[floatSum]], rows []row, values []N) {
	values = values[:len(rows)]
	for i, r := range rows {
		if r != nil {
			m := acc.in(r)
			m.sum = m.sum.add(float64(values[i]))
			m.count++
		}
	}
}

// SampleStdDev gives the standard deviation with divisor n-1, and 0 for one value.
func SampleStdDev[T any, N Number](value func(T) N) Aggregate[T, float64] {
	return stdDev("SampleStdDev", value, 1)
}

// PopulationStdDev gives the standard deviation with divisor n.
func PopulationStdDev[T any, N Number](value func(T) N) Aggregate[T, float64] {
	return stdDev("PopulationStdDev", value, 0)
}

// moments measures from its first value, so that a large common offset costs no precision.
type moments[N Number] struct {
	origin  N
	count   float64
	mean    float64 // relative to origin
	squares float64 // the sum of squared distances from the mean
}

// merge is Chan's update. The conversions forbid fused multiply-adds, which
// would round differently on some processors.
func (m *moments[N]) merge(other *moments[N]) {
	if other.count == 0 {
		return
	}
	if m.count == 0 {
		*m = *other
		return
	}
	delta := distance(m.origin, other.origin) + (other.mean - m.mean)
	count := m.count + other.count
	shift := float64(delta * (other.count / count))
	m.squares += other.squares + float64(delta*shift*m.count)
	m.mean += shift
	m.count = count
}

// distance is to-from, rounded once even where the integers do not fit a float64.
func distance[N Number](from, to N) float64 {
	switch {
	case isFloat[N]():
		return float64(to) - float64(from)
	case to >= from:
		return float64(uint64(to) - uint64(from))
	default:
		return -float64(uint64(from) - uint64(to))
	}
}

func stdDev[T any, N Number](name string, value func(T) N, correction float64) Aggregate[T, float64] {
	return aggregateOf(value, &kernel[N, moments[N], float64]{
		name: name,
		add: func(m *moments[N], v N, _ int64) {
			// squares is 0, or NaN if v is not finite.
			m.merge(&moments[N]{origin: v, count: 1, squares: distance(v, v)})
		},
		merge: (*moments[N]).merge,
		result: func(m *moments[N]) (float64, error) {
			return math.Sqrt(m.squares / max(m.count-correction, 1)), nil
		},
	})
}

package agg

import (
	"fmt"
	"math"
	"math/bits"
)

// Number is any integer or floating-point type.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr | ~float32 | ~float64
}

func isFloat[N Number]() bool { return N(1)/2 != 0 }

// Sum adds numbers. An integer sum is exact, and its result is [ErrOverflow] if
// the total does not fit N, whatever the order. A float sum is compensated.
// For strings, see [Concat].
func Sum[T any, N Number](value func(T) N) Aggregate[T, N] {
	if isFloat[N]() {
		return aggregateOf(value, floatSumKernel[N]())
	}
	return aggregateOf(value, intSumKernel[N]())
}

func intSumKernel[N Number]() *kernel[N, int128, N] {
	return &kernel[N, int128, N]{
		name:   "Sum",
		add:    func(sum *int128, v N, _ int64) { *sum = sum.plus(widen(v)) },
		merge:  func(dst, src *int128) { *dst = dst.plus(*src) },
		result: func(sum *int128) (N, error) { return narrow[N](*sum) },
		fold:   foldIntSum[N],
		merged: func(acc cell[int128], rows []row) (sum int128) {
			for _, r := range rows {
				sum = sum.plus(*acc.in(r))
			}
			return sum
		},
		fastReader: func(c *stackColumn[N, int128, N]) queueReader { return intSumReader[N]{c} },
	}
}

func floatSumKernel[N Number]() *kernel[N, floatSum, N] {
	return &kernel[N, floatSum, N]{
		name:       "Sum",
		add:        func(sum *floatSum, v N, _ int64) { *sum = sum.add(float64(v)) },
		merge:      func(dst, src *floatSum) { *dst = dst.plus(*src) },
		result:     func(sum *floatSum) (N, error) { return N(sum.float()), nil },
		fold:       foldFloatSum[N],
		fastReader: func(c *stackColumn[N, floatSum, N]) queueReader { return floatSumReader[N]{c} },
	}
}

// int128 is a two's complement integer that 2^63 additions cannot overflow.
type int128 struct {
	lo uint64
	hi int64
}

func widen[N Number](v N) int128 {
	var hi int64
	if v < 0 {
		hi = -1
	}
	return int128{uint64(v), hi}
}

func narrow[N Number](sum int128) (N, error) {
	if n := N(sum.lo); widen(n) == sum {
		return n, nil
	}
	return 0, fmt.Errorf("agg.Sum: %w: a total of about %.6g does not fit %T", ErrOverflow, sum.float(), N(0))
}

func (a int128) plus(b int128) int128 {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	hi, _ := bits.Add64(uint64(a.hi), uint64(b.hi), carry)
	return int128{lo, int64(hi)}
}

func (a int128) float() float64 {
	if a.hi == int64(a.lo)>>63 {
		return float64(int64(a.lo))
	}
	return math.Ldexp(float64(a.hi), 64) + float64(a.lo)
}

// floatSum is a running sum and the rounding errors that it has shed.
type floatSum struct{ sum, lost float64 }

// add is Knuth's two-sum, which finds the rounding error without a branch.
func (a floatSum) add(v float64) floatSum {
	sum := a.sum + v
	taken := sum - a.sum
	return floatSum{sum, a.lost + ((a.sum - (sum - taken)) + (v - taken))}
}

func (a floatSum) plus(b floatSum) floatSum {
	a = a.add(b.sum)
	a.lost += b.lost
	return a
}

func (a floatSum) float() float64 {
	// An infinite sum makes the error term NaN.
	if math.IsNaN(a.lost) {
		return a.sum
	}
	return a.sum + a.lost
}

func foldIntSum[N Number](acc cell[int128], rows []row, values []N) {
	values = values[:len(rows)]
	for i, r := range rows {
		if r != nil {
			sum := acc.in(r)
			*sum = sum.plus(widen(values[i]))
		}
	}
}

func foldFloatSum[N Number](acc cell[floatSum], rows []row, values []N) {
	values = values[:len(rows)]
	for i, r := range rows {
		if r != nil {
			sum := acc.in(r)
			*sum = sum.add(float64(values[i]))
		}
	}
}

// intSumReader is stackColumn.read with the arithmetic inlined. Where a partial sum of
// the front does not fit N, it leaves the work to stackColumn.read.
type intSumReader[N Number] struct{ column *stackColumn[N, int128, N] }

func (fast intSumReader[N]) read() (err error) {
	c, s := fast.column, fast.column.span
	if c.epoch != s.epoch {
		fast.pack()
	}
	if int64(len(c.packed)) < s.split-s.head {
		return c.read()
	}
	sum := c.back
	for p := c.folded; p < s.tail; p++ {
		sum = sum.plus(widen(*c.values.at(p)))
	}
	c.back, c.folded = sum, s.tail
	if s.head < s.split {
		sum = sum.plus(widen(c.packed[s.split-s.head-1]))
	}
	*c.out = N(sum.lo)
	if widen(*c.out) != sum {
		_, err = narrow[N](sum)
	}
	return err
}

// pack builds as much of the front as fits N. It is up to date only if that is all.
func (fast intSumReader[N]) pack() {
	c, newest := fast.column, fast.column.span.split-1
	packed, values := resized(c.packed, c.restack()), c.values
	var sum int128
	for i := range packed {
		sum = sum.plus(widen(*values.at(newest - int64(i))))
		packed[i] = N(sum.lo)
		if widen(packed[i]) != sum {
			c.packed = packed[:i]
			return
		}
	}
	c.packed, c.epoch = packed, c.span.epoch
}

// floatSumReader is stackColumn.read with the arithmetic inlined.
type floatSumReader[N Number] struct {
	column *stackColumn[N, floatSum, N]
}

func (fast floatSumReader[N]) read() error {
	c, s := fast.column, fast.column.span
	if c.epoch != s.epoch {
		var sum floatSum
		c.front = resized(c.front, c.restack())
		front := c.front
		for i := range front {
			sum = sum.add(float64(*c.values.at(s.split - 1 - int64(i))))
			front[i] = sum
		}
		c.epoch = s.epoch
	}
	sum := c.back
	for p := c.folded; p < s.tail; p++ {
		sum = sum.add(float64(*c.values.at(p)))
	}
	c.back, c.folded = sum, s.tail
	if s.head < s.split {
		sum = c.front[s.split-s.head-1].plus(sum)
	}
	*c.out = N(sum.float())
	return nil
}

package agg_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/window/agg"
)

// slidRow has a field for each kind of column.
type slidRow struct {
	Count, Sum, Max int64
	Small           int8
	Float, Min, Dev float64
	Last            string
	List            []int64
}

// poison makes a function of slidAggregate panic.
const poison = 77

func slidAggregate() agg.Aggregate[int64, slidRow] {
	whole := func(v int64) int64 { return v }
	rough := func(v int64) float64 { return math.Ldexp(float64(v)/7, int(v%5)*20) }
	odd := func(v int64) float64 {
		if v == poison {
			panic("poison")
		}
		return []float64{0, math.Copysign(0, -1), math.NaN(), 1, 2, 3, 4, 5, 6}[uint64(v)%9]
	}
	return agg.Into(
		agg.Field(func(r *slidRow) *int64 { return &r.Count }, agg.Count[int64]()),
		agg.Field(func(r *slidRow) *int64 { return &r.Max }, agg.Max(whole)),
		agg.Field(func(r *slidRow) *float64 { return &r.Float }, agg.Sum(rough)),
		agg.Field(func(r *slidRow) *int64 { return &r.Sum }, agg.Sum(whole)),
		agg.Field(func(r *slidRow) *int8 { return &r.Small }, agg.Sum(func(v int64) int8 { return int8(v / 2) })),
		agg.Field(func(r *slidRow) *float64 { return &r.Min }, agg.Min(odd)),
		agg.Field(func(r *slidRow) *float64 { return &r.Dev }, agg.SampleStdDev(rough)),
		agg.Field(func(r *slidRow) *string { return &r.Last }, agg.Last(func(v int64) string { return fmt.Sprint(v) })),
		agg.Field(func(r *slidRow) *[]int64 { return &r.List }, agg.Collect(whole)),
	)
}

// slideOne is the step that Slide repeats. It spells the outcome exactly.
func slideOne(s *agg.Sliding[int64, slidRow], value int64, size int) (outcome string) {
	defer func() {
		if recovered := recover(); recovered != nil {
			outcome = fmt.Sprint(recovered)
		}
	}()
	if s.Len() >= size {
		s.PopOldest()
	}
	if err := s.Push(value); err != nil {
		return err.Error()
	}
	return fmt.Sprint(s.Result())
}

func TestSlideEqualsSingleSteps(t *testing.T) {
	var slid, overflows, failures int
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 4))
		size := []int{1, 2, 5, 16, 31}[seed%5]
		fast, plain := slidAggregate().NewSliding(), slidAggregate().NewSliding()
		for range 20 {
			values, places := make([]int64, 1+random.IntN(30)), []int32{}
			for i := range values {
				if values[i] = random.Int64N(200) - 100; random.IntN(4) > 0 {
					places = append(places, int32(i))
				}
			}
			results := make([]slidRow, len(places))
			done, err := fast.Slide(values, places, size, results)
			if slid += done; err != nil {
				blamed := done
				if ahead, ok := errors.AsType[*panics.Ahead](err); ok {
					blamed += ahead.Values
				}
				if failures++; values[places[blamed]] != poison {
					t.Fatalf("seed %d: %v is blamed on %d", seed, err, values[places[blamed]])
				}
			} else if done < len(places) {
				overflows++
			}
			for i, place := range places {
				got := fmt.Sprint(results[i], nil)
				if i >= done {
					got = slideOne(fast, values[place], size)
				}
				if want := slideOne(plain, values[place], size); got != want {
					t.Fatalf("seed %d: got %s, want %s", seed, got, want)
				}
			}
			got, _ := fast.Snapshot()
			if want, err := plain.Snapshot(); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("seed %d: the snapshots differ, or %v", seed, err)
			}
			if random.IntN(5) == 0 {
				if err := fast.Restore(got); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
	if slid < 3000 || overflows == 0 || failures == 0 {
		t.Errorf("too little was tried: %d values, %d overflows, %d failures", slid, overflows, failures)
	}
}

func TestSlideTakesNothingThatItCannotTakeBack(t *testing.T) {
	count := agg.Count[int64]()
	for name, a := range map[string]agg.Aggregate[int64, int64]{
		"Where": agg.Where(func(int64) bool { return true }, count),
		"Map":   agg.Map(count, func(n int64) (int64, error) { return n, nil }),
		"Custom": agg.Custom(func(a, v int64) int64 { return a + v }, func(a, b int64) int64 { return a + b },
			func(a int64) int64 { return a }),
	} {
		s := a.NewSliding()
		if done, err := s.Slide([]int64{1}, []int32{0}, 3, make([]int64, 1)); s.CanSlide() || done != 0 || err != nil || s.Len() != 0 {
			t.Errorf("%s: took %d, error %v", name, done, err)
		}
	}
}

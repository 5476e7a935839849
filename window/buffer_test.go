package window_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/window"
)

type (
	intPartition = window.Partition[int, int, int]
	intHandlers  = window.Handlers[int, int, int]
)

func itself[T any](v T) T { return v }

func intBuffer(t *testing.T, spec window.Spec, key func(int) int, on intHandlers) *window.Buffer[int, int, int] {
	t.Helper()
	buffer, err := window.NewBuffer(spec, window.BufferConfig[int, int, int]{Key: key, Handlers: on})
	if err != nil {
		t.Fatal(err)
	}
	return buffer
}

func mustInsert[T any](t *testing.T, buffer *window.Buffer[int, T, int], tuple T, at int64) (late bool) {
	t.Helper()
	late, err := buffer.Insert(tuple, at)
	if err != nil {
		t.Fatal(err)
	}
	return late
}

func heldTuples(buffer *window.Buffer[int, int, int]) (tuples []int) {
	for p := range buffer.Partitions() {
		tuples = slices.AppendSeq(tuples, p.All())
	}
	return tuples
}

func TestDeltaEvictionEqualsAFullScan(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		size, disorder := random.IntN(30), 1+random.IntN(60)
		buffer := intBuffer(t, window.Sliding(window.Delta(itself[int], size), window.Count(1)), nil, intHandlers{})
		var want []int
		for i := range 300 {
			v := i - 100 + random.IntN(disorder)
			want = append(slices.DeleteFunc(want, func(old int) bool { return v-old > size }), v)
			mustInsert(t, buffer, v, 0)
			if got := heldTuples(buffer); !slices.Equal(got, want) {
				t.Fatalf("seed %d: holds %v, want %v", seed, got, want)
			}
		}
	}
}

func exceeds[T any](t *testing.T, policy window.Policy, older, newer T) bool {
	t.Helper()
	buffer, err := window.NewBuffer(window.Tumbling(policy), window.BufferConfig[int, T, int]{})
	if err != nil {
		t.Fatal(err)
	}
	mustInsert(t, buffer, older, 0)
	mustInsert(t, buffer, newer, 0)
	return buffer.Size().Tuples == 1
}

func TestDeltaAtTheEdgesOfItsTypes(t *testing.T) {
	epoch := time.Unix(0, 0)
	for i, ok := range []bool{
		exceeds[int64](t, window.Delta(itself[int64], math.MaxInt64), math.MinInt64, 0),
		!exceeds[int64](t, window.Delta(itself[int64], math.MaxInt64), math.MinInt64, -1),
		!exceeds[int64](t, window.Delta(itself[int64], 0), math.MaxInt64, math.MinInt64),
		exceeds[int8](t, window.Delta(itself[int8], 127), -128, 127),
		exceeds[uint64](t, window.Delta(itself[uint64], 5), 1, math.MaxUint64),
		exceeds(t, window.Delta(itself[float64], 0.5), -0.5, 0.25),
		!exceeds(t, window.Delta(itself[float64], 0.5), -0.25, 0.25),
		!exceeds(t, window.Delta(itself[float64], 0), math.Copysign(0, -1), 0),
		exceeds(t, window.DeltaTime(itself[time.Time], time.Hour), epoch.Add(-time.Hour), epoch.Add(1)),
		!exceeds(t, window.DeltaTime(itself[time.Time], time.Hour), epoch.Add(-time.Hour), epoch),
	} {
		if !ok {
			t.Errorf("comparison %d is wrong", i)
		}
	}
}

func TestUnmeasurableTuplesAreErrors(t *testing.T) {
	floats, _ := window.NewBuffer(window.Tumbling(window.Delta(itself[float64], 1)), window.BufferConfig[int, float64, int]{})
	times, _ := window.NewBuffer(window.Tumbling(window.DeltaTime(itself[time.Time], 1)), window.BufferConfig[int, time.Time, int]{})
	_, floatErr := floats.Insert(math.NaN(), 0)
	_, timeErr := times.Insert(time.Time{}, 0)
	if floatErr == nil || timeErr == nil || floats.Size().Partitions+times.Size().Partitions != 0 {
		t.Errorf("got %v and %v", floatErr, timeErr)
	}
}

func TestBadBuffersAreRefused(t *testing.T) {
	for want, spec := range map[string]window.Spec{
		"no window is given":              {},
		"must not be negative":            window.Tumbling(window.Count(-1)),
		"only for tumbling":               window.Sliding(window.Punct(), window.Count(1)),
		"the trigger policy is missing":   window.Sliding(window.Count(1), window.Policy{}),
		"size of zero or more":            window.Tumbling(window.Delta(itself[int], -1)),
		"float64, but the window holds":   window.Tumbling(window.Delta(itself[float64], 1)),
		"partitioned, but has no key":     window.Tumbling(window.Count(1)).PartitionCount(1),
		"sliding windows take partition":  window.Interval(time.Second).TupleCount(1),
		"session windows can only be agg": window.Session(time.Second),
	} {
		if _, err := window.NewBuffer(spec, window.BufferConfig[int, int, int]{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", spec, err, want)
		}
	}
}

func TestPartitionLimitsBoundEmptiedKeys(t *testing.T) {
	timed := window.Sliding(window.Time(time.Second), window.Count(5))
	for _, spec := range []window.Spec{
		timed.PartitionCount(10), timed.TupleCount(10), timed.PartitionAge(time.Minute),
		window.Sliding(window.Count(0), window.Count(5)).PartitionCount(10),
		window.Sliding(window.Time(1000*time.Hour), window.Count(5)).PartitionCount(10),
	} {
		buffer := intBuffer(t, spec, itself[int], intHandlers{})
		var early int64
		for key := range 20_000 {
			now := int64(key) * int64(2*time.Second)
			if err := buffer.Tick(now); err != nil {
				t.Fatal(err)
			}
			if mustInsert(t, buffer, key, now); key == 2000 {
				early = buffer.Size().Bytes
			}
		}
		if size := buffer.Size(); size.Partitions > 1100 || size.Bytes > early+1000 {
			t.Errorf("%v grew from %d bytes to %+v", spec, early, size)
		}
	}
}

func TestALateTupleJoinsItsOpenPanes(t *testing.T) {
	hopping := window.Interval(10).Every(5)
	for spec, want := range map[window.Spec][]int{hopping: {12, 11, 7, 12, 11}, hopping.DropBehindWatermark(): {12, 12}} {
		buffer := intBuffer(t, spec, nil, intHandlers{})
		mustInsert(t, buffer, 12, 12)
		if err := buffer.Advance(12); err != nil {
			t.Fatal(err)
		}
		if late := mustInsert(t, buffer, 11, 11); late != (spec != hopping) || !mustInsert(t, buffer, 7, 7) {
			t.Errorf("%v: wrong lateness", spec)
		}
		if got := heldTuples(buffer); !slices.Equal(got, want) {
			t.Errorf("%v holds %v, want %v", spec, got, want)
		}
	}
}

func TestLossesAreCountedByReason(t *testing.T) {
	for spec, want := range map[window.Spec]window.Losses{
		window.Tumbling(window.Count(0)):                   {ZeroCount: 4},
		window.Tumbling(window.Count(9)).PartitionCount(1): {EvictedPartition: 3},
		window.Interval(1).Every(2):                        {Gap: 2},
	} {
		buffer := intBuffer(t, spec, itself[int], intHandlers{})
		for i := range 4 {
			mustInsert(t, buffer, i, int64(i))
		}
		if got := buffer.Losses(); got != want {
			t.Errorf("%v lost %+v, want %+v", spec, got, want)
		}
	}
}

func TestAHandlerErrorEndsTheStep(t *testing.T) {
	refused := errors.New("refused")
	buffer := intBuffer(t, window.Tumbling(window.Count(3)), itself[int], intHandlers{
		BeforeInsert: func(_ *intPartition, _ int) error { return refused },
	})
	if _, err := buffer.Insert(1, 0); !errors.Is(err, refused) || counts(buffer.Size()) != (window.BufferSize{}) {
		t.Errorf("got %v with %+v", err, buffer.Size())
	}
}

func TestMissedTicksCanBeSkipped(t *testing.T) {
	ticks := 0
	buffer := intBuffer(t, window.Tumbling(window.Time(10)), nil, intHandlers{BeforeFlush: func(*intPartition) error { ticks++; return nil }})
	buffer.Start(3)
	buffer.SkipMissedTicks(1000)
	err := buffer.Tick(1000)
	if next, _ := buffer.Deadline(); err != nil || ticks != 1 || next != 1003 {
		t.Errorf("%d ticks, next at %d, error %v", ticks, next, err)
	}
}

func TestRestoreRefusesAChangedWindow(t *testing.T) {
	snapshot, err := intBuffer(t, window.Tumbling(window.Count(3)), nil, intHandlers{}).Snapshot(nil)
	if err != nil {
		t.Fatal(err)
	}
	changed := intBuffer(t, window.Tumbling(window.Count(4)), nil, intHandlers{})
	mustInsert(t, changed, 7, 0)
	err = changed.Restore(snapshot, nil)
	if err == nil || !strings.Contains(err.Error(), `saved as "tumbling, count(3)" and is now "tumbling, count(4)"`) || len(heldTuples(changed)) != 1 {
		t.Errorf("got %v, holding %v", err, heldTuples(changed))
	}
}

func ExampleBuffer() {
	spec, _ := window.Parse("tumbling, count(2)")
	var config window.BufferConfig[string, int, struct{}]
	config.BeforeFlush = func(p *window.Partition[string, int, struct{}]) error {
		fmt.Println(slices.Collect(p.All()), p.Partial())
		return nil
	}
	buffer, _ := window.NewBuffer(spec, config)
	for _, tuple := range []int{1, 2, 3} {
		_, _ = buffer.Insert(tuple, 0)
	}
	_ = buffer.Flush()
	// Output:
	// [1 2] false
	// [3] true
}

// counts leaves out the bytes, which depend on how much room a buffer has had.
func counts(size window.BufferSize) window.BufferSize {
	size.Bytes = 0
	return size
}

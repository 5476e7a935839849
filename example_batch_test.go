package weir_test

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir"
)

// PerMinute reports how many tuples arrived while the watermark was in each minute.
func PerMinute(beats weir.Stream[string]) weir.Stream[int] {
	op := weir.NewOperator(beats.Pipeline(), "perMinute")
	out := weir.NewOutput[int](op, "out", weir.Free)
	count, due := weir.NewState(op, "count", 0), weir.NewState[int64](op, "due", 0)
	weir.NewInput(op, "in", beats).OnBatch(func(batch *weir.Batch[string]) error {
		count.Set(count.Get() + len(batch.Tuples))
		return nil
	})
	op.OnWatermarkFrom(due.Get, func(watermark int64) error {
		if watermark >= due.Get() { // it may also run for an earlier one
			out.Submit(count.Get())
			count.Set(0)
			due.Set(time.Unix(0, watermark).Truncate(time.Minute).Add(time.Minute).UnixNano())
		}
		return nil
	})
	return out.Stream()
}

func ExampleInput_OnBatch() {
	p := weir.New("beats")
	beats := weir.FromSlice(p, []string{"10:00:00", "10:00:20", "10:00:40", "10:01:05", "10:01:30"})
	beats = weir.EventTime(beats, func(beat string) time.Time {
		at, _ := time.Parse(time.DateTime, "2025-03-03 "+beat)
		return at
	})
	var counts []int
	weir.ToSlice(PerMinute(beats), &counts)
	_, err := p.Run(context.Background())
	fmt.Println(counts, err)
	// Output: [1 3 1] <nil>
}

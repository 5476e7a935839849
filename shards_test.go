package weir_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
)

// A busy operator's results wait for its shards' next run, which may never come, or only once it has reserved more room.
func TestResultsOfShardsLeaveWithinTwoMoreBatches(t *testing.T) {
	const tuples, batchSize = 4000, 100
	for _, reservesFirst := range []bool{false, true} {
		for parallelEvery := 1; parallelEvery <= 3; parallelEvery++ {
			t.Run(fmt.Sprint(reservesFirst, parallelEvery), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					p := weir.New("test", weir.WithShards(2), weir.WithBatchSize(batchSize))
					op, in, out := oneToOne[int, int](weir.FromSlice(p, upTo(tuples)), "firsts")
					shards := weir.NewShards[int](op, func(int) error { return nil })
					var written atomic.Int64
					var want, got []int
					in.OnBatch(func(batch *weir.Batch[int]) error {
						time.Sleep(time.Millisecond) // the source and the sink catch up
						if missing := len(want) - int(written.Load()); missing > 2 {
							t.Errorf("the results of %d batches have not left", missing)
						}
						var room []int
						if reservesFirst {
							room, _ = out.Reserve(1)
						}
						err := shards.Run(len(want)%parallelEvery == 0)
						if !reservesFirst {
							room, _ = out.Reserve(1)
						}
						room[0], want, batch.Done = batch.Tuples[0], append(want, batch.Tuples[0]), len(batch.Tuples)
						out.Fill(1)
						return err
					})
					weir.ToFunc(out.Stream(), func(_ context.Context, first int) error {
						got = append(got, first)
						written.Add(1)
						return nil
					})
					runToEnd(t, p)
					same(t, len(want) >= tuples/batchSize, true)
					same(t, got, want)
				})
			})
		}
	}
}

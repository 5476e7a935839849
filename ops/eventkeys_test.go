package ops_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window/agg"
)

// behindItsProducer stalls a window in its first batch until its input is full. It returns all that came of the run,
// and how many keys had been asked for by then. The key of one tuple fails once, and that of another always.
func behindItsProducer(t *testing.T, options ...weir.Option) (outcome []string, askedEarly int) {
	const batchSize, failsOnce, failsAlways = 8, 35, 44
	synctest.Test(t, func(t *testing.T) {
		var asked [100]int // without a lock, as the calls must not overlap
		var calls atomic.Int32
		stalled, resume := make(chan struct{}), make(chan struct{})
		stall := sync.OnceFunc(func() { close(stalled) })
		numbers := make([]int, len(asked))
		for i := range numbers {
			numbers[i] = i
		}
		p := weir.New("behind", append(options, weir.WithBatchSize(batchSize), restartAtOnce())...)
		timed := weir.EventTimeUnix(weir.FromSlice(p, numbers), func(n int) int64 {
			if n >= batchSize {
				<-stalled
			}
			return int64(n)
		}, time.Second)
		sums, _ := ops.Aggregate(ops.KeyBy(timed, func(n int) string {
			calls.Add(1)
			if asked[n]++; n == failsAlways || n == failsOnce && asked[n] == 1 {
				panic("no key")
			}
			return fmt.Sprint("key ", n%3)
		}), tenSeconds, agg.Sum(func(n int) int {
			stall()
			<-resume
			return n
		}))
		var results []ops.Result[string, int]
		var failures []weir.Failure[int]
		weir.ToSlice(sums.Named("sum"), &results)
		weir.ToSlice(weir.Errors[int](sums.Operator()), &failures)
		go func() {
			synctest.Wait()
			askedEarly = int(calls.Load())
			close(resume)
		}()
		report := runWindows(t, p).Operator("sum")
		if len(failures) != 1 || failures[0].Tuple != failsAlways || len(results) != 30 {
			t.Fatalf("got %d results and the failures %v", len(results), failures)
		}
		outcome = []string{fmt.Sprint(results), fmt.Sprint(failures[0].Reason), fmt.Sprint(report.Restarts), fmt.Sprint(asked)}
	})
	return outcome, askedEarly
}

func TestAProducerThatIsAheadFindsTheKeysAndChangesNothing(t *testing.T) {
	want, askedEarly := behindItsProducer(t, weir.WithShards(1))
	if askedEarly != 8 {
		t.Errorf("with one shard, %d keys were asked for while the window was in its first 8 tuples", askedEarly)
	}
	for _, options := range [][]weir.Option{nil, {weir.WithShards(3)}} {
		got, askedEarly := behindItsProducer(t, options...)
		if askedEarly < 40 || !slices.Equal(got, want) {
			t.Errorf("%d keys were asked for early, and the run gave\n%q, want\n%q", askedEarly, got, want)
		}
	}
}

package bench

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/bench/internal/splitmix"
	"github.com/weir/weir/ops"
)

// costlyRounds makes costlyWork take a few microseconds.
const costlyRounds = 1000

func costlyWork(e Event) int64 {
	h := uint64(e.Time + e.Key)
	for range costlyRounds {
		h = splitmix.Hash(h)
	}
	return int64(h)
}

// measureCores runs a costly function with one core allowed, and then with all.
func measureCores(ctx context.Context) ([]Figure, error) {
	const events, repeats = 100_000, 5
	cores := runtime.GOMAXPROCS(0)
	defer runtime.GOMAXPROCS(cores)
	var walls [2][]time.Duration
	var digests [2]Digest
	for range repeats {
		for i, allowed := range []int{1, cores} {
			runtime.GOMAXPROCS(allowed)
			began := time.Now()
			digest, err := runPipeline(ctx, Job{Events: events, keys: 1000}, func(events weir.Stream[Event], digest *Digest) {
				weir.ToFunc(ops.ParallelMap(events, costlyWork), func(_ context.Context, out int64) error {
					digest.Add(out, digest.Rows) // so that the order counts
					return nil
				})
			})
			if err != nil {
				return nil, err
			}
			walls[i], digests[i] = append(walls[i], time.Since(began)), digest
		}
		if digests[0] != digests[1] {
			return nil, fmt.Errorf("%w: %v on one core, and %v on %d", ErrWrongAnswer, digests[0], digests[1], cores)
		}
	}
	one, all := percentile(walls[0], 0.5), percentile(walls[1], 0.5)
	return []Figure{
		inUnit("a tuple on one core", one/events, time.Microsecond),
		inUnit(fmt.Sprintf("a tuple on %d", cores), all/events, time.Microsecond),
		{"speed-up", float64(one) / float64(all), "x"},
	}, nil
}

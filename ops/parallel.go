package ops

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/panics"
)

// ParallelMap is [Map] for a costly function, which it calls on all cores at
// once. Results, markers and watermarks leave in the order that they came. The
// function must be safe for that, and after a failure it may be called again for
// tuples that had succeeded. For calls that wait rather than compute, use [MapConcurrently].
func ParallelMap[T, U any](stream weir.Stream[T], transform func(T) U) weir.Stream[U] {
	op, in, out := stateless[T, U](stream, "map")
	op.Require(transform != nil, "the function is nil")
	in.OnBatch(func(batch *weir.Batch[T]) (err error) {
		results, times := out.Reserve(len(batch.Tuples))
		copy(times, batch.Times)
		batch.Done, err = onAllCores(len(results), func(from, to int, done *int) {
			mapInto(results[from:to], batch.Tuples[from:to], transform, done)
		})
		out.FillFor(nil)
		return err
	})
	return out.Stream()
}

// ParallelFilterMap is [FilterMap] for a costly function, which it calls as [ParallelMap] does.
func ParallelFilterMap[T, U any](stream weir.Stream[T], convert func(T) (U, bool)) weir.Stream[U] {
	var verdicts []bool
	return sift(stream, "filterMap", convert != nil, func(batch *weir.Batch[T], results []U, before []int32) (err error) {
		verdicts = slices.Grow(verdicts[:0], len(results))[:len(results)]
		batch.Done, err = onAllCores(len(results), func(from, to int, done *int) {
			for i := from; i < to; i++ {
				results[i], verdicts[i] = convert(batch.Tuples[i])
				*done++
			}
		})
		var kept int32
		for i, keep := range verdicts[:batch.Done] {
			before[i], results[kept] = kept, results[i]
			kept += oneIf(keep)
		}
		before[batch.Done] = kept
		return err
	})
}

// sharesPerCore keeps the cores busy to nearly the end of a batch, however uneven the work.
const sharesPerCore = 32

var errGoexit = errors.New("the function ended its goroutine")

// sharedWork deals the places of a batch out to goroutines, in order, until one fails.
type sharedWork struct {
	// work keeps done at how many of its places it has finished.
	work         func(from, to int, done *int)
	count, share int
	taken        atomic.Int64

	mu       sync.Mutex
	failedAt int
	failure  error
}

// onAllCores does the work for count places, and returns how many came before the first that failed.
func onAllCores(count int, work func(from, to int, done *int)) (done int, err error) {
	cores := min(runtime.GOMAXPROCS(0), count)
	s := &sharedWork{work: work, count: count, share: max(count/max(cores, 1)/sharesPerCore, 1), failedAt: count}
	var helpers sync.WaitGroup
	for range cores - 1 {
		helpers.Go(s.takeShares)
	}
	s.takeShares()
	helpers.Wait()
	return s.failedAt, s.failure
}

func (s *sharedWork) takeShares() {
	// The counter is written for each tuple, so it has a cache line to itself.
	var padded [16]int
	from, done, err := 0, &padded[8], errGoexit
	defer func() {
		if err != nil {
			s.fail(from+*done, err)
		}
	}()
	defer panics.Into(&err)
	for {
		from, *done = int(s.taken.Add(int64(s.share)))-s.share, 0
		if from >= s.count {
			err = nil
			return
		}
		s.work(from, min(from+s.share, s.count), done)
	}
}

// fail stops the dealing. Shares that have been taken go on, so all before the first failure are done.
func (s *sharedWork) fail(place int, err error) {
	s.taken.Add(int64(s.count))
	s.mu.Lock()
	defer s.mu.Unlock()
	if place < s.failedAt {
		s.failedAt, s.failure = place, err
	}
}

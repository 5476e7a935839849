package bench

import (
	"context"
	"math"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/ring"
)

// totals gives w the job of a user's operator: a key's first event starts a
// total and sets a timer, which emits the total and clears it.
func totals[K comparable](in input[K], delay int64, sharded bool, w Workload) Workload {
	w.prepare = in.prepare
	w.weir = func(ctx context.Context, job Job) (Digest, error) {
		return totalsPipeline(ctx, job, in, delay, sharded)
	}
	w.loop = func(ctx context.Context, job Job) (Digest, error) { return totalsLoop(ctx, job, in, delay) }
	return w
}

func totalsPipeline[K comparable](ctx context.Context, job Job, in input[K], delay int64, sharded bool) (Digest, error) {
	return runGenerated(ctx, job, in.fill, func(events weir.Stream[keyedEvent[K]], digest *Digest) {
		op := weir.NewOperator(events.Pipeline(), "totals").Named("totals")
		input, out := weir.NewInput(op, "in", in.timed(events)), weir.NewOutput[keyedEvent[K]](op, "out", weir.Free)
		sums := weir.NewKeyedState[K, int64](op, "sums")
		var shards *weir.Sharded[K, keyedEvent[K]]
		timers := weir.NewTimers(op, "ends", weir.InEventTime, func(key K, at time.Time) error {
			sum, _ := sums.Get(key)
			sums.Delete(key)
			if total := (keyedEvent[K]{key, sum, at.UnixMilli()}); sharded {
				shards.Submit(key, total)
			} else {
				out.Submit(total)
			}
			return nil
		})
		add := func(e keyedEvent[K]) error {
			sum, open := sums.Get(e.Key)
			if !open {
				timers.SetAfter(e.Key, millis(delay))
			}
			sums.Set(e.Key, sum+e.Value)
			return nil
		}
		if sharded {
			shards = weir.ShardByKey(input, out, func(e keyedEvent[K]) K { return e.Key }, func(_ K, e keyedEvent[K]) error { return add(e) })
		} else {
			input.OnTuple(add)
		}
		weir.ToFunc(out.Stream(), func(_ context.Context, total keyedEvent[K]) error {
			digest.Add(in.word(total.Key), total.Time, total.Value)
			return nil
		})
	})
}

// totalsLoop keeps its timers in a sorted queue, which is cheap because they come nearly in order.
func totalsLoop[K comparable](ctx context.Context, job Job, in input[K], delay int64) (digest Digest, err error) {
	type timer struct {
		key K
		due int64
	}
	var (
		batch  = make([]keyedEvent[K], loopBatch)
		sums   = map[K]int64{}
		timers ring.Ring[timer]
	)
	fire := func(watermark int64) {
		for timers.Len() > 0 && timers.At(0).due <= watermark {
			t := timers.PopFront()
			digest.Add(in.word(t.key), t.due, sums[t.key])
			delete(sums, t.key)
		}
	}
	for i := int64(0); i < job.Events && !cancelled(ctx, i); i += loopBatch {
		batch = batch[:min(loopBatch, job.Events-i)]
		in.fill(batch, i)
		for _, e := range batch {
			open := len(sums)
			sums[e.Key] += e.Value
			if len(sums) > open {
				added, at := timer{e.Key, e.Time + delay}, timers.Len()
				for timers.PushBack(added); at > 0 && timers.At(at-1).due > added.due; at-- {
					*timers.At(at) = *timers.At(at - 1)
				}
				*timers.At(at) = added
			}
			fire(e.Time - in.lag)
		}
	}
	fire(math.MaxInt64)
	return digest, ctx.Err()
}

package bench

import (
	"context"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/ring"
	"github.com/weir/weir/ops"
)

// joins gives w the job of pairing each even event with the odd ones of its key that are up to an interval later.
func joins[K comparable](in input[K], interval int64, w Workload) Workload {
	w.prepare = in.prepare
	w.weir = func(ctx context.Context, job Job) (Digest, error) { return joinPipeline(ctx, job, in, interval) }
	w.loop = func(ctx context.Context, job Job) (Digest, error) { return joinLoop(ctx, job, in, interval) }
	return w
}

// fillNumbered keeps each event's parity in the lowest bit of its value.
func (in input[K]) fillNumbered(events []keyedEvent[K], first int64) {
	in.fill(events, first)
	for i := range events {
		events[i].Value = events[i].Value<<1 | (first+int64(i))&1
	}
}

func (in input[K]) addPair(digest *Digest, even, odd keyedEvent[K]) {
	digest.Add(in.word(even.Key), even.Time, odd.Time, even.Value>>1, odd.Value>>1)
}

func joinPipeline[K comparable](ctx context.Context, job Job, in input[K], interval int64) (Digest, error) {
	return runGenerated(ctx, job, in.fillNumbered, func(events weir.Stream[keyedEvent[K]], digest *Digest) {
		key := func(e keyedEvent[K]) K { return e.Key }
		even, odd := ops.FilterWithRest(in.timed(events), func(e keyedEvent[K]) bool { return e.Value&1 == 0 })
		joined := ops.IntervalJoin(ops.KeyBy(even, key), ops.KeyBy(odd, key), 0, millis(interval),
			func(even, odd keyedEvent[K]) [2]keyedEvent[K] { return [2]keyedEvent[K]{even, odd} })
		weir.ToFunc(joined.Matches.Named("join"), func(_ context.Context, pair [2]keyedEvent[K]) error {
			in.addPair(digest, pair[0], pair[1])
			return nil
		})
	})
}

// joinLoop holds the recent events in order of arrival, each linked to its key's previous one.
// Unlike Weir, it gives its pairs in no order of time.
func joinLoop[K comparable](ctx context.Context, job Job, in input[K], interval int64) (digest Digest, err error) {
	type held struct {
		keyedEvent[K]
		previous int64
		newest   bool
	}
	var (
		batch  = make([]keyedEvent[K], loopBatch)
		newest = map[K]int64{}
		recent ring.Ring[held]
		oldest = int64(1) // the number of the first in recent
	)
	for i := int64(0); i < job.Events && !cancelled(ctx, i); i += loopBatch {
		batch = batch[:min(loopBatch, job.Events-i)]
		in.fillNumbered(batch, i)
		for _, e := range batch {
			previous := newest[e.Key]
			for number := previous; number >= oldest; {
				other := recent.At(int(number - oldest))
				even, odd := e, other.keyedEvent
				if e.Value&1 == 1 {
					even, odd = odd, even
				}
				if later := odd.Time - even.Time; even.Value&1 < odd.Value&1 && later >= 0 && later <= interval {
					in.addPair(&digest, even, odd)
				}
				other.newest, number = false, other.previous
			}
			newest[e.Key] = oldest + int64(recent.Len())
			for recent.PushBack(held{e, previous, true}); recent.At(0).Time+interval < e.Time-in.lag; oldest++ {
				expired := recent.PopFront()
				if expired.newest {
					delete(newest, expired.Key)
				}
			}
		}
	}
	return digest, ctx.Err()
}

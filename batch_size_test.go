package weir_test

import (
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
)

func TestLargeTuplesTravelInShortBatches(t *testing.T) {
	type frame [8 << 10]int64 // 64 fill a batch
	const count = 200
	for name, frames := range map[string]func(*weir.Pipeline) weir.Stream[frame]{
		"read": func(p *weir.Pipeline) weir.Stream[frame] {
			all := make([]frame, count)
			for i := range all {
				all[i][0] = int64(i)
			}
			return weir.FromSlice(p, all)
		},
		"mapped": func(p *weir.Pipeline) weir.Stream[frame] {
			return ops.Map(weir.FromSlice(p, upTo(count)), func(n int) frame { return frame{int64(n)} })
		},
	} {
		p, longest := newPipeline(), 0
		var got []int
		weir.NewInput(weir.NewOperator(p, "sink"), "in", frames(p)).OnSpan(func(span []frame, _ []int64) error {
			longest = max(longest, len(span))
			for i := range span {
				got = append(got, int(span[i][0]))
			}
			return nil
		})
		if runToEnd(t, p); longest > 64 {
			t.Errorf("%s: a batch held %d", name, longest)
		}
		same(t, got, upTo(count))
	}
}

func TestAJoinPassesOnEveryWatermark(t *testing.T) {
	for _, size := range []int{1, 4096} {
		p := newPipeline(weir.WithBatchSize(size))
		timed := weir.EventTimeUnix(weir.FromSlice(p, []int64{0, 10, 20, 30}), func(at int64) int64 { return at }, time.Second)
		all := ops.Unkeyed(timed)
		op, in, out := oneToOne[int64, int64](ops.IntervalJoin(all, all, 0, 0, func(at, _ int64) int64 { return at }).Matches, "silence")
		timers := weir.NewTimers(op, "timers", weir.InEventTime, func(_ string, at time.Time) error {
			out.Submit(at.Unix())
			return nil
		})
		in.OnTuple(func(int64) error {
			timers.SetAfter("all", 5*time.Second)
			return nil
		})
		var silences []int64
		weir.ToSlice(out.Stream(), &silences)
		runToEnd(t, p)
		same(t, silences, []int64{5, 15, 25, 35})
	}
}

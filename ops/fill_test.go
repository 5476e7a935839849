package ops_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// sparseCounts has clicks with gaps between them, and a window to count them in. Sizes are in milliseconds.
type sparseCounts struct {
	clicks     []click
	size, step int64
}

func newSparseCounts(dice *rand.Rand) sparseCounts {
	c := sparseCounts{step: 1 + dice.Int64N(8)}
	c.size = c.step + dice.Int64N(10)
	for at := int64(1000); len(c.clicks) < 80; at += dice.Int64N(4) {
		c.clicks = append(c.clicks, click{Key: fmt.Sprint(dice.IntN(1 + len(c.clicks)/10)), At: at + 40*int64(len(c.clicks)/30)})
	}
	return c
}

func (c sparseCounts) spec() window.Spec {
	return window.Interval(time.Duration(c.size) * time.Millisecond).Every(time.Duration(c.step) * time.Millisecond)
}

func (c sparseCounts) filled(p *weir.Pipeline) weir.Stream[ops.Result[string, int64]] {
	counts, _ := ops.Aggregate(ops.KeyBy(clicksIn(p, "clicks", c.clicks, 2), clickKey), c.spec(), agg.Count[click]())
	return ops.Fill(counts.Named("counts"), c.spec(), 0).Named("fill")
}

// eachWindow counts the clicks of every key that has had one by the window's end.
func (c sparseCounts) eachWindow(visit func(start int64, keys []string, counts map[string]int64)) {
	for start := int64(0); start <= c.clicks[len(c.clicks)-1].At; start += c.step {
		counts := map[string]int64{}
		for _, one := range c.clicks {
			if one.At < start {
				counts[one.Key] += 0
			} else if one.At < start+c.size {
				counts[one.Key]++
			}
		}
		visit(start, slices.Sorted(maps.Keys(counts)), counts)
	}
}

func TestFillAgreesWithALoop(t *testing.T) {
	eachSeed(t, 6, func(seed uint64, dice *rand.Rand) {
		c := newSparseCounts(dice)
		var got, want []string
		for _, r := range alwaysGives(t, seed, c.filled) {
			got = append(got, fmt.Sprint(r.Value.Start.UnixMilli(), r.Until, r.Value.Key, r.Value.Value))
		}
		c.eachWindow(func(start int64, keys []string, counts map[string]int64) {
			for _, key := range keys {
				want = append(want, fmt.Sprint(start, start+c.size, key, counts[key]))
			}
		})
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: got\n%q, want\n%q", seed, got, want)
		}
	})
}

func TestTopNWithTiesAgreesWithALoop(t *testing.T) {
	eachSeed(t, 6, func(seed uint64, dice *rand.Rand) {
		c, n := newSparseCounts(dice), 1+dice.IntN(3)
		var got, want []string
		for _, r := range alwaysGives(t, seed, func(p *weir.Pipeline) weir.Stream[ops.Ranked[string, int64]] {
			return ops.TopNWithTies(c.filled(p), n, func(a, b ops.Result[string, int64]) int { return cmp.Compare(b.Value, a.Value) }).Named("top")
		}) {
			got = append(got, fmt.Sprint(r.Value.Start.UnixMilli(), r.Value.Rank, r.Value.Key))
		}
		c.eachWindow(func(start int64, keys []string, counts map[string]int64) {
			slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
			for _, key := range keys {
				if rank := 1 + slices.IndexFunc(keys, func(other string) bool { return counts[other] == counts[key] }); rank <= n {
					want = append(want, fmt.Sprint(start, rank, key))
				}
			}
		})
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: got\n%q, want\n%q", seed, got, want)
		}
	})
}

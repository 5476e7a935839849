package ops_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

type transfer struct {
	Number   int
	From, To string
}

// A producer that is ahead hashes the field that it takes for the key. Neither a right guess nor a wrong one may show.
func TestAWindowBehindItsProducerAsksForEachKeyInTurn(t *testing.T) {
	const batchSize, failsOnce = 8, 355
	transfers := make([]transfer, 800)
	for i := range transfers {
		transfers[i] = transfer{i, "account " + strconv.Itoa(i%5), "account " + strconv.Itoa(i%7)}
	}
	for name, keyOf := range map[string]func(transfer) string{
		"a field":        func(t transfer) string { return t.To },
		"a copy":         func(t transfer) string { return strings.Clone(t.To) },
		"a prefix":       func(t transfer) string { return t.To[:len(t.To)-t.Number%batchSize/7] },
		"either in runs": func(t transfer) string { return [...]string{t.From, t.To}[t.Number/100%2] },
	} {
		want := map[string]int{}
		for _, transfer := range transfers {
			want[keyOf(transfer)] += transfer.Number
		}
		for _, shards := range []int{1, 3} {
			synctest.Test(t, func(t *testing.T) {
				next, failed := 0, false
				p := weir.New("behind", weir.WithShards(shards), weir.WithBatchSize(batchSize), restartAtOnce())
				timed := weir.EventTimeUnix(weir.FromSlice(p, transfers), func(t transfer) int64 { return int64(t.Number) }, time.Second)
				sums, _ := ops.Aggregate(ops.KeyBy(timed, func(tuple transfer) string {
					if tuple.Number != next {
						t.Errorf("%s: asked for key %d before key %d", name, tuple.Number, next)
					}
					if next == failsOnce && !failed {
						failed = true
						panic("no key")
					}
					next++
					time.Sleep(time.Second) // the bubble's clock moves only once the producer has filled the input
					return keyOf(tuple)
				}), window.Interval(time.Hour), agg.Sum(func(t transfer) int { return t.Number }))
				var results []ops.Result[string, int]
				weir.ToSlice(sums, &results)
				runWindows(t, p)
				got := map[string]int{}
				for _, result := range results {
					got[result.Key] = result.Value
				}
				if len(results) != len(want) || !maps.Equal(got, want) {
					t.Errorf("%s, %d shards: got %v, want %v", name, shards, results, want)
				}
			})
		}
	}
}

// Late tuples cut a batch into runs, each of which must get its own part of the producer's hashes.
func TestAJoinBehindItsProducersFindsEveryPartner(t *testing.T) {
	const lateEvery, within = 11, 9
	var transfers []transfer
	var want [][2]int
	for i := 1; i <= 400; i++ {
		transfers = append(transfers, transfer{i, "account " + strconv.Itoa(i%5), "account " + strconv.Itoa(i%7)})
	}
	for _, l := range transfers {
		for _, r := range transfers[l.Number-1 : min(l.Number+within, len(transfers))] {
			if l.To == r.From && l.Number%lateEvery != 0 && r.Number%lateEvery != 0 {
				want = append(want, [2]int{l.Number, r.Number})
			}
		}
	}
	synctest.Test(t, func(t *testing.T) {
		p := weir.New("behind", weir.WithBatchSize(16))
		timed := weir.EventTimeUnix(weir.FromSlice(p, transfers), func(t transfer) int64 {
			return int64(t.Number * min(t.Number%lateEvery, 1))
		}, time.Second)
		j := ops.IntervalJoin(ops.KeyBy(timed, func(t transfer) string {
			time.Sleep(time.Second) // the bubble's clock moves only once the producer has filled the inputs
			return t.To
		}), ops.KeyBy(timed, func(t transfer) string { return t.From }), 0, within*time.Second, func(l, r transfer) [2]int { return [2]int{l.Number, r.Number} })
		var got [][2]int
		weir.ToSlice(j.Matches, &got)
		runWindows(t, p)
		// In the first batches, whether a tuple is late depends on how the inputs interleave.
		got = slices.DeleteFunc(got, func(pair [2]int) bool { return pair[0]%lateEvery == 0 || pair[1]%lateEvery == 0 })
		slices.SortFunc(got, func(a, b [2]int) int { return slices.Compare(a[:], b[:]) })
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

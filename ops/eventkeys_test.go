package ops_test

import (
	"maps"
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

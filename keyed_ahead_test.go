package weir_test

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir"
)

// With many keys, state is fetched ahead by a guess at the key's field. A wrong guess must change nothing.
func TestManyKeysFromChangingFieldsGiveTheTotalsOfAMap(t *testing.T) {
	type transfer struct {
		From, To string
		At       int64
	}
	keyOf := func(t transfer) string { return []string{t.To, t.From, t.From + t.To}[t.At/10_000%3] }
	random, want := rand.New(rand.NewPCG(1, 2)), map[string]int{}
	transfers := make([]transfer, 60_000)
	for i := range transfers {
		transfers[i] = transfer{From: strconv.Itoa(random.IntN(20_000)), At: int64(i)}
		if i%50 > 0 {
			transfers[i].To = strconv.Itoa(random.IntN(20_000))
		}
		want[keyOf(transfers[i])]++
	}

	p, got := weir.New("totals"), map[string]int{}
	op := weir.NewOperator(p, "totals")
	counts := weir.NewKeyedState[string, int](op, "counts").ExpireAfter(9*time.Second, weir.InEventTime, func(key string, count int) error {
		got[key] += count
		return nil
	})
	timed := weir.EventTimeUnix(weir.FromSlice(p, transfers), func(t transfer) int64 { return t.At }, time.Millisecond)
	weir.NewInput(op, "in", timed).OnTuple(func(t transfer) error {
		count, _ := counts.Get(keyOf(t))
		counts.Set(keyOf(t), count+1)
		return nil
	})
	if _, err := p.Run(t.Context()); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %d keys and error %v, want the totals of %d keys", len(got), err, len(want))
	}
}

package main

import (
	"strconv"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/pebble"
)

func stateBytes(run *weir.Run) (bytes int64) {
	for _, op := range run.Report().Operators {
		bytes += op.StateBytes
	}
	return bytes
}

func TestStateGrowsWithTheKeys(t *testing.T) {
	t.Chdir(t.TempDir())
	p := weir.New("shop",
		weir.WithStateMemory(256<<20, pebble.Dir("scratch")), // the rest goes to disk
		weir.WithStateBudget(4<<30),                          // beyond this, fail
	)
	feed := weir.NewFeed[order](p)
	totals, _ := hourlyRevenue(feed.Stream())
	weir.ToSlice(totals, new([]total))
	run := start(t, p)
	const keys = 1000
	for i := range keys {
		must(t, feed.Send(t.Context(), order{at(9, 5), strconv.Itoa(i), 1}))
	}
	must(t, run.Flush(t.Context()))
	if got := stateBytes(run); got < 8*keys || got > 10_000*keys {
		t.Errorf("%d keys take %d bytes", keys, got)
	}
	_, err := run.Drain(t.Context())
	must(t, err)
}

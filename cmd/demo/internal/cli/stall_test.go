package cli

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
)

func TestAStalledGateIsNamedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := weir.New("stalled")
		acks := weir.Pending[int](p)
		passed := ops.Gate(weir.FromSlice(p, []int{1, 2, 3}), acks, 1).Named("door")
		weir.Connect(ops.Filter(passed, func(n int) bool { return n == 1 }), acks)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		run, err := p.Start(ctx)
		if err != nil {
			t.Fatal(err)
		}
		var said strings.Builder
		Job{Stderr: &said}.watchForStall(run, nil)
		if _, err := run.Wait(); err == nil || strings.Count(said.String(), "wait at door.in.") != 1 {
			t.Errorf("got %v, and it said %q", err, &said)
		}
	})
}

package actors_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
)

func TestACheckpointHoldsTheSourceBrieflyBehindFullLanes(t *testing.T) {
	const count, each = 120_000, 2 * time.Microsecond
	synctest.Test(t, func(t *testing.T) {
		numbers := make([]int, count)
		for i := range numbers {
			numbers[i] = i
		}
		p, next := weir.New("slow", weir.WithCheckpoints(supervisor.Memory(), 0)), 0
		passed := ops.Map(weir.FromSlice(p, numbers).Named("numbers"), func(n int) int { return n })
		weir.ToFunc(passed, func(_ context.Context, n int) error {
			if n == next {
				next++
			}
			time.Sleep(each)
			return nil
		})
		run, err := p.Start(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		err = run.Checkpoint(t.Context())
		if saved := run.Report().Checkpoints; err != nil || saved.Paused > 1100*each || saved.Took < 8*4096*each {
			t.Errorf("paused for %v of %v: %v", saved.Paused, saved.Took, err)
		}
		if _, err := run.Wait(); err != nil || next != count {
			t.Errorf("%d of %d came in order: %v", next, count, err)
		}
	})
}

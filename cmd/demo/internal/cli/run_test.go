package cli

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/supervisor"
)

// slowStore takes a minute over each checkpoint.
type slowStore struct{ supervisor.Store }

func (s slowStore) Save(ctx context.Context, id uint64, data []byte) error {
	time.Sleep(time.Minute)
	return s.Store.Save(ctx, id, data)
}

func TestAnInterruptDuringTheLastCheckpointLeavesTheJobFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := weir.New("brief", weir.WithCheckpoints(slowStore{supervisor.Memory()}, 0))
		weir.ToSlice(weir.FromSlice(p, []int{1, 2, 3}).Named("in"), new([]int))
		run, err := p.Start(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		interrupt, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, interrupted, err := await(interrupt, run, true); interrupted || err != nil || interrupt.Err() == nil {
			t.Errorf("interrupted: %t, after the signal: %t, error: %v", interrupted, interrupt.Err() != nil, err)
		}
	})
}

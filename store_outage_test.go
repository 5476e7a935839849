package weir_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weir/weir"
	"github.com/weir/weir/supervisor"
)

// stallingStore waits in each Save after the first, and gives a cause if it has one.
type stallingStore struct {
	supervisor.Store
	cause   error
	release chan struct{}
}

func (s stallingStore) Save(ctx context.Context, id uint64, data []byte) error {
	if id > 1 {
		weir.SetOutage(ctx, s.cause)
		<-s.release
	}
	return s.Store.Save(ctx, id, data)
}

func TestAWaitForTheStoreShowsInTheReportAndTheLog(t *testing.T) {
	for want, cause := range map[string]error{"boom": errBoom, "it is slow to answer": nil} {
		synctest.Test(t, func(t *testing.T) {
			core, logs := observer.New(zap.InfoLevel)
			store := stallingStore{supervisor.Memory(), cause, make(chan struct{})}
			p := newPipeline(weir.WithCheckpoints(store, 0), weir.WithLogger(zap.New(core)))
			weir.ToFunc(weir.FromSlice(p, upTo(3)).Named("in"), discard)
			run := startRun(t, p)
			time.Sleep(10 * time.Second)
			same(t, run.Report().Checkpoints.Outage, want)
			close(store.release)
			report, err := run.Wait()
			noError(t, err)
			same(t, report.Checkpoints.Outage, "")
			lines := logs.FilterField(zap.String("operator", "checkpoint store")).All()
			same(t, len(lines), 2)
			same(t, lines[0].ContextMap()["error"], any(want))
			same(t, lines[1].Message, "the outage is over")
		})
	}
}

package s3_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weir/weir"
)

func TestARunSaysWithinTenSecondsThatItWaitsForTheServer(t *testing.T) {
	for cause, outage := range map[string]fault{
		"cut": cut,
		"slow": func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		},
	} {
		imitated(t, func(p *place, _ *imitation) {
			store, l := p.store()
			core, logs := observer.New(zap.InfoLevel)
			pipeline := weir.New("job", weir.WithCheckpoints(store, 0), weir.WithLogger(zap.New(core)))
			weir.ToSlice(weir.NewFeed[int](pipeline).Stream().Named("in"), new([]int))
			run, err := pipeline.Start(p.ctx)
			ok(p.T, err)
			l.set(outage)
			saved := make(chan error)
			go func() { saved <- run.Checkpoint(p.ctx) }()
			time.Sleep(10 * time.Second)
			if shown := run.Report().Checkpoints.Outage; !strings.Contains(shown, cause) || logs.FilterLoggerName("outage").Len() != 1 {
				p.Errorf("want %q, but the report shows %q, and the log %v", cause, shown, logs.All())
			}
			l.set(nil)
			ok(p.T, <-saved)
			report, err := run.Drain(p.ctx)
			if ok(p.T, err); report.Checkpoints.Outage != "" {
				p.Errorf("the report still shows %q", report.Checkpoints.Outage)
			}
		})
	}
}

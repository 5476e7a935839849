package main

import (
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir"
)

func logProgress(run *weir.Run, log *slog.Logger) {
	for _, op := range run.Report().Operators {
		log.Info(op.Name, "in", op.In(), "out", op.Out("out"), "late", op.Late, "failed", op.Failed, "restarts", op.Restarts,
			"watermark", op.Watermark, "waiting_for", op.WaitingFor, "outage", op.Outage)
	}
}

func TestProgressShowsWhereOrdersWait(t *testing.T) {
	p := weir.New("shop")
	feed := weir.NewFeed[order](p)
	totals, _ := hourlyRevenue(feed.Stream().Named("orders"))
	weir.ToSlice(totals, new([]total))
	run := start(t, p)
	must(t, feed.Send(t.Context(), order{at(9, 5), "Lisbon", 20}))
	must(t, run.Flush(t.Context()))
	var logged strings.Builder
	logProgress(run, slog.New(slog.NewTextHandler(&logged, nil)))
	if want := regexp.MustCompile(`hourly in=1 out=0 late=0 failed=0 restarts=0 watermark=2025-03-03T08:55\S+ waiting_for=orders`); !want.MatchString(logged.String()) {
		t.Errorf("it logged\n%s", &logged)
	}
}

package main

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/supervisor"
)

// accept returns the status to answer with. The id is the client's, and is the same for each retry.
func accept(ctx context.Context, feed *weir.DurableFeed[order], id string, o order) int {
	_, err := feed.SendOnce(ctx, id, o)
	switch {
	case err == nil: // on disk, from this try or an earlier one
		return http.StatusOK
	case errors.Is(err, weir.ErrBadTuple): // a retry cannot help
		return http.StatusBadRequest
	default:
		return http.StatusServiceUnavailable
	}
}

func TestARetryAfterACrashCountsOnce(t *testing.T) {
	dir, sent := t.TempDir(), order{at(9, 5), "Lisbon", 20}
	var seen []order
	build := func() (*weir.Pipeline, *weir.DurableFeed[order]) {
		p := weir.New("shop", weir.WithCheckpoints(supervisor.Dir(dir), time.Hour))
		feed := weir.NewDurableFeed(p, filepath.Join(dir, "log"), timeOf)
		seen = nil
		weir.ToSlice(feed.Stream().Named("orders"), &seen)
		return p, feed
	}

	p, feed := build()
	ctx, crash := context.WithCancel(t.Context())
	defer crash()
	run, err := p.Start(ctx)
	must(t, err)
	statuses := []int{accept(ctx, feed, "a", sent), accept(ctx, feed, "b", order{City: "Porto"})}
	crash()
	<-run.Done()
	statuses = append(statuses, accept(t.Context(), feed, "c", sent))

	p, feed = build()
	run = start(t, p)
	expect(t, append(statuses, accept(t.Context(), feed, "a", sent)), 200, 400, 503, 200)
	_, err = run.Drain(t.Context())
	must(t, err)
	expect(t, seen, sent)
}

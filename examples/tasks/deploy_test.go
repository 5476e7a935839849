package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/supervisor"
)

// rollBack undoes the latest upgrade. The service must be stopped.
func rollBack(ctx context.Context) error {
	store := supervisor.Dir("state")
	kept, err := supervisor.Kept(ctx, store)
	if err != nil {
		return err
	}
	if len(kept) == 0 {
		return errors.New("there is no upgrade to undo")
	}
	return supervisor.RollBack(ctx, store, kept[len(kept)-1])
}

// preview lists what an upgrade would do, or returns why it would be refused. Call it in place of p.Start.
func preview(ctx context.Context, p *weir.Pipeline, out io.Writer) error {
	changes, err := p.DryRun(ctx)
	for _, change := range changes {
		fmt.Fprintln(out, change)
	}
	return err
}

func newVersion() *weir.Pipeline {
	p := weir.New("shop",
		weir.WithCheckpoints(supervisor.Dir("state"), 5*time.Second),
		weir.WithUpgrade(weir.Upgrade{Renamed: map[string]string{"revenue": "hourly"}}), // new name: old name
	)
	return p
}

func oldVersion() *weir.Pipeline {
	return weir.New("shop", weir.WithCheckpoints(supervisor.Dir("state"), 5*time.Second))
}

func TestUpgradeAndRollBack(t *testing.T) {
	t.Chdir(t.TempDir())
	var results []total
	build := func(p *weir.Pipeline, name string) *weir.DurableFeed[order] {
		feed := weir.NewDurableFeed(p, "state/log", timeOf)
		totals, _ := hourlyRevenue(feed.Stream().Named("orders"))
		results = nil
		weir.ToSlice(totals.Named(name), &results)
		return feed
	}
	serve := func(p *weir.Pipeline, name string, orders ...order) (revenues []float64) {
		feed, run := build(p, name), start(t, p)
		must(t, errors.Join(feed.Send(t.Context(), orders...), run.Flush(t.Context())))
		_, err := run.Suspend(t.Context())
		must(t, err)
		for _, result := range results {
			revenues = append(revenues, result.Value)
		}
		return revenues
	}

	expect(t, serve(oldVersion(), "hourly", order{at(9, 5), "Lisbon", 20}))
	early := rollBack(t.Context())
	if early == nil {
		t.Error("it rolled back before any upgrade")
	}

	p, ctx := newVersion(), t.Context()
	build(p, "revenue")
	var listed strings.Builder
	must(t, preview(ctx, p, &listed))
	if !strings.Contains(listed.String(), "kept: revenue") {
		t.Errorf("the dry run lists\n%s", &listed)
	}

	expect(t, serve(newVersion(), "revenue", order{at(9, 58), "Lisbon", 12}, order{at(10, 15), "Lisbon", 5}), 32)
	must(t, rollBack(ctx))
	expect(t, serve(oldVersion(), "hourly", order{at(11, 15), "Lisbon", 1}), 32, 5)
}

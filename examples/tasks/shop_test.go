// These tests hold and run the Go code of the pages in docs/tasks, one file for each page.
// This file has the orders and the hourly revenue of docs/tutorial.md, which they build on.
package main

import (
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

type order struct {
	Time   time.Time
	City   string
	Amount float64
}

type total = ops.Result[string, float64]

func timeOf(o order) time.Time { return o.Time }
func cityOf(o order) string    { return o.City }
func amountOf(o order) float64 { return o.Amount }

func hourlyRevenue(orders weir.Stream[order]) (totals weir.Stream[total], late weir.Stream[order]) {
	timed := weir.EventTime(orders, timeOf, weir.Lag(10*time.Minute)).Named("times")
	totals, late = ops.Aggregate(ops.KeyBy(timed, cityOf), window.Interval(time.Hour), agg.Sum(amountOf))
	return totals.Named("hourly"), late
}

func at(hour, minute int) time.Time { return time.Date(2025, 3, 3, hour, minute, 0, 0, time.UTC) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, p *weir.Pipeline) *weir.Run {
	t.Helper()
	run, err := p.Start(t.Context())
	must(t, err)
	t.Cleanup(func() { <-run.Done() })
	return run
}

func finish(t *testing.T, p *weir.Pipeline) {
	t.Helper()
	_, err := p.Run(t.Context())
	must(t, err)
}

func expect[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

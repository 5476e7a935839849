package tour

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/ui"
	"github.com/weir/weir/connect/live"
	"github.com/weir/weir/internal/wait"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

const (
	showcaseLag = 500 * time.Millisecond
	// backlog is how far in the past the orders start, so that the plot is full from the first look.
	backlog = 2 * time.Minute
	// tillTick is how often a till hands over its orders.
	tillTick = 25 * time.Millisecond
)

var cities = []string{"Lisbon", "Oslo", "Kyoto", "Nairobi"}

// showPage runs a pipeline with troubles worth looking at, until the context ends.
func showPage(ctx context.Context, address string, messages io.Writer) error {
	p, totals := showcase()
	server, err := ui.Serve(ctx, address, p, messages)
	if err != nil {
		return err
	}
	defer server.Close()
	server.AllowKeyLookups() // the orders are made up
	ui.Plot(server, "Revenue per second, by city", totals, func(t total) live.Point {
		return live.Point{Series: t.Key, At: t.End, Value: float64(t.Value)}
	})
	run, err := p.Start(ctx)
	if err != nil {
		return err
	}
	server.Watch(run)
	fmt.Fprint(messages, `
Made-up orders from two sources are summed per city and second. Watch for:
  "stores" holding the watermark back, and going offline now and then
  "archive" stalling, so that everything before it waits
  "revenue" panicking for one city, and restarting with its watermark kept
Press Ctrl-C to stop.
`)
	_, err = run.Wait()
	return err
}

func showcase() (*weir.Pipeline, weir.Stream[total]) {
	p := weir.New("orders", weir.WithCheckpoints(supervisor.Memory(), 5*time.Second))
	source := func(name string, t *till) weir.Stream[Order] {
		orders := weir.From(p, t).Named(name)
		return weir.EventTime(orders, func(o Order) time.Time { return o.At }, weir.Lag(showcaseLag)).Named(name + "-time")
	}
	orders := ops.Union(
		source("web", &till{perSecond: 2400}),
		source("stores", &till{perSecond: 900, delay: 2 * time.Second, outages: every(45 * time.Second)}),
	).Named("merge")

	stalls := every(14 * time.Second)
	weir.ToFunc(orders, func(ctx context.Context, _ Order) error {
		if stalls.due() && !wait.Sleep(ctx, 4*time.Second) {
			return ctx.Err()
		}
		return nil
	}).Named("archive")

	panics := every(7 * time.Second)
	totals, late := ops.Aggregate(ops.KeyBy(orders, func(o Order) string { return o.City }), window.Interval(time.Second),
		agg.Sum(func(o Order) int64 {
			if panics.due() {
				panic("exchange rate not loaded")
			}
			return o.Euros
		}))
	weir.ToFunc(late, func(context.Context, Order) error { return nil }).Named("stragglers")
	return p, totals.Named("revenue")
}

// trouble comes due once in each period. Any goroutine may ask.
type trouble struct {
	start  time.Time
	period time.Duration
	count  atomic.Int64
}

func every(period time.Duration) *trouble { return &trouble{start: time.Now(), period: period} }

func (t *trouble) due() bool {
	count, periods := t.count.Load(), int64(time.Since(t.start)/t.period)
	return periods > count && t.count.CompareAndSwap(count, periods)
}

// till is a source of made-up orders that keeps pace with the clock.
type till struct {
	perSecond float64
	delay     time.Duration
	outages   *trouble // may be nil

	next, backAt time.Time
}

func (t *till) Open(context.Context) error {
	t.next = time.Now().Add(-backlog)
	return nil
}

func (t *till) Close() error { return nil }

func (t *till) Read(ctx context.Context, fetch *weir.Fetch[Order]) error {
	if t.outages != nil && t.outages.due() {
		t.backAt = time.Now().Add(5 * time.Second)
		weir.SetOutage(ctx, errors.New("the link to the stores is down (simulated)"))
	}
	if !wait.Sleep(ctx, max(time.Until(t.backAt), time.Until(t.next.Add(t.delay+tillTick)))) {
		return ctx.Err()
	}
	weir.SetOutage(ctx, nil)
	for until := time.Now().Add(-t.delay); t.next.Before(until) && len(fetch.Values) < cap(fetch.Values); {
		fetch.Values = append(fetch.Values, makeOrder(t.next))
		t.next = t.next.Add(time.Duration(rand.ExpFloat64() / t.perSecond * float64(time.Second)))
	}
	return nil
}

// makeOrder gives each city a tide of its own. Most orders are a little out of order, and a few are late.
func makeOrder(now time.Time) Order {
	city := rand.IntN(len(cities))
	c, seconds := float64(city), float64(now.UnixMilli())/1000
	tide := 34 - 7*c + (8-c)*math.Sin(seconds/(11+3*c)+2*c) + 2*math.Sin(seconds/(3+c))
	behind := rand.N(showcaseLag)
	if rand.IntN(4000) == 0 {
		behind = 10 * time.Second
	}
	return Order{At: now.Add(-behind), City: cities[city], Euros: int64(tide * (0.5 + rand.Float64()))}
}

package live_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/jetstream"
	"github.com/weir/weir/connect/live"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/connect/pebble"
	"github.com/weir/weir/internal/browsertest"
	"github.com/weir/weir/internal/natsd"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// program is a running pipeline that reads a feed and serves its page.
type program struct {
	t      *testing.T
	feed   *weir.Feed[int]
	run    *weir.Run
	server *httptest.Server
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openProgram starts a program that lasts for the test, and shows its page.
func openProgram(t *testing.T, tab *browsertest.Tab, build func(weir.Stream[int]), options ...weir.Option) program {
	t.Helper()
	p := weir.New("shop", options...)
	page, feed := live.NewPage(p), weir.NewFeed[int](p)
	build(feed.Stream().Named("in"))
	run, err := p.Start(t.Context())
	must(t, err)
	page.Watch(run)
	server := httptest.NewServer(page)
	t.Cleanup(func() {
		<-run.Done()
		server.Close()
	})
	tab.Open(server.URL, 1280, 800)
	tab.AwaitText("#status", "running")
	return program{t, feed, run, server}
}

func (p program) send(numbers ...int) {
	for _, n := range numbers {
		must(p.t, p.feed.Send(p.t.Context(), n))
	}
}

func upTo(count int) (numbers []int) {
	for n := range count {
		numbers = append(numbers, n)
	}
	return numbers
}

func ignore[T any](context.Context, T) error { return nil }

// countBy takes each number as a time in seconds, and as a key.
func countBy(size time.Duration, option weir.TimeOption) func(weir.Stream[int]) {
	return func(numbers weir.Stream[int]) {
		timed := weir.EventTime(numbers, func(n int) time.Time { return time.Unix(int64(n), 0) }, option).Named("times")
		counts, _ := ops.Aggregate(ops.KeyBy(timed, func(n int) int { return n }), window.Interval(size), agg.Count[int]())
		weir.ToFunc(counts.Named("counts"), ignore).Named("out")
	}
}

func TestAProgramsPageNamesEachCause(t *testing.T) {
	t.Parallel()
	tab := browsertest.New(t)
	through := func(work func(int) (int, error)) func(weir.Stream[int]) {
		return func(numbers weir.Stream[int]) { weir.ToFunc(ops.TryMap(numbers, work).Named("work"), ignore) }
	}
	cases := []struct {
		build             func(weir.Stream[int])
		card, mark, words string
	}{
		{through(func(int) (int, error) { return 0, errors.New("no luck") }), "work", "restarting", "the next comes 10m after it: no luck"},
		{through(func(n int) (int, error) {
			<-t.Context().Done()
			return n, nil
		}), "work", "slow", "is the slowest operator"},
		{func(numbers weir.Stream[int]) {
			weir.ToFunc(numbers, func(ctx context.Context, _ int) error {
				<-ctx.Done()
				return nil
			}).Named("out")
		}, "out", "blocked", "has finished no batch"},
		{countBy(time.Minute, weir.UntilEnd()), "times", "no lag", "weir.Lag"},
		{countBy(time.Minute, weir.Lag(time.Second)), "in", "quiet", "Open windows close only when a later time arrives"},
	}
	// They all start first, as each trouble must last some seconds to be named.
	var programs []program
	for _, c := range cases {
		p := openProgram(t, tab, c.build, weir.WithPolicy(supervisor.Policy{Backoff: 10 * time.Minute}))
		p.send(1, 2, 3)
		programs = append(programs, p)
	}
	for i, c := range cases {
		tab.Open(programs[i].server.URL, 360, 800)
		tab.AwaitText("#alerts .cause", c.card, c.words)
		tab.AwaitText(".card.culprit", c.card, c.mark)
		if texts, culprits := tab.Unreadable(), tab.Eval(`document.querySelectorAll(".culprit").length`); texts != "" || culprits != "1" {
			t.Errorf("%s: %s culprits, and hard to read: %s", c.mark, culprits, texts)
		}
	}
}

func TestAProgramsPageShowsStateOnDiskAndEachEnding(t *testing.T) {
	t.Parallel()
	tab := browsertest.New(t)
	p := openProgram(t, tab, countBy(24*time.Hour, weir.Lag(time.Second)),
		weir.WithCheckpoints(supervisor.Memory(), 0), weir.WithStateMemory(1<<20, pebble.Dir(t.TempDir())))
	p.send(upTo(30_000)...)
	tab.AwaitText("#state", "counts", "30,000 keys", "B on disk")
	_, err := p.run.Suspend(t.Context())
	must(t, err)
	tab.AwaitText("#alerts .ending", "suspended", "carries on from checkpoint 2", "30,000 rows read")

	p = openProgram(t, tab, countBy(time.Minute, weir.Lag(time.Second)))
	p.send(1, 70, 2)
	tab.AwaitText("#left-out .late", "counts: 1 late row", "A lag of 1m8s would have let it in")
	p.feed.Close()
	tab.AwaitText("#alerts .ending", "finished", "3 rows read, out took 2")

	p = openProgram(t, tab, func(numbers weir.Stream[int]) {
		weir.ToFunc(numbers, func(context.Context, int) error { return weir.Fatal(errors.New("disk full")) })
	})
	p.send(1)
	tab.AwaitText("#alerts .ending", "failed", "disk full")

	p = openProgram(t, tab, countBy(time.Minute, weir.Lag(time.Second)))
	p.server.Close()
	tab.AwaitText("#alerts .ending", "Contact was lost at")
}

func TestAProgramsPageThroughABrokerOutage(t *testing.T) {
	t.Parallel()
	tab := browsertest.New(t)
	broker, err := natsd.Start(t.TempDir())
	must(t, err)
	t.Cleanup(broker.Stop)
	client, err := jetstream.Connect(broker.URL())
	must(t, err)
	t.Cleanup(client.Close)
	must(t, client.CreateStream(t.Context(), "numbers", 1))
	p := openProgram(t, tab, func(numbers weir.Stream[int]) {
		weir.To(numbers, jetstream.NewSink(client, "numbers", payload.JSON[int]())).Named("publish")
	})
	broker.Stop()
	p.send(1)
	tab.AwaitText(".card.culprit.severe", "publish", "outage")
	must(t, broker.Restart())
	tab.Await(`!state.run.cause?.severe`)
	p.feed.Close()
	tab.AwaitText("#alerts .ending", "finished", "publish took 1")
}

package live

import (
	"context"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/stream"
	"github.com/weir/weir/internal/wait"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// watch starts a pipeline with a page. It is for a synctest bubble, where sleeping takes no time.
func watch(t *testing.T, build func(*weir.Pipeline), options ...weir.Option) (*Page, *weir.Run) {
	t.Helper()
	p := weir.New("p", options...)
	page := NewPage(p)
	build(p)
	run, err := p.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { <-run.Done() })
	// Off the beat of the tests' operators, or a look and their step would race at one instant.
	time.Sleep(time.Microsecond)
	page.Watch(run)
	return page, run
}

func (v *runView) card(name string) cardView {
	for _, c := range v.Cards {
		if c.Name == name {
			return c
		}
	}
	return cardView{}
}

// ticker is a source of the seconds since it opened, one for each interval, from the first split.
type ticker struct {
	interval    time.Duration
	splits      []string
	began, next time.Time
}

func (s *ticker) Open(context.Context) error {
	s.began, s.next = time.Now(), time.Now()
	return nil
}

func (s *ticker) Close() error     { return nil }
func (s *ticker) Splits() []string { return s.splits }

func (s *ticker) Read(ctx context.Context, fetch *weir.Fetch[int]) error {
	if !wait.Sleep(ctx, time.Until(s.next)) {
		return ctx.Err()
	}
	fetch.Values, fetch.Split, s.next = append(fetch.Values, int(time.Since(s.began).Seconds())), 0, s.next.Add(s.interval)
	return nil
}

func every(p *weir.Pipeline, interval time.Duration, splits ...string) weir.Stream[int] {
	return weir.From(p, &ticker{interval: interval, splits: splits}).Named("in")
}

// slowLines is a reader of one line for each interval, until its operator stops.
type slowLines struct {
	op       *weir.Operator
	interval time.Duration
}

func (r *slowLines) Read(into []byte) (int, error) {
	if !wait.Sleep(r.op.Context(), r.interval) {
		return 0, io.EOF
	}
	return copy(into, "a line\n"), nil
}

func linesEvery(p *weir.Pipeline, interval time.Duration) weir.Stream[string] {
	r := &slowLines{interval: interval}
	readers := stream.From(p, r).Named("in")
	r.op = readers.Operator()
	return stream.Lines(readers)
}

func rows(p *weir.Pipeline, count int) weir.Stream[int] {
	return weir.FromSlice(p, make([]int, count)).Named("in")
}

func sinkTaking[T any](stream weir.Stream[T], each time.Duration) {
	weir.ToFunc(stream, func(ctx context.Context, _ T) error {
		wait.Sleep(ctx, each)
		return nil
	}).Named("out")
}

func countPerMinute(stream weir.Stream[int], option weir.TimeOption) {
	timed := weir.EventTimeUnix(stream, func(n int) int64 { return int64(n) }, time.Second, option).Named("time")
	counts, _ := ops.Aggregate(ops.KeyBy(timed, func(n int) int { return n % 2 }), window.Interval(time.Minute), agg.Count[int]())
	weir.ToSlice(counts.Named("count"), new([]ops.Result[int, int64]))
}

func TestTheOneCauseIsNamed(t *testing.T) {
	const tick = 10 * time.Millisecond
	throttled := func(count int) func(*weir.Pipeline) {
		return func(p *weir.Pipeline) {
			sinkTaking(ops.Throttle(ops.Filter(rows(p, count), func(int) bool { return true }), 200).Named("slow"), 0)
		}
	}
	for name, c := range map[string]struct {
		build             func(*weir.Pipeline)
		card, kind, words string
		// input is the source's rate, where it is checked.
		input float64
	}{
		"all is well":                      {build: func(p *weir.Pipeline) { countPerMinute(every(p, tick), weir.Lag(0)) }, input: 100},
		"a busy sink keeps up":             {build: func(p *weir.Pipeline) { sinkTaking(every(p, tick), tick*9/10) }, input: 100},
		"a throttle holds the source back": {throttled(500_000), "slow", "sets the pace", "about 200 rows a second", 200},
		"a throttle outlasts the source":   {throttled(5000), "slow", "sets the pace", "about 200 rows a second", 200},
		"a slow operator": {func(p *weir.Pipeline) {
			slow := ops.Map(ops.Map(rows(p, 500_000), func(n int) int { return n }), func(n int) int {
				time.Sleep(time.Millisecond / 2)
				return n
			})
			sinkTaking(slow.Named("slow"), 0)
		}, "slow", "slow", "slowest operator", 2000},
		"a blocked sink": {func(p *weir.Pipeline) { sinkTaking(every(p, tick), time.Hour) }, "out", "blocked", "no batch of rows for 12s", 0},
		"a slow operator behind a gate": {func(p *weir.Pipeline) {
			acks := weir.Pending[int](p)
			slow := ops.Map(ops.Gate(rows(p, 100_000), acks, 3).Named("gate"), func(n int) int {
				time.Sleep(tick)
				return n
			}).Named("slow")
			weir.Connect(slow, acks)
		}, "slow", "slow", "about 100 rows a second", 100},
		"a gate without acknowledgements": {func(p *weir.Pipeline) {
			sinkTaking(ops.Gate(rows(p, 10), weir.NewFeed[int](p).Stream().Named("acks"), 3).Named("gate"), 0)
		}, "gate", "waiting", "come from acks", 0},
		"a quiet input": {func(p *weir.Pipeline) {
			countPerMinute(every(p, time.Hour, "/var/log/shop/orders.csv"), weir.Lag(0))
		}, "in", "quiet", "from /var/log/shop/orders.csv for 1", 0},
		"a quiet file among others": {func(p *weir.Pipeline) {
			countPerMinute(every(p, tick, "busy.csv", "quiet.csv"), weir.Lag(0))
		}, "in", "quiet", "from quiet.csv for 12s", 100},
		"a quiet input that holds nothing up": {build: func(p *weir.Pipeline) {
			sinkTaking(ops.Union(every(p, tick), weir.NewFeed[int](p).Stream()), 0)
		}},
		"a busy stream of bytes": {build: func(p *weir.Pipeline) { sinkTaking(linesEvery(p, tick), 0) }, input: 100},
		"a quiet stream of bytes": {func(p *weir.Pipeline) {
			sinkTaking(linesEvery(p, time.Hour), 0)
		}, "in", "quiet", "from in for 1", 0},
		"no lag": {func(p *weir.Pipeline) { countPerMinute(every(p, tick), weir.UntilEnd()) }, "time", "no lag", "weir.Lag", 100},
		"a restart": {func(p *weir.Pipeline) {
			failing := ops.Map(every(p, tick), func(int) int { panic("not ready") }).Named("parse")
			failing.Operator().Supervised(supervisor.Policy{Backoff: time.Minute})
			sinkTaking(failing, 0)
		}, "parse", "restarting", "not ready", 0},
		"an outage": {func(p *weir.Pipeline) {
			weir.ToFunc(every(p, tick), func(ctx context.Context, _ int) error {
				weir.SetOutage(ctx, errors.New("no route"))
				<-ctx.Done()
				return nil
			}).Named("out")
		}, "out", "outage", "no route", 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				page, _ := watch(t, c.build)
				time.Sleep(6*time.Second + lookEvery/2)
				for range 12 {
					time.Sleep(lookEvery)
					if got := page.view().Run.Cause; (got == nil) != (c.kind == "") || got != nil && (got.Card != c.card || got.Kind != c.kind) {
						t.Fatalf("got %+v", got)
					}
				}
				v := page.view().Run
				if v.Cause != nil && !strings.Contains(v.Cause.Headline+v.Cause.Detail, c.words) {
					t.Errorf("got %+v, want %q", v.Cause, c.words)
				}
				if got := v.card("in").Rate; c.input > 0 && math.Abs(got/c.input-1) > 0.15 {
					t.Errorf("the input's rate is %v, want %v", got, c.input)
				}
				if gate := v.card("gate"); gate.In != gate.Out {
					t.Errorf("the gate counts %d rows in and %d out", gate.In, gate.Out)
				}
			})
		})
	}
}

package ops_test

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
)

// endingInTurn sends each of two inputs its clicks and ends it, from the first on. A click without a key only moves the watermark.
func endingInTurn(t *testing.T, build func(a, b weir.Stream[click]) weir.Stream[string], clicks [2][]click, first int, resumes bool) (results []string) {
	t.Helper()
	store, ctx := supervisor.Memory(), t.Context()
	var feeds [2]*weir.Feed[click]
	start := func() *weir.Run {
		p := weir.New("test", weir.WithCheckpoints(store, 0))
		var inputs [2]weir.Stream[click]
		for i := range feeds {
			feeds[i] = weir.NewFeed[click](p)
			timed := weir.EventTimeUnix(feeds[i].Stream().Named(fmt.Sprint("feed", i)), func(c click) int64 { return c.At }, time.Millisecond, weir.Lag(0))
			inputs[i] = ops.Filter(timed.Named(fmt.Sprint("time", i)), func(c click) bool { return c.Key != "" })
		}
		weir.ToFunc(build(inputs[0], inputs[1]), func(_ context.Context, line string) error {
			results = append(results, line)
			return nil
		})
		run, err := p.Start(ctx)
		if err != nil {
			t.Fatal(err)
		}
		return run
	}
	run := start()
	for _, input := range []int{first, 1 - first} {
		for _, c := range clicks[input] {
			if err := feeds[input].Send(ctx, c); err != nil {
				t.Fatal(err)
			}
		}
		feeds[input].Close()
		if input != first {
			break
		}
		err := run.Flush(ctx)
		if resumes {
			_, suspendErr := run.Suspend(ctx)
			err, run = cmp.Or(err, suspendErr), start()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, err := run.Drain(ctx); err != nil {
		t.Fatal(err)
	}
	return results
}

func TestWhatExpiresDoesNotDependOnWhichInputEndsFirst(t *testing.T) {
	type clicks = weir.Stream[click]
	type lines = weir.Stream[string]
	const step = 10 * time.Millisecond
	ttl := ops.TimeToLive(25 * time.Millisecond)
	latest := func(in clicks) lines {
		return printed(ops.Map(ops.Latest(ops.KeyBy(in, clickKey), step, ttl).Named("latest"), func(c ops.Change[string, click]) ops.Op { return c.Op }))
	}
	for name, build := range map[string]func(a, b clicks) lines{
		"join": func(a, b clicks) lines {
			pairs := ops.RunningJoin(ops.KeyBy(a, clickKey), ops.KeyBy(b, clickKey), step, ttl).Named("join")
			return printed(ops.Map(pairs, func(c ops.Change[ops.PairKey, ops.Joined[click, click]]) ops.Op { return c.Op }))
		},
		"after a union": func(a, b clicks) lines { return latest(ops.Union(a, b)) },
		"after a lookup": func(a, b clicks) lines {
			found, _ := ops.LookupAsOf(ops.KeyBy(a, clickKey), ops.KeyBy(b, clickKey))
			return latest(ops.Map(found.Named("lookup"), func(j ops.Joined[click, click]) click { return j.Left }))
		},
	} {
		for order := range 4 {
			first, resumes := order%2, order >= 2
			got := endingInTurn(t, build, [2][]click{{{"a", 1, 1}}, {{"a", 2, 2}, {"", 100, 3}}}, first, resumes)
			if fmt.Sprint(got) != "[insert remove]" {
				t.Errorf("%s, with input %d ending first and resuming %v: got %v", name, first, resumes, got)
			}
		}
	}
}

package ops_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window/agg"
)

func printed[T any](results weir.Stream[T]) weir.Stream[string] {
	return ops.Map(results.Named("it"), func(result T) string { return fmt.Sprint(result) })
}

// shardedOperators have steps long enough for their shards to run side by side.
func shardedOperators() map[string]func(weir.Stream[click]) weir.Stream[string] {
	type clicks = weir.Stream[click]
	type lines = weir.Stream[string]
	const step = 400 * time.Millisecond
	ttl, byID := ops.TimeToLive(500*time.Millisecond), func(a, b click) int { return cmp.Compare(a.ID%101, b.ID%101) }
	latest := func(in clicks, groups int64) ops.Rows[int64, click] {
		return ops.GroupBy(ops.Latest(ops.KeyBy(in, clickKey), time.Millisecond).Named("rows"), idModulo(groups))
	}
	few := func(in clicks, groups int64) ops.Keyed[int64, click] {
		return ops.KeyBy(ops.Filter(in, func(c click) bool { return c.ID%97 == 0 }), idModulo(groups))
	}
	return map[string]func(clicks) lines{
		"latest":            func(in clicks) lines { return printed(ops.Latest(ops.KeyBy(in, clickKey), step, ttl)) },
		"latest of changes": func(in clicks) lines { return printed(ops.Latest(latest(in, 7), step)) },
		"top":               func(in clicks) lines { return printed(ops.RunningTop(ops.KeyBy(in, clickKey), step, 3, byID, ttl)) },
		"top of changes":    func(in clicks) lines { return printed(ops.RunningTop(latest(in, 7), step, 3, byID)) },
		"running":           func(in clicks) lines { return printed(ops.Running(latest(in, 7), step, agg.Count[click](), ttl)) },
		"join":              func(in clicks) lines { return printed(ops.RunningJoin(ops.KeyBy(in, idModulo(31)), few(in, 31), step)) },
		"left join":         func(in clicks) lines { return printed(ops.RunningLeftJoin(latest(in, 11), few(in, 11), step, ttl)) },
		"lookup": func(in clicks) lines {
			table := weir.FromSlice(in.Pipeline(), []click{{"a", 0, 1}, {"b", 0, 2}, {"c", 0, 4}}).Named("table")
			return printed(ops.Lookup(ops.KeyBy(in, idModulo(5)), ops.KeyBy(table, clickID)))
		},
		"lookup as of": func(in clicks) lines {
			found, _ := ops.LookupAsOf(ops.KeyBy(in, idModulo(11)), few(in, 11))
			return printed(found)
		},
	}
}

// inRuns gives the results of one run for each number of shards, each of which resumes the last and takes an equal share of the clicks.
func inRuns(t *testing.T, build func(weir.Stream[click]) weir.Stream[string], clicks []click, shards ...int) (results []string) {
	t.Helper()
	store := supervisor.Memory()
	for i, count := range shards {
		p := weir.New("test", weir.WithShards(count), weir.WithCheckpoints(store, 0))
		feed := weir.NewFeed[[]click](p)
		in := ops.FlatMap(feed.Stream().Named("feed"), func(clicks []click, emit func(click)) error {
			for _, c := range clicks {
				emit(c)
			}
			return nil
		})
		timed := weir.EventTimeUnix(in, func(c click) int64 { return c.At }, time.Millisecond, weir.Lag(2*time.Millisecond)).Named("time")
		weir.ToFunc(build(timed), func(_ context.Context, line string) error {
			results = append(results, line)
			return nil
		})
		run, err := p.Start(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		stop := run.Suspend
		if i == len(shards)-1 {
			stop = run.Drain
		}
		err = cmp.Or(feed.Send(t.Context(), clicks[i*len(clicks)/len(shards):(i+1)*len(clicks)/len(shards)]), run.Flush(t.Context()))
		if _, stopErr := stop(t.Context()); err != nil || stopErr != nil {
			t.Fatal(err, stopErr)
		}
	}
	return results
}

func TestAnyNumberOfShardsGivesAndResumesOneAnswer(t *testing.T) {
	clicks := randomClicks(rand.New(rand.NewPCG(1, 14)), 4400, 900, 0)
	for name, build := range shardedOperators() {
		t.Run(name, func(t *testing.T) {
			want := inRuns(t, build, clicks, 1)
			if len(want) < 20 {
				t.Errorf("there are only %d results", len(want))
			}
			for _, shards := range [][]int{{2}, {4}, {1, 4, 2, 1}} {
				if got := inRuns(t, build, clicks, shards...); !slices.Equal(got, want) {
					t.Errorf("runs with %v shards gave %d results that differ from the %d of one shard", shards, len(got), len(want))
				}
			}
		})
	}
}

func TestRowsExpireAfterTheirOwnInputHasEnded(t *testing.T) {
	changes := alwaysGives(t, 1, func(p *weir.Pipeline) weir.Stream[ops.Change[ops.PairKey, ops.Joined[click, click]]] {
		left, right := clicksIn(p, "left", []click{{"a", 1, 1}}, 0), clicksIn(p, "right", []click{{"a", 12, 2}, {"a", 100, 3}}, 0)
		return ops.RunningJoin(ops.KeyBy(left, clickKey), ops.KeyBy(right, clickKey), 10*time.Millisecond, ops.TimeToLive(25*time.Millisecond)).Named("join")
	})
	if len(changes) != 2 || changes[0].Until != 20 || changes[1].Value.Op != ops.Remove || changes[1].Until != 30 {
		t.Error(changes)
	}
}

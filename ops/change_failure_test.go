package ops_test

import (
	"cmp"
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

// usableID panics for a bad click, which has a negative ID.
func usableID(c click) int64 {
	if c.ID < 0 {
		panic("a bad click")
	}
	return c.ID
}

func withFailures[T any](results weir.Stream[T], failures *[]weir.Failure[any]) weir.Stream[string] {
	weir.ToSlice(weir.Errors[any](results.Operator()), failures)
	return printed(results)
}

func TestAFailedRowChangesNothing(t *testing.T) {
	type clicks = weir.Stream[click]
	type lines = weir.Stream[string]
	const step = 5 * time.Millisecond
	var failures []weir.Failure[any]
	ttl, group := ops.TimeToLive(20*time.Millisecond), func(c click) int64 { return c.At % 3 }
	badGroup := func(c click) int64 { return usableID(c) % 3 }
	// Only a tie shows that a click is bad.
	compare := func(a, b click) int {
		if order := cmp.Compare(a.At%7, b.At%7); order != 0 {
			return order
		}
		return cmp.Compare(usableID(a)%2, usableID(b)%2)
	}
	changes := func(in clicks, group func(click) int64) ops.Rows[int64, click] {
		return ops.GroupBy(ops.Map(in, func(c click) ops.Change[string, click] {
			return ops.Change[string, click]{Op: ops.Replace, Key: c.Key, Value: c}
		}), group)
	}
	for name, build := range map[string]func(clicks) lines{
		"top": func(in clicks) lines {
			return withFailures(ops.RunningTop(ops.KeyBy(in, group), step, 1000, compare, ttl), &failures)
		},
		"top of changes": func(in clicks) lines {
			return withFailures(ops.RunningTop(changes(in, group), step, 3, compare, ttl), &failures)
		},
		"running": func(in clicks) lines {
			return withFailures(ops.Running(ops.KeyBy(in, clickKey), step, agg.Sum(usableID), ttl), &failures)
		},
		"running over changes": func(in clicks) lines {
			return withFailures(ops.Running(changes(in, group), step, agg.Sum(usableID), ttl), &failures)
		},
		"latest": func(in clicks) lines {
			return withFailures(ops.Latest(ops.KeyBy(in, badGroup), step, ttl), &failures)
		},
		"latest of changes": func(in clicks) lines {
			return withFailures(ops.Latest(changes(in, badGroup), step, ttl), &failures)
		},
		"lookup as of": func(in clicks) lines {
			found, _ := ops.LookupAsOf(ops.KeyBy(in, badGroup), ops.KeyBy(clicksIn(in.Pipeline(), "table", []click{{"t", 0, 1}}, 0), clickID))
			return withFailures(found, &failures)
		},
		"join": func(in clicks) lines {
			pairs := ops.RunningJoin(ops.KeyBy(clicksIn(in.Pipeline(), "left", []click{{"t", 9, 1}}, 0), clickID), changes(in, badGroup), step, ttl)
			weir.ToSlice(weir.Errors[any](pairs.Operator()), &failures)
			// A failed row uses up a number, so the keys differ.
			return ops.Map(pairs, func(c ops.Change[ops.PairKey, ops.Joined[click, click]]) string { return sprint(c.Op, c.Value) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			dice := rand.New(rand.NewPCG(1, 14))
			var all []click
			var bad []string
			for i := range int64(120) {
				c := click{fmt.Sprint(dice.IntN(12)), i, i}
				if dice.IntN(5) == 0 {
					c.ID = -1
					bad = append(bad, fmt.Sprint(c))
				}
				all = append(all, c)
			}
			run := func(shards int, keep func(click) bool) (results []stamped[string]) {
				p := weir.New("test", weir.WithShards(shards), weir.WithPolicy(supervisor.Policy{Attempts: 1}))
				failures = nil
				weir.ToSlice(withTimes(build(ops.Filter(clicksIn(p, "in", all, 0), keep))), &results)
				if _, err := p.Run(t.Context()); err != nil {
					t.Fatal(err)
				}
				return results
			}
			want := run(1, func(c click) bool { return c.ID >= 0 })
			for _, shards := range []int{1, 3} {
				if got := run(shards, func(click) bool { return true }); len(got) == 0 || !slices.Equal(got, want) {
					t.Errorf("%d shards gave\n%v, want\n%v", shards, got, want)
				}
				var failed []string
				for _, f := range failures {
					failed = append(failed, fmt.Sprint(f.Tuple))
				}
				if !slices.Equal(failed, bad) {
					t.Errorf("with %d shards these failed:\n%v, want\n%v", shards, failed, bad)
				}
			}
		})
	}
}

func TestAKeyThatFailsOnceIsTriedAgainAfterARestart(t *testing.T) {
	p := weir.New("test", weir.WithShards(1))
	latest := ops.Latest(ops.KeyBy(clicksIn(p, "in", []click{{"a", 1, 1}}, 0), clickKey), time.Millisecond)
	calls := int64(0)
	unsteady := func(click) int64 {
		calls++
		return 1 / min(calls-1, 1)
	}
	var changes []ops.Change[int64, int64]
	weir.ToSlice(ops.Running(ops.GroupBy(latest, unsteady), time.Millisecond, agg.Count[click]()).Named("counts"), &changes)
	report, err := p.Run(t.Context())
	if err != nil || fmt.Sprint(changes) != "[{insert 1 1}]" || report.Operator("counts/locate").Restarts != 1 {
		t.Error(err, changes, report)
	}
}

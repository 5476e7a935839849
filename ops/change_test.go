package ops_test

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/weirtest"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

func clicksIn(p *weir.Pipeline, name string, clicks []click, lag int64) weir.Stream[click] {
	return weir.EventTimeUnix(weir.FromSlice(p, clicks).Named(name), func(c click) int64 { return c.At }, time.Millisecond,
		weir.Lag(time.Duration(lag)*time.Millisecond)).Named(name + " time")
}

// stamped is a result with the millisecond that follows its event time.
type stamped[T any] struct {
	Value T
	Until int64
}

func withTimes[T any](results weir.Stream[T]) weir.Stream[stamped[T]] {
	op := weir.NewOperator(results.Pipeline(), "stamp")
	out := weir.NewOutput[stamped[T]](op, "out", weir.Free)
	weir.NewInput(op, "in", results).OnTuple(func(result T) error {
		out.Submit(stamped[T]{result, time.Unix(0, op.EventTime()).Add(1).UnixMilli()})
		return nil
	})
	return out.Stream()
}

// alwaysGives returns a pipeline's results. They must be the same whatever the batch size, shards, crashes, checkpoints, resets and memory.
func alwaysGives[T any](t *testing.T, seed uint64, build func(*weir.Pipeline) weir.Stream[T]) []stamped[T] {
	t.Helper()
	run := func(options ...weir.Option) (results []stamped[T]) {
		p := weir.New("test", options...)
		weir.ToSlice(withTimes(build(p)), &results)
		if _, err := p.Run(t.Context()); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		return results
	}
	var faults weirtest.Faults
	faults.CrashRandomly(seed, 0.05)
	calm := run(weir.WithShards(1))
	for _, shards := range []int{2, 4} {
		if got := run(weir.WithShards(shards)); fmt.Sprint(got) != fmt.Sprint(calm) {
			t.Fatalf("seed %d: %d shards gave\n%v, want\n%v", seed, shards, got, calm)
		}
	}
	if got := run(weir.WithShards(3), weir.WithFaults(faults.Inject), weir.WithPolicy(supervisor.Policy{Backoff: supervisor.NoBackoff, Attempts: 20})); fmt.Sprint(got) != fmt.Sprint(calm) {
		t.Fatalf("seed %d: crashes gave\n%v, want\n%v", seed, got, calm)
	}
	hash := func(result stamped[T]) int64 {
		h := fnv.New32()
		fmt.Fprint(h, result)
		return int64(h.Sum32())
	}
	var want []int64
	for _, result := range calm {
		want = append(want, hash(result))
	}
	whileSaving(t, seed, func(p *weir.Pipeline) []weir.Stream[int64] {
		return []weir.Stream[int64]{ops.Map(withTimes(build(p)), hash)}
	}, want)
	return calm
}

func eachSeed(t *testing.T, seeds uint64, test func(seed uint64, dice *rand.Rand)) {
	t.Parallel()
	for seed := range seeds {
		test(seed, rand.New(rand.NewPCG(seed, 14)))
	}
}

func clicksBefore(clicks []click, end int64) []click {
	return slices.DeleteFunc(slices.Clone(clicks), func(c click) bool { return c.At >= end })
}

func byTime(clicks []click) []click {
	return slices.SortedStableFunc(slices.Values(clicks), func(a, b click) int { return cmp.Compare(a.At, b.At) })
}

// followsTable applies changes, and after each step up to the last compares the table's rows with the batch answer.
func followsTable[K comparable, V any](t *testing.T, seed uint64, changes []stamped[ops.Change[K, V]], step, last int64, row func(K, V) string, want func(end int64) []string) {
	t.Helper()
	table := map[K]string{}
	for end := step; end <= last+step; end += step {
		for changed := map[K]bool{}; len(changes) > 0 && changes[0].Until == end; changes = changes[1:] {
			c := changes[0].Value
			if _, had := table[c.Key]; had == (c.Op == ops.Insert) || changed[c.Key] {
				t.Fatalf("seed %d: %v at %d does not fit the table, or is not merged", seed, c, end)
			}
			if changed[c.Key], table[c.Key] = true, row(c.Key, c.Value); c.Op == ops.Remove {
				delete(table, c.Key)
			}
		}
		if got, want := slices.Sorted(maps.Values(table)), slices.Sorted(slices.Values(want(end))); !slices.Equal(got, want) {
			t.Fatalf("seed %d: at %d the table is\n%v, want\n%v", seed, end, got, want)
		}
	}
	if len(changes) > 0 {
		t.Fatalf("seed %d: %v is at the end of no step", seed, changes[0])
	}
}

func naiveLatest(clicks []click, end int64) []click {
	latest := map[string]click{}
	for _, c := range byTime(clicksBefore(clicks, end)) {
		latest[c.Key] = c
	}
	return slices.Collect(maps.Values(latest))
}

func rowsOfGroups(clicks []click, group func(click) int64, rows func(int64, []click) []string) (all []string) {
	groups := map[int64][]click{}
	for _, c := range clicks {
		groups[group(c)] = append(groups[group(c)], c)
	}
	for key, members := range groups {
		all = append(all, rows(key, members)...)
	}
	return all
}

func sprint[K, V any](key K, value V) string { return fmt.Sprint(key, " ", value) }

// changingInput is some clicks, taken as they are or as each key's latest.
type changingInput struct {
	clicks     []click
	step, last int64
	latest     bool
}

func newChangingInput(dice *rand.Rand, count int) changingInput {
	clicks := randomClicks(dice, count, 1+dice.IntN(count), 0)
	return changingInput{clicks, 1 + dice.Int64N(int64(count/8)), byTime(clicks)[count-1].At, dice.IntN(2) == 0}
}

func (in changingInput) every() time.Duration { return time.Duration(in.step) * time.Millisecond }

func (in changingInput) rows(p *weir.Pipeline, name string, group func(click) int64) ops.Rows[int64, click] {
	clicks := clicksIn(p, name, in.clicks, 4)
	if in.latest {
		return ops.GroupBy(ops.Latest(ops.KeyBy(clicks, clickKey), in.every()).Named(name+" latest"), group)
	}
	return ops.KeyBy(clicks, group)
}

func (in changingInput) asOf(end int64) []click {
	if in.latest {
		return naiveLatest(in.clicks, end)
	}
	return clicksBefore(in.clicks, end)
}

func idModulo(n int64) func(click) int64 { return func(c click) int64 { return c.ID % n } }

func TestLatestFollowsTheBatchAnswer(t *testing.T) {
	eachSeed(t, 8, func(seed uint64, dice *rand.Rand) {
		in, group := newChangingInput(dice, 200), idModulo(1+dice.Int64N(50))
		changes := alwaysGives(t, seed, func(p *weir.Pipeline) weir.Stream[ops.Change[int64, click]] {
			return ops.Latest(ops.KeyBy(clicksIn(p, "in", in.clicks, 4), group), in.every()).Named("latest")
		})
		followsTable(t, seed, changes, in.step, in.last, sprint, func(end int64) []string {
			return rowsOfGroups(clicksBefore(in.clicks, end), group, func(key int64, members []click) []string {
				return []string{sprint(key, byTime(members)[len(members)-1])}
			})
		})
	})
}

func TestRunningFollowsTheBatchAnswer(t *testing.T) {
	stats := agg.All(agg.Count[click](), agg.Sum(clickID), agg.Min(clickID), agg.Max(clickID), agg.CountDistinct(idModulo(37)))
	eachSeed(t, 12, func(seed uint64, dice *rand.Rand) {
		in, group := newChangingInput(dice, []int{100, 100, 300, 2000}[seed%4]), idModulo(1+dice.Int64N(1+int64(3-seed%4)*5))
		in.latest = seed%3 > 0
		changes := alwaysGives(t, seed, func(p *weir.Pipeline) weir.Stream[ops.Change[int64, []int64]] {
			return ops.Running(in.rows(p, "in", group), in.every(), stats).Named("running")
		})
		followsTable(t, seed, changes, in.step, in.last, sprint, func(end int64) []string {
			return rowsOfGroups(in.asOf(end), group, func(key int64, members []click) []string {
				sum, least, most, distinct := int64(0), members[0].ID, members[0].ID, map[int64]bool{}
				for _, c := range members {
					sum, least, most, distinct[c.ID%37] = sum+c.ID, min(least, c.ID), max(most, c.ID), true
				}
				return []string{sprint(key, []int64{int64(len(members)), sum, least, most, int64(len(distinct))})}
			})
		})
	})
}

func TestRunningTopFollowsTheBatchAnswer(t *testing.T) {
	scattered := func(a, b click) int { return cmp.Compare(a.ID*7919%1009, b.ID*7919%1009) }
	eachSeed(t, 10, func(seed uint64, dice *rand.Rand) {
		in, group, n := newChangingInput(dice, 250), idModulo(1+dice.Int64N(8)), 1+dice.IntN(5)
		changes := alwaysGives(t, seed, func(p *weir.Pipeline) weir.Stream[ops.Change[ops.Place[int64], click]] {
			return ops.RunningTop(in.rows(p, "in", group), in.every(), n, scattered).Named("top")
		})
		followsTable(t, seed, changes, in.step, in.last, sprint, func(end int64) []string {
			return rowsOfGroups(in.asOf(end), group, func(key int64, members []click) (rows []string) {
				for i, c := range slices.SortedFunc(slices.Values(members), scattered)[:min(n, len(members))] {
					rows = append(rows, sprint(ops.Place[int64]{Group: key, Rank: i + 1}, c))
				}
				return rows
			})
		})
	})
}

func TestRunningJoinFollowsTheBatchAnswer(t *testing.T) {
	type pair = ops.Joined[click, click]
	eachSeed(t, 12, func(seed uint64, dice *rand.Rand) {
		left, right, group, outer := newChangingInput(dice, 100), newChangingInput(dice, 24), idModulo(1+dice.Int64N(40)), seed%2 == 0
		right.step = left.step
		changes := alwaysGives(t, seed, func(p *weir.Pipeline) weir.Stream[ops.Change[ops.PairKey, pair]] {
			join := map[bool]func(_, _ ops.Rows[int64, click], _ time.Duration, _ ...ops.ChangeOption) weir.Stream[ops.Change[ops.PairKey, pair]]{
				false: ops.RunningJoin[int64, click, click], true: ops.RunningLeftJoin[int64, click, click],
			}[outer]
			return join(left.rows(p, "left", group), right.rows(p, "right", group), left.every()).Named("join")
		})
		followsTable(t, seed, changes, left.step, left.last, func(_ ops.PairKey, p pair) string { return fmt.Sprint(p) }, func(end int64) (rows []string) {
			for _, l := range left.asOf(end) {
				before := len(rows)
				for _, r := range right.asOf(end) {
					if group(l) == group(r) {
						rows = append(rows, fmt.Sprint(pair{Left: l, Right: r, HasLeft: true, HasRight: true}))
					}
				}
				if outer && len(rows) == before {
					rows = append(rows, fmt.Sprint(pair{Left: l, HasLeft: true}))
				}
			}
			return rows
		})
	})
}

func TestWhatExpiresIsRemovedAndCounted(t *testing.T) {
	clicks, ttl := []click{{"a", 1, 1}, {"b", 12, 2}, {"b", 31, 3}, {"b", 45, 4}, {"a", 61, 5}}, ops.TimeToLive(25*time.Millisecond)
	const step = 10 * time.Millisecond
	keyed := func(p *weir.Pipeline) ops.Keyed[string, click] {
		return ops.KeyBy(clicksIn(p, "in", clicks, 0), clickKey)
	}
	expires(t, "insert a, insert b, remove a, replace b, replace b, insert a", func(p *weir.Pipeline) weir.Stream[ops.Change[string, click]] {
		return ops.Latest(keyed(p), step, ttl)
	})
	expires(t, "insert a, insert b, remove a, replace b, replace b, insert a", func(p *weir.Pipeline) weir.Stream[ops.Change[string, int64]] {
		return ops.Running(keyed(p), step, agg.Count[click](), ttl)
	})
	expires(t, "insert a, insert b, remove a, replace b, replace b, insert a", func(p *weir.Pipeline) weir.Stream[ops.Change[string, click]] {
		return ops.Latest(ops.GroupBy(ops.Latest(keyed(p), step).Named("first"), clickKey), step, ops.TimeToLive(21*time.Millisecond))
	})
	expires(t, "insert {a 1}, insert {b 1}, remove {a 1}, insert {a 1}", func(p *weir.Pipeline) weir.Stream[ops.Change[ops.Place[string], click]] {
		return ops.RunningTop(keyed(p), step, 1, func(a, b click) int { return cmp.Compare(a.ID, b.ID) }, ttl)
	})
	expires(t, "insert {1 1}, remove {1 1}", func(p *weir.Pipeline) weir.Stream[ops.Change[ops.PairKey, ops.Joined[click, click]]] {
		return ops.RunningJoin(ops.KeyBy(clicksIn(p, "left", []click{{"a", 2, 0}, {"c", 70, 0}}, 0), clickKey), keyed(p), step, ttl)
	})
}

func expires[K comparable, V any](t *testing.T, want string, build func(*weir.Pipeline) weir.Stream[ops.Change[K, V]]) {
	t.Helper()
	var got []string
	for _, c := range alwaysGives(t, 1, func(p *weir.Pipeline) weir.Stream[ops.Change[K, V]] { return build(p).Named("it") }) {
		got = append(got, sprint(c.Value.Op, c.Value.Key))
	}
	// The changes of one step are in no promised order.
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(strings.SplitSeq(want, ", "))) {
		t.Errorf("got %v, want %s", got, want)
	}
	p := weir.New("test")
	weir.ToFunc(build(p).Named("it"), func(context.Context, ops.Change[K, V]) error { return nil })
	if report, err := p.Run(t.Context()); err != nil || report.Operator("it").Dropped["state expired"] == 0 {
		t.Errorf("nothing expired: %v", err)
	}
}

func TestEarlyResultsEqualTheirModel(t *testing.T) {
	eachSeed(t, 16, func(seed uint64, dice *rand.Rand) {
		clicks, size, step, every, lag := randomClicks(dice, 200, 12, -20), 5+dice.Int64N(30), 5+dice.Int64N(30), 1+dice.Int64N(12), dice.Int64N(4)
		if seed%2 == 0 {
			step = size
		}
		results := alwaysGives(t, seed, func(p *weir.Pipeline) weir.Stream[ops.Early[string, int64]] {
			spec := window.Interval(time.Duration(size) * time.Millisecond).Every(time.Duration(step) * time.Millisecond)
			results, _ := ops.AggregateEarly(ops.KeyBy(clicksIn(p, "in", clicks, lag), clickKey), spec, time.Duration(every)*time.Millisecond, agg.Sum(clickID))
			return results.Named("windows")
		})
		var got []string
		for _, r := range results {
			if got = append(got, fmt.Sprint(r.Value.AsOf.UnixMilli(), r.Value.Start.UnixMilli(), " ", r.Value.Key, " ", r.Value.Value)); r.Until != r.Value.AsOf.UnixMilli() {
				t.Fatalf("seed %d: %v has the wrong event time", seed, r)
			}
		}
		if want := naiveEarly(clicks, size, step, every, lag); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got\n%q, want\n%q", seed, got, want)
		}
	})
}

// naiveEarly looks, at each instant, at the clicks that had come when the watermark reached it.
func naiveEarly(clicks []click, size, step, every, lag int64) (rows []string) {
	for instant := int64(-100); instant < 200; instant++ {
		arrived := clicks
		if first := slices.IndexFunc(clicks, func(c click) bool { return c.At-lag >= instant }); first >= 0 {
			arrived = clicks[:first+1]
		}
		for start := -200 / step * step; start < instant; start += step {
			final := instant == start+size
			if !final && (instant > start+size || (instant-start)%every != 0) {
				continue
			}
			sums, reports := map[string]int64{}, map[string]bool{}
			for _, c := range arrived {
				if c.At >= start && c.At < instant {
					sums[c.Key], reports[c.Key] = sums[c.Key]+c.ID, reports[c.Key] || final || c.At >= instant-every
				}
			}
			for _, key := range slices.Sorted(maps.Keys(sums)) {
				if reports[key] {
					rows = append(rows, fmt.Sprint(instant, start, " ", key, " ", sums[key]))
				}
			}
		}
	}
	return rows
}

func TestAStragglerCountsInTheStepUnderWay(t *testing.T) {
	changes := alwaysGives(t, 1, func(p *weir.Pipeline) weir.Stream[ops.Change[string, int64]] {
		clicks := clicksIn(p, "in", []click{{"a", 1, 1}, {"b", 25, 2}, {"a", 2, 4}}, 0)
		return ops.Running(ops.KeyBy(clicks, clickKey), 10*time.Millisecond, agg.Sum(clickID)).Named("sums")
	})
	if got := fmt.Sprint(changes); got != "[{{insert a 1} 10} {{replace a 5} 30} {{insert b 2} 30}]" {
		t.Error(got)
	}
}

func TestATimeToLiveLosesNoStraggler(t *testing.T) {
	changes := alwaysGives(t, 1, func(p *weir.Pipeline) weir.Stream[ops.Change[string, int64]] {
		clicks := clicksIn(p, "in", []click{{"a", 100, 1}, {"b", 125, 2}, {"c", 111, 4}, {"a", 99, 8}}, 0)
		return ops.Running(ops.KeyBy(clicks, clickKey), 10*time.Millisecond, agg.Sum(clickID), ops.TimeToLive(time.Hour)).Named("sums")
	})
	if got := fmt.Sprint(changes); got != "[{{insert a 1} 110} {{replace a 9} 130} {{insert b 2} 130} {{insert c 4} 130}]" {
		t.Error(got)
	}
}

func TestStragglersOfTwoInputsGiveOneAnswer(t *testing.T) {
	eachSeed(t, 3, func(seed uint64, dice *rand.Rand) {
		var sides [2][]click
		for i := range int64(400) {
			sides[i%2] = append(sides[i%2], click{strconv.Itoa(dice.IntN(20)), 100 + i - dice.Int64N(40), i})
		}
		keyed := func(p *weir.Pipeline, side int) ops.Keyed[string, click] {
			return ops.KeyBy(clicksIn(p, strconv.Itoa(side), sides[side], 8), clickKey)
		}
		alwaysGives(t, seed, func(p *weir.Pipeline) weir.Stream[ops.Change[ops.PairKey, ops.Joined[click, click]]] {
			return ops.RunningLeftJoin(keyed(p, 0), keyed(p, 1), 5*time.Millisecond, ops.TimeToLive(30*time.Millisecond)).Named("join")
		})
		found := alwaysGives(t, seed, func(p *weir.Pipeline) weir.Stream[ops.Joined[click, click]] {
			found, late := ops.LookupAsOf(keyed(p, 0), keyed(p, 1))
			weir.ToFunc(late, func(context.Context, click) error { return nil })
			return found.Named("lookup")
		})
		if len(found) == 0 || len(found) == len(sides[0]) {
			t.Errorf("seed %d: %d of %d rows were looked up, and some should be late", seed, len(found), len(sides[0]))
		}
	})
}

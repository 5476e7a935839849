package footprint_test

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/metrics"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// event is the n-th tuple, whose event time is n milliseconds.
type event struct {
	N        int
	Key, Tag string
}

type events = weir.Stream[event]

func text(n int) string { return fmt.Sprintf("%036x", uint64(n)*0x9e3779b97f4a7c15) }

func keyOf(e event) string  { return e.Key }
func tagOf(e event) string  { return e.Tag }
func valueOf(e event) int64 { return int64(e.N) }
func byTag(a, b event) int  { return cmp.Compare(a.Tag, b.Tag) }

func byKey(in events) ops.Keyed[string, event] { return ops.KeyBy(in, keyOf) }

func timed(in events, option weir.TimeOption) events {
	return weir.EventTimeUnix(in, valueOf, time.Millisecond, option).Named("time")
}

// silent returns a stream that stays open and has no tuples.
func silent(in events) events { return weir.NewFeed[event](in.Pipeline()).Stream().Named("silent") }

// holding builds an operator that holds what it is given.
type holding func(events) *weir.Operator

func aggregating[R any](spec window.Spec, aggregate agg.Aggregate[event, R]) holding {
	return func(in events) *weir.Operator {
		if spec.EventTime() {
			in = timed(in, weir.Lag(0))
		}
		results, _ := ops.Aggregate(byKey(in), spec, aggregate)
		return results.Operator()
	}
}

func grouping(spec window.Spec) holding {
	return func(in events) *weir.Operator {
		results, _ := ops.AggregateGroups(byKey(timed(in, weir.Lag(0))), spec, tagOf, agg.Sum(valueOf))
		return results.Operator()
	}
}

func sorting(spec window.Spec) holding {
	return func(in events) *weir.Operator {
		sorted, _ := ops.Sort(byKey(timed(in, weir.Lag(0))), spec, byTag)
		return sorted.Operator()
	}
}

// delaying holds tuples of another type.
func delaying[T any](convert func(event) T) holding {
	return func(in events) *weir.Operator {
		return ops.Delay(ops.Map(in, convert), time.Hour, ops.BufferSize(many)).Operator()
	}
}

var columns = []string{"number", "customer_identifier", "tag"}

// rowOf cuts its values from one line, as a reader of files does.
func rowOf(e event) typesys.Row {
	line := strings.Split(fmt.Sprintf("number,%d,customer_identifier,%s,tag,%s", e.N, e.Key, e.Tag), ",")
	return typesys.NewRow(columns, []typesys.Value{typesys.TextValue(line[1]), typesys.TextValue(line[3]), typesys.TextValue(line[5])})
}

const (
	tuples = 10_000
	many   = 1 << 30
)

var (
	hour, lastMany, untilMany = window.Interval(time.Hour), window.Sliding(window.Count(many), window.Count(many)), window.Tumbling(window.Count(many))
	last3                     = window.Sliding(window.Count(3), window.Count(1))
	stats                     = agg.All(agg.Sum(valueOf), agg.Min(valueOf), agg.Max(valueOf))
)

var holders = []struct {
	name  string
	keys  int
	build holding
}{
	{"interval", tuples, aggregating(hour, stats)},
	{"interval that has fired", tuples, aggregating(window.Interval(7500*time.Millisecond), stats)},
	{"hopping", tuples / 4, aggregating(window.Interval(time.Minute).Every(2500*time.Millisecond), stats)},
	{"sessions", tuples, aggregating(window.Session(time.Hour), stats)},
	{"last", tuples, aggregating(hour, agg.All(agg.Last(tagOf), agg.Max(keyOf)))},
	{"collect", 250, aggregating(hour, agg.Collect(tagOf))},
	{"distinct", 250, aggregating(hour, agg.CountDistinct(tagOf))},
	{"exact quantile", 1000, aggregating(hour, agg.ExactQuantile(valueOf, 0.5))},
	{"quantile", 1000, aggregating(hour, agg.Quantile(valueOf, 0.5))},
	{"approximate distinct", 1000, aggregating(hour, agg.ApproxCountDistinct(tagOf))},
	{"sum of each", 1000, aggregating(hour, agg.SumEach(func(event) []int64 { return make([]int64, 50) }))},
	{"custom", 250, aggregating(hour, agg.Custom(
		func(tags []string, e event) []string { return append(tags, e.Tag) },
		func(a, b []string) []string { return append(a, b...) },
		func(tags []string) int { return len(tags) }))},
	{"tumbling count", tuples, aggregating(untilMany, stats)},
	{"sliding count", 1500, aggregating(last3, agg.Sum(valueOf))},
	{"sliding count of several", 1000, aggregating(last3, agg.Where(func(event) bool { return true }, agg.Optional(stats)))},
	{"sliding count of texts", 100, aggregating(lastMany, agg.Last(tagOf))},
	{"sliding list", 250, aggregating(window.Sliding(window.Count(30), window.Count(1)), agg.Collect(tagOf))},
	{"sliding delta", 1000, aggregating(window.Sliding(window.Delta(valueOf, many), window.Count(1)), agg.Sum(valueOf))},
	{"sliding time", 1000, aggregating(window.Sliding(window.Time(time.Hour), window.Count(1)), agg.Sum(valueOf))},
	{"groups", 250, grouping(hour)},
	{"groups of a count window", 250, grouping(untilMany)},
	{"groups of a sliding window", 2500, grouping(last3)},
	{"sort", 25, sorting(untilMany)},
	{"sort of many keys", tuples, sorting(hour)},
	{"sort in hopping windows", 250, sorting(window.Interval(4 * time.Hour).Every(time.Hour))},
	{"progressive sort", 250, sorting(window.Sliding(window.Count(30), window.Count(1)))},
	{"top n", tuples, func(in events) *weir.Operator {
		results := ops.Map(ops.Punctor(in, ops.MarkAfter, func(event) bool { return false }), func(e event) ops.Result[string, string] {
			return ops.Result[string, string]{Key: e.Key, Value: e.Tag}
		})
		return ops.TopN(results, many, func(tag string) string { return tag }).Operator()
	}},
	{"join", 1000, func(in events) *weir.Operator {
		spec := window.Sliding(window.Count(many), window.Count(1))
		return ops.Join(ops.Side(byKey(in), spec, tagOf), ops.Side(byKey(silent(in)), spec, tagOf), nil).Operator()
	}},
	{"interval join, pending", tuples, func(in events) *weir.Operator {
		other := weir.EventTimeUnix(silent(in), valueOf, time.Millisecond).Named("other time")
		return ops.IntervalJoin(byKey(timed(in, weir.Lag(0))), byKey(other), 0, time.Hour, func(l, _ event) event { return l }).Matches.Operator()
	}},
	{"interval join, stored", tuples, func(in events) *weir.Operator {
		in = timed(in, weir.Lag(0))
		return ops.IntervalJoin(byKey(in), byKey(ops.Filter(in, func(event) bool { return false })), 0, time.Hour, func(l, _ event) event { return l }).Matches.Operator()
	}},
	{"deduplication", tuples, func(in events) *weir.Operator {
		unique, _ := ops.DeDuplicate(byKey(in))
		return unique.Operator()
	}},
	{"barrier", tuples, func(in events) *weir.Operator {
		return ops.BarrierBy([]ops.Keyed[string, event]{byKey(in), byKey(silent(in))}, func(met []event) int { return len(met) }).Operator()
	}},
	{"pair", 25, func(in events) *weir.Operator {
		other := weir.EventTimeUnix(silent(in), valueOf, time.Millisecond).Named("other time")
		return ops.PairBy([]ops.Keyed[string, event]{byKey(timed(in, weir.Lag(0))), byKey(other)}).Operator()
	}},
	{"dynamic filter", tuples, func(in events) *weir.Operator {
		kept, _ := ops.DynamicFilter(byKey(silent(in)), byKey(in))
		return kept.Operator()
	}},
	{"delay", tuples, delaying(func(e event) event { return e })},
	{"delay of pointers", tuples, delaying(func(e event) *event { return &e })},
	{"delay of rows", tuples, delaying(rowOf)},
	{"delay of maps", tuples, delaying(func(e event) map[string]string { return map[string]string{"key": e.Key, strconv.Itoa(e.N): e.Tag} })},
	{"keyed state and timers", tuples, func(in events) *weir.Operator {
		op := weir.NewOperator(in.Pipeline(), "tags")
		tags := weir.NewKeyedState[string, string](op, "tags").ExpireAfter(time.Hour, weir.InWallClock, nil)
		weir.NewInput(op, "in", in).OnTuple(func(e event) error {
			tags.Set(e.Key, e.Tag)
			return nil
		})
		return op
	}},
}

func liveHeap() int64 {
	runtime.GC()
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func TestEveryOperatorReportsTheMemoryThatItHolds(t *testing.T) {
	const noise, overshoot = 32 << 10, 1.5
	empty, _ := measure(t, supervisor.Memory(), aggregating(untilMany, stats), 1, 1)
	for _, holder := range holders {
		t.Run(holder.name, func(t *testing.T) {
			store := supervisor.Memory()
			for _, count := range []int{tuples, 0} { // the second run resumes the first
				live, reported := measure(t, store, holder.build, holder.keys, count)
				live -= empty
				if reported < live-noise || float64(reported) > overshoot*float64(live) {
					t.Errorf("after %d tuples it reports %d bytes and holds %d", count, reported, live)
				}
			}
		})
	}
}

// measure returns by how much a pipeline has grown the heap once it has taken its tuples, and what its operator reports.
func measure(t *testing.T, store supervisor.Store, build holding, keys, count int) (live, reported int64) {
	synctest.Test(t, func(t *testing.T) {
		p := weir.New("honest", weir.WithCheckpoints(store, 0), weir.WithBatchSize(16), weir.WithResidentCap(250))
		feed := weir.NewFeed[int](p)
		build(ops.Map(feed.Stream().Named("numbers"), func(n int) event {
			// A text just behind another passes for part of one line, with whatever gap the allocator left.
			tag := text(-n)
			return event{n, text(n % keys), tag}
		})).Named("holder")
		runtime.GC() // what the last run left in a sync.Pool outlives one collection
		before := liveHeap()
		run, err := p.Start(t.Context())
		for n := 0; n < count && err == nil; n++ {
			err = feed.Send(t.Context(), n)
		}
		if err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		live, reported = liveHeap()-before, run.Report().Operator("holder").StateBytes
		if _, err := run.Suspend(t.Context()); err != nil {
			t.Fatal(err)
		}
	})
	return live, reported
}

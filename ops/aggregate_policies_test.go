package ops_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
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

// The tests here use numbers as tuples, with their hundreds as the key.
func hundreds(v int) int { return v / 100 }

func number(v int) int { return v }

func lastN(n int) window.Spec { return window.Sliding(window.Count(n), window.Count(1)) }

// numberRig runs one windowed operator, named "op", on numbers.
type numberRig[R any] struct {
	*weirtest.Harness
	t   *testing.T
	in  *weirtest.Input[int]
	out *weirtest.Recorder[R]
	// seen counts the events that expect has checked.
	seen int
}

func newNumberRig[R any](t *testing.T, build func(weir.Stream[int]) weir.Stream[R], options ...weir.Option) *numberRig[R] {
	t.Helper()
	h := weirtest.New(t, options...)
	rig := &numberRig[R]{Harness: h, t: t, in: weirtest.NewInput[int](h, "in"), out: weirtest.NewRecorder[R](h, "out")}
	h.Start(func(p *weir.Pipeline) { rig.out.Record(build(rig.in.Stream(p)).Named("op")) })
	return rig
}

func (r *numberRig[R]) expect(want string) {
	r.t.Helper()
	events := r.out.Events()
	if got := spellEvents(events[r.seen:]); got != want {
		r.t.Errorf("got %q, want %q", got, want)
	}
	r.seen = len(events)
}

func (r *numberRig[R]) expectDropped(reason string, want int64) {
	r.t.Helper()
	if dropped := r.Drain().Operator("op").Dropped; dropped[reason] != want {
		r.t.Errorf("dropped %v, want %d for %q", dropped, want, reason)
	}
}

// spellEvents writes a marker as | and a partial result with a ?.
func spellEvents(events []weirtest.Event) string {
	var words []string
	for _, event := range events {
		word := fmt.Sprint(event.Tuple)
		switch tuple := event.Tuple.(type) {
		case nil:
			if word = "|"; event.Kind != weirtest.KindMarker {
				continue
			}
		case ops.Result[int, int]:
			if word = fmt.Sprint(tuple.Value); tuple.Partial {
				word += "?"
			}
		case ops.Result[ops.NoKey, ops.Group[int, int]]:
			word = fmt.Sprintf("%d:%d", tuple.Value.Key, tuple.Value.Value)
		case ops.Joined[int, int]:
			word = fmt.Sprintf("%d+%d", tuple.Left, tuple.Right)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func keyedSums(spec window.Spec, options ...ops.AggregateOption) func(weir.Stream[int]) weir.Stream[ops.Result[int, int]] {
	return func(in weir.Stream[int]) weir.Stream[ops.Result[int, int]] {
		sums, _ := ops.Aggregate(ops.KeyBy(in, hundreds), spec, agg.Sum(number), options...)
		return sums
	}
}

func groupedSums(spec window.Spec, options ...ops.AggregateOption) func(weir.Stream[int]) weir.Stream[ops.Result[ops.NoKey, ops.Group[int, int]]] {
	return func(in weir.Stream[int]) weir.Stream[ops.Result[ops.NoKey, ops.Group[int, int]]] {
		sums, _ := ops.AggregateGroups(ops.Unkeyed(in), spec, hundreds, agg.Sum(number), options...)
		return sums
	}
}

func TestCountWindowFiresAtOnceAndFlushesAtTheEnd(t *testing.T) {
	spec := window.Tumbling(window.Count(3))
	rig := newNumberRig(t, keyedSums(spec))
	rig.in.Send(1, 2, 3)
	rig.expect("6 |")
	rig.in.Send(4, 5)
	rig.in.Marker()
	rig.in.Final()
	rig.expect("9? |")

	ibm := newNumberRig(t, keyedSums(spec.DropAtEnd()))
	ibm.in.Send(1, 2, 3, 4, 5)
	ibm.expectDropped("incomplete window", 2)
	ibm.expect("6 |")
}

func TestGroupsShareAWindowAndKeysDoNot(t *testing.T) {
	keyed, grouped := newNumberRig(t, keyedSums(window.Tumbling(window.Count(2)))), newNumberRig(t, groupedSums(window.Tumbling(window.Count(2))))
	keyed.in.Send(1, 100, 2, 101)
	grouped.in.Send(1, 100, 2, 101)
	keyed.expect("3 | 201 |")
	grouped.expect("0:1 1:100 | 0:2 1:101 |")
}

func TestAMarkerFlushesEveryPartition(t *testing.T) {
	rig := newNumberRig(t, keyedSums(window.Tumbling(window.Punct())))
	rig.in.Send(100, 1, 2)
	rig.in.Marker()
	rig.in.Marker()
	rig.expect("100 | 3 | |")
}

func TestSlidingWindowsWaitUntilFull(t *testing.T) {
	for want, build := range map[string]func(weir.Stream[int]) weir.Stream[ops.Result[int, int]]{
		"7 | 14 |":           keyedSums(lastN(3)),
		"1? | 3? | 7 | 14 |": keyedSums(lastN(3), ops.IncompleteWindows()),
		"6 | 8 |":            keyedSums(window.Sliding(window.Delta(number, 2), window.Count(1))),
		"1 | 3 | 7 | 15 |":   keyedSums(window.Sliding(window.Time(time.Hour), window.Count(1))),
	} {
		rig := newNumberRig(t, build)
		rig.in.Send(1, 2, 4, 8)
		rig.in.Final()
		rig.expect(want)
	}
	sparse := newNumberRig(t, keyedSums(window.Sliding(window.Count(2), window.Count(5))))
	sparse.in.Send(1, 2, 3, 4, 5, 6)
	sparse.expect("9 |")
	sparse.expectDropped("in no firing", 4)
}

func TestEvictedPartitionsFireOrAreCounted(t *testing.T) {
	spec := window.Tumbling(window.Count(9)).PartitionCount(1)
	firing, silent := newNumberRig(t, keyedSums(spec, ops.EvictedPartitions())), newNumberRig(t, keyedSums(spec))
	firing.in.Send(1, 2, 100)
	silent.in.Send(1, 2, 100)
	firing.expect("3? |")
	silent.expect("")
	firing.expectDropped("evicted partition", 0)
	silent.expectDropped("evicted partition", 2)
}

func TestSlidingSumKeepsItsPrecision(t *testing.T) {
	p := weir.New("precision")
	sums, _ := ops.Aggregate(ops.Unkeyed(weir.FromSlice(p, []float64{1e18, 1, 1, 1})), lastN(2), agg.Sum(func(v float64) float64 { return v }))
	var got []ops.Result[ops.NoKey, float64]
	weir.ToSlice(sums, &got)
	if _, err := p.Run(t.Context()); err != nil || len(got) != 3 || got[2].Value != 2 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWallClockWindowKeepsItsDeadline(t *testing.T) {
	rig := newNumberRig(t, keyedSums(window.Tumbling(window.Time(time.Hour))), weir.WithCheckpoints(supervisor.Memory(), 0))
	rig.in.Send(1, 2)
	rig.Advance(59 * time.Minute)
	rig.Suspend()
	rig.expect("")
	rig.Advance(time.Minute)
	rig.expect("3 |")
	rig.Advance(time.Hour)
	rig.expect("|")
}

func TestAFailingTupleKeepsOnlyItsPlace(t *testing.T) {
	for _, batch := range []int{1, 3, 1024} {
		p := weir.New("failing", weir.WithBatchSize(batch), weir.WithPolicy(supervisor.Policy{Backoff: supervisor.NoBackoff}))
		flaky := map[int]int{1: 2, 2: 2, 13: 99, 113: 99}
		value := func(v int) int {
			if flaky[v]--; flaky[v] >= 0 {
				panic("unlucky")
			}
			return v
		}
		keyed := ops.KeyBy(weir.FromSlice(p, []int{1, 2, 113, 13, -1, 4, 8, 16, 100}), func(v int) int { return []int{0, 1}[(v+100)/100-1] })
		sums, _ := ops.Aggregate(keyed, lastN(3), agg.Sum(value), ops.IncompleteWindows())
		var got, rejected []int
		weir.ToSlice(ops.Map(sums, func(r ops.Result[int, int]) int { return r.Value }), &got)
		weir.ToSlice(ops.Map(weir.Errors[int](sums.Operator()), func(f weir.Failure[int]) int { return f.Tuple }), &rejected)
		if _, err := p.Run(t.Context()); err != nil || !slices.Equal(got, []int{1, 3, 3, 6, 12, 28, 100}) || !slices.Equal(rejected, []int{113, 13, -1}) {
			t.Errorf("batch %d: got %v, rejected %v, error %v", batch, got, rejected, err)
		}
	}
}

func TestGroupsOfAnIntervalWindow(t *testing.T) {
	h := weirtest.New(t)
	type result = ops.Result[ops.NoKey, ops.Group[int, int]]
	in, out, late := weirtest.NewTimedInput[int](h, "in"), weirtest.NewRecorder[result](h, "out"), weirtest.NewRecorder[int](h, "late")
	h.Start(func(p *weir.Pipeline) {
		sums, missed := ops.AggregateGroups(ops.Unkeyed(in.Stream(p)), window.Interval(10*time.Second), hundreds, agg.Sum(number))
		out.Record(sums)
		late.Record(missed)
	})
	start, end := weirtest.Second(0).UTC(), weirtest.Second(10).UTC()
	in.SendAt(weirtest.Second(3), 100, 1, 2)
	in.Watermark(end)
	in.SendAt(weirtest.Second(4), 7)
	row := func(key, sum int, count int64) weirtest.Event {
		group := ops.Group[int, int]{Key: key, Value: sum, Count: count, CountAll: 3, CountGroups: 2, CountByGroup: []int64{1, 2}}
		return weirtest.TupleAt(end.Add(-1), result{Start: start, End: end, Value: group})
	}
	out.Expect(row(1, 100, 1), row(0, 3, 2), weirtest.Marker(), weirtest.Watermark(end))
	late.ExpectTuples(7)
}

func TestLiveReadsAPolicyWindow(t *testing.T) {
	var live ops.Live[int, int]
	rig := newNumberRig(t, keyedSums(lastN(5), ops.Queryable(&live)))
	rig.in.Send(1, 100, 2)
	if got, err := live.Windows(t.Context(), 0); err != nil || !reflect.DeepEqual(got, []ops.Result[int, int]{{Value: 3, Partial: true}}) {
		t.Errorf("got %v, %v", got, err)
	}
}

// recomputedGroups is the naive twin of a grouped sum: it walks the kept tuples at each firing.
func recomputedGroups(spec window.Spec) func(weir.Stream[int]) weir.Stream[string] {
	return func(in weir.Stream[int]) weir.Stream[string] {
		op := weir.NewOperator(in.Pipeline(), "naive")
		out := weir.NewOutput[string](op, "out", weir.Generating)
		config := weir.WindowConfig[int, int, struct{}]{FlushAtEnd: spec.Kind() == window.KindTumbling}
		config.Trigger = func(p *window.Partition[int, int, struct{}]) error {
			var order []int
			sums := map[int]int{}
			for v := range p.All() {
				if sums[hundreds(v)] += v; !slices.Contains(order, hundreds(v)) {
					order = append(order, hundreds(v))
				}
			}
			for _, key := range order {
				out.Submit(fmt.Sprintf("%d:%d", key, sums[key]))
			}
			return out.Punctuate()
		}
		config.BeforeFlush = config.Trigger
		weir.NewWindow(weir.NewInput(op, "in", in), spec, config)
		return out.Stream()
	}
}

func TestGroupedSumsEqualARecomputation(t *testing.T) {
	units := window.Delta(func(v int) int { return v % 100 }, 6)
	for i, spec := range []window.Spec{
		lastN(7), window.Sliding(units, window.Count(2)), window.Sliding(window.Time(3500*time.Millisecond), units),
		window.Sliding(units, window.Time(2*time.Second)), window.Tumbling(units), window.Tumbling(window.Time(3 * time.Second)),
	} {
		var options []ops.AggregateOption
		if spec.Kind() == window.KindSliding {
			options = append(options, ops.IncompleteWindows())
		}
		fast := newNumberRig(t, groupedSums(spec, options...), weir.WithCheckpoints(supervisor.Memory(), 0))
		naive := newNumberRig(t, recomputedGroups(spec))
		random := rand.New(rand.NewPCG(uint64(i), 1))
		for step := range 30 {
			tuples := make([]int, random.IntN(6))
			for j := range tuples {
				tuples[j] = 100*random.IntN(3) + 2*step + random.IntN(12)
			}
			fast.in.Send(tuples...)
			naive.in.Send(tuples...)
			fast.Advance(time.Second)
			naive.Advance(time.Second)
			if step%7 == 0 {
				fast.Suspend()
			}
		}
		fast.in.Final()
		naive.in.Final()
		fast.expect(spellEvents(naive.out.Events()))
	}
}

func TestCrashesChangeNoPolicyWindow(t *testing.T) {
	for _, spec := range []window.Spec{lastN(3).TupleCount(7), window.Tumbling(window.Count(3))} {
		weirtest.CheckCrashes(t, 5, func(h *weirtest.Harness) {
			in, sorted := weirtest.NewInput[int](h, "in"), weirtest.NewRecorder[int](h, "sorted")
			sums := weirtest.NewRecorder[ops.Result[int, int]](h, "sums")
			h.Start(func(p *weir.Pipeline) {
				numbers := in.Stream(p)
				sums.Record(keyedSums(spec)(numbers).Named("sum"))
				sorted.Record(sortedNumbers(spec)(numbers).Named("sort"))
			})
			for i := range 12 {
				in.Send(i*77%300, i*31%300, i)
			}
			in.Final()
		})
	}
}

func TestWindowsThatOperatorsRefuse(t *testing.T) {
	build := map[string]func(weir.Stream[int], window.Spec){
		"aggregate": func(in weir.Stream[int], spec window.Spec) {
			weir.ToSlice(keyedSums(spec)(in), new([]ops.Result[int, int]))
		},
		"sort": func(in weir.Stream[int], spec window.Spec) { weir.ToSlice(sortedNumbers(spec)(in), new([]int)) },
		"join": func(in weir.Stream[int], spec window.Spec) {
			weir.ToSlice(ops.Join(ops.Side(ops.Unkeyed(in), lastN(1), number), ops.Side(ops.Unkeyed(in), spec, number), nil), new([]ops.Joined[int, int]))
		},
	}
	count, delta, clock := window.Count(2), window.Delta(number, 1), window.Time(time.Second)
	for spec, refusers := range map[window.Spec]string{
		window.Tumbling(count): "join", window.Tumbling(delta): "join", window.Tumbling(clock): "join", window.Tumbling(window.Punct()): "join",
		lastN(2):                               "",
		window.Sliding(delta, window.Count(1)): "sort", window.Sliding(clock, window.Count(1)): "sort",
		window.Sliding(count, count): "sort join", window.Sliding(count, delta): "sort join", window.Sliding(count, clock): "sort join",
		window.Sliding(window.Punct(), window.Count(1)): "aggregate sort join", window.Sliding(count, window.Punct()): "aggregate sort join",
		window.Interval(time.Second): "join", window.Session(time.Second): "sort join",
	} {
		for name, add := range build {
			p := weir.New("refusals")
			add(weirtest.NewTimedInput[int](weirtest.New(t), "in").Stream(p), spec)
			if err := p.Check(); (err != nil) != strings.Contains(refusers, name) || err != nil && !strings.Contains(err.Error(), name) {
				t.Errorf("%s with %q: %v", name, spec, err)
			}
		}
	}
}

func TestAggregateSettingsThatAreRefused(t *testing.T) {
	tumbling := window.Tumbling(window.Count(2))
	for want, add := range map[string]func(weir.Stream[int]){
		"IncompleteWindows needs":     func(in weir.Stream[int]) { keyedSums(tumbling, ops.IncompleteWindows())(in) },
		"EvictedPartitions needs":     func(in weir.Stream[int]) { keyedSums(tumbling, ops.EvictedPartitions())(in) },
		"partitioned, but has no key": func(in weir.Stream[int]) { groupedSums(tumbling.Partitioned())(in) },
		"needs event time":            func(in weir.Stream[int]) { groupedSums(window.Interval(time.Second))(in) },
		"punct-free": func(in weir.Stream[int]) {
			_, late := ops.Sort(ops.Unkeyed(in), tumbling, func(a, b int) int { return a - b })
			keyedSums(window.Tumbling(window.Punct()))(late)
		},
	} {
		p := weir.New("refusals")
		add(weir.FromSlice(p, []int{1}))
		if err := p.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFailingKeysAndDeltasCostOnlyTheirOwnTuples(t *testing.T) {
	numbers := make([]int64, 5000)
	var want int64
	for i := range numbers {
		numbers[i] = int64(i)
		if i%10 != 3 && i%130 != 64 {
			want += int64(i)
		}
	}
	refuse := func(n int64, bad bool) int64 {
		if bad {
			panic(weir.ErrBadTuple)
		}
		return n
	}
	p, keyCalls := weir.New("failing", restartAtOnce()), 0
	byKey := ops.KeyBy(weir.FromSlice(p, numbers), func(n int64) int64 {
		keyCalls++
		return refuse(n, n%130 == 64) % 7
	})
	spec := window.Tumbling(window.Delta(func(n int64) int64 { return refuse(n, n%10 == 3) }, 100))
	sums, _ := ops.Aggregate(byKey, spec, agg.Sum(func(n int64) int64 { return n }))
	var got int64
	weir.ToFunc(sums, func(_ context.Context, sum ops.Result[int64, int64]) error {
		got += sum.Value
		return nil
	})
	var failures []weir.Failure[any]
	weir.ToSlice(weir.Errors[any](sums.Operator()), &failures)
	if _, err := p.Run(t.Context()); err != nil || got != want || len(failures) != 500+38 || keyCalls > 10*len(numbers) {
		t.Errorf("got a total of %d, %d failures, %d keys and %v; want %d", got, len(failures), keyCalls, err, want)
	}
}

package simulation

import (
	"fmt"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// These pipelines too must go on fitting the committed checkpoints. Each is
// arranged so that what it holds at the cut decides what comes out afterwards.

// recordTimed names a stream, and records when each tuple leaves it.
func (g *golden) recordTimed(name string, stream weir.Stream[event]) {
	g.record(name, ops.Map(stream.Named(name), func(e event) event {
		e.Time = g.h.Now().UnixNano()
		return e
	}).Named(name+" clock"))
}

// steps keeps the tuples of some steps of the script.
func steps(stream weir.Stream[event], name string, from, to uint64) weir.Stream[event] {
	return ops.Filter(stream, func(e event) bool { return from <= e.ID && e.ID <= to }).Named(name + " steps")
}

// retimed gives each tuple the time of its step, unless times has another for that.
func retimed(stream weir.Stream[event], name string, times map[uint64]int64, options ...weir.TimeOption) weir.Stream[event] {
	return inSeconds(ops.Map(stream, func(e event) event {
		e.At = int64(e.ID)
		if at, found := times[e.ID]; found {
			e.At = at
		}
		return e
	}).Named(name+" times"), name, options...)
}

func goldenPacing(g *golden) {
	count := func(n int64) event { return event{At: n} }
	g.recordTimed("beacon", ops.Beacon(g.p, count, ops.BeaconPeriod(3*time.Second), ops.InitialDelay(500*time.Millisecond), ops.Iterations(8)))
	g.recordTimed("waiting beacon", ops.Beacon(g.p, count, ops.InitialDelay(20*time.Second), ops.Iterations(2)))

	g.recordTimed("throttle", ops.Throttle(steps(g.left, "throttle", goldenCut, goldenCut+2), 0.3, ops.RatePeriod(0)))
	afterLull := ops.Filter(g.left, func(e event) bool { return e.ID == 1 || e.ID > goldenCut }).Named("lull")
	g.recordTimed("burst", ops.Throttle(afterLull, 0.4, ops.RatePeriod(10*time.Second)))

	acks := steps(g.right, "acks", goldenCut+5, goldenSteps)
	g.recordTimed("part-filled gate", ops.Gate(steps(g.left, "part-filled gate", goldenCut-1, goldenSteps), acks, 3))
	g.recordTimed("full gate", ops.Gate(g.left, acks, 4))
	g.recordTimed("open switch", ops.Switch(g.left, g.right, func(e event) bool { return e.ID != 18 }))
	g.recordTimed("shut switch", ops.Switch(g.left, g.right, func(e event) bool { return e.ID != 9 && e.ID != 12 }, ops.InitiallyOpen()))
	g.recordTimed("delay", ops.Delay(g.left, 5500*time.Millisecond))

	numbers := make([]event, 100)
	for i := range numbers {
		numbers[i].ID = uint64(i)
	}
	g.record("slice", ops.Gate(weir.FromSlice(g.p, numbers).Named("slice"), acks, 5, ops.Acknowledges(func(event) int { return 5 })).Named("slice gate"))
}

func goldenDuplicates(g *golden) {
	// Each key comes back after four steps, and a horizon of 3 to 5 steps falls on either side of that.
	keyed := ops.KeyBy(g.left, func(e event) string { return fmt.Sprint("key ", e.ID%4) })
	add := func(name string, options ...ops.DeDuplicateOption) {
		unique, duplicates := ops.DeDuplicate(keyed, options...)
		g.record(name, unique.Named(name))
		g.record(name+" duplicates", duplicates)
	}
	add("time", ops.WithinTime(4500*time.Millisecond))
	add("time from the first", ops.WithinTime(9500*time.Millisecond), ops.NoResetOnDuplicate())
	add("count", ops.WithinCount(9), ops.NoResetOnDuplicate())
	add("delta", ops.WithinDelta(timeOf, 9), ops.NoResetOnDuplicate())
	add("float delta", ops.WithinDelta(func(e event) float64 { return float64(e.ID)/2 - 6 }, 4.75), ops.NoResetOnDuplicate())
}

func goldenWatermarks(g *golden) {
	jump := weir.MaxJump(10 * time.Second)
	// Two suspects wait at the cut, and the next tuple confirms a jump to the first of them.
	g.record("jump", retimed(g.left, "jump", map[uint64]int64{5: 500, 8: 3, goldenCut - 1: 112, goldenCut: 120, goldenCut + 1: 130}, jump))
	g.record("stray", retimed(g.left, "stray", map[uint64]int64{goldenCut: 900}, jump, weir.Lag(time.Second)))
	g.record("unconfirmed", retimed(steps(g.left, "unconfirmed", goldenCut-1, goldenSteps), "unconfirmed", nil, jump))
	g.record("gap", retimed(g.left, "gap", nil, weir.MinimumGap(5*time.Second)))
}

func goldenLongWindows(g *golden) {
	// The last tuple before the cut is late, so its panes have yet to fire again.
	keyed := ops.KeyBy(retimed(g.left, "time", map[uint64]int64{7: 4, goldenCut: 8, goldenCut + 3: 12}), keyOf)
	small := agg.Into(
		agg.Field(func(e *event) *int64 { return &e.Value }, agg.Sum(valueOf)),
		agg.Field(func(e *event) *uint64 { return &e.First }, agg.First(idOf)),
		agg.Field(func(e *event) *uint64 { return &e.Last }, agg.Last(idOf)))
	add := func(name string, spec window.Spec, aggregate agg.Aggregate[event, event]) {
		results, _ := ops.Aggregate(keyed, spec, aggregate)
		g.record(name, ops.Map(results.Named(name), flatten).Named(name+" flat"))
	}
	add("many slices", window.Interval(100*time.Second).Every(time.Second).DiscardAge(4*time.Second), small)
	add("uneven step", window.Interval(81*time.Second).Every(2*time.Second), everyAggregate())
	add("many days", window.Calendar(70, window.Day, time.UTC).EveryUnits(1), small)

	// The last tuple before the cut joins two sessions.
	bridged := retimed(steps(g.left, "bridged", goldenCut-2, goldenCut+1), "bridged time", map[uint64]int64{goldenCut - 2: 5, goldenCut - 1: 13, goldenCut: 9}, weir.Lag(time.Minute))
	sessions, _ := ops.Aggregate(ops.KeyBy(bridged, func(event) int { return 1 }), window.Session(5*time.Second), small)
	g.record("bridged", ops.Map(sessions.Named("bridged"), flatten).Named("bridged flat"))
}

func goldenMeetings(g *golden) {
	left, right := ops.KeyBy(g.left, keyOf), ops.KeyBy(g.right, keyOf)
	combine := func(a, b event) event { return event{First: a.ID, Last: b.ID} }
	early := ops.KeyBy(steps(g.right, "early", 1, goldenCut), keyOf)
	kept, _ := ops.DynamicFilter(left, early)
	g.record("dynamic filter", kept.Named("dynamic filter"))
	g.record("keyed barrier", ops.Barrier2By(left, right, combine).Named("keyed barrier"))

	outer := ops.IntervalJoin(left, right, -2*time.Second, 6*time.Second, combine)
	g.record("outer interval join", outer.Matches.Named("outer interval join"))
	g.record("unmatched", outer.UnmatchedLeft)
}

// goldenSplits stops a source after its first turn, with one split ended and two in mid-file.
func goldenSplits(g *golden) {
	type row struct {
		ID uint64
		At int64
	}
	g.rowsAtCut = 1100
	rows := weir.From(g.p, file.CSV[row]("split0.csv", "split1.csv", "split2.csv")).Named("files")
	timed := weir.EventTimeUnix(rows, func(r row) int64 { return r.At }, time.Second).Named("file time")
	passed := ops.Gate(timed, steps(g.right, "acks", goldenCut+1, goldenSteps), int(g.rowsAtCut), ops.Acknowledges(func(event) int { return 1000 })).Named("gate")
	weir.To(passed, file.CSVSink[row]("out.csv")).Named("file sink")
	g.record("rows", ops.Map(passed, func(r row) event { return event{ID: r.ID} }).Named("rows"))
}

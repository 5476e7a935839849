package simulation

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// The pipelines in this file must go on fitting the committed checkpoints.

// goldenStep leaves changes of the step in progress at the cut, and tuples that wait for the next.
const goldenStep = 5 * time.Second

// recordAll names an operator, and records the digest of each of its results.
func recordAll[T any](g *golden, name string, results weir.Stream[T]) {
	g.record(name, ops.Map(results.Named(name), func(result T) event { return event{Order: digest(fmt.Append(nil, result))} }))
}

// multiplied makes several rows of each event, so that a group can outgrow one entry of state. They have 90 keys.
func multiplied(events weir.Stream[event]) weir.Stream[event] {
	return ops.FlatMap(events, func(e event, emit func(event)) error {
		for i := range uint64(10) {
			id := e.ID*10 + i
			emit(event{ID: id, Key: int(mix(id) % 90), At: e.At, Value: int64(mix(id, 1) % 50)})
		}
		return nil
	})
}

// mostlyZero puts most rows in one group, and each of the others in one of ten.
func mostlyZero(e event) int64 { return max(e.Value-39, 0) }

func byValue(a, b event) int { return cmp.Compare(b.Value, a.Value) }

func goldenRunning(g *golden) {
	rows, ttl := ops.KeyBy(multiplied(g.left), keyOf), ops.TimeToLive(7*time.Second)
	recordAll(g, "latest", ops.Latest(rows, goldenStep))
	recordAll(g, "latest for a time", ops.Latest(rows, goldenStep, ttl))
	recordAll(g, "top", ops.RunningTop(rows, goldenStep, 2, byValue, ttl))
	recordAll(g, "sums", ops.Running(rows, goldenStep, agg.Sum(valueOf)))
	recordAll(g, "sums for a time", ops.Running(rows, goldenStep, agg.CountDistinct(valueOf), ttl))
	early, _ := ops.AggregateEarly(rows, window.Interval(20*time.Second), goldenStep, agg.Sum(valueOf))
	recordAll(g, "early", early)
}

func goldenRegrouping(g *golden) {
	latest := ops.Latest(ops.KeyBy(multiplied(g.left), keyOf), time.Second).Named("rows")
	// After the cut the large group only loses rows, so its latest is one that was saved.
	byAge := func(e event) int64 { return cmp.Or(mostlyZero(e), -int64(e.ID/(10*goldenCut))) }
	recordAll(g, "latest", ops.Latest(ops.GroupBy(latest, byAge), goldenStep))
	recordAll(g, "top", ops.RunningTop(ops.GroupBy(latest, mostlyZero), goldenStep, 3, byValue))
	recordAll(g, "sums", ops.Running(ops.GroupBy(latest, mostlyZero), goldenStep, agg.Sum(valueOf), ops.TimeToLive(11*time.Second)))
}

func goldenRunningJoins(g *golden) {
	rows := multiplied(g.left)
	latest := ops.Latest(ops.KeyBy(rows, keyOf), time.Second).Named("rows")
	// The large group of each side meets a small one of the other.
	mostlyOne := func(e event) int64 { return mostlyZero(e) ^ 1 }
	recordAll(g, "plain", ops.RunningJoin(ops.KeyBy(g.left, keyOf), ops.KeyBy(g.right, keyOf), goldenStep))
	recordAll(g, "inner", ops.RunningJoin(ops.KeyBy(rows, mostlyZero), ops.GroupBy(latest, mostlyOne), goldenStep, ops.TimeToLive(11*time.Second)))
	recordAll(g, "outer", ops.RunningLeftJoin(ops.GroupBy(latest, mostlyZero), ops.GroupBy(latest, mostlyOne), goldenStep))
}

func goldenSequences(g *golden) {
	left := ops.KeyBy(g.left, keyOf)
	ordered, _ := ops.InOrder(g.left)
	recordAll(g, "in order", ordered)
	recent, _ := ops.Recent(left, 3, func(recent []event) uint64 { return recent[0].ID })
	recordAll(g, "recent", recent)
	silent, _ := ops.Silence(ops.KeyBy(g.left, idOf), 4*time.Second)
	recordAll(g, "silence", silent)
	matched := ops.Match(left, ops.Pattern[event]{
		Text: "any{2,}? high", Within: 20 * time.Second, Define: map[string]func(event) bool{"high": func(e event) bool { return e.Value > 3 }},
	})
	recordAll(g, "match", matched.Matches)

	table := weir.FromSlice(g.p, []event{{Key: 0, Value: 10}, {Key: 1, Value: 11}}).Named("table")
	recordAll(g, "lookup", ops.Lookup(left, ops.KeyBy(table, keyOf)))
	versions, _ := ops.LookupAsOf(left, ops.KeyBy(g.right, keyOf))
	recordAll(g, "lookup as of", versions)

	weir.To(g.left, file.Partitioned("parts", file.CSVSink[event], func(e event) []string { return []string{strconv.Itoa(e.Key % 2)} })).Named("parts")
}

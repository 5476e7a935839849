package ops_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window/agg"
)

// edited is a change to a number, at a millisecond.
type edited struct {
	ops.Change[string, int64]
	At int64
}

func edit(at int64, op ops.Op, key string, value int64) edited {
	return edited{ops.Change[string, int64]{Op: op, Key: key, Value: value}, at}
}

func editsIn(p *weir.Pipeline, name string, lag time.Duration, edits ...edited) ops.Rows[string, int64] {
	timed := weir.EventTimeUnix(weir.FromSlice(p, edits).Named(name), func(e edited) int64 { return e.At }, time.Millisecond, weir.Lag(lag))
	changes := ops.Map(timed.Named(name+" time"), func(e edited) ops.Change[string, int64] { return e.Change })
	return ops.GroupBy(changes, func(int64) string { return "all" })
}

func TestWithNoLagChangesApplyInTheOrderInWhichTheyCome(t *testing.T) {
	got := alwaysGives(t, 1, func(p *weir.Pipeline) weir.Stream[ops.Change[string, int64]] {
		rows := editsIn(p, "edits", 0, edit(25, ops.Insert, "a", 1), edit(5, ops.Replace, "a", 2), edit(45, ops.Insert, "b", 10), edit(35, ops.Remove, "b", 10))
		return ops.Running(rows, 10*time.Millisecond, agg.Sum(func(v int64) int64 { return v })).Named("sum")
	})
	if want := "[{{insert all 2} 30} {{replace all 2} 50}]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestRowsOfOneTimeKeepTheirOrderWhenOthersAreRemoved(t *testing.T) {
	eachSeed(t, 6, func(seed uint64, dice *rand.Rand) {
		// The group grows to several pieces, and then shrinks until it is packed.
		const perStep, steps = 50, 16
		var edits, rows []edited
		var want []string
		keys := 5 + dice.IntN(400)
		for i := range int64(perStep * steps) {
			next := edit(i/perStep, ops.Insert, fmt.Sprint(dice.IntN(keys)), i)
			if i > perStep*steps/2 && len(rows) > 1 && dice.IntN(4) > 0 {
				next.Op, next.Key = ops.Remove, rows[dice.IntN(len(rows))].Key
			}
			edits, rows = append(edits, next), slices.DeleteFunc(rows, func(row edited) bool { return row.Key == next.Key })
			if next.Op != ops.Remove {
				rows = append(rows, next)
			}
			if i%perStep == perStep-1 {
				var values []int64
				for _, row := range rows {
					values = append(values, row.Value)
				}
				want = append(want, fmt.Sprint(values))
			}
		}
		var got []string
		for _, change := range alwaysGives(t, seed, func(p *weir.Pipeline) weir.Stream[ops.Change[string, []int64]] {
			return ops.Running(editsIn(p, "edits", 0, edits...), time.Millisecond, agg.Collect(func(v int64) int64 { return v })).Named("all")
		}) {
			got = append(got, fmt.Sprint(change.Value.Value))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: got\n%v, want\n%v", seed, got, want)
		}
	})
}

func TestARemovedPairHasTheValuesThatWereSent(t *testing.T) {
	got := alwaysGives(t, 1, func(p *weir.Pipeline) weir.Stream[string] {
		left := editsIn(p, "left", time.Second, edit(1, ops.Insert, "l", 1), edit(11, ops.Replace, "l", 2), edit(12, ops.Replace, "l", 3), edit(13, ops.Remove, "l", 3))
		pairs := ops.RunningJoin(left, editsIn(p, "right", time.Second, edit(1, ops.Insert, "r", 7)), 10*time.Millisecond).Named("join")
		return ops.Map(pairs, func(c ops.Change[ops.PairKey, ops.Joined[int64, int64]]) string {
			return fmt.Sprint(c.Op, c.Value.Left)
		})
	})
	if want := "[{insert 1 10} {remove 1 20}]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestAVersionBehindItsWatermarkIsCountedAsLate(t *testing.T) {
	p := weir.New("test")
	rows := clicksIn(p, "rows", []click{{"b", 15, 1}, {"b", 35, 2}}, 0)
	table := clicksIn(p, "table", []click{{"a", 10, 3}, {"a", 30, 4}, {"b", 20, 5}, {"b", 10, 6}}, 0)
	found, _ := ops.LookupAsOf(ops.KeyBy(rows, clickKey), ops.KeyBy(table, clickKey))
	var versions []int64
	weir.ToSlice(ops.Map(found.Named("lookup"), func(j ops.Joined[click, click]) int64 { return j.Right.At }), &versions)
	report, err := p.Run(t.Context())
	if late := report.Operator("lookup").Late; err != nil || late != 2 || fmt.Sprint(versions) != "[0 20]" {
		t.Errorf("got the versions %v, %d late, and the error %v", versions, late, err)
	}
}

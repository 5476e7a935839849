package expr

import (
	"errors"
	"fmt"
	"testing"

	"github.com/weir/weir/typesys"
	"github.com/weir/weir/window/agg"
)

// releasedFold has the accumulators that the first release saved for sum(v), min(v) and avg(v).
func releasedFold() agg.Aggregate[float64, []bool] {
	return agg.All(
		unread(agg.Present(func(f float64) (int64, bool) { return int64(f), f == float64(int64(f)) }, releasedTotals[int64]())),
		unread(agg.Present(func(f float64) (float64, bool) { return f, f != float64(int64(f)) }, releasedTotals[float64]())),
		unread(agg.Where(func(float64) bool { return true }, agg.All(unread(agg.Count[float64]()), unread(agg.Mean(itself[float64]))))),
	)
}

func releasedTotals[N int64 | float64]() agg.Aggregate[N, []bool] {
	return agg.All(unread(agg.Count[N]()), unread(agg.Sum(itself[N])), unread(agg.Min(itself[N])))
}

func unread[T, R any](a agg.Aggregate[T, R]) agg.Aggregate[T, bool] {
	return agg.Map(a, func(R) (bool, error) { return true, nil })
}

func TestReleasedFloatStateResumes(t *testing.T) {
	a := NewAggregates(new(Scope))
	if err := errors.Join(a.Add("s", "sum(v)"), a.Add("m", "min(v)"), a.Add("a", "avg(v)")); err != nil {
		t.Fatal(err)
	}
	later, err := tuplesOf(a, "0.1|0.2")
	if err != nil {
		t.Fatal(err)
	}
	oldTable, oldQueue := releasedFold().NewTable(), releasedFold().NewSliding()
	slot := oldTable.New()
	for _, f := range []float64{0.0625, 4, 1.6375} {
		err = errors.Join(err, oldTable.Add(slot, f, 0), oldQueue.Push(f))
	}
	savedTable, tableErr := oldTable.Snapshot([]int32{slot})
	savedQueue, queueErr := oldQueue.Snapshot()
	table, queue := Fold[struct{}](a).NewTable(), Fold[struct{}](a).NewSliding()
	slots, restoreErr := table.Restore(savedTable)
	if err = errors.Join(err, tableErr, queueErr, restoreErr, queue.Restore(savedQueue)); err != nil {
		t.Fatal(err)
	}
	for _, tuple := range later {
		if err := errors.Join(table.Add(slots[0], tuple, 0), queue.Push(tuple)); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(want string) func([]typesys.Value, error) {
		return func(got []typesys.Value, err error) {
			t.Helper()
			if err != nil || fmt.Sprint(got) != want {
				t.Errorf("got %v, %v; want %s", got, err, want)
			}
		}
	}
	expect("[6 0.0625 1.2]")(table.Result(slots...))
	expect("[6 0.0625 1.2]")(queue.Result())
	for range 3 {
		queue.PopOldest()
	}
	expect("[0.3 0.1 0.15]")(queue.Result())
}

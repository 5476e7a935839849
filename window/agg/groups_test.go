package agg_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/weir/weir/window/agg"
)

func itself[V any](v V) V { return v }

func TestGroupsKeepTheirFirstKeyAndOrderAcrossSlots(t *testing.T) {
	table := agg.GroupBy(itself[float64], agg.Count[float64]()).NewTable()
	slots := []agg.Slot{table.New(), table.New()}
	for i, key := range []float64{5, math.Copysign(0, -1), math.NaN(), 0, 5, math.NaN()} {
		if err := table.Add(slots[i/3^1], key, 0); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := table.Result(slots...); err != nil || fmt.Sprint(got) != "[{5 2 2} {-0 2 2} {NaN 2 2}]" {
		t.Errorf("got %v, %v", got, err)
	}
	table.Free(slots[0])
	table.Free(slots[1])
	if left := agg.PointedBytes(table); left != 0 {
		t.Errorf("%d bytes are left", left)
	}
}

func TestAFailedMergeChangesNoGroup(t *testing.T) {
	sum := func(a, b int) int { return a + b }
	merge := func(a, b int) int {
		if b == 3 {
			panic("no merge")
		}
		return a + b
	}
	table := agg.GroupBy(func(v int) int { return v % 2 }, agg.Custom(sum, merge, itself[int])).NewTable()
	slots := []agg.Slot{table.New(), table.New()}
	for v := range 4 {
		if err := table.Add(slots[v/2], v, 0); err != nil {
			t.Fatal(err)
		}
	}
	defer func() {
		if got, err := table.Result(slots[0]); recover() == nil || err != nil || fmt.Sprint(got) != "[{0 0 1} {1 1 1}]" {
			t.Errorf("got %v, %v", got, err)
		}
	}()
	t.Error(table.Merge(slots[0], slots[1]))
}

func TestGroupsOfAQueue(t *testing.T) {
	queue := agg.GroupBy(func(v int) int { return v % 2 }, agg.Sum(itself[int])).NewSliding()
	for _, v := range []int{2, 1, 4, 3} {
		if err := queue.Push(v); err != nil {
			t.Fatal(err)
		}
	}
	queue.PopOldest()
	if got, err := queue.Result(); err != nil || fmt.Sprint(got) != "[{1 4 2} {0 4 1}]" {
		t.Errorf("got %v, %v", got, err)
	}
}

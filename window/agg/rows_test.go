package agg

import "testing"

func TestALargeTableKeepsItsSlotsApart(t *testing.T) {
	table := Sum(func(v int64) int64 { return v }).NewTable()
	const slots = 1_100_000 // into the second slab
	for range slots {
		slot := table.New()
		if err := table.Add(slot, int64(slot), 0); err != nil {
			t.Fatal(err)
		}
	}
	for slot := range Slot(slots) {
		if sum, err := table.Result(slot); sum != int64(slot) || err != nil {
			t.Fatalf("slot %d has %d, %v", slot, sum, err)
		}
	}
}

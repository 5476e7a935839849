package window

import (
	"math"
	"testing"

	"github.com/weir/weir/window/agg"
)

// The two zeros are one key, and a pane names it as its own first tuple did, whatever panes came before.
func TestAHoppingPaneSpellsItsKeyAlikeAfterARestore(t *testing.T) {
	for _, restore := range []bool{false, true} {
		a, err := NewAggregator[float64](Interval(20).Every(10), agg.Count[int]())
		if err != nil {
			t.Fatal(err)
		}
		for i, key := range []float64{math.Copysign(0, -1), 0, 0} {
			if _, err := a.Add(key, 0, int64(10*i)); err != nil {
				t.Fatal(err)
			}
		}
		a.Advance(20)
		for more := true; more; {
			_, more = a.Next()
		}
		if snapshot, err := a.Snapshot(); err != nil || restore && a.Restore(nil, snapshot) != nil {
			t.Fatalf("the snapshot did not come back: %v", err)
		}
		a.Advance(30)
		if firing, _ := a.Next(); firing.Start != 10 || math.Signbit(firing.Key) {
			t.Errorf("restored %v: got %+v, want key 0 from 10", restore, firing)
		}
	}
}

package simulation

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/weirtest"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// goldenGroups has a checkpoint with one summary for each key and pane, which must not be recorded again.
func goldenGroups(g *golden) {
	const s = time.Second
	groupOf := func(e event) int {
		if e.ID%5 == 2 {
			panic("no group")
		}
		return int(e.Value % 3)
	}
	ids := agg.Map(agg.Collect(idOf), func(ids []uint64) (event, error) { return event{Order: digest(fmt.Append(nil, ids))}, nil })
	// With more disorder, and watermarks that are rare, some windows wait to fire again at the cut.
	shuffled := ops.Map(g.left, func(e event) event {
		e.At -= int64(mix(e.ID, 3) % 8)
		return e
	})
	in := ops.KeyBy(inSeconds(shuffled, "shuffled time", weir.MinimumGap(3*s)), keyOf)
	for _, c := range []struct {
		name      string
		spec      window.Spec
		aggregate agg.Aggregate[event, event]
	}{
		{"tumbling", window.Interval(20 * s), everyAggregate()},
		{"tumbling late", window.Interval(4 * s).DiscardAge(12 * s), ids},
		{"gaps", window.Interval(5 * s).Every(7 * s).DiscardAge(9 * s), ids},
		{"hopping", window.Interval(12 * s).Every(3 * s), ids},
		{"hopping late", window.Interval(5 * s).Every(2 * s).Offset(s).DiscardAge(9 * s), ids},
		{"hopping long", window.Interval(20 * s).Every(s / 2).DiscardAge(3 * s), agg.Last(func(e event) event { return e })},
		{"hopping custom", window.Interval(12 * s).Every(3 * s), everyAggregate()},
		{"calendar", window.Calendar(2, window.Day, time.FixedZone("east", 3600)).EveryUnits(1), ids},
	} {
		groups, _ := ops.AggregateGroups(in, c.spec, groupOf, c.aggregate)
		weir.ToSlice(weir.Errors[event](groups.Named(c.name).Operator()), new([]weir.Failure[event])).Named(c.name + " errors")
		g.record(c.name, ops.Map(groups, func(r ops.Result[int, ops.Group[int, event]]) event {
			return event{Key: r.Key, Start: nanos(r.Start), Index: r.Index, Order: digest(fmt.Append(nil, r.Value))}
		}))
	}
}

func TestGoldenGroupsResumeThroughASecondCheckpoint(t *testing.T) {
	saved, want := openGolden(t, "groups")
	got := playGolden(t, goldenGroups, func(h *weirtest.Harness, store supervisor.Store) {
		must(t, store.Save(t.Context(), goldenID, saved))
		h.Kill()
		h.Checkpoint()
		h.Kill()
		if from := h.Run().Report().Checkpoints.ResumedFrom; from <= goldenID {
			t.Errorf("the run resumed from checkpoint %d", from)
		}
	})
	for output := range want {
		if !reflect.DeepEqual(got[output], want[output]) {
			t.Errorf("%s is\n%v, want\n%v", output, got[output], want[output])
		}
	}
}

package windowop

import (
	"sort"
	"time"

	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/window"
)

func (w *folder[K, T, V, R]) peek(key K) (results []R, err error) {
	err = w.visitOpen(key, func(f window.Firing[K], value V) {
		results = w.Results(&Firing[K]{Key: key, Start: f.Start, End: f.End, Index: f.Index, Partial: true}, value, results)
	})
	return results, err
}

// peekValues does without Results, which some operators use to keep state.
func (w *folder[K, T, V, R]) peekValues(key K) (values []graph.Peeked, err error) {
	err = w.visitOpen(key, func(f window.Firing[K], value V) {
		values = append(values, graph.Peeked{Start: time.Unix(0, f.Start), End: time.Unix(0, f.End), Value: value})
	})
	return values, err
}

func (w *folder[K, T, V, R]) visitOpen(key K, visit func(window.Firing[K], V)) error {
	s := w.shards[w.shardIndex(key)]
	_, err := state.Held(s.partitions).Query(key, func(_ K, slot int32) error { return state.Held(s.windows).LiveAt(key, slot, visit) })
	return err
}

// watermarkAt returns the operator's watermark at the tuple in a place of its batch, whose marks are all watermarks.
func watermarkAt(op *graph.Operator, marks []mailbox.Mark, place int) int64 {
	if before := sort.Search(len(marks), func(i int) bool { return marks[i].At > place }); before > 0 {
		return max(op.Node.Watermark(), marks[before-1].Value)
	}
	return op.Node.Watermark()
}

package ops

import (
	"cmp"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/upgrade"
)

// Ranked is a result with its place in its window.
type Ranked[K comparable, R any] struct {
	// Rank starts at 1.
	Rank int `json:"rank"`
	Result[K, R]
}

// TopN keeps, of each window's results, the n with the greatest score, and
// passes them on best first. Ties go to the smaller key, and NaN scores come last.
//
// A window's results are those between two window markers. So a late firing is
// ranked among only the keys that fire again with it.
func TopN[K comparable, R any, S cmp.Ordered](results weir.Stream[Result[K, R]], n int, score func(R) S) weir.Stream[Ranked[K, R]] {
	top := TopNFunc(results, n, func(a, b Result[K, R]) int { return cmp.Compare(score(b.Value), score(a.Value)) })
	top.Operator().Require(score != nil, "the score function is nil")
	return top
}

// TopNFunc is [TopN] with an order of your own: compare is negative where a ranks before b.
func TopNFunc[K comparable, R any](results weir.Stream[Result[K, R]], n int, compare func(a, b Result[K, R]) int) weir.Stream[Ranked[K, R]] {
	op := weir.NewOperator(results.Pipeline(), "topN")
	op.Require(n > 0, "n must be above zero, but is %d", n)
	op.Require(compare != nil, "the compare function is nil")
	in, out := weir.NewInput(op, "in", results).Expecting(), weir.NewOutput[Ranked[K, R]](op, "out", weir.Generating)
	outranked := op.DropCounter("outranked")
	best := &leaders[K, R]{compare: compare, compareKeys: keyed.Compare[K]()}
	op.Persist("leaders", best)

	in.OnTuple(func(result Result[K, R]) error {
		if best.offer(timedResult[K, R]{result, op.EventTime()}, n) {
			outranked.Add(1)
		}
		return nil
	})
	flush := func() error {
		if len(best.heap) == 0 {
			return nil
		}
		// A copy, so that a failing compare leaves the heap for the retry.
		for i, leader := range slices.SortedStableFunc(slices.Values(best.heap), best.order) {
			out.SubmitAt(Ranked[K, R]{i + 1, leader.Result}, leader.Time)
		}
		best.heap = slices.Delete(best.heap, 0, len(best.heap))
		return out.Punctuate()
	}
	in.OnMarker(func(weir.Marker) error { return flush() })
	op.OnEnd(flush)
	return out.Stream()
}

type timedResult[K comparable, R any] struct {
	Result Result[K, R]
	Time   int64
}

// leaders is a heap of a window's best results, with the worst of them on top.
type leaders[K comparable, R any] struct {
	upgrade.Holder
	compare     func(a, b Result[K, R]) int
	compareKeys func(a, b K) int
	heap        []timedResult[K, R]
	path        []int
}

func (l *leaders[K, R]) order(a, b timedResult[K, R]) int {
	if order := l.compare(a.Result, b.Result); order != 0 {
		return order
	}
	return l.compareKeys(a.Result.Key, b.Result.Key)
}

// offer adds a result to at most n, and reports whether one fell out. It makes
// every comparison before it moves anything, as the user's may fail.
func (l *leaders[K, R]) offer(result timedResult[K, R], n int) (dropped bool) {
	path := l.path[:0] // from the place that comes free to the one that result takes
	if dropped = len(l.heap) >= n; dropped {
		if l.order(result, l.heap[0]) >= 0 {
			return true
		}
		path = append(path, 0)
		for child := 1; child < len(l.heap); child = 2*child + 1 {
			if child+1 < len(l.heap) && l.order(l.heap[child+1], l.heap[child]) > 0 {
				child++
			}
			if l.order(l.heap[child], result) <= 0 {
				break
			}
			path = append(path, child)
		}
	} else {
		l.order(result, result) // so that a result that cannot be ranked fails as itself, even if it is the first
		path = append(path, len(l.heap))
		for at := len(l.heap); at > 0 && l.order(result, l.heap[(at-1)/2]) > 0; at = (at - 1) / 2 {
			path = append(path, (at-1)/2)
		}
		l.heap = append(l.heap, result)
	}
	for i, next := range path[1:] {
		l.heap[path[i]] = l.heap[next]
	}
	l.heap[path[len(path)-1]], l.path = result, path
	return dropped
}

// CheckPersistent says why the results cannot be saved, if so.
func (l *leaders[K, R]) CheckPersistent() error { return codec.Check[timedResult[K, R]]() }

// Snapshot implements [weir.Persistent].
func (l *leaders[K, R]) Snapshot() ([]byte, error) { return codec.Marshal(l.heap) }

// Restore implements [weir.Persistent].
func (l *leaders[K, R]) Restore(snapshot []byte) error {
	return codec.Upgrade(snapshot, &l.heap, upgrade.Of(l))
}

package ops

import (
	"cmp"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/footprint"
	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/state"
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
	return topN(results, n, compare, false)
}

// TopNWithTies is [TopNFunc] that also keeps all the results that tie with the last of the n.
// Equal results share a rank and the next ranks are skipped, as with RANK in SQL.
func TopNWithTies[K comparable, R any](results weir.Stream[Result[K, R]], n int, compare func(a, b Result[K, R]) int) weir.Stream[Ranked[K, R]] {
	return topN(results, n, compare, true)
}

func topN[K comparable, R any](results weir.Stream[Result[K, R]], n int, compare func(a, b Result[K, R]) int, ties bool) weir.Stream[Ranked[K, R]] {
	op := weir.NewOperator(results.Pipeline(), "topN")
	op.Require(n > 0, "n must be above zero, but is %d", n)
	op.Require(compare != nil, "the compare function is nil")
	in, out := weir.NewInput(op, "in", results).Expecting(), weir.NewOutput[Ranked[K, R]](op, "out", weir.Generating)
	outranked := op.DropCounter("outranked")
	best := &leaders[K, R]{compare: compare, compareKeys: keyed.Compare[K]()}
	op.Persist("leaders", best)

	var tied runnersUp[K, R]
	if ties {
		op.Persist("ties", &tied)
	}

	report := func() error {
		return op.SetStateSize(int(best.len)+len(tied.list), 0, best.bytes()+best.size.Pointed(len(tied.list))+footprint.Array[timedResult[K, R]](len(tied.list)))
	}
	op.OnOpen(report)

	in.OnTuple(func(result Result[K, R]) error {
		const reportEvery = 64
		outranked.Add(tied.prune(best))
		loser, fell := best.offer(timedResult[K, R]{result, op.EventTime()}, n)
		switch {
		case fell && ties:
			tied.list = append(tied.list, loser)
			return report()
		case fell:
			outranked.Add(1)
		case best.len%reportEvery == 0 || int(best.len) == n:
			return report()
		}
		return nil
	})
	flush := func() error {
		if best.len == 0 {
			return nil
		}
		outranked.Add(tied.prune(best))
		rank, before := 0, (*timedResult[K, R])(nil)
		for i, place := range best.ranking() {
			leader := best.heap.At(place)
			if !ties || before == nil || compare(before.Result, leader.Result) != 0 {
				rank = i + 1
			}
			out.SubmitAt(Ranked[K, R]{rank, leader.Result}, leader.Time)
			before = leader
		}
		slices.SortFunc(tied.list, func(a, b timedResult[K, R]) int { return best.compareKeys(a.Result.Key, b.Result.Key) })
		for _, runnerUp := range tied.list {
			out.SubmitAt(Ranked[K, R]{rank, runnerUp.Result}, runnerUp.Time)
		}
		best.empty()
		tied.list = nil
		return cmp.Or(out.Punctuate(), report())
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
	heap        state.Column[timedResult[K, R]]
	len         state.Slot
	path        []state.Slot
	size        state.Sampler[Result[K, R]]
}

// bytes includes the ranking.
func (l *leaders[K, R]) bytes() int64 {
	return l.heap.Bytes() + l.size.Pointed(int(l.len)) + footprint.Array[state.Slot](int(l.len))
}

// ranking returns the places of the results, best first. It moves none, so that a failing compare leaves the heap for the retry.
func (l *leaders[K, R]) ranking() []state.Slot {
	places := make([]state.Slot, l.len)
	for i := range l.len {
		places[i] = i
	}
	slices.SortStableFunc(places, func(a, b state.Slot) int { return l.order(l.heap.At(a), l.heap.At(b)) })
	return places
}

// empty keeps the room of a small heap.
func (l *leaders[K, R]) empty() {
	for ; l.len > 0; l.len-- {
		*l.heap.At(l.len - 1) = timedResult[K, R]{}
	}
	if l.heap.Large() {
		l.heap = state.Column[timedResult[K, R]]{}
	}
}

func (l *leaders[K, R]) order(a, b *timedResult[K, R]) int {
	if order := l.compare(a.Result, b.Result); order != 0 {
		return order
	}
	return l.compareKeys(a.Result.Key, b.Result.Key)
}

// offer adds a result to at most n, and returns the one that fell out, if any. It makes
// every comparison before it moves anything, as the user's may fail.
func (l *leaders[K, R]) offer(result timedResult[K, R], n int) (loser timedResult[K, R], dropped bool) {
	path, at := l.path[:0], l.heap.At // from the place that comes free to the one that result takes
	dropped = int(l.len) >= n
	if dropped {
		if l.order(&result, at(0)) >= 0 {
			return result, true
		}
		loser, path = *at(0), append(path, 0)
		for child := state.Slot(1); child < l.len; child = 2*child + 1 {
			if child+1 < l.len && l.order(at(child+1), at(child)) > 0 {
				child++
			}
			if l.order(at(child), &result) <= 0 {
				break
			}
			path = append(path, child)
		}
	} else {
		l.order(&result, &result) // so that a result that cannot be ranked fails as itself, even if it is the first
		path = append(path, l.len)
		for place := l.len; place > 0 && l.order(&result, at((place-1)/2)) > 0; place = (place - 1) / 2 {
			path = append(path, (place-1)/2)
		}
		l.heap.Cover(l.len)
		l.len++
	}
	for i, next := range path[1:] {
		*at(path[i]) = *at(next)
	}
	*at(path[len(path)-1]), l.path = result, path
	l.size.Observe(result.Result)
	return loser, dropped
}

// CheckPersistent says why the results cannot be saved, if so.
func (l *leaders[K, R]) CheckPersistent() error { return codec.Check[timedResult[K, R]]() }

// Snapshot implements [weir.Persistent].
func (l *leaders[K, R]) Snapshot() ([]byte, error) {
	var heap []timedResult[K, R]
	for i := range l.len {
		heap = append(heap, *l.heap.At(i))
	}
	return codec.Marshal(heap)
}

// Restore implements [weir.Persistent].
func (l *leaders[K, R]) Restore(snapshot []byte) error {
	var heap []timedResult[K, R]
	if err := codec.Upgrade(snapshot, &heap, upgrade.Of(l)); err != nil {
		return err
	}
	l.empty()
	for _, leader := range heap {
		*l.heap.Cover(l.len) = leader
		l.len++
		l.size.Observe(leader.Result)
	}
	return nil
}

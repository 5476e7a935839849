package ops

import (
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/internal/upgrade"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

// Group is the aggregate of one group of a window's tuples.
type Group[G comparable, R any] struct {
	Key   G `json:"key"`
	Value R `json:"value"`
	// Count counts the group's tuples, and CountAll those of all groups in the firing.
	Count    int64 `json:"count"`
	CountAll int64 `json:"count_all"`
	// CountGroups counts the firing's groups. CountByGroup lists their sizes in
	// order; the firing's results share it, so do not change it.
	CountGroups  int64   `json:"count_groups"`
	CountByGroup []int64 `json:"count_by_group"`
}

// AggregateGroups is [Aggregate] with each firing split by groupBy. A key has a
// window of its own, which fills and fires alone; groups share one. Groups leave
// in the order in which their first tuples arrived, and one window marker follows
// each key's groups.
//
// An [agg.Custom] aggregate in overlapping windows is never merged: each window
// folds its own tuples in order of arrival, on one shard.
func AggregateGroups[K, G comparable, T, R any](
	input Keyed[K, T], spec window.Spec, groupBy func(T) G, aggregate agg.Aggregate[T, R], options ...AggregateOption,
) (results weir.Stream[Result[K, Group[G, R]]], late weir.Stream[T]) {
	a := newAggregation[K, T, Group[G, R]](input, spec, options)
	upgrade.Give(&aggregate, upgrade.Of(a.op))
	a.op.Require(groupBy != nil, "the groupBy function is nil")
	rows := groupResults[K, G, R]{resultBounds[K, Group[G, R]]{zone: spec.Zone()}}
	// Merged slices would give a Custom aggregate its tuples in another order, and rely on its merge.
	if spec.EventTime() && (!spec.Overlaps() || aggregate.NewTable().Staging()) {
		config := weir.FoldConfig[K, T, []agg.Group[G, R], Result[K, Group[G, R]]]{Aggregate: agg.GroupBy(groupBy, aggregate), Results: rows.results}
		state.Held(&config).AsSummaries = true
		fold(a, config)
	} else {
		rule := &grouping[K, G, T, R]{
			groupBy: groupBy, source: newAccumulators(aggregate, spec), noGroups: state.NewTable[G, *tupleGroup[G, T, R]](), groupResults: rows,
		}
		summarize(a, rule.source, nil, func() weir.Summary[K, T, Result[K, Group[G, R]]] {
			return &groupedSummary[K, G, T, R]{grouping: rule, groups: rule.noGroups.Sibling()}
		}, codec.Check[G])
	}
	return a.out.Stream(), a.late.Stream()
}

// groupResults turns the groups of a firing into results.
type groupResults[K, G comparable, R any] struct{ bounds resultBounds[K, Group[G, R]] }

func (g *groupResults[K, G, R]) results(firing *weir.Firing[K], groups []agg.Group[G, R], results []Result[K, Group[G, R]]) []Result[K, Group[G, R]] {
	var result Result[K, Group[G, R]]
	g.bounds.describe(&result, firing)
	shared := &result.Value
	shared.CountGroups, shared.CountByGroup = int64(len(groups)), make([]int64, len(groups))
	for i, group := range groups {
		shared.CountAll, shared.CountByGroup[i] = shared.CountAll+group.Count, group.Count
	}
	results = slices.Grow(results, len(groups))
	for _, group := range groups {
		shared.Key, shared.Value, shared.Count = group.Key, group.Value, group.Count
		results = append(results, result)
	}
	return results
}

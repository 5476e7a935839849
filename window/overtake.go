package window

import "github.com/weir/weir/punctuation"

// Unaffected returns the least event time of a tuple that may overtake a
// watermark: adding it before that watermark and all earlier ones gives the same
// placements and firings as adding it after them. It is never above the watermark.
//
// So a caller may add a long run of such tuples, and then advance once. Firings
// come by window end, which tells the watermark that each belongs to.
func (a aggregatorShard[K, T, R]) Unaffected(watermark int64) int64 {
	store, sliced := a.aggregator.windows.(*sliceStore)
	switch {
	case !sliced || watermark >= store.nextChange:
		return watermark
	case a.aggregator.spec.FiresLate():
		// A tuple in a complete pane fires at the very next watermark.
		return max(min(store.geometry.end(store.incomplete-1), watermark), a.earliestAt(watermark))
	default:
		return a.earliestAt(watermark)
	}
}

// earliestAt returns the time before which a tuple is too late at a watermark, whatever its panes.
func (a aggregatorShard[K, T, R]) earliestAt(watermark int64) int64 {
	if a.aggregator.spec.dropBehind {
		return addClamped(watermark, -a.ResultDelay())
	}
	return punctuation.BeginningOfTime
}

// ResultDelay returns how far [Aggregator.ResultWatermark] trails the watermark, in nanoseconds.
func (a aggregatorShard[K, T, R]) ResultDelay() int64 { return int64(a.aggregator.spec.discardAge) }

package window

import (
	"maps"
	"slices"

	"github.com/weir/weir/punctuation"
)

// SetBack lowers a restored watermark to a limit, unless it is the end of time. Windows
// that end after the limit take tuples again, and fire again with what they then hold.
// Call it after [Aggregator.Restore], before any tuple or watermark. An operator gets the limit from weir.Operator.WatermarkLimit.
func (a *Aggregator[K, T, R]) SetBack(limit int64) {
	if a.watermark <= limit || a.watermark == punctuation.EndOfTime {
		return
	}
	a.watermark, a.target = limit, limit
	switch s := a.windows.(type) {
	case *sessionStore:
		s.watermark, s.reached = limit, limit
	case *sliceStore:
		s.nextChange = punctuation.BeginningOfTime
		s.setWatermark(limit)
		for _, pane := range slices.Sorted(maps.Keys(s.lateKeys)) {
			// It will fire for all its keys.
			if pane >= s.incomplete {
				s.pool.free(s.lateKeys[pane].keys, nil)
				delete(s.lateKeys, pane)
			}
		}
		for pane, fired := range s.fired {
			s.fired[pane] = firedPane{fired.count, limit}
		}
	}
}

// SetBack is [Aggregator.SetBack] for a buffer. A pane that was kept for its
// discard age fires again only for the keys that get a tuple.
func (b *Buffer[K, T, S]) SetBack(limit int64) {
	if set := b.panes; set != nil && set.watermark != punctuation.EndOfTime {
		set.watermark = min(set.watermark, limit)
	}
}

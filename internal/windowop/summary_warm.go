package windowop

import (
	"github.com/weir/weir/internal/prefetch"
	"github.com/weir/weir/internal/state"
)

// All in this file is a hint, so that the cache misses of many keys overlap. It changes no result.

// cachedSummaries is up to how many summaries are likely to stay in the cache.
const cachedSummaries = 1 << 11

// warmKeys comes before tuples of up to [state.Sight] keys are inserted.
func (s *summarizer[K, T, R]) warmKeys(keys []K) {
	for _, p := range state.Held(s.port.buffer).Foresee(keys) {
		if slot := s.slotIn(p); slot != nil {
			prefetch.Record(slot)
		}
	}
}

// warmSlots comes before the events of up to [state.Step] slots are played.
func (s *summarizer[K, T, R]) warmSlots(slots []*summarySlot[K, T, R]) {
	for _, slot := range slots {
		prefetch.Record(slot)
	}
	var actors [state.Step]int32
	var chains [state.Step]prefetch.Chain
	for i, slot := range slots {
		actors[i] = slot.actor.partition
		chains[i], _ = slot.summary.(prefetch.Chain)
	}
	state.Held(s.port.actors).Roster.Hint(actors[:len(slots)], actors[:len(slots)])
	prefetch.Follow(chains[:len(slots)])
}

package keyedop

import (
	"slices"

	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/state"
)

// warmedTuples is for how many tuples state is fetched together, so that the cache misses overlap.
const warmedTuples = 64

// handleAlone runs a light operator with one shard as an ordinary one. Logging and merging its results would cost more than its handler.
func (s *Sharded[K, T, R]) handleAlone(handler func(K, T) error) {
	shard, node := s.space.shards[0], s.in.Op.Node
	var scratch [warmedTuples]K
	var slots [warmedTuples]state.Slot
	s.in.OnSpan(func(tuples []T, times []int64) error {
		done := 0
		for block := range slices.Chunk(tuples, warmedTuples) {
			keys, keyErr := keyed.Extract(scratch[:], block, s.keyOf)
			shard.warmKeys(keys, slots[:])
			for i, key := range keys {
				if times != nil {
					node.SetTime(times[done])
				}
				if err := handler(key, block[i]); err != nil {
					return err
				}
				done++
				s.in.Typed.Handled(done)
			}
			if keyErr != nil {
				return keyErr
			}
		}
		return nil
	})
}
